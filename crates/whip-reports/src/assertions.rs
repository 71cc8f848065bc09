//! Assertions in the report of a run: what each found, and what it read.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value as Json, json};
use whip_ir::{Expr, Query, Rows, Text, Workflow};
use whip_kernel::{AssertionResult, Finding, State};

use crate::record::{self, Span};
use crate::run::LISTED;

#[derive(Clone, Debug, Default, Serialize)]
pub struct AssertionFilter {
    pub include_tags: Vec<Text>,
    pub exclude_tags: Vec<Text>,
}

fn status(finding: &Finding) -> &'static str {
    match finding {
        Finding::Passed => "passed",
        Finding::Failed => "failed",
        Finding::Error(_) => "error",
    }
}

pub(crate) fn assertion(state: &State, result: &AssertionResult) -> Option<Json> {
    let (version, AssertionResult { index, finding, sequence }) = (state.version(), result);
    let assertion = version.workflow().assertions.get(*index)?;
    let mut queries = Vec::new();
    collect_queries(&assertion.expr, version.workflow(), &mut queries);
    let mut report = json!({
        "target_id": assertion.id, "expr": assertion.text, "tags": assertion.tags,
        "status": status(finding), "passed": *finding == Finding::Passed,
        "event_id": state.id.event(*sequence),
        "source_span": Span::new(&version.program, assertion.span),
        "reads": Vec::from_iter(queries.into_iter().map(|query| read(state, query))),
    });
    assertion.description.iter().for_each(|text| report["description"] = json!(text));
    match finding {
        Finding::Passed => return Some(report),
        Finding::Failed => report["failure_reason"] = json!("the expression is false"),
        Finding::Error(why) => report["error"] = json!(why),
    }
    report["diagnostic_ids"] = json!([state.id.part("diag", sequence)]);
    Some(report)
}

/// The assertions grouped by tag.
pub(crate) fn executable_spec(workflow: &Workflow, results: &[AssertionResult]) -> Json {
    let (mut tagged, mut untagged) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for result in results {
        let tags = workflow.assertions.get(result.index).map_or(&[][..], |it| &it.tags);
        tags.iter().for_each(|tag| tagged.entry(tag).or_default().push(result));
        untagged.extend(tags.is_empty().then_some(result));
    }
    let group = |members: &[&AssertionResult]| {
        let brief = |result: &&AssertionResult| {
            let assertion = workflow.assertions.get(result.index)?;
            Some(json!({
                "target_id": assertion.id, "expr": assertion.text,
                "description": assertion.description, "status": status(&result.finding),
            }))
        };
        let mut group = summarise(members);
        group["assertions"] = members.iter().filter_map(brief).collect();
        group
    };
    let with_tag = |(tag, members): (&Text, Vec<_>)| {
        let mut group = group(&members);
        group["tag"] = json!(tag);
        group
    };
    let mut spec = summarise(&Vec::from_iter(results));
    spec["tags"] = tagged.into_iter().map(with_tag).collect();
    if !untagged.is_empty() {
        spec["untagged"] = group(&untagged);
    }
    spec
}

fn summarise(results: &[&AssertionResult]) -> Json {
    let count =
        |wanted: &str| results.iter().filter(|result| status(&result.finding) == wanted).count();
    let worst =
        ["error", "failed"].into_iter().find(|status| count(status) > 0).unwrap_or("passed");
    let summary = json!({ "total": results.len(), "passed": count("passed"), "failed": count("failed"), "error": count("error") });
    json!({ "status": worst, "summary": summary })
}

fn collect_queries<'a>(expr: &Expr, workflow: &'a Workflow, queries: &mut Vec<&'a Query>) {
    if let Expr::Query(id) = expr {
        queries.push(&workflow.queries[id.0]);
    }
    expr.for_each_operand(|operand| collect_queries(operand, workflow, queries));
}

fn read(state: &State, query: &Query) -> Json {
    let (kind, match_count, matches): (_, _, Vec<_>) = match &query.over {
        Rows::Facts(name) => {
            let all: Vec<_> = state
                .facts
                .named(name)
                .filter(|(_, fact)| state.passes(query, &fact.value))
                .collect();
            let shown = all.iter().take(LISTED).map(|(id, fact)| json!({
                "id": state.id.part("fact", id.0), "name": fact.name, "key": record::fact_key(fact),
                "provenance_class": record::provenance_class(fact),
            }));
            ("fact", all.len(), shown.collect())
        }
        Rows::Effects(kind) => {
            let is_match = |effect: &whip_kernel::Effect| {
                kind.is_none_or(|kind| kind.name() == effect.kind.name())
                    && state.passes(query, &state.tally_key(effect).row())
            };
            let all: Vec<_> = state.effects.iter().filter(|(_, effect)| is_match(effect)).collect();
            let shown = all.iter().take(LISTED).map(|(id, effect)| json!({
                "id": state.id.effect(**id), "name": effect.kind.name(), "status": effect.status().name(),
                "prompt_content_type": effect.input.get("prompt_content_type"),
            }));
            ("effect", all.len(), shown.collect())
        }
    };
    let head = query.head.strip_prefix("effect ").unwrap_or(&query.head);
    let filter: String = query.filter_text.iter().map(|text| format!(" where {text}")).collect();
    let mut read = json!({
        "kind": kind, "head": head, "source": format!("{kind}:{head}{filter}"),
        "match_count": match_count, "matches": matches,
    });
    query.filter_text.iter().for_each(|text| read["guard"] = json!(text));
    read
}
