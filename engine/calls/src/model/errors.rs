//! What a model server's error means: for the run, for the next request, and for the bill.

use baton_core::call::{Failure, FailureKind};
use baton_text::json;
use reqwest::Response;
use serde_json::Value;

use crate::network;

/// An error with one of these in its `type` or `code` will not pass by waiting.
const OUT_OF_CREDIT: [&str; 5] = ["insufficient_quota", "credit_balance", "spend_limit", "usage_limit", "billing_"];

/// The same, for an error that comes in a stream and so has no status.
const BAD_REQUEST: [&str; 4] = ["invalid_", "context_length", "image", "_policy"];

#[derive(Debug, thiserror::Error)]
#[error("{failure}")]
pub(super) struct Rejection {
    pub failure: Failure,
    pub status: Option<u16>,
    /// What the server said was wrong with the request, if anything.
    pub complaint: String,
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        Self { failure, status: None, complaint: String::new() }
    }
}

impl Rejection {
    pub async fn of_response(whom: &str, response: Response) -> Self {
        let (status, retry_after) = (response.status().as_u16(), network::retry_after(&response));
        let body = network::read_body(whom, response).await.unwrap_or_default();
        let parsed = json::parse(&body).unwrap_or_default();
        let error = error_in(&parsed);
        let kind = match has_label(error, &OUT_OF_CREDIT) {
            true => FailureKind::Permanent,
            false => FailureKind::of_status(status, retry_after),
        };
        let advice = match status {
            401 | 403 => " (check its `api_key`)",
            404 => " (check its `base_url` and `model`)",
            _ => "",
        };
        let message = format!("{whom} answered {status}{advice}: {}", message_of(error).unwrap_or(&body));
        // OpenRouter answers 404, and llama.cpp and Ollama 500, to some requests that they cannot take.
        let complaint = if matches!(status, 400 | 404 | 422 | 500) { body } else { String::new() };
        Self { failure: Failure { message, kind }, status: Some(status), complaint }
    }

    /// The error that a server reports after it has begun to answer, if this chunk is one.
    pub fn in_chunk(whom: &str, chunk: &Value) -> Option<Self> {
        let wrapped = [&chunk["error"], &chunk["response"]["error"]].into_iter().find(|error| !error.is_null());
        let error = wrapped.or((chunk["object"] == "error" || chunk["type"] == "error").then_some(chunk))?;
        let kind = match has_label(error, &OUT_OF_CREDIT) || has_label(error, &BAD_REQUEST) {
            true => FailureKind::Permanent,
            false => FailureKind::Faulted { retry_after: None },
        };
        let message = format!("{whom} failed while answering: {}", message_of(error).unwrap_or_default());
        Some(Self { failure: Failure { message, kind }, status: None, complaint: error.to_string() })
    }

    /// Whether the request never arrived, or was turned away. After any other failure the model may have read it.
    pub fn cost_nothing(&self) -> bool {
        matches!(self.failure.kind, FailureKind::NotDone { .. })
            || matches!(self.status, Some(300..=499 | 501 | 503 | 529))
    }
}

/// Gemini puts its error in a list, and older versions of vLLM leave out the wrapper.
fn error_in(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").unwrap_or(body)
}

fn message_of(error: &Value) -> Option<&str> {
    error.as_str().or(error["message"].as_str())
}

fn has_label(error: &Value, known: &[&str]) -> bool {
    let mut labels = ["type", "code"].into_iter().filter_map(|key| error[key].as_str());
    labels.any(|label| known.iter().any(|words| label.contains(words)))
}
