//! Reading what is new in journals, and posting it.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode};
use serde_json::Value as Json;
use tokio::runtime::Runtime;
use whip_engine::{Archive, EngineError, Follower};
use whip_ir::InstanceId;
use whip_providers::net;

use crate::cursor::{Cursor, CursorError, Position};
use crate::{Settings, span};

/// The batch size and the timeout that OpenTelemetry's own exporters default to.
const BATCH: usize = 512;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Journal(#[from] EngineError),
    #[error(transparent)]
    Cursor(#[from] CursorError),
    #[error("cannot reach {endpoint}: {cause}")]
    Unreachable { endpoint: String, cause: String },
    #[error("{endpoint} answered {status}")]
    Refused { endpoint: String, status: StatusCode },
}

pub struct Exporter {
    settings: Settings,
    archive: Archive,
    cursor: Cursor,
}

/// Spans on their way, with where each instance will stand once they have arrived.
struct Batch<'a> {
    settings: &'a Settings,
    connection: Option<(Runtime, Client)>,
    spans: Vec<Json>,
    reached: Vec<(InstanceId, Position)>,
    positions: &'a mut BTreeMap<String, Position>,
    sent: usize,
}

impl Exporter {
    pub fn new(settings: Settings, archive: Archive, cursor: Cursor) -> Self {
        Self { settings, archive, cursor }
    }

    /// All that an export would send, as one request.
    pub fn preview(&mut self, id: InstanceId) -> Result<Json, ExportError> {
        let mut positions =
            self.cursor.read()?.remove(&self.settings.endpoint()).unwrap_or_default();
        let (mut position, mut spans) =
            (positions.remove(&id.to_string()).unwrap_or_default(), Vec::new());
        let mut follower = Follower::new(id, position.sequence);
        self.archive.follow(&mut follower, u64::MAX, &mut |state, entry, _| {
            spans.extend(span::observe(&mut position, &self.settings.allowlist, state, entry));
        })?;
        Ok(span::payload(&self.settings, spans))
    }

    /// Sends the runs that have not been sent, and returns how many there were.
    pub fn export(&mut self, instances: &[InstanceId]) -> Result<usize, ExportError> {
        let Self { settings, archive, cursor } = self;
        cursor.update(|all| {
            let positions = all.entry(settings.endpoint()).or_default();
            let (spans, reached) = Default::default();
            let mut batch =
                Batch { settings, connection: None, spans, reached, positions, sent: 0 };
            for id in instances {
                match batch.add(archive, *id) {
                    // It has been pruned since it changed.
                    Err(ExportError::Journal(EngineError::UnknownInstance(_))) => {}
                    added => added?,
                }
            }
            batch.send().map(|()| batch.sent)
        })?
    }
}

impl Batch<'_> {
    fn add(&mut self, archive: &mut Archive, id: InstanceId) -> Result<(), ExportError> {
        let mut position = self.positions.get(&id.to_string()).cloned().unwrap_or_default();
        let (mut follower, mut is_at_end) = (Follower::new(id, position.sequence), false);
        while !is_at_end {
            is_at_end = archive.follow(&mut follower, BATCH as u64, &mut |state, entry, _| {
                self.spans.extend(span::observe(
                    &mut position,
                    &self.settings.allowlist,
                    state,
                    entry,
                ));
            })?;
            if is_at_end || self.spans.len() >= BATCH {
                self.reached.push((id, position.clone()));
            }
            if self.spans.len() >= BATCH {
                self.send()?;
            }
        }
        Ok(())
    }

    fn send(&mut self) -> Result<(), ExportError> {
        let spans = std::mem::take(&mut self.spans);
        if let count @ 1.. = spans.len() {
            self.post(span::payload(self.settings, spans).to_string())?;
            self.sent += count;
        }
        self.positions.extend(self.reached.drain(..).map(|(id, position)| (id.into(), position)));
        Ok(())
    }

    fn post(&mut self, body: String) -> Result<(), ExportError> {
        let (url, endpoint) = (self.settings.traces_url(), self.settings.endpoint());
        let unreachable =
            |cause: String| ExportError::Unreachable { endpoint: endpoint.clone(), cause };
        let cause = |error| net::SendError::from(error).to_string();
        let (tokio, client) = match &mut self.connection {
            Some(connection) => connection,
            none => {
                let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build();
                let client = net::client_for(&url).timeout(PATIENCE).build().map_err(cause);
                none.insert((
                    tokio.map_err(|error| unreachable(error.to_string()))?,
                    client.map_err(unreachable)?,
                ))
            }
        };
        let request = client.post(url).headers(self.settings.headers.clone());
        let sending =
            async { request.header(CONTENT_TYPE, "application/json").body(body).send().await };
        let status = tokio.block_on(sending).map_err(cause).map_err(unreachable)?.status();
        if status.is_success() { Ok(()) } else { Err(ExportError::Refused { endpoint, status }) }
    }
}
