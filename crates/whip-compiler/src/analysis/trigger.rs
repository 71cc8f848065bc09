//! Rules whose effects would be requested again by the facts that they record.

use foldhash::HashSet;
use whip_ir::{Action, Expr, Rule, Text};

use crate::Code;
use crate::checker::Checker;

pub(super) fn check(checker: &mut Checker, name: &str, rule: &Rule) {
    if rule.requests.is_empty() {
        return;
    }
    let mut preserved: HashSet<&Text> = rule.clauses.iter().collect();
    for statement in rule.statements() {
        if let Action::Done(Expr::Matched(clause)) = statement.action {
            preserved.remove(&rule.clauses[clause]);
        }
    }
    for statement in rule.statements() {
        if let Action::Record(class, _) | Action::RecordEach(class, _) = &statement.action
            && preserved.contains(class)
        {
            let message =
                format!("rule `{name}` preserves trigger fact `{class}` and records another");
            checker
                .error(Code::Trigger, checker.files.span(statement.span), message)
                .help(format!("consume the matched fact: `done x -> record {class} {{ .. }}`"));
        }
    }
}
