//! What touches the world: models, processes, files and channels.

mod link;

pub use link::Link;
