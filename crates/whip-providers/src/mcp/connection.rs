//! A connection to one server, through the protocol's official SDK.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, ContentBlock, Implementation,
    ProtocolVersion, ResourceContents, Tool,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use serde_json::{Map, Value as Json, json};
use whip_ir::Digest;
use whip_models::ToolOutput;

use super::{McpError, Server, Transport};
use crate::model::{Key, KeySource};
use crate::process::{self, Process};
use crate::{Environment, net};

const TIMEOUT: Duration = Duration::from_secs(60);
const LAST_WORDS: Duration = Duration::from_secs(1);
const CREDENTIAL_WORDS: [&str; 5] = ["AUTH", "KEY", "PASSWORD", "SECRET", "TOKEN"];
/// All that a stdio server inherits.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];

/// The client declares no capability, and so refuses sampling and elicitation.
type Service = RunningService<RoleClient, ClientConfig>;

/// Dropping it ends the session, and the server too if it is a child.
pub(crate) struct Connection {
    service: Service,
    _process: Option<Process>,
}

/// A tool as its server describes it now.
#[derive(Clone, Debug)]
pub struct LiveTool(Tool);

impl Connection {
    pub(crate) async fn open(server: &Server, environment: &Environment) -> Result<Self, McpError> {
        match &server.transport {
            Transport::Stdio { command, args, env } => {
                let mut line = environment.command(command);
                line.args(args)
                    .env_clear()
                    .envs(INHERITED.iter().filter_map(|name| Some((name, environment.get(name)?))));
                line.envs(resolved(env, environment)?);
                let unstarted = |cause| McpError::Spawn { command: command.clone(), cause };
                let mut process = Process::spawn(line).map_err(unstarted)?;
                let pipes =
                    process.take_stdout().zip(process.take_stdin()).zip(process.take_stderr());
                let (pipes, log) =
                    pipes.ok_or_else(|| unstarted(io::ErrorKind::BrokenPipe.into()))?;
                let log = tokio::spawn(process::beginning(log));
                match greet(pipes).await {
                    Ok(service) => Ok(Self { service, _process: Some(process) }),
                    // A server that has died has usually said why.
                    Err(error) => Err(match tokio::time::timeout(LAST_WORDS, log).await {
                        Ok(Ok(Ok(said))) => McpError::Exited(said.trim().to_owned()),
                        _ => error,
                    }),
                }
            }
            Transport::Http { url, headers } => {
                let address = net::parse_url(url)
                    .ok()
                    .filter(net::is_confidential)
                    .ok_or(McpError::Insecure)?;
                let client = net::client_for(&address)
                    .pool_max_idle_per_host(0)
                    .build()
                    .map_err(protocol)?;
                let headers = resolved(headers, environment)?.into_iter().map(|(name, value)| {
                    let header =
                        HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
                    header.ok_or_else(|| McpError::Header(name.to_owned()))
                });
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.collect::<Result<_, _>>()?);
                let service =
                    greet(StreamableHttpClientTransport::with_client(client, config)).await?;
                Ok(Self { service, _process: None })
            }
        }
    }

    /// Of two tools with one name only the first counts, so that none can hide behind another's pin.
    pub(crate) async fn tools(&self) -> Result<Vec<LiveTool>, McpError> {
        let mut seen = HashSet::new();
        let tools = in_time(self.service.list_all_tools()).await?.into_iter();
        Ok(tools.filter(|tool| seen.insert(tool.name.clone())).map(LiveTool).collect())
    }

    pub(crate) async fn call(
        &self,
        tool: String,
        arguments: Map<String, Json>,
    ) -> Result<ToolOutput, McpError> {
        let result = in_time(
            self.service.call_tool(CallToolRequestParams::new(tool).with_arguments(arguments)),
        )
        .await?;
        let mut parts: Vec<String> = result.content.into_iter().map(content_text).collect();
        if parts.is_empty() {
            parts.extend(result.structured_content.map(|content| content.to_string()));
        }
        Ok(ToolOutput { text: parts.join("\n"), is_error: result.is_error == Some(true) })
    }
}

impl Server {
    /// The credentials among what it is given, which it might quote.
    pub(crate) fn keys(&self, environment: &Environment) -> Result<Vec<Key>, McpError> {
        let (Transport::Stdio { env: given, .. } | Transport::Http { headers: given, .. }) =
            &self.transport;
        let key = |(name, value): (&str, &str)| {
            let upper = name.to_uppercase();
            // The last word, since a scheme such as `Bearer` may come first.
            let key = Key::new(value.split_whitespace().last()?, KeySource::Variable(name.into()));
            CREDENTIAL_WORDS.iter().any(|word| upper.contains(word)).then_some(key)
        };
        Ok(resolved(given, environment)?.into_iter().filter_map(key).collect())
    }
}

impl LiveTool {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn description(&self) -> &str {
        self.0.description.as_deref().unwrap_or_default()
    }

    pub fn claims_read_only(&self) -> bool {
        self.0
            .annotations
            .as_ref()
            .is_some_and(|annotations| annotations.read_only_hint == Some(true))
    }

    /// Backends insist on `type` and `properties`, which a tool without arguments may leave out.
    pub(crate) fn parameters(&self) -> Json {
        let mut schema = Map::clone(&self.0.input_schema);
        schema.entry("type").or_insert(json!("object"));
        schema.entry("properties").or_insert(json!({}));
        schema.into()
    }

    pub(super) fn digest(&self) -> Digest {
        let mut pinned =
            json!([self.0.name, self.0.input_schema, self.0.description, self.0.annotations]);
        pinned.sort_all_objects();
        Digest::of(pinned.to_string())
    }
}

/// Speaks the newest protocol, or opens a session with `initialize` if the server is older.
async fn greet<T, E, A>(transport: T) -> Result<Service, McpError>
where
    T: IntoTransport<RoleClient, E, A>,
    E: std::error::Error + Send + Sync + 'static,
{
    let client = ClientConfig::new(
        ClientCapabilities::default(),
        Implementation::new("whip", env!("CARGO_PKG_VERSION")),
    );
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    in_time(client.serve_with_lifecycle(transport, lifecycle)).await
}

async fn in_time<T, E: Display>(
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, McpError> {
    let answered = tokio::time::timeout(TIMEOUT, request).await;
    answered.map_err(|_| McpError::Timeout(TIMEOUT.as_secs()))?.map_err(protocol)
}

fn protocol(error: impl Display) -> McpError {
    McpError::Protocol(error.to_string())
}

fn resolved<'a>(
    values: &'a BTreeMap<String, String>,
    environment: &'a Environment,
) -> Result<Vec<(&'a str, &'a str)>, McpError> {
    let resolve = |value: &'a String| match value.strip_prefix("env:") {
        Some(variable) => {
            environment.text(variable).ok_or_else(|| McpError::Unset(variable.to_owned()))
        }
        None => Ok(value.as_str()),
    };
    values.iter().map(|(name, value)| Ok((name.as_str(), resolve(value)?))).collect()
}

fn content_text(content: ContentBlock) -> String {
    match content {
        ContentBlock::Text(content) => content.text,
        ContentBlock::ResourceLink(link) => format!("[a link to {}]", link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a binary resource, not shown]".to_owned(),
        },
        _ => "[an image or a sound, not shown]".to_owned(),
    }
}
