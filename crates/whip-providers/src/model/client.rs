//! Carries model calls over HTTP.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Request, StatusCode, Url};
use secrecy::ExposeSecret;
use whip_ir::Timestamp;
use whip_ir::limits::{HTTP_BODY_BYTES, MIB};
use whip_models::{HttpRequest, HttpResponse, ModelError, Prompt, Reply, Retries};

use super::backlog::Backlog;
use super::endpoint::Endpoint;
use super::keys::Scrubber;
use super::pace::Pace;
use crate::net;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the five seconds after which many servers hang up. A call that is sent on a closing
/// connection looks like one that went unanswered, and those are not repeated.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// The providers that have been called, by address. Each is set up on its first call.
#[derive(Debug, Default)]
pub(crate) struct Providers(Mutex<HashMap<Url, Arc<Provider>>>);

#[derive(Debug)]
struct Provider {
    client: Client,
    pace: Pace,
    backlog: Backlog,
}

impl Providers {
    /// Makes one model call, with its retries.
    pub(crate) async fn ask(
        &self,
        endpoint: &Endpoint,
        prompt: &Prompt<'_>,
        scrubber: &Scrubber,
    ) -> Result<Reply, ModelError> {
        let provider = self.at(&endpoint.url).map_err(|error| network_error(endpoint, error))?;
        let mut response =
            provider.send(endpoint, endpoint.model.request(prompt, endpoint.max_tokens)).await?;
        response.body = scrubber.scrub(String::from_utf8_lossy(&response.body)).into_owned().into();
        endpoint.model.reply(prompt, &response)
    }

    fn at(&self, url: &Url) -> reqwest::Result<Arc<Provider>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(provider) = known.get(url) {
            return Ok(Arc::clone(provider));
        }
        let client = net::client_for(url)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build()?;
        let provider =
            Arc::new(Provider { client, pace: Pace::default(), backlog: Backlog::default() });
        known.insert(url.clone(), Arc::clone(&provider));
        Ok(provider)
    }
}

impl Provider {
    async fn send(
        &self,
        endpoint: &Endpoint,
        request: HttpRequest,
    ) -> Result<HttpResponse, ModelError> {
        let mut retries = Retries::default();
        loop {
            self.pace.turn().await;
            let answer = self.backlog.wait(endpoint.timeout, self.exchange(endpoint, &request));
            let wait = match answer.await.ok_or_else(|| timed_out(endpoint))? {
                Ok(None) => {
                    let limit = HTTP_BODY_BYTES / MIB;
                    return Err(ModelError::InvalidOutput(format!(
                        "it is larger than the limit of {limit} MiB"
                    )));
                }
                Ok(Some(response)) if response.is_success() => {
                    self.pace.succeeded();
                    return Ok(response);
                }
                Ok(Some(response)) => {
                    match retries.after(&response, Timestamp::now(), fastrand::f64()) {
                        Some(wait) if response.status == StatusCode::TOO_MANY_REQUESTS => {
                            self.pace.throttled(wait);
                            wait
                        }
                        Some(wait) => wait,
                        None => return Ok(response),
                    }
                }
                Err(error) => match retries.after_connect_failure(fastrand::f64()) {
                    Some(wait) if error.is_connect() => wait,
                    _ => return Err(network_error(endpoint, error)),
                },
            };
            tokio::time::sleep(wait).await;
        }
    }

    /// `None` if the response is too large.
    async fn exchange(
        &self,
        endpoint: &Endpoint,
        request: &HttpRequest,
    ) -> reqwest::Result<Option<HttpResponse>> {
        let response = self.client.execute(self.request(endpoint, request)?).await?;
        let status = response.status().as_u16();
        let headers = response.headers().iter();
        let headers = headers
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        let headers = headers.collect();
        let (body, truncated) = net::read_body(response, HTTP_BODY_BYTES).await?;
        Ok((!truncated).then_some(HttpResponse { status, headers, body }))
    }

    fn request(&self, endpoint: &Endpoint, request: &HttpRequest) -> reqwest::Result<Request> {
        let mut builder = self.client.post(endpoint.url.clone());
        for (name, value) in request.headers {
            builder = builder.header(*name, *value);
        }
        if let Some(key) = &endpoint.key {
            let (name, value) = endpoint.model.backend.key_header(key.secret.expose_secret());
            builder = builder.header(name, value);
        }
        builder
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(request.body.clone())
            .build()
    }
}

fn network_error(endpoint: &Endpoint, error: reqwest::Error) -> ModelError {
    let server = endpoint.url.origin().ascii_serialization();
    ModelError::Network(if error.is_connect() || error.is_builder() {
        format!("cannot connect to {server}: {}", net::root_cause(error))
    } else {
        format!("{server} did not answer ({}); the call was not sent again", net::root_cause(error))
    })
}

fn timed_out(endpoint: &Endpoint) -> ModelError {
    ModelError::Network(format!(
        "{} gave no answer within {} seconds; the call was not sent again",
        endpoint.url.origin().ascii_serialization(),
        endpoint.timeout.as_secs()
    ))
}
