//! An instance's journal as the records that people and programs read.
//!
//! Nothing here is stored. A [`Recorder`] watches the kernel's own fold, so a report cannot
//! disagree with the instance. Each record is serialised in one place, for every front end.

mod assertions;
mod diagnostic;
mod history;
mod log;
mod metadata;
pub mod record;
mod run;
mod status;
mod waiting;

pub use assertions::AssertionFilter;
pub use history::{History, Recorder};
pub use log::events;
pub use metadata::source_metadata;
pub use run::{Rounds, run_report, step_report, worker_report};
pub use status::{Spend, StatusReport};
pub use waiting::{Wait, waits};
