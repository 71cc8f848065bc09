//! Measuring a model against cases whose right answers are known. It is never told them.

mod cases;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use cases::{Case, Kind};
pub use cases::{FixtureError, Split};
use serde::Serialize;

use crate::ask::{Asker, Settings, Traffic};
use crate::check::{self, Basis, files, plan};
use crate::state::{Conclusion, FileStatus};
use crate::{Error, Exit, Project, Result, Versioned};

#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// With none, the cases are the examples in the project's contracts.
    pub fixture: Option<PathBuf>,
    pub contract: Option<String>,
    pub case: Option<String>,
    /// None means both.
    pub split: Option<Split>,
    /// A mismatch fails the evaluation.
    pub strict: bool,
    /// A new file for the report.
    pub output: Option<PathBuf>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event<'a> {
    EvalBegin {
        cases: usize,
        provider: Option<&'a str>,
        model: Option<&'a str>,
        min_confidence: f64,
        report: &'a str,
    },
    CaseBegin {
        case: &'a str,
        split: Split,
    },
    CaseEvent {
        case: &'a str,
        event: Versioned<&'a check::Event>,
    },
    CaseFinished {
        case: &'a str,
        expected: &'a Answers,
        actual: &'a Answers,
        matched: bool,
    },
    EvalSummary(&'a Score),
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Answers {
    Contracts(BTreeMap<String, Conclusion>),
    File(FileStatus),
}

/// A positive is a breach. An answer in doubt is no positive, so it costs recall.
#[derive(Default, Serialize)]
pub struct Score {
    pub cases: usize,
    pub matched: usize,
    pub mismatched: usize,
    /// Cases in which a request failed, or a file could not be asked about.
    pub errors: usize,
    pub expectations: usize,
    pub true_positives: usize,
    pub false_positives: usize,
    pub false_negatives: usize,
    /// Breaches that were called favourable, and so would reach nobody.
    pub false_passes: usize,
    pub unresolved: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub unresolved_rate: Option<f64>,
    pub requests: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
    pub elapsed_ms: u64,
    pub exit_code: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    Breach,
    Sound,
    Doubt,
}

impl Event<'_> {
    pub fn versioned(&self) -> Versioned<&Self> {
        Versioned { version: check::Event::VERSION, body: self }
    }
}

impl Project {
    /// Checks the cases without a model, and gives their number.
    pub fn validate_cases(&self, evaluation: &Evaluation) -> Result<usize> {
        Ok(self.cases(evaluation)?.len())
    }

    pub fn evaluate(
        &self,
        evaluation: &Evaluation,
        settings: &Settings,
        tell: &mut dyn FnMut(&Event<'_>),
    ) -> Result<Exit> {
        let (cases, since) = (self.cases(evaluation)?, Instant::now());
        let name = format!("{}.jsonl", whip_runtime::now().strftime("%Y%m%dT%H%M%S%.6fZ"));
        let path = evaluation
            .output
            .clone()
            .map_or_else(|| self.make_state_folder("evals").map(|it| it.join(name)), Ok)?;
        let (mut file, mut written) = (File::create_new(&path).map_err(Error::at(&path))?, Ok(()));
        let mut emit = |event: &Event<'_>| {
            tell(event);
            let line = serde_json::to_string(&event.versioned()).map_err(Into::into);
            written = std::mem::replace(&mut written, Ok(()))
                .and(line)
                .and_then(|it| file.write_all((it + "\n").as_bytes()));
        };
        emit(&Event::EvalBegin {
            cases: cases.len(),
            provider: settings.judge.as_ref().map(|judge| judge.provider),
            model: settings.judge.as_ref().map(|judge| judge.model.as_str()),
            min_confidence: settings.min_confidence,
            report: &path.to_string_lossy(),
        });
        let (mut asker, mut score) =
            (Asker::new(settings, None)?, Score { cost_usd: Some(0.0), ..Score::default() });
        for case in &cases {
            emit(&Event::CaseBegin { case: &case.name, split: case.split });
            asker.begin_check();
            let mut is_whole = true;
            let (expected, actual) = self.try_case(case, &mut asker, &mut |event| {
                is_whole &= !is_gap(event);
                emit(&Event::CaseEvent { case: &case.name, event: event.versioned() });
            })?;
            score.add(&expected, &actual, is_whole, &asker.traffic());
            emit(&Event::CaseFinished {
                case: &case.name,
                matched: expected == actual,
                expected: &expected,
                actual: &actual,
            });
        }
        let exit = score.close(evaluation.strict, since);
        emit(&Event::EvalSummary(&score));
        asker.close().and(written.map_err(Error::at(&path))).map(|()| exit)
    }

    fn cases(&self, evaluation: &Evaluation) -> Result<Vec<Case>> {
        let only = evaluation.contract.as_deref();
        let mut cases = match &evaluation.fixture {
            Some(folder) => cases::of_fixture(folder, only)?,
            None => cases::of_examples(self, only)?,
        };
        cases.retain(|case| evaluation.case.as_ref().is_none_or(|name| *name == case.name));
        cases.retain(|case| evaluation.split.is_none_or(|split| split == case.split));
        cases.iter().try_for_each(|case| case.validate(self))?;
        if cases.is_empty() { Err(FixtureError::Nothing.into()) } else { Ok(cases) }
    }

    /// What the case expects, and what came of it.
    fn try_case(
        &self,
        case: &Case,
        asker: &mut Asker<'_>,
        report: check::Report<'_>,
    ) -> Result<(Answers, Answers)> {
        match &case.kind {
            Kind::Example { assignment, expected } => {
                let pairs = plan::pairs(std::slice::from_ref(assignment))?;
                let result = files::assess(&pairs, asker, report)?.pop();
                Ok((
                    Answers::File(*expected),
                    Answers::File(result.map_or(FileStatus::Error, |it| it.status)),
                ))
            }
            Kind::Snapshot { target, selection, expected } => {
                let mut actual = BTreeMap::new();
                let exit =
                    self.check_with(target, selection, asker, Basis::Model, &mut |event| {
                        if let check::Event::ContractFinished {
                            contract,
                            conclusion: Some(it),
                            ..
                        } = event
                        {
                            actual.extend(
                                expected
                                    .contains_key(contract)
                                    .then(|| (contract.clone(), it.assessment)),
                            );
                        }
                        report(event);
                    })?;
                let answers = (Answers::Contracts(expected.clone()), Answers::Contracts(actual));
                if exit == Exit::Cancelled { Err(Error::Cancelled) } else { Ok(answers) }
            }
        }
    }
}

/// Whether the event says that something went unanswered.
fn is_gap(event: &check::Event) -> bool {
    match event {
        check::Event::Result { result } => result.status.is_unanswered(),
        check::Event::ContractFinished { conclusion: Some(it), .. } => {
            it.context.is_some() && it.routing.is_none()
        }
        _ => false,
    }
}

impl fmt::Display for Answers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(status) => status.fmt(f),
            Self::Contracts(all) => {
                let each: Vec<_> = all.iter().map(|(name, it)| format!("{name} {it}")).collect();
                f.write_str(&each.join(" and "))
            }
        }
    }
}

impl Answers {
    fn labels(&self) -> Vec<Label> {
        let label = |is_breach, is_sound| match (is_breach, is_sound) {
            (true, _) => Label::Breach,
            (_, true) => Label::Sound,
            _ => Label::Doubt,
        };
        match self {
            Self::Contracts(all) => all
                .values()
                .map(|it| label(*it == Conclusion::Failed, it.is_favourable()))
                .collect(),
            Self::File(it) => {
                vec![label(
                    *it == FileStatus::Fail,
                    matches!(it, FileStatus::Pass | FileStatus::NotApplicable),
                )]
            }
        }
    }
}

impl Score {
    fn add(&mut self, expected: &Answers, actual: &Answers, is_whole: bool, traffic: &Traffic) {
        self.cases += 1;
        *if expected == actual { &mut self.matched } else { &mut self.mismatched } += 1;
        self.errors += usize::from(!is_whole);
        for (expected, actual) in expected.labels().into_iter().zip(actual.labels()) {
            let (is_breach, is_found) = (expected == Label::Breach, actual == Label::Breach);
            self.expectations += 1;
            self.true_positives += usize::from(is_breach && is_found);
            self.false_positives += usize::from(!is_breach && is_found);
            self.false_negatives += usize::from(is_breach && !is_found);
            self.false_passes += usize::from(is_breach && actual == Label::Sound);
            self.unresolved += usize::from(actual == Label::Doubt);
        }
        self.requests += traffic.requests;
        self.input_tokens = self.input_tokens.saturating_add(traffic.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(traffic.output_tokens);
        self.cost_usd = self.cost_usd.zip(traffic.cost_usd).map(|(sum, cost)| sum + cost);
    }

    fn close(&mut self, strict: bool, since: Instant) -> Exit {
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        self.precision = share(self.true_positives, self.true_positives + self.false_positives);
        self.recall = share(self.true_positives, self.true_positives + self.false_negatives);
        self.unresolved_rate = share(self.unresolved, self.expectations);
        self.elapsed_ms = since.elapsed().as_millis() as u64;
        let exit = match (self.errors, self.mismatched) {
            (1.., _) => Exit::Error,
            (0, 1..) if strict => Exit::Failed,
            _ => Exit::Settled,
        };
        self.exit_code = exit.into();
        exit
    }
}
