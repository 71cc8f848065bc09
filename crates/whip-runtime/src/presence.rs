//! How the workers of one store know of each other.

mod local;

use std::sync::Arc;

use whip_ir::{InstanceId, Text, text};
use whip_postgres::Roster;

use crate::stores::Place;
use crate::{Error, Handle, Stores};

/// A hint only says "look at the store". It may be lost, since slow polling stands behind it.
pub(crate) trait Presence: Send + Sync {
    /// No other worker has ever had it.
    fn name(&self) -> &Text;

    /// In doubt a worker is alive, since taking its trees would cut its runs off.
    fn is_alive(&self, worker: &str) -> bool;

    /// Whether some other worker serves the whole store.
    fn has_server(&self) -> bool;

    fn nudge(&self, worker: &str);

    /// Nudges every other worker that serves the whole store.
    fn summon(&self);
}

/// Makes a new worker known. Hints reach it through `worker`.
pub(crate) fn announce(
    stores: &Stores,
    serves_all: bool,
    worker: Handle,
) -> Result<Arc<dyn Presence>, Error> {
    let name = text!("{}", uuid::Uuid::now_v7().simple());
    Ok(match (&stores.runs, stores.file()) {
        (Place::Postgres(address), _) => {
            Roster::join(address, name, serves_all, stores.lease, move || {
                worker.hint();
            })?
        }
        (_, Some(store)) => Arc::new(local::Local::announce(name, store, serves_all, worker)?),
        (_, None) => Arc::new(Alone(name)),
    })
}

/// Whether a live worker has an instance, or is there to take it up.
pub fn is_attended(stores: &Stores, id: InstanceId) -> Result<bool, Error> {
    let owner = stores.journal().tree_of(id)?.and_then(|(_, owner)| owner);
    let presence = announce(stores, false, Handle(std::sync::mpsc::channel().0))?;
    Ok(owner.is_some_and(|owner| presence.is_alive(&owner)) || presence.has_server())
}

impl Presence for Roster {
    fn name(&self) -> &Text {
        self.name()
    }

    fn is_alive(&self, worker: &str) -> bool {
        self.is_alive(worker).unwrap_or(true)
    }

    fn has_server(&self) -> bool {
        self.has_server().unwrap_or(false)
    }

    fn nudge(&self, worker: &str) {
        let _ = self.nudge(worker);
    }

    fn summon(&self) {
        let _ = self.summon();
    }
}

/// The one worker of a store that keeps nothing.
struct Alone(Text);

impl Presence for Alone {
    fn name(&self) -> &Text {
        &self.0
    }

    fn is_alive(&self, _: &str) -> bool {
        false
    }

    fn has_server(&self) -> bool {
        false
    }

    fn nudge(&self, _: &str) {}

    fn summon(&self) {}
}
