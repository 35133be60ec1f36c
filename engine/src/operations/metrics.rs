//! Health, and metrics for Prometheus.

use std::time::Duration;

use baton_core::named_enum;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use tokio::time::timeout;

use super::metrics_sql;
use crate::{db::connection, runtime::Engine};

/// Well within the time that a probe or a scrape is usually given.
const PATIENCE: Duration = Duration::from_secs(3);

named_enum! {
    pub enum DatabaseState {
        Connected = "connected",
        /// It answers, and stores nothing.
        ReadOnly = "read_only",
        Unreachable = "unreachable",
    }
}

impl Engine {
    pub async fn database_state(&self) -> DatabaseState {
        let asked = async { connection::takes_writes(&mut *self.service_pool.acquire().await?).await };
        match timeout(PATIENCE, asked).await {
            Ok(Ok(true)) if !self.outage.is_ongoing() => DatabaseState::Connected,
            Ok(Ok(_)) => DatabaseState::ReadOnly,
            _ => DatabaseState::Unreachable,
        }
    }

    /// In the OpenMetrics text format. `adapters` are the chat platforms, and whether each is ready.
    pub async fn metrics(&self, adapters: impl IntoIterator<Item = (&'static str, bool)>) -> String {
        let mut registry = Registry::with_prefix("baton");
        let ready = Family::<[(&str, &str); 1], Gauge>::default();
        for (platform, is_ready) in adapters {
            ready.get_or_create(&[("platform", platform)]).set(is_ready.into());
        }
        registry.register("adapter_ready", "Whether a platform is connected, here or in another process", ready);

        let it = self.counters();
        registry.register("runs_started", "Runs started", it.runs_started.clone());
        registry.register("runs_ended", "Runs ended, by status", it.runs_ended.clone());
        registry.register("messages", "Messages stored, by author", it.messages.clone());
        registry.register("actions", "Entries in the audit log, by action", it.actions.clone());
        registry.register("calls", "Model, tool, HTTP and JavaScript calls, by outcome", it.calls.clone());
        registry.register("model_tokens", "Tokens that models read and wrote", it.model_tokens.clone());
        registry.register("commands", "Commands committed", it.commands.clone());
        registry.register("batch_seconds", "Time to commit a batch of commands", it.batch_seconds.clone());
        registry.register("batch_retries", "Batches tried again for the database's sake", it.batch_retries.clone());

        let backlog =
            timeout(PATIENCE, metrics_sql::measure(&self.pool, self.clock().now())).await.ok().and_then(Result::ok);
        let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
        gauge("queued_commands", "Commands waiting for this process's commit loop", self.queued_commands() as i64);
        gauge("calls_in_flight", "Calls that this process is making", self.calls_in_flight() as i64);
        gauge("pipelines", "Pipelines being served", self.catalog().bundles().count() as i64);
        gauge("database_up", "Whether the database answered this scrape", backlog.is_some().into());
        if let Some(it) = backlog {
            gauge("active_runs", "Runs that have not ended", it.active_runs);
            gauge("open_tasks", "Tasks that wait for a decision", it.open_tasks);
            gauge("queued_calls", "Calls that are due and that no process has taken", it.queued_calls);
            gauge("pending_events", "Events not yet delivered", it.pending_events);
            gauge("unsent_messages", "Replies and cards waiting to be sent", it.unsent_messages);
            gauge("timer_lag_seconds", "How late the most overdue deadline is", it.timer_lag_seconds);
        }

        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
