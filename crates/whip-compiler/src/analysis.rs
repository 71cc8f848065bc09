//! Checks of the finished core form. None of them changes the program.

mod invocation;
mod lease;
mod liveness;
mod tool;
mod trigger;

use whip_ir::{Action, Rule, Statement, Workflow};

use crate::checker::Checker;

pub(crate) fn run(checker: &mut Checker, workflows: &[Workflow]) {
    invocation::check(checker, workflows);
    // With part of the program missing, these would report what that part provides.
    if checker.diagnostics.has_gaps() {
        return;
    }
    for (index, workflow) in workflows.iter().enumerate() {
        let notes = std::mem::take(&mut checker.units[index].rules);
        liveness::check(checker, workflow, &notes);
        tool::check(checker, workflow, &notes);
        for (name, rule) in &workflow.rules {
            trigger::check(checker, name, rule);
            lease::check(checker, rule);
        }
    }
}

/// Every statement of a rule, in any block and at any depth.
pub(crate) fn statements(rule: &Rule) -> impl Iterator<Item = &Statement> {
    let mut unvisited: Vec<&Statement> =
        rule.blocks.values().flat_map(|block| &block.body).collect();
    std::iter::from_fn(move || {
        let statement = unvisited.pop()?;
        match &statement.action {
            Action::Case(_, arms) => unvisited.extend(arms.iter().flat_map(|arm| &arm.body)),
            Action::Region(body) => unvisited.extend(body),
            _ => {}
        }
        Some(statement)
    })
}
