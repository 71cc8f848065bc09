use serde_json::json;
use whip_ir::Text;
use whip_runtime::Restoration;

use super::InstanceArg;
use crate::context::Context;
use crate::failure::{Exit, Finished};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: InstanceArg,
    /// The checkpoint to go back to
    cut: String,
}

pub(super) fn run(Args { target, cut }: Args, context: &mut Context) -> Finished {
    let (id, mut archive) = context.find(&target.instance)?;
    let Restoration {
        receipt,
        restored_to,
        auto_checkpoint,
        files_written,
        files_removed,
        files_kept,
    } = context.with_clerk(|worker| worker.restore(id, &cut))?;
    context.out.value(&json!({
        "instance_id": Text::from(id), "cut_id": cut, "restored_to_sequence": restored_to,
        "marker_sequence": receipt.sequence, "auto_checkpoint": auto_checkpoint,
        "files_written": files_written, "files_removed": files_removed, "files_kept": files_kept,
    }));
    context.out.line(format_args!(
        "restored {cut}: {files_written} files written, {files_removed} removed"
    ));
    for file in files_kept.iter().map(|file| file.display()) {
        context
            .out
            .line(format_args!("not restored: `{file}` was first written after the checkpoint"));
    }
    let undo = context.whip(format_args!("restore {id} {auto_checkpoint}"));
    context.out.line(format_args!("undo with: {undo}"));
    if !archive.state(id)?.status.is_final() {
        context.hint_continue(&receipt);
    }
    Ok(Exit::Done)
}
