//! The reports of `step`, `worker` and `run`.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use whip_ir::{InstanceId, Text};
use whip_kernel::{Activity, AssertionResult};

use crate::assertions::{assertion, executable_spec};
use crate::{AssertionFilter, History, record, source_metadata};

/// The most rounds, matches or items that a report lists.
pub(crate) const LISTED: usize = 100;

/// What each round of a run did. Past the first few, one more sums the rest.
#[derive(Debug, Default)]
pub struct Rounds(Vec<Activity>);

impl Rounds {
    pub fn push(&mut self, activity: Activity) {
        match self.0.get_mut(LISTED) {
            Some(rest) => *rest += activity,
            None => self.0.push(activity),
        }
    }
}

pub fn step_report(instance: InstanceId, activity: &Activity) -> Json {
    json!({
        "instance_id": Text::from(instance), "committed_rules": activity.committed_rules,
        "facts_created": activity.facts_created, "facts_consumed": activity.facts_consumed,
        "effects_created": activity.effects_created, "guards": [], "branches": [],
    })
}

pub fn worker_report(instance: InstanceId, provider: &str, activity: &Activity) -> Json {
    let events: Vec<_> =
        activity.terminal_events.iter().map(|sequence| instance.event(*sequence)).collect();
    json!({
        "instance_id": Text::from(instance), "provider": provider,
        "ran_effects": activity.ran_effects, "terminal_events": events,
    })
}

pub fn run_report(
    history: &History,
    provider: &str,
    rounds: &Rounds,
    filter: &AssertionFilter,
    results: &[AssertionResult],
) -> Json {
    let (state, workflow) = (&history.state, history.state.version().workflow());
    json!({
        "schema": "whipplescript.dev_report.v0",
        "instance_id": Text::from(state.id),
        "workflow": workflow.name,
        "status": state.status,
        "reason": state.reason,
        "workflow_terminal": record::Terminal::of(state),
        "source_metadata": source_metadata(&state.version().program),
        "steps": Vec::from_iter(rounds.0.iter().map(|round| step_report(state.id, round))),
        "workers": Vec::from_iter(rounds.0.iter().map(|round| worker_report(state.id, provider, round))),
        "diagnostics": history.diagnostics(),
        "assertion_filter": {
            "include_tags": filter.include_tags, "exclude_tags": filter.exclude_tags,
            "total": workflow.assertions.len(), "selected": results.len(),
        },
        "assertions": Vec::from_iter(results.iter().filter_map(|result| assertion(state, result))),
        "executable_spec": executable_spec(workflow, results),
        "provider_runs": provider_runs(history),
        "provider_artifacts": provider_artifacts(history),
        "provider_evidence": provider_evidence(history),
    })
}

fn provider_runs(history: &History) -> Json {
    let mut groups = BTreeMap::<_, (usize, usize)>::new();
    for run in history.runs() {
        let (count, artifacts) = groups.entry((run.provider, run.status)).or_default();
        (*count, *artifacts) = (*count + 1, *artifacts + run.artifact_count);
    }
    let (total, artifacts) =
        groups.values().fold((0, 0), |sum, group| (sum.0 + group.0, sum.1 + group.1));
    let group = |((provider, status), (count, artifacts))| json!({ "provider": provider, "status": status, "count": count, "artifact_count": artifacts });
    json!({
        "summary": { "total": total, "artifact_count": artifacts },
        "groups": Vec::from_iter(groups.into_iter().map(group)),
    })
}

fn provider_artifacts(history: &History) -> Json {
    digest(
        history.artifacts(),
        "mime_type",
        |it| (it.kind.clone(), it.mime_type.clone()),
        |it| json!({ "artifact_id": it.artifact_id, "run_id": it.run_id, "kind": it.kind, "mime_type": it.mime_type }),
    )
}

fn provider_evidence(history: &History) -> Json {
    let evidence = history.run_evidence();
    digest(
        evidence,
        "subject_type",
        |it| (it.kind.clone(), it.subject_type.into()),
        |it| {
            json!({
                "evidence_id": it.evidence_id, "kind": it.kind, "subject_type": it.subject_type,
                "subject_id": it.subject_id, "summary": it.summary,
            })
        },
    )
}

/// Counts records by their kind and one more member, and lists the first few.
fn digest<T>(
    records: impl Iterator<Item = T>,
    member: &str,
    group_of: impl Fn(&T) -> (Text, Text),
    item: impl Fn(&T) -> Json,
) -> Json {
    let (mut groups, mut items) = (BTreeMap::<_, usize>::new(), Vec::new());
    for record in records {
        *groups.entry(group_of(&record)).or_default() += 1;
        items.extend((items.len() < LISTED).then(|| item(&record)));
    }
    let total: usize = groups.values().sum();
    let groups = groups
        .into_iter()
        .map(|((kind, value), count)| json!({ "kind": kind, member: value, "count": count }));
    json!({ "summary": { "total": total }, "groups": Vec::from_iter(groups), "items": items })
}
