//! One MCP server's connection, made when it is first needed and again whenever it is lost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use baton_core::call::{Failure, FailureKind};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResult, ErrorCode, ErrorData, Tool},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    connect::{self, Client, Connector},
    errors,
};
use crate::settings::McpServerSettings;

/// Spares each model turn a listing, and still notices a server's new tools soon.
const TOOLS_KEPT_FOR: Duration = Duration::from_secs(60);

const LISTING_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Server {
    pub whom: String,
    connector: Arc<Connector>,
    /// Calls share one attempt, and it outlives any that times out, so that a slow starter is ready for the retry.
    attempt: Mutex<Option<Attempt>>,
}

type Attempt = Shared<BoxFuture<'static, Result<Arc<Connection>, Failure>>>;

struct Connection {
    client: Client,
    tools: tokio::sync::Mutex<Option<(Instant, Arc<[Tool]>)>>,
    /// A call was given up on, so the server may be hung.
    in_doubt: AtomicBool,
}

/// Unless forgotten, it puts a connection in doubt.
struct Unanswered<'a>(&'a Connection);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        self.0.in_doubt.store(true, Ordering::Relaxed);
    }
}

impl Server {
    pub fn new(name: &str, settings: McpServerSettings) -> Self {
        let whom = format!("the MCP server `{name}`");
        Self { connector: Arc::new(Connector::new(whom.clone(), settings)), whom, attempt: Mutex::default() }
    }

    pub async fn tools(&self) -> Result<Arc<[Tool]>, Failure> {
        self.tools_on(&self.connection().await?).await
    }

    /// The inner error is the server's own refusal of the call.
    pub async fn call(&self, call: CallToolRequestParams) -> Result<Result<CallToolResult, ErrorData>, Failure> {
        let mut connection = self.connection().await?;
        if connection.in_doubt.load(Ordering::Relaxed) && self.list(&connection).await.is_err() {
            connection = self.connection().await?;
        }
        match self.call_on(&connection, call.clone()).await? {
            // The tool's schema has changed since it was listed, and the call was turned away unmade.
            Err(refusal) if refusal.code == ErrorCode::HEADER_MISMATCH => {
                connection.tools.lock().await.take();
                self.call_on(&connection, call).await
            }
            answer => Ok(answer),
        }
    }

    async fn call_on(
        &self,
        connection: &Arc<Connection>,
        call: CallToolRequestParams,
    ) -> Result<Result<CallToolResult, ErrorData>, Failure> {
        // In the newer generation a schema may want arguments repeated as `Mcp-Param-*` headers, which rmcp learns from a listing.
        if connect::version(&connection.client).is_some_and(|version| !version.has_initialize()) {
            match self.tools_on(connection).await {
                Err(failure) if failure.kind != FailureKind::Permanent => return Err(errors::before_the_call(failure)),
                // A server that will not list its tools may still run them.
                Ok(_) | Err(_) => {}
            }
        }
        let unanswered = Unanswered(connection);
        let result = connection.client.peer().call_tool(call).await;
        std::mem::forget(unanswered);
        match result {
            Ok(result) => Ok(Ok(result)),
            Err(ServiceError::McpError(refusal)) if errors::is_answer(&refusal) => Ok(Err(refusal)),
            Err(error) => Err(self.failed(connection, &error)),
        }
    }

    async fn tools_on(&self, connection: &Arc<Connection>) -> Result<Arc<[Tool]>, Failure> {
        let mut kept = connection.tools.lock().await;
        match kept.as_ref().filter(|(listed, _)| listed.elapsed() < TOOLS_KEPT_FOR) {
            Some((_, tools)) => Ok(tools.clone()),
            None => Ok(kept.insert((Instant::now(), self.list(connection).await?.into())).1.clone()),
        }
    }

    async fn list(&self, connection: &Arc<Connection>) -> Result<Vec<Tool>, Failure> {
        let listing = tokio::time::timeout(LISTING_TIMEOUT, connection.client.list_all_tools()).await;
        let listing = listing.unwrap_or(Err(ServiceError::Timeout { timeout: LISTING_TIMEOUT }));
        let tools = listing.map_err(|error| self.failed(connection, &error))?;
        connection.in_doubt.store(false, Ordering::Relaxed);
        Ok(tools)
    }

    fn connection(&self) -> Attempt {
        let is_over = |attempt: &mut Attempt| {
            let outcome = attempt.clone().now_or_never();
            outcome.is_some_and(|outcome| !outcome.is_ok_and(|connection| !connection.client.is_transport_closed()))
        };
        let mut attempt = self.attempt.lock();
        attempt.take_if(is_over);
        attempt.get_or_insert_with(|| self.begin_attempt()).clone()
    }

    fn begin_attempt(&self) -> Attempt {
        let connector = self.connector.clone();
        let connecting = AbortOnDropHandle::new(tokio::spawn(async move {
            let client = connector.connect().await?;
            Ok(Arc::new(Connection { client, tools: Default::default(), in_doubt: AtomicBool::new(false) }))
        }));
        let broken_off = |_| Err(Failure::not_done("a fault in Baton broke off the connection to an MCP server"));
        connecting.map(move |outcome| outcome.unwrap_or_else(broken_off)).boxed().shared()
    }

    /// Unless the server only asked us to slow down, the next call connects afresh. Calls under way carry on.
    fn failed(&self, connection: &Arc<Connection>, error: &ServiceError) -> Failure {
        let failure = errors::of_request(&self.whom, error);
        if !matches!(failure.kind, FailureKind::NotDone { retry_after: Some(_) }) {
            let gave_it = |attempt: &mut Attempt| matches!(attempt.peek(), Some(Ok(it)) if Arc::ptr_eq(it, connection));
            self.attempt.lock().take_if(gave_it);
        }
        failure
    }
}
