//! The questions that every front end asks of a store. None of them writes.

use std::collections::{HashMap, VecDeque};

use whip_engine::{Archive, EngineError, Replay};
use whip_ir::{InstanceId, Usage, text};
use whip_kernel::{Change, Entry, State};
use whip_reports::{History, Recorder, Spend, StatusReport, record};
use whip_store::{InstanceRow, StoreError};

pub struct Inspector<'a>(pub &'a mut Archive);

impl Inspector<'_> {
    /// Oldest first, children included.
    pub fn instances(&mut self) -> Result<Vec<record::Instance>, EngineError> {
        self.0.journal.instances()?.into_iter().map(instance).collect()
    }

    /// Folds an instance's whole journal, and shows each event to an observer.
    pub fn replay(
        &mut self,
        id: InstanceId,
        mut observe: impl FnMut(&State, &Entry, &[Change]),
    ) -> Result<State, EngineError> {
        let mut replay = Replay::new(id);
        self.0.advance(&mut replay, &mut observe)?;
        replay.into_state()
    }

    pub fn history(&mut self, id: InstanceId) -> Result<History, EngineError> {
        self.history_with(id, |_, _, _| {})
    }

    /// As [`Self::history`], in one fold with a further observer.
    pub fn history_with(
        &mut self,
        id: InstanceId,
        mut observe: impl FnMut(&State, &Entry, &[Change]),
    ) -> Result<History, EngineError> {
        let mut recorder = Recorder::default();
        let state = self.replay(id, |state, entry, changes| {
            recorder.observe(state, entry, changes);
            observe(state, entry, changes);
        })?;
        Ok(recorder.finish(state))
    }

    /// Hands over each event after a sequence number, as it is read.
    pub fn log(
        &mut self,
        id: InstanceId,
        after: u64,
        each: impl FnMut(record::Event),
    ) -> Result<(), EngineError> {
        self.replay(id, events_after(after, each)).map(drop)
    }

    pub fn status(&mut self, id: InstanceId) -> Result<StatusReport, EngineError> {
        let state = self.0.state(id)?;
        let after = state.sequence.saturating_sub(StatusReport::RECENT_EVENTS as u64);
        let mut recent = VecDeque::new();
        let mut keep_recent = events_after(after, |event| recent.push_back(event));
        // With no effects to list, the distant past has nothing to add.
        let history = if state.tally.is_empty() && state.cuts.is_empty() {
            let mut replay = self.0.replay_after(id, after)?;
            self.0.advance(&mut replay, &mut keep_recent)?;
            Recorder::default().finish(state)
        } else {
            self.history_with(id, &mut keep_recent)?
        };
        drop(keep_recent);
        recent.drain(..recent.len().saturating_sub(StatusReport::RECENT_EVENTS));
        let relatives = match history.children() {
            [] => Vec::new(),
            _ => self.0.journal.descendants(history.state.root())?,
        };
        let relatives = relatives.into_iter().map(|row| Ok((row.id, instance(row)?)));
        let relatives: HashMap<_, _> = relatives.collect::<Result<_, EngineError>>()?;
        let spend = self.spend(&history.state)?;
        Ok(StatusReport::new(&history, recent.into(), spend, |child| {
            relatives.get(&child).map(|it| (it.workflow.clone(), it.status))
        }))
    }

    /// What an instance and its descendants have used. A call in flight counts as a call.
    pub fn spend(&mut self, state: &State) -> Result<Spend, EngineError> {
        let own =
            |state: &State| state.spent + Usage { calls: state.reserved.calls, ..Usage::default() };
        let (mut used, mut pending) = (own(state), Vec::from_iter(state.children.keys().copied()));
        while let Some(child) = pending.pop() {
            let child = self.0.state(child)?;
            used += own(&child);
            pending.extend(child.children.keys());
        }
        Ok(Spend::new(used, state.budget))
    }

    /// The pending questions, oldest first.
    pub fn inbox(&mut self) -> Result<Vec<record::InboxItem>, EngineError> {
        let item = |row: whip_store::QuestionRow| {
            record::InboxItem::new(row.instance, row.effect, row.asked_at, &row.input, None)
        };
        Ok(self.0.journal.questions()?.into_iter().map(item).collect())
    }
}

fn instance(row: InstanceRow) -> Result<record::Instance, EngineError> {
    let damaged = |_| StoreError::Damaged(text!("{} has the status `{}`", row.id, row.status));
    Ok(record::Instance {
        instance_id: row.id.into(),
        program_id: record::program_id(&row.workflow).into(),
        status: row.status.parse().map_err(damaged)?,
        workflow: row.workflow.into(),
        version_id: record::version_id(row.version),
        revision_epoch: row.epoch as usize,
        input: row.input,
        created_at: row.created_at,
        updated_at: row.updated_at,
    })
}

fn events_after(
    after: u64,
    mut each: impl FnMut(record::Event),
) -> impl FnMut(&State, &Entry, &[Change]) {
    move |state, entry, changes| {
        if state.sequence > after {
            let events = whip_reports::events(state, entry, changes);
            events.into_iter().filter(|event| event.sequence > after).for_each(&mut each);
        }
    }
}
