use serde_json::json;
use whip_ir::Text;

use super::InstanceArg;
use crate::context::Context;
use crate::failure::{Exit, Finished};
use crate::input::json_argument;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: InstanceArg,
    /// A name for the cut [default: a new one]
    #[arg(long, value_name = "NAME")]
    cut_id: Option<Text>,
    /// Where other systems stand now, which `whip handles` gives back
    #[arg(long, value_name = "JSON|@FILE")]
    external_positions: Option<String>,
}

pub(super) fn run(
    Args { target, cut_id, external_positions }: Args,
    context: &mut Context,
) -> Finished {
    let external = external_positions
        .map(|given| json_argument("--external-positions", &given))
        .transpose()?
        .unwrap_or_default();
    let (id, _) = context.find(&target.instance)?;
    let (receipt, cut, manifest) =
        context.with_clerk(|worker| worker.checkpoint(id, cut_id, external.clone()))?;
    let file_count = manifest.iter().filter(|file| file.hash.is_some()).count();
    context.out.value(&json!({
        "instance_id": Text::from(id), "cut_id": cut, "sequence": receipt.sequence, "file_count": file_count,
        "manifest_hash": whip_reports::manifest_hash(&manifest),
        "plane_positions": whip_reports::plane_positions(id, &cut, receipt.sequence - 2, &external),
    }));
    context.out.line(format_args!(
        "checkpoint {cut} at event {}, with {file_count} files",
        receipt.sequence
    ));
    Ok(Exit::Done)
}
