//! Servers of the Model Context Protocol: which are known, how far they are trusted, and calling them.

mod connection;
mod registry;
mod trust;

pub(crate) use connection::Connection;
pub use connection::LiveTool;
pub use registry::{Registry, RegistryError, Server, Transport};
pub use trust::Drift;
use whip_ir::Failure;

use crate::Environment;
use crate::model::Halt;

#[derive(Debug, thiserror::Error)]
pub enum McpError {
    #[error("it needs the variable {0}, which is not set")]
    Unset(String),
    #[error("its header `{0}` has a name or a value that HTTP does not allow")]
    Header(String),
    #[error("its address must use HTTPS, unless it is on this machine")]
    Insecure,
    #[error("cannot start `{command}`: {cause}")]
    Spawn { command: String, cause: std::io::Error },
    #[error("it gave no answer within {0} seconds")]
    Timeout(u64),
    /// Holds the start of its standard error.
    #[error("it exited without answering\n{0}")]
    Exited(String),
    /// Holds the server's own words.
    #[error("the request failed: {0}")]
    Protocol(String),
    #[error(
        "its tools differ from those pinned ({drift}); look them over with `whip mcp sync {server}`"
    )]
    Drift { server: String, drift: Drift },
    #[error("it has no tool or role `{0}`; a role needs a pin")]
    NoSuchTool(String),
}

impl McpError {
    /// Fails a turn, keeping what the server said out of the workflow's sight.
    pub(crate) fn halt(self, server: &str) -> Halt {
        let (reason, said) = match self {
            Self::Protocol(said) => ("the request failed".to_owned(), Some(said)),
            Self::Exited(said) => ("it exited without answering".to_owned(), Some(said)),
            error => (error.to_string(), None),
        };
        let failure = Failure::new(format_args!("the MCP server `{server}`: {reason}"));
        Halt::Failed(Box::new(failure.class(whip_ir::ErrorClass::ProviderError)), said)
    }
}

/// Connects, lists the tools and disconnects, for a caller that has no async runtime.
pub fn live_tools(server: &Server, environment: &Environment) -> Result<Vec<LiveTool>, McpError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| McpError::Protocol(cause.to_string()))?;
    runtime.block_on(async { Connection::open(server, environment).await?.tools().await })
}

/// A server's, tool's or role's name as a grant can spell it: `get-issue` is `get_issue`.
pub(crate) fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
