//! Postgres as the store: the connection, and how its workers know of each other.
//!
//! Everything here blocks, so it must not be called from async code.

mod address;
mod connection;
mod roster;
mod session;
mod tls;
mod value;

pub use address::{Address, AddressError};
pub use connection::Postgres;
pub use roster::Roster;
