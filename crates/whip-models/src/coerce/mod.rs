//! Asking a model for a value of a type, with one repair.

mod recase;

use whip_ir::{Extra, IndexMap, Mismatch, Schema, Type, Value};

use crate::{Assistant, Backend, JsonSchema, Message, ModelError, Prompt, Reply};

/// Structured output must be an object, so any other result travels in a member of this name.
const WRAPPER: &str = "value";

#[derive(Debug)]
pub struct Coercion<'a> {
    schema: &'a Schema,
    output: &'a Type,
    json_schema: JsonSchema,
    /// The backend holds the reply to the schema.
    enforced: bool,
    /// A `prompt` asks for text, so plain text answers it too.
    takes_prose: bool,
    messages: Vec<Message>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Accepted(Value),
    /// The reply, given here, does not fit. Ask [`Coercion::prompt`] again, which now says why.
    Repair(String),
}

#[derive(Debug, thiserror::Error)]
enum Unfit {
    #[error("it is not JSON ({0})")]
    Syntax(#[from] serde_json::Error),
    #[error(transparent)]
    Type(#[from] Mismatch),
}

impl<'a> Coercion<'a> {
    /// `input` is that of a `schema.coerce` effect.
    pub fn new(schema: &'a Schema, output: &'a Type, input: &Value, backend: Backend) -> Self {
        let json_schema = match output {
            Type::Class(id) => JsonSchema::of_class(schema, &schema[*id]),
            _ => JsonSchema::of_members(
                schema,
                &IndexMap::from_iter([(WRAPPER.into(), output.clone())]),
            ),
        };
        let enforced = json_schema.suits(backend);
        let question = match input.get("prompt") {
            Value::Array(pieces) => {
                let pieces: Vec<&str> = pieces.iter().filter_map(Value::as_str).collect();
                pieces.join(&output_format(&json_schema.json))
            }
            text if enforced => text.to_text().into(),
            text => format!("{}\n\n{}", text.to_text(), output_format(&json_schema.json)),
        };
        let takes_prose =
            input.get("function_name").as_str() == Some("prompt") && *output == Type::String;
        Self {
            schema,
            output,
            json_schema,
            enforced,
            takes_prose,
            messages: vec![Message::User(question)],
        }
    }

    pub fn prompt(&self) -> Prompt<'_> {
        let schema = self.enforced.then_some(&self.json_schema.json);
        Prompt { messages: &self.messages, schema, ..Prompt::default() }
    }

    pub fn is_repairing(&self) -> bool {
        self.messages.len() > 1
    }

    pub fn judge(&mut self, reply: Reply) -> Result<Verdict, ModelError> {
        let text = reply.whole()?.text;
        match self.decode(&text) {
            Ok(value) => Ok(Verdict::Accepted(value)),
            Err(unfit) if self.is_repairing() => {
                Err(ModelError::WrongType { text: unfit.to_string() })
            }
            Err(_) => {
                self.repair(&text);
                Ok(Verdict::Repair(text))
            }
        }
    }

    /// Goes on from an earlier [`Verdict::Repair`].
    pub fn repair(&mut self, rejected: &str) {
        let Err(unfit) = self.decode(rejected) else { return };
        // The schema is repeated, as some servers accept one and then do not show it to the model.
        let complaint =
            format!("That reply is invalid: {unfit}.\n{}", output_format(&self.json_schema.json));
        self.messages
            .extend([Message::Assistant(Assistant::saying(rejected)), Message::User(complaint)]);
    }

    fn decode(&self, text: &str) -> Result<Value, Unfit> {
        let parsed = serde_json::from_str::<Value>(unfenced(text));
        let wrapped = parsed
            .as_ref()
            .ok()
            .filter(|_| !matches!(self.output, Type::Class(_)))
            .and_then(unwrapped);
        let value = match (wrapped, parsed) {
            (Some(inner), _) => inner,
            (None, _) if self.takes_prose && !text.trim().is_empty() => text.trim().into(),
            (None, parsed) => parsed?,
        };
        let value = recase::recase(self.schema, &value, [self.output]);
        Ok(self.schema.conform(&value, self.output, Extra::Refuse)?)
    }
}

/// What `{{ ctx.output_format }}` stands for.
pub fn output_format(schema: &serde_json::Value) -> String {
    format!("Answer with JSON only, matching this JSON Schema:\n{schema}")
}

fn unwrapped(value: &Value) -> Option<Value> {
    match value.members() {
        [(name, inner)] if name == WRAPPER => Some(inner.clone()),
        _ => None,
    }
}

/// The inside of the reply's Markdown code fence, unless the reply opens as JSON or has no fence.
pub fn unfenced(text: &str) -> &str {
    // Local servers leave a reasoning model's thoughts in its reply.
    let thought = text.trim().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let text = thought.map_or(text, |(_, answer)| answer).trim();
    let fenced = || {
        let (inside, _) = text.split_once("```")?.1.rsplit_once("```")?;
        Some(inside.trim_matches('`').trim_start_matches(|c: char| c.is_ascii_alphabetic()))
    };
    if text.starts_with(['{', '[', '"']) { text } else { fenced().unwrap_or(text) }
}
