//! What this process has done since it started, for metrics.

use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    histogram::{Histogram, exponential_buckets},
};

/// One label: its name and its value.
type Label = [(&'static str, &'static str); 1];

pub(crate) struct Counters {
    pub commands: Counter,
    pub batch_seconds: Histogram,
    pub batch_retries: Counter,
    pub runs_started: Counter,
    /// By `status`.
    pub runs_ended: Family<Label, Counter>,
    /// By `action`, as in the audit log.
    pub actions: Family<Label, Counter>,
    /// By `author`.
    pub messages: Family<Label, Counter>,
    /// By `outcome`: `answered` or `failed`.
    pub calls: Family<Label, Counter>,
    pub model_tokens: Counter,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            commands: Counter::default(),
            batch_seconds: Histogram::new(exponential_buckets(0.0005, 2.0, 14)),
            batch_retries: Counter::default(),
            runs_started: Counter::default(),
            runs_ended: Family::default(),
            actions: Family::default(),
            messages: Family::default(),
            calls: Family::default(),
            model_tokens: Counter::default(),
        }
    }
}
