//! The agent loop: run the tools that the model names, until a reply names none.
//!
//! A turn changes only by applying [`Step`]s. The host saves each step before it acts on the next,
//! so a turn that was cut off is rebuilt by applying them again.

mod compaction;
mod recall;
mod transcript;

pub use transcript::{Step, ToolUse, Transcript};
use whip_ir::Compaction;

use crate::{Message, ModelError, Prompt, Reply, Stop, ToolCall, ToolOutput, ToolSpec};

const OUTCOME_UNKNOWN: &str = "outcome unknown: the turn was interrupted before this call's result was saved. \
    It may or may not have taken effect, and was not run again. Check before you repeat it.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TurnLimits {
    pub model_calls: u32,
    pub window_tokens: u64,
    pub compaction: Compaction,
}

/// What the host is to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Send [`Turn::prompt`], and give the reply to [`Turn::hear`].
    Ask,
    /// Run the call, and apply a [`Step::Ran`]. `key` is the call's number in the turn.
    Run { key: usize, call: ToolCall },
    /// Apply this step, which needs no I/O.
    Apply(Step),
    /// The model's last word.
    Done(String),
    /// The turn has made all its calls. Apply [`Step::Exhausted`], so that a retry gets as many again.
    OutOfCalls,
}

#[derive(Debug)]
pub struct Turn {
    system: String,
    tools: Vec<ToolSpec>,
    cache_key: String,
    limits: TurnLimits,
    transcript: Transcript,
    /// Calls numbered below this were asked for before the turn was cut off.
    interrupted_below: usize,
    /// Tools that find their first result when they are run again.
    rejoinable: Vec<String>,
    /// The request for a summary, while one is due.
    to_summarize: Option<[Message; 1]>,
}

impl Turn {
    /// Goes on from `transcript`, which is new, or rebuilt from saved steps.
    pub fn new(
        transcript: Transcript,
        system: String,
        tools: Vec<ToolSpec>,
        limits: TurnLimits,
    ) -> Self {
        let names = tools.iter().map(|tool| tool.name.as_str());
        let cache_key =
            format!("{:.32}", whip_ir::Digest::of_parts(names.chain([system.as_str()])));
        let interrupted_below = transcript.calls_asked();
        let rejoinable = Vec::new();
        Self {
            system,
            tools,
            cache_key,
            limits,
            transcript,
            interrupted_below,
            rejoinable,
            to_summarize: None,
        }
    }

    /// Names the tools whose interrupted calls are run again, because that repeats no work.
    pub fn rejoining(self, tools: Vec<String>) -> Self {
        Self { rejoinable: tools, ..self }
    }

    /// The `recall` tool, which the turn answers itself, and adds to its tools once it has cut a result.
    pub fn recall_tool() -> ToolSpec {
        recall::spec()
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn apply(&mut self, step: Step) {
        self.to_summarize = None;
        self.transcript.apply(step);
    }

    pub fn advance(&mut self) -> Next {
        if self.transcript.holds_back() && self.tools.iter().all(|tool| tool.name != recall::NAME) {
            self.tools.push(recall::spec());
        }
        if let Some((key, call)) = self.transcript.unanswered() {
            return self.answer(key, call);
        }
        if let Some(summary) = self.transcript.last_word() {
            return Next::Done(summary.to_owned());
        }
        if self.transcript.model_calls() >= self.limits.model_calls {
            return Next::OutOfCalls;
        }
        let keep_bytes = compaction::keep_bytes(self.limits.window_tokens);
        let middle = || self.transcript.middle(keep_bytes);
        if self.transcript.fills(self.limits.window_tokens) && !middle().is_empty() {
            match self.limits.compaction {
                Compaction::Summarize => {
                    self.to_summarize = Some([compaction::summary_request(middle())])
                }
                Compaction::HardReset => {
                    return Next::Apply(Step::Dropped { keep_bytes, summary: None });
                }
                Compaction::ToolResults => return Next::Apply(Step::Elided { keep_bytes }),
                Compaction::None => {}
            }
        }
        Next::Ask
    }

    fn answer(&self, key: usize, call: &ToolCall) -> Next {
        let ran = |output| Next::Apply(Step::Ran(output));
        if !self.tools.iter().any(|tool| tool.name == call.name) {
            ran(ToolOutput::not_granted(&call.name))
        } else if call.name == recall::NAME {
            ran(recall::page(&self.transcript, &call.arguments))
        } else if key < self.interrupted_below && !self.rejoinable.contains(&call.name) {
            ran(ToolOutput::error(OUTCOME_UNKNOWN))
        } else {
            Next::Run { key, call: call.clone() }
        }
    }

    pub fn prompt(&self) -> Prompt<'_> {
        match &self.to_summarize {
            Some(messages) => Prompt { messages, ..Prompt::default() },
            None => Prompt {
                system: &self.system,
                messages: self.transcript.messages(),
                tools: &self.tools,
                schema: None,
                cache_key: Some(&self.cache_key),
            },
        }
    }

    /// The step that a reply amounts to. No tool of a refused or truncated reply is run.
    pub fn hear(&self, reply: Reply) -> Result<Step, ModelError> {
        let (stop, input_tokens) = (reply.stop, reply.tokens.input());
        let message = reply.whole()?;
        if stop == Stop::OffSchema {
            return Err(ModelError::InvalidOutput("it breaks the schema of a tool".to_owned()));
        }
        if self.to_summarize.is_some() && message.text.trim().is_empty() {
            return Err(ModelError::InvalidOutput(
                "its summary of the conversation is empty".to_owned(),
            ));
        }
        Ok(if self.to_summarize.is_some() {
            Step::Dropped {
                keep_bytes: compaction::keep_bytes(self.limits.window_tokens),
                summary: Some(message.text),
            }
        } else {
            Step::Said { message, input_tokens, paused: stop == Stop::Paused }
        })
    }
}
