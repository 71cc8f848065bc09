//! What callers send over HTTP, as the engine's commands.

use schemars::JsonSchema;
use serde::Deserialize;
use whip_engine::Command;
use whip_ir::{Text, object};
use whip_kernel::Reply;

#[derive(Debug, thiserror::Error)]
pub enum Incomplete {
    #[error("a message needs `text` or `markdown`")]
    Message,
    #[error("give either `choice` or `text`")]
    Answer,
}

/// Needs `text` or `markdown`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    text: Option<String>,
    markdown: Option<String>,
    /// The sender.
    #[serde(alias = "from", alias = "sender")]
    by: Option<String>,
    #[serde(alias = "thread_id")]
    thread: Option<String>,
}

impl Message {
    pub fn command(self, channel: &Text, delivery: Option<Text>) -> Result<Command, Incomplete> {
        let Self { text, markdown, by, thread } = self;
        if text.is_none() && markdown.is_none() {
            return Err(Incomplete::Message);
        }
        let fields = object! {
            "delivery_id": delivery, "markdown": markdown, "sender": by, "text": text, "thread_id": thread,
        };
        Ok(Command::Message { channel: channel.clone(), fields })
    }
}

/// A person's answer to a question.
pub fn reply_of(choice: Option<String>, text: Option<String>) -> Result<Reply, Incomplete> {
    match (choice, text) {
        (Some(choice), None) => Ok(Reply::Choice(choice.into())),
        (None, Some(text)) => Ok(Reply::Text(text.into())),
        _ => Err(Incomplete::Answer),
    }
}
