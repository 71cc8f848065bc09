//! Chat Completions, as xAI and OpenAI-compatible servers speak it.

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::{SCHEMA_NAME, count};
use crate::{Assistant, Backend, Message, Model, Prompt, Reply, Stop, Tokens, ToolCall};

pub(super) fn body(model: &Model, prompt: &Prompt<'_>, max_tokens: u32) -> Json {
    let system =
        (!prompt.system.is_empty()).then(|| json!({"role": "system", "content": prompt.system}));
    let conversation = prompt.messages.iter().map(|each| message(model, each));
    let messages: Vec<Json> = system.into_iter().chain(conversation).collect();
    let mut body = json!({"model": model.name, "messages": messages});
    // Ollama and others ignore the newer name, which would leave the reply unbounded.
    let limit = if model.backend == Backend::Xai { "max_completion_tokens" } else { "max_tokens" };
    body[limit] = json!(max_tokens);
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            json!({"type": "function", "function": function})
        });
        body["tools"] = tools.collect();
    }
    if let Some(schema) = prompt.schema {
        let format = json!({"name": SCHEMA_NAME, "strict": true, "schema": schema});
        body["response_format"] = json!({"type": "json_schema", "json_schema": format});
    }
    body
}

fn message(model: &Model, message: &Message) -> Json {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::ToolResult { call_id, output } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": output.flagged_text()})
        }
        Message::Assistant(said) if said.calls.is_empty() => json!({"role": "assistant", "content": said.text}),
        Message::Assistant(said) => said.verbatim_for(model).and_then(<[Json]>::first).cloned().unwrap_or_else(|| {
            let calls = said.calls.iter().map(|call| {
                json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
            });
            json!({"role": "assistant", "content": said.text, "tool_calls": calls.collect::<Json>()})
        }),
    }
}

#[derive(Deserialize)]
struct Said {
    content: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Deserialize)]
struct Call {
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: String,
}

pub(super) fn reply(model: &Model, body: &Json) -> serde_json::Result<Reply> {
    let choice = &body["choices"][0];
    let mut verbatim = Map::deserialize(&choice["message"])?;
    verbatim.retain(|_, value| !value.is_null());
    verbatim.insert("role".to_owned(), json!("assistant"));
    let said = Said::deserialize(&choice["message"])?;
    let refusal = said.refusal.filter(|text| !text.is_empty());
    let stop = match choice["finish_reason"].as_str() {
        _ if refusal.is_some() => Stop::Refused,
        Some("content_filter") => Stop::Refused,
        Some("length") => Stop::Truncated,
        _ => Stop::Finished,
    };
    let calls = said.tool_calls.into_iter().flatten();
    let message = Assistant {
        text: refusal.or(said.content).unwrap_or_default(),
        calls: calls
            .map(|Call { id, function }| ToolCall {
                id,
                name: function.name,
                arguments: function.arguments,
            })
            .collect(),
        verbatim: model.verbatim(vec![verbatim.into()]),
    };
    Ok(Reply { message, stop, tokens: tokens(&body["usage"]) })
}

fn tokens(usage: &Json) -> Tokens {
    let input = count(&usage["prompt_tokens"]);
    // xAI bills reasoning as output, but counts it only in the total.
    let output =
        count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input));
    let details = &usage["prompt_tokens_details"];
    Tokens::from_total_input(
        input,
        count(&details["cached_tokens"]),
        count(&details["cache_write_tokens"]),
        output,
    )
}
