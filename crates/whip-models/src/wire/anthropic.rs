//! Anthropic's Messages API.

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::count;
use crate::{Assistant, Message, Model, Prompt, Reply, Stop, Tokens, ToolCall};

pub(super) const HEADERS: &[(&str, &str)] = &[("anthropic-version", "2023-06-01")];

pub(super) fn body(model: &Model, prompt: &Prompt<'_>, max_tokens: u32) -> Json {
    let messages = messages(model, prompt.messages);
    let mut body = json!({"model": model.name, "max_tokens": max_tokens, "messages": messages});
    let cached = prompt.cache_key.is_some();
    if !prompt.system.is_empty() {
        body["system"] = json!([text(prompt.system)]);
        if cached {
            // Other turns of the same agent share the tools and the system text, and nothing after them.
            body["system"][0]["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    if cached {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(
            |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
        );
        body["tools"] = tools.collect();
    }
    if let Some(schema) = prompt.schema {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    body
}

/// Neighbours of one role merge: all the results for a reply must arrive in a single message.
fn messages(model: &Model, conversation: &[Message]) -> Vec<Json> {
    let mut merged: Vec<(&str, Vec<Json>)> = Vec::new();
    for message in conversation {
        let (role, blocks) = match message {
            Message::User(words) => ("user", vec![text(words)]),
            Message::Assistant(said) => ("assistant", assistant(model, said)),
            Message::ToolResult { call_id, output } => {
                let block = json!({
                    "type": "tool_result", "tool_use_id": call_id, "content": output.text, "is_error": output.is_error,
                });
                ("user", vec![block])
            }
        };
        match merged.last_mut() {
            Some((last, content)) if *last == role => content.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => merged.push((role, blocks)),
        }
    }
    merged.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect()
}

fn assistant(model: &Model, said: &Assistant) -> Vec<Json> {
    let mut blocks = said.verbatim_for(model).map(<[Json]>::to_vec).unwrap_or_else(|| {
        let calls = said.calls.iter().map(|call| {
            let input: Map<String, Json> =
                serde_json::from_str(&call.arguments).unwrap_or_default();
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
        });
        [text(&said.text)].into_iter().chain(calls).collect()
    });
    // The API writes blank text blocks, but refuses to read them.
    blocks.retain(|block| block["text"].as_str().is_none_or(|words| !words.trim().is_empty()));
    blocks
}

fn text(words: &str) -> Json {
    json!({"type": "text", "text": words})
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        input: Json,
    },
    #[serde(other)]
    Other,
}

pub(super) fn reply(model: &Model, body: &Json) -> serde_json::Result<Reply> {
    let blocks = Vec::<Json>::deserialize(&body["content"])?;
    let mut message = Assistant::default();
    for block in &blocks {
        match Block::deserialize(block)? {
            Block::Text { text } => message.text += &text,
            Block::ToolUse { id, name, input } => {
                message.calls.push(ToolCall { id, name, arguments: input.to_string() });
            }
            Block::Other => {}
        }
    }
    message.verbatim = model.verbatim(blocks);
    let stop = match body["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => Stop::Truncated,
        Some("refusal") => Stop::Refused,
        Some("pause_turn") => Stop::Paused,
        Some("schema_enforcement_failed") => Stop::OffSchema,
        _ => Stop::Finished,
    };
    Ok(Reply { message, stop, tokens: Tokens::of_anthropic(&body["usage"]) })
}

impl Tokens {
    /// From Anthropic's `usage` object, whose `input_tokens` leaves the cached ones out.
    pub fn of_anthropic(usage: &Json) -> Self {
        Self {
            uncached_input: count(&usage["input_tokens"]),
            cache_read: count(&usage["cache_read_input_tokens"]),
            cache_write: count(&usage["cache_creation_input_tokens"]),
            output: count(&usage["output_tokens"]),
        }
    }
}
