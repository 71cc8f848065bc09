//! Trying a workflow out with no model and no real time: `test` blocks, acceptance fixtures, and
//! the explorer. Each drives the real kernel.

pub mod accept;
pub mod explore;
pub mod scenario;
mod source;
mod stand_in;
