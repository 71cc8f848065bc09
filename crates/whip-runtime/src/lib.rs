//! The native host: the engine's loop on a plain thread, with effects as tasks on tokio.
//!
//! To embed it in a Rust program, start from [`Runtime`]. The `whip` command drives a [`Worker`].

mod embed;
mod error;
mod file;
mod handle;
mod host;
pub mod packages;
mod performers;
mod policy;
mod presence;
mod source;
mod stores;
mod tasks;
mod worker;

pub use embed::{Builder, Runtime, compile};
pub use error::Error;
pub use file::{read_limited, write_whole, write_with_mode};
pub use handle::{Ended, Handle, Request};
pub use performers::Provider;
pub use policy::{PINNED_KEY, PolicyError, load_policy, pinned_key, read_envelope};
pub use source::{Disk, compile_file, compile_locked};
pub use stores::{Stores, StoresError};
pub use whip_ir::{Failure, InstanceId, Job, Outcome, Program, Recovery, Value, object};
pub use whip_operations::Inspector;
pub use worker::calls::{Answers, Calls};
pub use worker::{Config, News, Stop, Until, Worker};

/// The clock, at the precision that the store keeps.
pub fn now() -> whip_ir::Timestamp {
    let now = whip_ir::Timestamp::now();
    whip_ir::Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}
