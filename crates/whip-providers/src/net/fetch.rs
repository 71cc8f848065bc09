//! A guarded `GET`.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Response, Url};

use super::{AddressGuard, NotHttp, Refusal, client_for, guard, parse_url, read_body, root_cause};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    pub status: u16,
    pub content_type: Option<String>,
    pub body: Vec<u8>,
    /// The body was longer than was asked for.
    pub truncated: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Address(#[from] NotHttp),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot resolve `{host}`: {cause}")]
    Resolve { host: String, cause: std::io::Error },
    #[error("more than {MAX_REDIRECTS} redirects")]
    Redirects,
    #[error("no answer within {} seconds", TIMEOUT.as_secs())]
    Timeout,
    #[error("the request failed: {0}")]
    Transport(String),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(root_cause(error))
    }
}

/// Fetches up to `max_bytes` of `url`. The guard judges every redirect as it does the first address.
pub async fn get(url: &str, guard: &AddressGuard, max_bytes: usize) -> Result<Fetched, FetchError> {
    let following = async {
        let mut url = parse_url(url)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = hop(&url, guard).await?;
            match header(&response, LOCATION).filter(|_| response.status().is_redirection()) {
                Some(location) => {
                    url = parse_url(url.join(&location).map_err(|_| NotHttp)?.as_str())?
                }
                None => {
                    let (status, content_type) =
                        (response.status().as_u16(), header(&response, CONTENT_TYPE));
                    let (body, truncated) = read_body(response, max_bytes).await?;
                    return Ok(Fetched { status, content_type, body, truncated });
                }
            }
        }
        Err(FetchError::Redirects)
    };
    tokio::time::timeout(TIMEOUT, following).await.unwrap_or(Err(FetchError::Timeout))
}

/// Connects to the very addresses that were checked, so that a second look-up cannot change them.
async fn hop(url: &Url, guard: &AddressGuard) -> Result<Response, FetchError> {
    let host = url.host_str().ok_or(NotHttp)?;
    guard.check_host(host)?;
    let port = url.port_or_known_default().ok_or(NotHttp)?;
    let addresses: Vec<SocketAddr> = match guard::literal_address(url) {
        Some(address) => vec![(address, port).into()],
        None => tokio::net::lookup_host((host, port))
            .await
            .map_err(|cause| FetchError::Resolve { host: host.to_owned(), cause })?
            .collect(),
    };
    addresses.iter().try_for_each(|address| guard.check_address(address.ip()))?;
    let client = client_for(url).no_proxy().resolve_to_addrs(host, &addresses).build()?;
    Ok(client.get(url.clone()).send().await?)
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}
