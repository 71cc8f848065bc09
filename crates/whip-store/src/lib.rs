//! The journal, and the SQL connection that every table goes through. The store decides nothing.

mod connection;
mod error;
mod journal;
mod layout;
mod sqlite;

pub use connection::{Access, Batch, Column, Connection, Param, Row, Sql, Visit};
pub use error::StoreError;
pub use journal::*;
pub use layout::Layout;
pub use sqlite::Sqlite;
