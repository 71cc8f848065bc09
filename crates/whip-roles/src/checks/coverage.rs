//! That the verdicts on the criteria are whole, and agree with the Findings.

use std::collections::BTreeSet;

use super::Checker;
use crate::Code;
use crate::document::{Answer, Coverage, Status, Verdict};

impl Checker<'_> {
    pub(super) fn coverage(&mut self) {
        let Answer { status, findings, coverage, .. } = self.answer;
        let role = self.config.role(&self.brief.task.role).ok();
        let criteria = role.and_then(|role| role.criteria.as_ref());
        let cited: BTreeSet<_> =
            findings.iter().filter_map(|it| it.substance.criterion.as_ref()).collect();
        let mut judged = BTreeSet::new();
        for (index, Coverage { criterion, verdict, reason }) in coverage.iter().enumerate() {
            let is_repeated = !judged.insert(criterion);
            let rules = [
                (criteria.is_some() && is_repeated, "is judged twice"),
                (
                    criteria.is_some_and(|all| !all.contains_key(criterion)),
                    "is not among the role's criteria",
                ),
                (
                    *verdict == Verdict::Finding && !cited.contains(criterion),
                    "is cited by no Finding",
                ),
                (
                    *verdict != Verdict::Finding && cited.contains(criterion),
                    "is cited, so its verdict is `finding`",
                ),
                (
                    *verdict == Verdict::NotApplicable && reason.is_none(),
                    "needs a reason to be `not_applicable`",
                ),
            ];
            for (_, rule) in rules.into_iter().filter(|(is_broken, _)| *is_broken) {
                self.fault(
                    Code::Uncovered,
                    format_args!("/coverage/{index}"),
                    format_args!("`{criterion}` {rule}"),
                );
            }
        }
        let owed = criteria
            .filter(|_| *status == Status::Completed)
            .into_iter()
            .flat_map(|all| all.keys());
        for criterion in
            cited.iter().copied().chain(owed).collect::<BTreeSet<_>>().difference(&judged)
        {
            self.fault(Code::Uncovered, "/coverage", format_args!("`{criterion}` has no verdict"));
        }
        for (index, finding) in findings.iter().map(|it| &it.substance).enumerate() {
            let fixed = finding.criterion.as_ref().and_then(|id| criteria?.get(id));
            if let Some(severity) = fixed.filter(|severity| **severity != finding.severity) {
                self.fault(
                    Code::Uncovered,
                    format_args!("/findings/{index}/severity"),
                    format_args!("its criterion is `{severity}`"),
                );
            }
        }
    }
}
