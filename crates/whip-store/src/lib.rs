//! The journal, and the SQL connection that every table goes through. The store decides nothing.

mod connection;
mod error;
mod journal;
mod layout;
#[cfg(not(target_family = "wasm"))]
mod sqlite;

pub use connection::{Access, Batch, Column, Connection, Param, Row, Sql, Visit, Work};
pub use error::StoreError;
pub use journal::*;
pub use layout::Layout;
#[cfg(not(target_family = "wasm"))]
pub use sqlite::Sqlite;
