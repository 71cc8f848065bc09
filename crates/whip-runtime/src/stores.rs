use std::fmt;
use std::path::{Path, PathBuf};

use whip_engine::Archive;
use whip_providers::Sidecars;
use whip_providers::process::Environment;
use whip_store::{Journal, Sqlite};
use whip_workspace::{Database, Workspace};

/// Where instances and the workspace are kept.
#[derive(Clone, Debug)]
pub struct Stores {
    pub runs: PathBuf,
    pub tracker: PathBuf,
    pub coordination: PathBuf,
    pub memory: PathBuf,
}

impl Stores {
    /// The run store that is given, and for the rest what the environment or the defaults say.
    pub fn new(runs: Option<PathBuf>, environment: &Environment) -> Self {
        let set = |name| environment.get(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let default = |file| Path::new(".whipplescript").join(file);
        let runs =
            runs.or_else(|| set("WHIPPLESCRIPT_STORE")).unwrap_or_else(|| default("store.sqlite"));
        let memory = set("WHIPPLESCRIPT_MEMORY_STORE").or_else(|| Sidecars::beside(&runs).memory());
        Self {
            tracker: set("WHIPPLESCRIPT_ITEMS_STORE").unwrap_or_else(|| default("items.sqlite")),
            coordination: set("WHIPPLESCRIPT_COORDINATION_STORE")
                .unwrap_or_else(|| default("coordination.sqlite")),
            memory: memory.unwrap_or_else(|| Sqlite::MEMORY.into()),
            runs,
        }
    }

    /// The file of the run store, unless it keeps nothing.
    pub fn file(&self) -> Option<&Path> {
        Some(self.runs.as_path()).filter(|path| *path != Path::new(Sqlite::MEMORY))
    }

    pub fn archive(&self) -> Archive {
        Archive::new(self.journal())
    }

    pub fn journal(&self) -> Journal {
        let path = self.runs.clone();
        Journal::new(Box::new(move |access| Sqlite::connect(&path, access)))
    }

    pub fn workspace(&self) -> Workspace {
        let stores = self.clone();
        Workspace::sqlite(move |database| match database {
            Database::Tracker => stores.tracker.clone(),
            Database::Coordination => stores.coordination.clone(),
            Database::Memory => stores.memory.clone(),
        })
    }
}

/// Names the run store, for people.
impl fmt::Display for Stores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.runs.display().fmt(f)
    }
}
