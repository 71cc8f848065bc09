//! Posts a checked Result to GitHub, and records what became of it.

mod anchor;
mod step;
mod writer;

use std::collections::BTreeSet;

use serde_json::json;
use whip_ir::Digest;

use self::anchor::Diff;
use self::step::{Shown, Site, Step};
use self::writer::Writer;
use crate::document::{
    Applied, AppliedEffect, Effect, Effects, Finding, RunResult, Source, SourceKind, State, Status,
    Task,
};
use crate::folder::{APPLIED, RESULT, TASK};
use crate::github::Pull;
use crate::schema::Schemas;
use crate::{Code, Error, Fault, GitHub, GitHubError, RunFolder, read_json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Post,
    /// Makes every check, and writes to neither GitHub nor the folder.
    DryRun,
}

impl RunFolder {
    /// Returns each Effect as it stands, or in a dry run as it would. GitHub is not needed to
    /// refuse a Result, so a fault in reaching it counts only once the Result has passed.
    pub fn apply(
        &self,
        github: Result<GitHub, GitHubError>,
        mode: Mode,
    ) -> Result<Vec<AppliedEffect>, Error> {
        let mut applied = self.untouched();
        let outcome = self.validate().and_then(|(task, result)| {
            if result.answer.status != Status::Completed {
                (applied.status, applied.reason) =
                    (Some(result.answer.status), result.answer.reason.clone());
                return Err(result.not_completed().into());
            }
            let posted = self.post(github, &task, &result, mode, &mut applied);
            posted.inspect_err(|_| self.keep_earlier(&mut applied))?;
            (applied.status, applied.dispositions) =
                (Some(Status::Completed), result.answer.dispositions);
            Ok(())
        });
        if let (Err(error), None) = (&outcome, applied.status) {
            applied.stop(error.code());
        }
        let written = if mode == Mode::Post { self.write(APPLIED, &applied) } else { Ok(()) };
        outcome.and(written).map(|()| applied.effects)
    }

    fn post(
        &self,
        github: Result<GitHub, GitHubError>,
        task: &Task,
        result: &RunResult,
        mode: Mode,
        applied: &mut Applied,
    ) -> Result<(), Error> {
        let (actor, github) = (&self.config.role(&task.role)?.actor, &github?);
        let journal = (mode == Mode::Post).then(|| self.journals.open(&task.run)).transpose()?;
        let pull = github.pull(&task.item)?;
        let findings =
            result.answer.findings.iter().map(|it| (it.r#ref.as_str(), &it.substance)).collect();
        let (head, diff) = (pull.head_sha().into(), Diff::default());
        let mut site = Site { github, task, actor, findings, head, diff };
        if let Err(superseded) = require_current(&pull, task) {
            if journal.as_ref().is_some_and(Writer::has_begun) {
                applied.record_shown(&site, &result.answer.effects);
            }
            return Err(superseded.into());
        }
        site.diff = check_online(github, task, result)?;
        let mut writer = journal.as_ref().map(Writer::new).transpose()?;
        let posted =
            result.answer.effects.all().enumerate().try_for_each(|(index, (path, effect))| {
                let done = match &mut writer {
                    Some(writer) => writer.carry_out(&site, effect),
                    None => site.step(effect).map(Step::foreseen),
                };
                match done {
                    Ok((state, shown)) => applied.record(index, state, shown, &site),
                    Err(error) => return Err(applied.fail(index, &path, error)),
                }
                Ok(())
            });
        posted.and(writer.map_or(Ok(()), Writer::close))
    }

    /// The record of a run in which nothing has been done, from whatever its files still tell.
    fn untouched(&self) -> Applied {
        let read =
            |name| read_json(&self.path.join(name)).ok().and_then(Result::ok).unwrap_or_default();
        let (task, result, schemas) = (read(TASK), read(RESULT), Schemas::built_in());
        let field = |name: &str, unknown: String| {
            let node = schemas
                .get("applied")
                .map_or(&serde_json::Value::Null, |it| &it["properties"][name]);
            let fits = |word: &&str| {
                schemas.validate_by("applied", node, &json!(word), Code::Setup).is_empty()
            };
            [&task, &result]
                .iter()
                .filter_map(|it| it[name].as_str())
                .find(fits)
                .map_or(unknown, Into::into)
        };
        let effects: Effects =
            Schemas::decode("effect", &result["effects"], Code::ResultInvalid).unwrap_or_default();
        let refused = |(_, effect): (_, Effect<'_>)| AppliedEffect {
            id: effect.id().into(),
            r#type: effect.r#type(),
            state: State::Refused,
            key: None,
            reason: None,
        };
        Applied {
            run: field("run", "r_000000".into()),
            release: field("release", format!("whip/v{}", crate::VERSION)),
            status: None,
            reason: None,
            effects: effects.all().map(refused).collect(),
            findings: Vec::new(),
            dispositions: Vec::new(),
        }
    }

    /// A rerun that stops short must not lose the record of what an earlier one posted.
    fn keep_earlier(&self, applied: &mut Applied) {
        let Ok(Ok((earlier, _))) = self.document::<Applied>(APPLIED, "applied", Code::Setup) else {
            return;
        };
        if earlier.run != applied.run {
            return;
        }
        for (now, before) in applied.effects.iter_mut().zip(earlier.effects) {
            let is_posted = matches!(before.state, State::Applied | State::AlreadyApplied);
            if is_posted
                && now.state == State::Refused
                && (&now.id, now.r#type) == (&before.id, before.r#type)
            {
                *now = AppliedEffect { state: State::AlreadyApplied, ..before };
            }
        }
        let known: BTreeSet<_> =
            applied.findings.iter().map(|finding| finding.id.clone()).collect();
        applied.findings.extend(earlier.findings.into_iter().filter(|it| !known.contains(&it.id)));
        applied.dispositions = earlier.dispositions;
    }
}

fn require_current(pull: &Pull, task: &Task) -> Result<(), Fault> {
    pull.supersedes(&task.content_id)
        .map_or(Ok(()), |why| Err(Fault::new(Code::Superseded, "/content_id", why)))
}

/// The checks that need GitHub. Returns the diff that review comments will be anchored in.
fn check_online(github: &GitHub, task: &Task, result: &RunResult) -> Result<Diff, Error> {
    let (effects, mut faults) = (&result.answer.effects, Vec::new());
    let named: Vec<_> =
        effects.all().filter_map(|(path, effect)| Some((path, effect.thread()?))).collect();
    let threads = if named.is_empty() { Vec::new() } else { github.threads(&task.item)? };
    for (path, (field, id)) in
        named.into_iter().filter(|(_, (_, id))| threads.iter().all(|it| it.id != *id))
    {
        let message = format_args!("the pull request has no thread `{id}`");
        faults.push(Fault::new(Code::ThreadNotOnItem, format_args!("{path}/{field}"), message));
    }
    let has_comments = effects.submit_review.iter().any(|review| !review.comments.is_empty());
    let diff = if has_comments { Diff::new(github.files(&task.item)?) } else { Diff::default() };
    faults.extend((has_comments && diff.anchor(None).is_none()).then(step::unanchorable));
    Error::unless_empty(faults).map(|()| diff)
}

impl<'a> Step<'a> {
    fn foreseen(self) -> (State, Shown<'a>) {
        match self {
            Self::Done(shown) => (State::AlreadyApplied, shown),
            Self::Send(_) => (State::Applied, Shown { key: None, surfaces: Vec::new() }),
        }
    }
}

impl RunResult {
    /// The fault of a Result that asks for nothing.
    pub fn not_completed(&self) -> Fault {
        let (status, reason) =
            (self.answer.status, self.answer.reason.as_deref().unwrap_or_default());
        Fault::new(
            Code::NotCompleted,
            "/status",
            format_args!("the Result is `{status}`: {reason}"),
        )
    }
}

impl Applied {
    fn record(
        &mut self,
        index: usize,
        state: State,
        Shown { key, surfaces }: Shown<'_>,
        site: &Site<'_>,
    ) {
        if let Some(effect) = self.effects.get_mut(index) {
            (effect.state, effect.key) = (state, key);
        }
        let Task { role, content_id, .. } = site.task;
        self.findings.extend(surfaces.into_iter().filter_map(|(name, surface)| {
            let surface = surface?;
            Some(Finding {
                id: format!(
                    "f_{:.16}",
                    Digest::of(format!("{role}:{}:{}", surface.r#type, surface.key))
                ),
                content_id: content_id.clone(),
                source: Source {
                    lens: role.clone(),
                    kind: SourceKind::Role,
                    actor: site.actor.into(),
                },
                surface,
                substance: (*site.findings.get(name)?).clone(),
            })
        }));
    }

    /// An earlier command may have died between a write and its record.
    fn record_shown<'a>(&mut self, site: &Site<'a>, effects: &'a Effects) {
        for (index, (_, effect)) in effects.all().enumerate() {
            if let Ok(Step::Done(shown)) = site.step(effect) {
                self.record(index, State::AlreadyApplied, shown, site);
            }
        }
    }

    /// Marks the Effect at `path` as the one that stopped the run, unless the run was superseded.
    fn fail(&mut self, index: usize, path: &str, error: Error) -> Error {
        let code = error.code();
        if code == Code::Superseded {
            return error;
        }
        for (later, effect) in self.effects.iter_mut().skip(index).enumerate() {
            let (state, reason) = if later == 0 {
                (State::Failed, code)
            } else {
                (State::Refused, Code::NotAttempted)
            };
            (effect.state, effect.reason) = (state, Some(reason.to_string()));
        }
        Error::Refused(
            error.faults().into_iter().map(|fault| Fault { path: path.into(), ..fault }).collect(),
        )
    }

    fn stop(&mut self, code: Code) {
        self.status =
            Some(if code == Code::Superseded { Status::Superseded } else { Status::Failed });
        self.reason = Some(code.to_string());
        for effect in self.effects.iter_mut().filter(|effect| effect.state == State::Refused) {
            effect.reason.get_or_insert(code.to_string());
        }
    }
}
