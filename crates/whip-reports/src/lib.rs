//! An instance's journal as the records that people and programs read.
//!
//! Nothing here is stored. A [`Recorder`] watches the kernel's own fold, so a report cannot
//! disagree with the instance. Each record is serialised in one place, for every front end.

mod assertions;
mod diagnostic;
mod evidence;
mod explain;
mod history;
mod log;
mod metadata;
mod progression;
pub mod record;
mod run;
mod status;
mod timeline;
pub mod trace;
mod waiting;

pub use assertions::AssertionFilter;
pub use evidence::evidence;
pub use explain::{Explanation, explain};
pub use history::{Cut, History, Recorder, Written};
pub use log::events;
pub use metadata::source_metadata;
pub use progression::{Progression, Progressions};
pub use run::{Rounds, run_report, step_report, worker_report};
pub use status::{Spend, StatusReport};
pub use timeline::{handles, manifest_hash, plane_positions, revision_report};
pub use waiting::{Wait, waits};
