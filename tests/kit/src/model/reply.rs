//! What a test tells the fake model to do with one request.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;

use super::{PATIENCE, rules::Refusal};

#[derive(Clone, Default)]
pub struct Reply {
    pub(super) text: String,
    pub(super) reasoning: Option<String>,
    pub(super) refusal: Option<String>,
    /// Names, and arguments as the model wrote them.
    pub(super) tool_calls: Vec<(String, String)>,
    pub(super) cut_short: bool,
    pub(super) usage: Option<(u64, u64)>,
    pub(super) error: Option<Refusal>,
    pub(super) breaks_off: bool,
    /// The gate, and how many words of a stream come before it.
    pub(super) gate: Option<(Gate, usize)>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn json(value: Value) -> Self {
        Self::text(value.to_string())
    }

    /// `name` is the one on the wire, such as `crm__refund`. String `arguments` are sent as they are.
    pub fn tool(name: &str, arguments: Value) -> Self {
        Self::default().and_tool(name, arguments)
    }

    pub fn refusal(reason: &str) -> Self {
        Self { refusal: Some(reason.into()), ..Self::default() }
    }

    pub fn status(status: u16) -> Self {
        Self::error(Refusal::new(status, "server_error", "The server had an error while processing your request."))
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::error(Refusal::invalid(message))
    }

    pub fn rate_limited(retry_after_seconds: u64) -> Self {
        let refusal = Refusal::new(429, "rate_limit_exceeded", "Rate limit reached.");
        Self::error(Refusal { retry_after: Some(retry_after_seconds), ..refusal })
    }

    /// `code` is one such as `insufficient_quota`.
    pub fn out_of_credit(code: &'static str) -> Self {
        Self::error(Refusal::new(429, code, "You exceeded your current quota."))
    }

    pub fn hang() -> Self {
        Self::default().held(&Gate::default())
    }

    fn error(refusal: Refusal) -> Self {
        Self { error: Some(refusal), ..Self::default() }
    }

    pub fn and_tool(mut self, name: &str, arguments: Value) -> Self {
        let written = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        self.tool_calls.push((name.into(), written));
        self
    }

    /// Sent the way that the dialect sends reasoning.
    pub fn after_thinking(self, reasoning: &str) -> Self {
        Self { reasoning: Some(reasoning.into()), ..self }
    }

    /// Ends with the finish reason `length`.
    pub fn cut_short(self) -> Self {
        Self { cut_short: true, ..self }
    }

    /// The connection drops before the answer is complete.
    pub fn breaking_off(self) -> Self {
        Self { breaks_off: true, ..self }
    }

    pub fn using_tokens(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Nothing is sent until the gate opens.
    pub fn held(self, gate: &Gate) -> Self {
        self.held_after(0, gate)
    }

    /// A stream sends this many words, and the rest when the gate opens.
    pub fn held_after(self, words: usize, gate: &Gate) -> Self {
        Self { gate: Some((gate.clone(), words)), ..self }
    }
}

/// Holds answers back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<watch::Sender<Traffic>>);

#[derive(Default)]
struct Traffic {
    arrived: usize,
    open: bool,
}

impl Gate {
    pub fn open(&self) {
        self.0.send_modify(|traffic| traffic.open = true);
    }

    pub async fn reached(&self) {
        self.reached_by(1).await;
    }

    pub async fn reached_by(&self, answers: usize) {
        let mut traffic = self.0.subscribe();
        let waited = tokio::time::timeout(PATIENCE, traffic.wait_for(|traffic| traffic.arrived >= answers)).await;
        assert!(waited.is_ok(), "{} of {answers} answers reached the gate", self.0.borrow().arrived);
    }

    /// For a fake server to call: waits here until the gate is open.
    pub async fn pass(&self) {
        self.0.send_modify(|traffic| traffic.arrived += 1);
        self.0.subscribe().wait_for(|traffic| traffic.open).await.unwrap();
    }
}
