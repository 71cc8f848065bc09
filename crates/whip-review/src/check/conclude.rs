//! The second stage: one question about all of a contract's files, and what follows from it.

use super::input::Unfit;
use super::{Concluded, Context, Event, FileResult, Report, files, plan};
use crate::ask::{Asker, Choice, Progress, Response, Stage};
use crate::assignment::Assignment;
use crate::state::{Conclusion, FileStatus, ReasonCode};
use crate::tree::Tree;
use crate::{Mode, Result, Scope};

const COMBINED: &str = "<combined>";

/// What became of the combined question.
enum Combined {
    Needless,
    FilesIncomplete,
    Unfit(Unfit),
    Asked { context: Box<Context>, hash: String, response: Response },
}

/// One conclusion for each assignment.
pub(super) fn assess(
    assignments: &[Assignment],
    results: &[FileResult],
    tree: &Tree,
    asker: &mut Asker<'_>,
    report: Report<'_>,
) -> Result<Vec<Concluded>> {
    let (mut all, mut inquiries, mut owners) = (Vec::new(), Vec::new(), Vec::new());
    for (assignment, files) in plan::by_assignment(assignments, results) {
        all.push(if assignment.is_untouched() {
            Combined::Needless
        } else if files.iter().any(|file| file.status.is_unanswered()) {
            Combined::FilesIncomplete
        } else {
            plan::combined(assignment, tree)?.map_or_else(Combined::Unfit, |(inquiry, context)| {
                let (context, hash) = (Box::new(context), inquiry.subject.hash.to_string());
                inquiries.push(inquiry);
                owners.push(all.len());
                Combined::Asked { context, hash, response: Response::OverBudget }
            })
        });
    }
    let min_confidence = asker.settings.min_confidence;
    asker.ask(&inquiries, &mut |index, progress| {
        let (contract, path, stage) =
            (inquiries[index].name.clone(), COMBINED.into(), Stage::Completeness);
        let Progress::Done(given) = progress else {
            return report(&Event::StageStarted { contract, path, stage });
        };
        if let Response::Answered { verdict, .. } = &given {
            let outcome = verdict.verification.routing(min_confidence).outcome;
            report(&Event::StageCompleted { contract, path, stage, outcome });
        }
        if let Combined::Asked { response, .. } = &mut all[owners[index]] {
            *response = given;
        }
    })?;
    let each = plan::by_assignment(assignments, results).zip(all);
    Ok(each
        .map(|((it, files), combined)| conclude(it, tree, files, combined, min_confidence))
        .collect())
}

impl Concluded {
    pub(super) fn new(
        assignment: &Assignment,
        input: String,
        assessment: Conclusion,
        reason_code: ReasonCode,
    ) -> Self {
        Self {
            assessment,
            scope: assignment.scope,
            input,
            violation: None,
            reason: reason_code.explanation().to_owned(),
            reason_code,
            request: None,
            cached: false,
            context: None,
            model_assessment: None,
            routing: None,
            evidence_hash: None,
            error: None,
            failure: None,
            conflicting_files: Vec::new(),
            locations: Vec::new(),
        }
    }
}

fn conclude(
    assignment: &Assignment,
    tree: &Tree,
    files: &[FileResult],
    combined: Combined,
    min_confidence: f64,
) -> Concluded {
    let (assessment, reason_code) = decide(assignment, files, &combined, min_confidence);
    let mut concluded = Concluded::new(assignment, assignment.input(tree), assessment, reason_code);
    let violations =
        files.iter().filter_map(|file| Some(file.verification.as_ref()?.probabilities.yes));
    concluded.violation = violations.reduce(f64::max);
    if reason_code == ReasonCode::ConflictingAssessments {
        let failed = files.iter().filter(|file| file.status == FileStatus::Fail);
        concluded.conflicting_files = failed.map(|file| file.path.clone()).collect();
    }
    let response = match combined {
        Combined::Needless | Combined::FilesIncomplete => return concluded,
        Combined::Unfit(unfit) => return Concluded { error: Some(unfit.to_string()), ..concluded },
        Combined::Asked { context, hash, response } => {
            (concluded.context, concluded.evidence_hash) = (Some(*context), Some(hash));
            response
        }
    };
    match response {
        Response::OverBudget => concluded,
        Response::Failed(failed) => Concluded {
            error: Some(failed.message),
            failure: Some(failed.failure),
            request: Some(failed.request),
            ..concluded
        },
        Response::Answered { verdict, request, cached } => Concluded {
            locations: files::locate(&verdict, assignment.selected.iter().map(|source| &**source)),
            violation: Some(verdict.verification.probabilities.yes),
            routing: Some(verdict.verification.routing(min_confidence)),
            model_assessment: Some(verdict.verification),
            request: Some(request),
            cached,
            ..concluded
        },
    }
}

fn decide(
    assignment: &Assignment,
    files: &[FileResult],
    combined: &Combined,
    min_confidence: f64,
) -> (Conclusion, ReasonCode) {
    let outcome = match combined {
        Combined::Needless => return (Conclusion::Unaffected, ReasonCode::NoRelevantChanges),
        Combined::FilesIncomplete => Err(ReasonCode::FileChecksIncomplete),
        Combined::Unfit(Unfit::TooLarge) => Err(ReasonCode::ContextTooLarge),
        Combined::Unfit(Unfit::Unavailable(..)) => Err(ReasonCode::ContextUnavailable),
        Combined::Asked { response, .. } => match response {
            Response::OverBudget => Err(ReasonCode::RequestBudget),
            Response::Failed(_) => Err(ReasonCode::AssessmentFailed),
            Response::Answered { verdict, .. } => {
                Ok(verdict.verification.routing(min_confidence).outcome)
            }
        },
    };
    let has_failed_file = files.iter().any(|file| file.status == FileStatus::Fail);
    let is_irrelevant = files.iter().all(|file| file.status == FileStatus::NotApplicable);
    match outcome {
        Ok(Choice::Match) => (Conclusion::Failed, ReasonCode::Violation),
        Ok(Choice::NoMatch) => match (assignment.scope, assignment.mode) {
            _ if has_failed_file => (Conclusion::Unresolved, ReasonCode::ConflictingAssessments),
            (Scope::SelectedSubjects, _) => (Conclusion::Clear, ReasonCode::SelectedSubjectsClear),
            (_, Mode::Diff) if is_irrelevant => {
                (Conclusion::Unaffected, ReasonCode::NoRelevantChanges)
            }
            (_, Mode::Diff) => (Conclusion::Preserved, ReasonCode::Compliance),
            (_, Mode::Full) => (Conclusion::Verified, ReasonCode::Compliance),
        },
        _ if has_failed_file => (Conclusion::Failed, ReasonCode::FileViolation),
        Ok(Choice::Uncertain) => (Conclusion::Unresolved, ReasonCode::ModelUncertain),
        Err(absence) => (Conclusion::Unresolved, absence),
    }
}
