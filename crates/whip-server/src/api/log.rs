//! An instance's events. They are read back from the store, so each is durable when it is sent,
//! and any server can send it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::OwnedSemaphorePermit;
use whip_engine::Follower;
use whip_reports::record;

use super::instances::report;
use crate::app::App;
use crate::error::{ApiError, Result};
use crate::extract::{Instance, Query, Shared};

pub(super) const STREAM: &str = "text/event-stream";

/// How many events a stream reads ahead of its client.
const BATCH: u64 = 1_000;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    /// Only the events after this sequence number.
    #[serde(default)]
    after: u64,
    /// At most this many.
    limit: Option<u64>,
}

struct Tail {
    app: Arc<App>,
    follower: Follower,
    is_at_end: bool,
    _place: OwnedSemaphorePermit,
}

pub(super) async fn log(
    app: Shared,
    Instance(id): Instance,
    Query(Wanted { after, limit }): Query<Wanted>,
    headers: HeaderMap,
) -> Result<Response> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let limit = limit.unwrap_or(u64::MAX);
    let most = usize::try_from(limit).unwrap_or(usize::MAX);
    if !header(header::ACCEPT.as_str()).is_some_and(|types| types.contains(STREAM)) {
        return report(app, move |reader| {
            let mut events = Vec::new();
            reader
                .inspect()
                .follow(&mut Follower::new(id, after), limit.max(1), |event| events.push(event))?;
            events.truncate(most);
            Ok(events)
        })
        .await;
    }
    let resumed = header("last-event-id").filter(|id| !id.is_empty()).map(str::parse).transpose();
    let resumed = resumed.map_err(|_| ApiError::invalid("`Last-Event-ID` is a sequence number"))?;
    let (State(app), follower) = (app, Follower::new(id, resumed.unwrap_or(after)));
    let (first, tail) =
        Tail { _place: app.watcher()?, app, follower, is_at_end: false }.read().await?;
    let batches = stream::iter([first]).chain(stream::unfold(tail, Tail::next));
    let send =
        |event: record::Event| Event::default().id(event.sequence.to_string()).json_data(event);
    let events = batches.flat_map(stream::iter).take(most).map(send);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

impl Tail {
    /// None when the instance has ended, or the store has failed. The client may then resume.
    async fn next(self) -> Option<(Vec<record::Event>, Self)> {
        if self.is_at_end {
            self.follower.state().filter(|state| !state.status.is_final())?;
            tokio::time::sleep(PAUSE).await;
        }
        self.read().await.ok()
    }

    async fn read(mut self) -> Result<(Vec<record::Event>, Self)> {
        let app = self.app.clone();
        app.read(move |reader| {
            let mut events = Vec::new();
            self.is_at_end =
                reader.inspect().follow(&mut self.follower, BATCH, |event| events.push(event))?;
            Ok((events, self))
        })
        .await
    }
}
