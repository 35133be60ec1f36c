//! What model, MCP and HTTP calls share: the client, and the meaning of its failures.

use std::{error::Error, sync::LazyLock, time::Duration};

use baton_core::call::Failure;
use chrono::{DateTime, Utc};
use reqwest::{
    Client, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
    redirect::Policy,
};

/// A reply goes into a run's state or a prompt, where more would be of no use.
pub(super) const MAX_REPLY_BYTES: usize = 2 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Shorter than the 5 s after which Node and Apache hang up. A request sent just as they do has an unknown outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

const MAX_REDIRECTS: usize = 5;

/// Follows only the redirects that keep the method and the body.
pub(super) fn client() -> Result<&'static Client, Failure> {
    static CLIENT: LazyLock<Result<Client, Failure>> =
        LazyLock::new(|| build(|status| matches!(status.as_u16(), 307 | 308)));
    CLIENT.as_ref().map_err(Failure::clone)
}

/// For requests that only read, and so can follow any kind of redirect.
pub(super) fn reading_client() -> Result<&'static Client, Failure> {
    static CLIENT: LazyLock<Result<Client, Failure>> = LazyLock::new(|| build(|_| true));
    CLIENT.as_ref().map_err(Failure::clone)
}

fn build(follows: fn(StatusCode) -> bool) -> Result<Client, Failure> {
    // Fails only if a provider is installed already.
    #[expect(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Any header may carry a secret, so no redirect leaves the origin.
    let redirects = Policy::custom(move |next| {
        let stays = next.previous().iter().all(|url| url.origin() == next.url().origin());
        if stays && follows(next.status()) && next.previous().len() <= MAX_REDIRECTS {
            next.follow()
        } else {
            next.stop()
        }
    });
    Client::builder()
        .user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .referer(false)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build()
        .map_err(|error| Failure::permanent(format!("cannot make HTTP requests: {}", root_cause(&error))))
}

/// `whom` names the server, in place of a URL that may hold a secret.
pub(super) fn failure(whom: &str, error: &reqwest::Error) -> Failure {
    let cause = error.source().map_or_else(|| "no reason given".into(), root_cause);
    if error.is_builder() {
        Failure::permanent(format!("the request to {whom} is not valid: {cause}"))
    } else if error.is_connect() {
        Failure::not_done(format!("cannot reach {whom}: {cause}"))
    } else {
        Failure::unknown(format!("the connection to {whom} broke: {cause}"))
    }
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

pub(super) async fn read_body(whom: &str, response: Response) -> Result<String, Failure> {
    let body = read_at_most(MAX_REPLY_BYTES, response).await.map_err(|error| failure(whom, &error))?;
    body.ok_or_else(|| too_large(whom))
}

/// The body as text, in the charset that the reply names. None if it has more than `bytes`, once decompressed.
pub(super) async fn read_at_most(bytes: usize, response: Response) -> reqwest::Result<Option<String>> {
    let headers = response.headers().clone();
    let Some(body) = read_bytes(bytes, response).await? else { return Ok(None) };
    // reqwest decodes only a response that it reads to the end, however long that is, so it is given this one.
    replayed(headers, body).text().await.map(Some)
}

pub(super) fn replayed(headers: http::HeaderMap, body: Vec<u8>) -> Response {
    let mut whole = http::Response::new(body);
    *whole.headers_mut() = headers;
    whole.into()
}

pub(super) async fn read_bytes(most: usize, mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

pub(super) fn too_large(whom: &str) -> Failure {
    Failure::permanent(format!("{whom} answered with more than {} MiB; ask it for less", MAX_REPLY_BYTES >> 20))
}

pub(super) fn retry_after(response: &Response) -> Option<Duration> {
    parse_retry_after(response.headers().get(RETRY_AFTER)?.to_str().ok()?)
}

pub(super) fn parse_retry_after(header: &str) -> Option<Duration> {
    match header.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (DateTime::parse_from_rfc2822(header).ok()?.to_utc() - Utc::now()).to_std().ok(),
    }
}
