//! The native host: the engine's loop on a plain thread, with effects as tasks on tokio.

mod error;
mod handle;
mod host;
mod inspect;
mod presence;
mod source;
mod stores;
mod tasks;
mod worker;

pub use error::Error;
pub use handle::{Handle, Request};
pub use inspect::Inspector;
pub use source::compile_file;
pub use stores::Stores;
pub use worker::{Config, Stop, Until, Worker};

/// The clock, at the precision that the store keeps.
pub fn now() -> whip_ir::Timestamp {
    let now = whip_ir::Timestamp::now();
    whip_ir::Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}
