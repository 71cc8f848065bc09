use whip_engine::Command;
use whip_operations::{Retried, effect_named};

use super::InstanceArg;
use crate::context::Context;
use crate::failure::{Exit, Finished, Kind, OrFail};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: InstanceArg,
    /// An effect that failed or timed out [default: every uncertain one]
    effect: Option<String>,
}

pub(super) fn run(Args { target, effect }: Args, context: &mut Context) -> Finished {
    let (id, mut archive) = context.find(&target.instance)?;
    let effect = effect.map(|name| effect_named(id, &name)).transpose().or_fail(Kind::NotFound)?;
    let before = archive.state(id)?;
    let cancelled = before.swept.len();
    let receipt = context.command(id, Command::Retry(effect))?;
    let report = Retried::of(&receipt);
    context.out.value(&report);
    report.effect_ids.iter().for_each(|effect| context.out.line(format_args!("queued {effect}")));
    if cancelled > 0 {
        context.out.hint(format_args!(
            "also queued {} that the failure cancelled; any that was already sent is sent again",
            whip_ir::counted(cancelled, "effect")
        ));
    }
    if !before.status.is_final() {
        context.out.hint("what a `fails` block has done stands, and `succeeds` will run as well");
    }
    context.hint_continue(&receipt);
    Ok(Exit::Done)
}
