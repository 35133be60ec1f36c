//! Starts or reaches an MCP server, over whichever transport and generation of the protocol it speaks.

use std::{sync::Arc, time::Duration};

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

use super::{errors, legacy_sse::LegacySse, program::Program, streamable::Streamable};
use crate::calls::{Failure, FailureKind, McpServerSettings, network};

/// `npx` and `uvx` may have a package to fetch first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(45);

/// How long a program that did not start has to finish saying why.
const STDERR_WAIT: Duration = Duration::from_secs(1);

/// A broken stream is resumed this often, and then its call fails.
const MAX_RESUMPTIONS: usize = 2;

pub(super) type Client = RunningService<RoleClient, ClientConfig>;

/// No failure here leaves a call's outcome in doubt, since none has been sent.
pub(super) async fn connect(whom: &str, settings: &McpServerSettings) -> Result<Client, Failure> {
    settings.check().map_err(|fault| Failure::permanent(format!("{whom}: {fault}")))?;
    let connecting = async {
        match &settings.url {
            Some(url) => reach(whom, url, settings).await,
            None => start(whom, settings).await,
        }
    };
    let late = || Failure::not_done(format!("{whom} was not ready within {} s", CONNECT_TIMEOUT.as_secs()));
    tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.map_err(|_| late())?.map_err(|failure| match failure.kind {
        FailureKind::Permanent | FailureKind::NotDone { .. } => failure,
        _ => Failure::not_done(failure.message),
    })
}

async fn start(whom: &str, settings: &McpServerSettings) -> Result<Client, Failure> {
    let (program, first_words) = Program::start(settings).map_err(|error| {
        Failure::permanent(format!("cannot start `{}` for {whom}: {error}; check its `command`", settings.command[0]))
    })?;
    match greet(program, either_generation()).await {
        Ok(client) => Ok(client),
        Err(error) => {
            let said = tokio::time::timeout(STDERR_WAIT, first_words).await.ok().and_then(Result::ok);
            Err(match said.filter(|said| !said.is_empty()) {
                Some(said) => Failure::not_done(format!("{whom} did not start; it wrote: {said}")),
                None => errors::of_greeting(whom, &error),
            })
        }
    }
}

async fn reach(whom: &str, url: &str, settings: &McpServerSettings) -> Result<Client, Failure> {
    let headers = settings.headers.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
    let mut config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers.clone().collect());
    let mut resumptions = ExponentialBackoff::default();
    resumptions.max_times = Some(MAX_RESUMPTIONS);
    config.retry_config = Arc::new(resumptions);
    let streamable = StreamableHttpClientTransport::with_client(Streamable(network::client()?), config);
    let failure = match greet(streamable, either_generation()).await {
        Ok(client) => return Ok(client),
        Err(error) => errors::of_greeting(whom, &error),
    };
    if failure.kind != FailureKind::Permanent {
        return Err(failure);
    }
    // A server from before streamable HTTP refuses the POST, and offers a stream to a GET.
    let legacy = LegacySse::open(url, HeaderMap::from_iter(headers)).await.ok_or(failure)?;
    greet(legacy, ClientLifecycleMode::Initialize).await.map_err(|error| errors::of_greeting(whom, &error))
}

fn either_generation() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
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
