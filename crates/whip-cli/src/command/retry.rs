use serde_json::json;
use whip_engine::{Command, Detail};
use whip_ir::{EffectId, InstanceId};

use super::InstanceArg;
use super::control::event_of;
use crate::context::Context;
use crate::failure::{Exit, Failure, Finished, Kind};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: InstanceArg,
    /// An effect that failed or timed out [default: every uncertain one]
    effect: Option<String>,
}

pub(super) fn run(Args { target, effect }: Args, context: &mut Context) -> Finished {
    let (id, _) = context.find(&target.instance)?;
    let parse = |name: String| match InstanceId::parse_part("eff", &name) {
        Ok((instance, number)) if instance == id => Ok(EffectId(number)),
        _ => Err(Failure::new(Kind::NotFound, format_args!("{id} has no effect `{name}`"))),
    };
    let receipt = context.command(id, Command::Retry(effect.map(parse).transpose()?))?;
    let Detail::Retried(effects) = &receipt.detail else { return Ok(Exit::Failed) };
    let effects: Vec<_> = effects.iter().map(|effect| id.effect(*effect)).collect();
    let mut report = event_of(&receipt);
    (report["effect_id"], report["effect_ids"]) = (json!(effects.first()), json!(effects));
    context.out.value(&report);
    effects.iter().for_each(|effect| context.out.line(format_args!("queued {effect}")));
    context.hint_continue(&receipt);
    Ok(Exit::Done)
}
