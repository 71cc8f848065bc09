//! HTTP clients, and fetching addresses that a workflow or a model chose.

mod fetch;
mod guard;

use std::error::Error;

pub use fetch::{FetchError, Fetched, get};
pub use guard::{AddressGuard, Hosts, Refusal};
use reqwest::{ClientBuilder, Response, Url, redirect};

/// A client for `url`. It follows no redirect, since that could carry a key to another host.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    // This fails only if a provider is installed already, and any one will do.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("whip/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none());
    // The system's certificates are slow to load, and a small container has none.
    let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.domain() == Some("localhost")
        || guard::literal_address(url).is_some_and(|ip| ip.is_loopback())
}

/// Whether a secret sent to `url` is safe from others on the network.
pub(crate) fn is_confidential(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a URL that starts with http:// or https://")]
pub struct NotHttp;

pub(crate) fn parse_url(text: &str) -> Result<Url, NotHttp> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(NotHttp)
}

/// Up to `max_bytes` of the body, and whether there was more.
pub(crate) async fn read_body(
    mut response: Response,
    max_bytes: usize,
) -> reqwest::Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            body.truncate(max_bytes);
            return Ok((body, true));
        }
    }
    Ok((body, false))
}

/// The deepest cause, which says the most. The URL is left out, as it may hold a token.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
