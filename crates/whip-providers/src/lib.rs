//! What touches the world: models, processes, files and channels.

pub mod agent;
pub mod channel;
pub mod delegate;
pub mod exec;
mod feed;
mod file_effect;
pub mod files;
mod link;
pub mod mcp;
pub mod model;
pub mod net;
pub mod process;
pub mod rows;
mod sidecars;
pub mod text;
mod world;

pub use feed::{PollError, Poller, read_inbox};
pub use file_effect::perform_file_effect;
pub use link::Link;
pub use model::{ModelOptions, ModelSettings, Models};
pub use sidecars::Sidecars;
pub use world::{World, WorldSettings};
