//! The `web` section of `baton.yaml`.

use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

/// Where the inbox listens, and how people reach it.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebSettings {
    /// Loopback by default, so that nothing is exposed by accident.
    pub listen: SocketAddr,
    /// The address in links. With `https`, cookies are sent over TLS only.
    #[serde(deserialize_with = "origin")]
    pub public_url: Option<Url>,
    /// How many reverse proxies stand in front, each appending to `X-Forwarded-For`.
    pub trusted_proxies: usize,
}

impl Default for WebSettings {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8080).into(), public_url: None, trusted_proxies: 0 }
    }
}

impl WebSettings {
    /// What links start with, without a trailing slash. Set `listen` to the bound address first if its port was 0.
    pub fn base_url(&self) -> String {
        match &self.public_url {
            Some(url) => url.origin().ascii_serialization(),
            None if self.listen.ip().is_unspecified() => format!("http://localhost:{}", self.listen.port()),
            None => format!("http://{}", self.listen),
        }
    }
}

fn origin<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    match Url::parse(&text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.query().is_none() => {
            Ok(Some(url))
        }
        _ => Err(D::Error::custom("public_url is a scheme and a host with no path, such as https://inbox.example.com")),
    }
}
