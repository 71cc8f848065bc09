use whip_engine::Drive;
use whip_runtime::{Stop, Until, Worker};

use super::InstanceArg;
use crate::context::Context;
use crate::failure::{Exit, Finished};
use crate::flags::{ProgramFlag, WorkerFlags};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: InstanceArg,
    /// Make one pass; with an instance, that is the default
    #[arg(long)]
    once: bool,
    /// How many rounds each child may run in the pass
    #[arg(long, value_name = "N", default_value_t = 8)]
    max_child_iterations: u32,
    #[command(flatten)]
    program: ProgramFlag,
    #[command(flatten)]
    worker: WorkerFlags,
}

pub(super) fn run(args: Args, context: &mut Context) -> Finished {
    let (id, mut archive) = context.find(&args.target.instance)?;
    args.program.check(context, &mut archive, id)?;
    let mut worker =
        Worker::new(args.worker.config(context, Some(&*archive.active_program(id)?))?)?;
    worker.stop_on_signals()?;
    worker.attend(id, Drive::Pass(id, args.max_child_iterations))?;
    let stop = worker.run(Until::Idle, |_| true)?;
    let done = worker.rounds().total();
    worker.close()?;
    context.out.value(&whip_reports::worker_report(id, &args.worker.models.provider(), &done));
    context.out.line(format_args!(
        "ran {} effects, and {} settled",
        done.ran_effects,
        done.terminal_events.len()
    ));
    Ok(if stop == Stop::Aborted { Exit::Interrupted } else { Exit::Done })
}
