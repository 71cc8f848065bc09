use std::collections::BTreeMap;

use serde_json::json;
use whip_reports::record::Diagnostic;

use super::InstanceArg;
use crate::context::Context;
use crate::failure::{Exit, Finished};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: InstanceArg,
    /// Also group them by file, kind of subject and workflow
    #[arg(long)]
    grouped: bool,
}

pub(super) fn run(Args { target, grouped }: Args, context: &mut Context) -> Finished {
    let history = context.history(&target.instance)?;
    let (mut diagnostics, version) = (history.diagnostics().to_vec(), history.state.version());
    if grouped && context.out.json {
        let file = |it: &Diagnostic| {
            it.source_span.as_ref().and_then(|span| span.path.clone()).unwrap_or_default()
        };
        let groups = json!({
            "by_file": group(&diagnostics, file),
            "by_subject_type": group(&diagnostics, |it| it.subject_type),
            "by_workflow": group(&diagnostics, |_| &version.workflow().name),
        });
        let schema = "whipplescript.diagnostics_grouped.v0";
        context.out.value(&json!({ "schema": schema, "total": diagnostics.len(), "diagnostics": diagnostics, "groups": groups }));
        return Ok(Exit::Done);
    }
    if grouped {
        diagnostics.sort_by_key(|it| it.subject_type);
    }
    context.out.list(diagnostics, ["severity", "code", "subject", "message"], |it| {
        [
            it.severity.to_string(),
            it.code.to_string(),
            it.subject_id.to_string(),
            it.message.to_string(),
        ]
    });
    Ok(Exit::Done)
}

/// The ids of the diagnostics under each key.
fn group<K: Ord>(
    diagnostics: &[Diagnostic],
    key: impl Fn(&Diagnostic) -> K,
) -> BTreeMap<K, Vec<&str>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    diagnostics
        .iter()
        .for_each(|it| groups.entry(key(it)).or_default().push(it.diagnostic_id.as_str()));
    groups
}
