//! Starts or reaches an MCP server, over whichever transport and generation of the protocol it speaks.
//!
//! `server/discover` asks whether a server speaks the newer generation, and some older servers die of the question.
//! A program can be started again, so it is asked first. A server at a URL cannot, so it gets `initialize` first.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use baton_core::call::{Failure, FailureKind};
use reqwest::header::HeaderMap;
use rmcp::{
    ClientCacheConfig, RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, Transport, common::client_side_sse::ExponentialBackoff,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::time::timeout;

use super::{errors, legacy_sse::LegacySse, program::Program, streamable::Streamable};
use crate::{network, settings::McpServerSettings};

/// `npx` and `uvx` may have a package to fetch first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(45);

/// For a server that has just answered `initialize`.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a program that did not start has to finish saying why.
const STDERR_WAIT: Duration = Duration::from_secs(1);

/// A broken stream is resumed this often, and then its call fails.
const MAX_RESUMPTIONS: usize = 2;

pub(super) type Client = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connector {
    whom: String,
    settings: McpServerSettings,
    /// It has not taken `server/discover`, and is spared the question for as long as `initialize` works.
    is_older: AtomicBool,
}

impl Connector {
    pub fn new(whom: String, settings: McpServerSettings) -> Self {
        Self { whom, settings, is_older: AtomicBool::new(false) }
    }

    /// No failure here leaves a call's outcome in doubt, since none has been sent.
    pub async fn connect(&self) -> Result<Client, Failure> {
        self.settings.check().map_err(|fault| Failure::permanent(format!("{}: {fault}", self.whom)))?;
        let connected = match &self.settings.url {
            Some(url) => self.in_time(self.reach(url)).await,
            None => self.start().await,
        };
        connected.map_err(errors::before_the_call)
    }

    async fn in_time(&self, connecting: impl Future<Output = Result<Client, Failure>>) -> Result<Client, Failure> {
        let late = || Failure::not_done(format!("{} was not ready within {} s", self.whom, CONNECT_TIMEOUT.as_secs()));
        timeout(CONNECT_TIMEOUT, connecting).await.map_err(|_| late())?
    }

    async fn start(&self) -> Result<Client, Failure> {
        if !self.is_older.load(Ordering::Relaxed) {
            let either = ClientLifecycleMode::Auto { preferred_versions: newer_versions(), legacy_version: None };
            if let Ok(client) = self.in_time(self.start_with(either)).await {
                return Ok(client);
            }
        }
        let started = self.in_time(self.start_with(ClientLifecycleMode::Initialize)).await;
        self.is_older.store(started.is_ok(), Ordering::Relaxed);
        started
    }

    async fn start_with(&self, lifecycle: ClientLifecycleMode) -> Result<Client, Failure> {
        let Self { whom, settings, .. } = self;
        let (program, first_words) = Program::start(settings).map_err(|error| {
            let program = &settings.command[0];
            Failure::permanent(format!("cannot start `{program}` for {whom}: {error}; check its `command`"))
        })?;
        match greet(program, lifecycle).await {
            Ok(client) => Ok(client),
            Err(error) => {
                let said = timeout(STDERR_WAIT, first_words).await.ok().and_then(Result::ok);
                Err(match said.filter(|said| !said.is_empty()) {
                    Some(said) => Failure::not_done(format!("{whom} did not start; it wrote: {said}")),
                    None => errors::of_greeting(whom, &error),
                })
            }
        }
    }

    async fn reach(&self, url: &str) -> Result<Client, Failure> {
        let discover = || self.reach_with(url, ClientLifecycleMode::Discover { preferred_versions: newer_versions() });
        let failure = match self.reach_with(url, ClientLifecycleMode::Initialize).await {
            // The servers that die know no later version than this, and none that does is of the newer generation.
            Ok(client) if version(&client) <= Some(ProtocolVersion::V_2025_03_26) => return Ok(client),
            Ok(client) if self.is_older.load(Ordering::Relaxed) => return Ok(client),
            Ok(client) => {
                let newer = timeout(DISCOVER_TIMEOUT, discover()).await.ok().and_then(Result::ok);
                self.is_older.store(newer.is_none(), Ordering::Relaxed);
                return Ok(newer.unwrap_or(client));
            }
            Err(failure) if matches!(failure.kind, FailureKind::NotDone { .. }) => return Err(failure),
            Err(failure) => failure,
        };
        let failure = match discover().await {
            Ok(client) => return Ok(client),
            Err(passing) if passing.kind != FailureKind::Permanent => passing,
            Err(_) => failure,
        };
        if failure.kind != FailureKind::Permanent {
            return Err(failure);
        }
        // A server from before streamable HTTP refuses the POST, and offers a stream to a GET.
        let legacy = LegacySse::open(url, self.headers()).await.ok_or(failure)?;
        greet(legacy, ClientLifecycleMode::Initialize).await.map_err(|error| errors::of_greeting(&self.whom, &error))
    }

    async fn reach_with(&self, url: &str, lifecycle: ClientLifecycleMode) -> Result<Client, Failure> {
        let headers = self.headers().iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
        let mut resumptions = ExponentialBackoff::default();
        resumptions.max_times = Some(MAX_RESUMPTIONS);
        config.retry_config = Arc::new(resumptions);
        let streamable = StreamableHttpClientTransport::with_client(Streamable(network::client()?), config);
        greet(streamable, lifecycle).await.map_err(|error| errors::of_greeting(&self.whom, &error))
    }

    fn headers(&self) -> HeaderMap {
        let headers = self.settings.headers.iter();
        headers.filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?))).collect()
    }
}

pub(super) fn version(client: &Client) -> Option<ProtocolVersion> {
    client.peer_info().map(|server| server.protocol_version.clone())
}

fn newer_versions() -> Vec<ProtocolVersion> {
    vec![ProtocolVersion::LATEST]
}

async fn greet(
    transport: impl Transport<RoleClient> + 'static,
    lifecycle: ClientLifecycleMode,
) -> Result<Client, ClientInitializeError> {
    let mut about =
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("baton", env!("CARGO_PKG_VERSION")));
    about.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let client = about.serve_with_lifecycle(transport, lifecycle).await?;
    // A listing is also how a hung server is found out, so it must really be asked for.
    client.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
    Ok(client)
}
