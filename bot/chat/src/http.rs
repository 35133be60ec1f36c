//! The HTTP client under both platforms.

use std::{error::Error, sync::LazyLock, time::Duration};

use futures::{Stream, TryStreamExt};
use url::Url;

use crate::platform::Failure;

/// A request with no answer by now is given up, and tried again.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

pub const UNTRUSTED: &str = "the server's TLS certificate is not trusted. If a firewall or proxy signs its own, \
    add its authority to the system's certificates, or name that file in SSL_CERT_FILE";

/// They are trusted beside the bundled ones. A store often holds a few that rustls cannot use.
static SYSTEM_ROOTS: LazyLock<Vec<reqwest012::Certificate>> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs().certs;
    let usable = found.iter().filter(|root| rustls::RootCertStore::empty().add((*root).clone()).is_ok());
    usable.filter_map(|root| reqwest012::Certificate::from_der(root).ok()).collect()
});

/// Each client library has a rustls of its own version, and wraps its error, so this goes by the words.
pub fn is_about_certificate(error: &dyn Error) -> bool {
    error.to_string().contains("invalid peer certificate") || error.source().is_some_and(is_about_certificate)
}

impl From<&reqwest012::Error> for Failure {
    /// The error's own text holds the address, and an address can hold a token.
    fn from(error: &reqwest012::Error) -> Self {
        match error.status() {
            Some(status) if status.is_client_error() && !matches!(status.as_u16(), 408 | 429) => {
                Self::Refused(format!("the server answered {status}"))
            }
            Some(status) => Self::Passing(format!("the server answered {status}")),
            None if error.is_timeout() => Self::Passing("the server did not answer in time".into()),
            None if is_about_certificate(error) => Self::Passing(UNTRUSTED.into()),
            None if error.is_connect() => Self::Passing("the server could not be reached".into()),
            None => Self::Passing("the connection broke".into()),
        }
    }
}

/// The client that serenity and teloxide take. It follows no redirect, so a token goes to one host only.
pub fn http_client(api_url: Option<&Url>, patience: Duration) -> reqwest012::Client {
    let builder = reqwest012::Client::builder()
        .redirect(reqwest012::redirect::Policy::none())
        .connect_timeout(REQUEST_TIMEOUT)
        .timeout(REQUEST_TIMEOUT + patience);
    let builder = if api_url.is_some() { builder.no_proxy() } else { builder };
    let builder = SYSTEM_ROOTS.iter().cloned().fold(builder, reqwest012::ClientBuilder::add_root_certificate);
    builder.build().expect("the client's settings are fixed")
}

/// Reads a download, and stops as soon as it is over `limit`.
pub async fn read_at_most(
    chunks: impl Stream<Item = reqwest012::Result<bytes::Bytes>>,
    limit: usize,
) -> Result<Vec<u8>, Failure> {
    let (mut chunks, mut bytes) = (std::pin::pin!(chunks), Vec::new());
    while let Some(chunk) = chunks.try_next().await.map_err(|error| Failure::from(&error))? {
        if bytes.len() + chunk.len() > limit {
            return Err(Failure::Refused("it is larger than the limit".into()));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
