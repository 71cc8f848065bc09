//! `run --stream ndjson`. Events are read back from the store, so each is durable when printed.

use serde::Serialize;
use serde_json::{Value as Json, json};
use whip_engine::{EngineError, Replay};
use whip_ir::{InstanceId, Text};
use whip_kernel::Activity;
use whip_reports::record;
use whip_runtime::Worker;

use crate::output::Output;

pub(super) struct Stream {
    id: InstanceId,
    provider: String,
    replay: Replay,
    lines: u64,
    /// The first failure to read events, which ends the stream.
    failure: Option<EngineError>,
}

impl Stream {
    pub(super) fn open(
        out: &mut Output,
        id: InstanceId,
        instance: &record::Instance,
        provider: &str,
    ) -> Self {
        let mut stream = Self {
            id,
            provider: provider.into(),
            replay: Replay::new(id),
            lines: 0,
            failure: None,
        };
        stream.line(out, "dev.started", json!({
            "instance_id": instance.instance_id, "program_id": instance.program_id,
            "version_id": instance.version_id, "workflow": instance.workflow, "provider": provider,
        }));
        stream
    }

    pub(super) fn round(&mut self, out: &mut Output, worker: &mut Worker, activity: &Activity) {
        self.catch_up(out, worker);
        self.line(out, "dev.step", whip_reports::step_report(self.id, activity));
        self.line(
            out,
            "dev.worker",
            whip_reports::worker_report(self.id, &self.provider, activity),
        );
        out.flush();
    }

    pub(super) fn close(
        mut self,
        out: &mut Output,
        worker: &mut Worker,
        iterations: u64,
        report: &Json,
    ) -> Result<(), EngineError> {
        self.line(
            out,
            "dev.idle",
            json!({ "instance_id": Text::from(self.id), "iterations": iterations }),
        );
        self.catch_up(out, worker);
        self.line(out, "dev.assertions", &report["executable_spec"]);
        self.line(out, "dev.report", report);
        self.failure.map_or(Ok(()), Err)
    }

    fn catch_up(&mut self, out: &mut Output, worker: &mut Worker) {
        let (instance_id, after) =
            (Text::from(self.id), self.replay.state().map_or(0, |state| state.sequence));
        let (mut events, mut evidence) = (Vec::new(), Vec::new());
        if self.failure.is_none() {
            self.failure = worker
                .inspect()
                .0
                .advance(&mut self.replay, &mut |state, entry, changes| {
                    events.extend(whip_reports::events(state, entry, changes));
                    evidence.extend(whip_reports::evidence(state, entry, changes));
                })
                .err();
        }
        if !events.is_empty() {
            let data = json!({ "instance_id": instance_id, "after_sequence": after, "count": events.len(), "events": events });
            self.line(out, "dev.events", data);
        }
        if !evidence.is_empty() {
            self.line(out, "dev.evidence", json!({ "instance_id": instance_id, "count": evidence.len(), "evidence": evidence }));
        }
    }

    fn line(&mut self, out: &mut Output, event: &str, data: impl Serialize) {
        out.json_line(&json!({ "schema": "whipplescript.dev_stream.v0", "sequence": self.lines, "event": event, "data": data }));
        self.lines += 1;
    }
}
