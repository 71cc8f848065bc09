//! The tracker, coordination and memory tables, as the tools of many turns share them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use whip_workspace::Workspace;

/// Using it blocks, so that is done only on a thread meant for blocking.
#[derive(Clone)]
pub(crate) struct Tables(pub(crate) Arc<Mutex<Workspace>>);

impl Tables {
    pub(super) fn lock(&self) -> MutexGuard<'_, Workspace> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
