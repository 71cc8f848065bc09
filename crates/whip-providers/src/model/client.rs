//! Carries model calls over HTTP.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Request, StatusCode, Url};
use secrecy::ExposeSecret;
use whip_ir::Timestamp;
use whip_ir::limits::{HTTP_BODY_BYTES, MIB};
use whip_models::{Backend, HttpRequest, HttpResponse, ModelError, Prompt, Reply, Retries};

use super::backlog::Backlog;
use super::endpoint::Endpoint;
use super::keys::{Key, Scrubber};
use super::pace::Pace;
use crate::net;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the five seconds after which many servers hang up. A call that is sent on a closing
/// connection looks like one that went unanswered, and those are not repeated.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// A gateway's status for a request that it dropped before the answer came.
const CLIENT_CLOSED: u16 = 499;

/// The providers that have been called, by address. Each is set up on its first call.
#[derive(Debug, Default)]
pub(crate) struct Providers(Mutex<HashMap<Url, Arc<Provider>>>);

#[derive(Debug)]
struct Provider {
    client: Client,
    pace: Pace,
    backlog: Backlog,
}

/// Limits on a call that is safe to repeat, and so is sent again even if it may have arrived.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    pub attempts: u32,
    /// For all of them together.
    pub time: Duration,
}

/// One request on its way.
pub(super) struct Delivery<'a> {
    pub url: &'a Url,
    /// With the backend whose header carries it.
    pub key: Option<(&'a Key, Backend)>,
    pub request: HttpRequest,
    pub timeout: Duration,
    /// With a limit, the request is safe to repeat, and `timeout` covers every attempt.
    pub max_attempts: Option<u32>,
    pub attempts: u32,
}

impl<'a> Delivery<'a> {
    pub(super) fn of(endpoint: &'a Endpoint, prompt: &Prompt<'_>) -> Self {
        Self {
            url: &endpoint.url,
            key: endpoint.key.as_ref().map(|key| (key, endpoint.model.backend)),
            request: endpoint.model.request(prompt, endpoint.max_tokens),
            timeout: endpoint.timeout,
            max_attempts: None,
            attempts: 0,
        }
    }

    fn time_left(&self, since: Instant) -> Duration {
        self.timeout.saturating_sub(self.max_attempts.map_or(Duration::ZERO, |_| since.elapsed()))
    }

    fn has_room_after(&self, wait: Duration, since: Instant) -> bool {
        self.max_attempts.is_none_or(|most| self.attempts < most && wait < self.time_left(since))
    }

    fn network_error(&self, error: reqwest::Error) -> ModelError {
        let server = self.url.origin().ascii_serialization();
        ModelError::Network(if error.is_connect() || error.is_builder() {
            format!("cannot connect to {server}: {}", net::root_cause(error))
        } else {
            format!("{server} did not answer ({}){}", net::root_cause(error), self.not_repeated())
        })
    }

    fn timed_out(&self) -> ModelError {
        let (server, seconds) = (self.url.origin().ascii_serialization(), self.timeout.as_secs());
        let note = self.not_repeated();
        ModelError::TimedOut(format!("{server} gave no answer within {seconds} seconds{note}"))
    }

    fn not_repeated(&self) -> &'static str {
        if self.max_attempts.is_none() { "; the call was not sent again" } else { "" }
    }
}

impl Providers {
    /// Makes one model call, with its retries.
    pub(crate) async fn ask(
        &self,
        endpoint: &Endpoint,
        prompt: &Prompt<'_>,
        scrubber: &Scrubber,
    ) -> Result<Reply, ModelError> {
        let response = self.deliver(&mut Delivery::of(endpoint, prompt), scrubber).await?;
        endpoint.model.reply(prompt, &response)
    }

    pub(super) async fn deliver(
        &self,
        delivery: &mut Delivery<'_>,
        scrubber: &Scrubber,
    ) -> Result<HttpResponse, ModelError> {
        let provider = self.at(delivery.url).map_err(|error| delivery.network_error(error))?;
        let mut response = provider.send(delivery).await?;
        response.body = scrubber.scrub(String::from_utf8_lossy(&response.body)).into_owned().into();
        Ok(response)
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
    async fn send(&self, delivery: &mut Delivery<'_>) -> Result<HttpResponse, ModelError> {
        let (mut retries, since) = (Retries::default(), Instant::now());
        let is_repeatable = delivery.max_attempts.is_some();
        loop {
            self.pace.turn().await;
            delivery.attempts += 1;
            let answer = self.backlog.wait(delivery.time_left(since), self.exchange(delivery));
            let (wait, last) = match answer.await.ok_or_else(|| delivery.timed_out())? {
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
                Ok(Some(response)) if is_repeatable && response.status == CLIENT_CLOSED => {
                    (retries.after_connect_failure(fastrand::f64()), Ok(response))
                }
                Ok(Some(response)) => {
                    (retries.after(&response, Timestamp::now(), fastrand::f64()), Ok(response))
                }
                Err(error) => {
                    let wait = retries.after_connect_failure(fastrand::f64());
                    let wait = wait.filter(|_| is_repeatable || error.is_connect());
                    (wait, Err(delivery.network_error(error)))
                }
            };
            let Some(wait) = wait.filter(|wait| delivery.has_room_after(*wait, since)) else {
                return last;
            };
            if last.is_ok_and(|response| response.status == StatusCode::TOO_MANY_REQUESTS) {
                self.pace.throttled(wait);
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// `None` if the response is too large.
    async fn exchange(&self, delivery: &Delivery<'_>) -> reqwest::Result<Option<HttpResponse>> {
        let response = self.client.execute(self.request(delivery)?).await?;
        let status = response.status().as_u16();
        let headers = response.headers().iter();
        let headers = headers
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        let headers = headers.collect();
        let (body, truncated) = net::read_body(response, HTTP_BODY_BYTES).await?;
        Ok((!truncated).then_some(HttpResponse { status, headers, body }))
    }

    fn request(&self, delivery: &Delivery<'_>) -> reqwest::Result<Request> {
        let (mut builder, request) = (self.client.post(delivery.url.clone()), &delivery.request);
        for (name, value) in request.headers {
            builder = builder.header(*name, *value);
        }
        if let Some((key, backend)) = delivery.key {
            let (name, value) = backend.key_header(key.secret.expose_secret());
            builder = builder.header(name, value);
        }
        builder
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(request.body.clone())
            .build()
    }
}
