//! Visiting the parts of a rule.

use whip_ir::{Action, Expr, Rule, Statement};

/// The name that the author gave: the parts of a flow go by the flow's.
pub(super) fn written_name(rule: &str) -> &str {
    let flow = rule.strip_prefix("flow.").and_then(|rest| rest.rsplit_once(".seg"));
    flow.map_or(rule, |(name, _)| name)
}

/// Every action of a rule, at any depth.
pub(super) fn actions(rule: &Rule) -> Vec<&Action> {
    let mut pending: Vec<&Statement> = rule.blocks.values().flat_map(|it| &it.body).collect();
    let mut found = Vec::new();
    while let Some(Statement { action, .. }) = pending.pop() {
        match action {
            Action::Case(_, arms) => pending.extend(arms.iter().flat_map(|arm| &arm.body)),
            Action::Region(body) => pending.extend(body),
            _ => {}
        }
        found.push(action);
    }
    found
}

/// The expressions that choose whether a rule fires, which arm runs and who is called.
pub(super) fn tests(rule: &Rule) -> Vec<&Expr> {
    let conditions = rule.guard.iter().chain(rule.region.iter().map(|region| &region.condition));
    let mut found: Vec<_> = conditions.map(|condition| &condition.expr).collect();
    found.extend(rule.requests.values().filter_map(|request| request.target.as_ref()));
    for action in actions(rule) {
        if let Action::Case(subject, arms) = action {
            found.push(subject);
            found.extend(arms.iter().filter_map(|arm| arm.guard.as_ref()));
        }
    }
    found
}

/// The expressions whose values a rule passes on.
pub(super) fn payloads(rule: &Rule) -> impl Iterator<Item = &Expr> {
    let stated = actions(rule).into_iter().filter_map(|action| match action {
        Action::Record(_, value)
        | Action::RecordEach(_, value)
        | Action::Bind(_, value)
        | Action::Milestone(_, value)
        | Action::End(_, _, value) => Some(value),
        _ => None,
    });
    stated.chain(rule.requests.values().map(|request| &request.input))
}

/// Every expression of a rule, at any depth.
pub(super) fn exprs(rule: &Rule) -> impl Iterator<Item = &Expr> {
    tests(rule).into_iter().chain(payloads(rule)).flat_map(parts)
}

/// An expression and all those inside it. A query's parts are not inside it.
pub(super) fn parts(expr: &Expr) -> impl Iterator<Item = &Expr> {
    let mut pending = vec![expr];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        next.for_each_operand(|operand| pending.push(operand));
        Some(next)
    })
}
