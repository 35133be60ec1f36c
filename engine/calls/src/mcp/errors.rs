//! What rmcp's errors say about whether a call was made. Their own wording holds the URL, so it is not used.

use baton_core::call::{Failure, FailureKind};
use rmcp::{
    ServiceError,
    model::{ErrorCode, ErrorData},
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

use crate::network;

/// The specification wants a 404 for an unknown session, but servers built on its SDKs' examples say one of these.
const NO_SESSION: [&str; 3] = ["No valid session ID", "Session not found", "Server not initialized"];

/// Whether an error is the server's own answer to a request, and not a sign that the session is gone.
pub(super) fn is_answer(error: &ErrorData) -> bool {
    !is_lost_reply(error) && !NO_SESSION.iter().any(|words| error.message.contains(words))
}

/// rmcp reports a reply that was lost with its session as if the server had answered with an error.
fn is_lost_reply(error: &ErrorData) -> bool {
    error.code == ErrorCode::INTERNAL_ERROR && error.message.starts_with("Session expired")
}

fn forgotten(whom: &str) -> Failure {
    Failure::not_done(format!("{whom} has forgotten our session"))
}

/// A failure on the way to a call, which has therefore certainly not been made.
pub(super) fn before_the_call(failure: Failure) -> Failure {
    match failure.kind {
        FailureKind::Permanent | FailureKind::NotDone { .. } => failure,
        _ => Failure::not_done(failure.message),
    }
}

pub(super) fn of_request(whom: &str, error: &ServiceError) -> Failure {
    match error {
        ServiceError::TransportSend(error) => of_transport(whom, error),
        ServiceError::McpError(error) if is_answer(error) => {
            Failure::permanent(format!("{whom} refused: {}", error.message))
        }
        ServiceError::McpError(error) if !is_lost_reply(error) => forgotten(whom),
        ServiceError::ResponseTooLarge { .. } => network::too_large(whom),
        ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. } => Failure::permanent(format!(
            "{whom} did not answer with a result; tools that ask questions are not supported"
        )),
        _ => Failure::unknown(format!("{whom} went away without answering")),
    }
}

pub(super) fn of_greeting(whom: &str, error: &ClientInitializeError) -> Failure {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_greeting(whom, fallback),
        ClientInitializeError::TransportError { error, .. } => of_transport(whom, error),
        ClientInitializeError::ConnectionClosed(_) => Failure::not_done(format!("{whom} hung up before it was ready")),
        ClientInitializeError::JsonRpcError(error) => Failure::permanent(format!("{whom} refused: {}", error.message)),
        _ => Failure::permanent(format!("{whom} speaks no version of MCP that Baton knows")),
    }
}

fn of_transport(whom: &str, error: &DynamicTransportError) -> Failure {
    let of_status = |status, retry_after: Option<&str>| Failure {
        message: format!("{whom} answered {status}; check its `url` and `headers`"),
        kind: FailureKind::of_status(status, retry_after.and_then(network::parse_retry_after)),
    };
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        // A pipe: the program did not get the whole line.
        None => Failure::not_done(format!("{whom} has stopped")),
        Some(StreamableHttpError::Client(error)) => network::failure(whom, error),
        Some(StreamableHttpError::HttpStatus(error)) => of_status(error.status, error.retry_after.as_deref()),
        Some(StreamableHttpError::AuthRequired(_)) => of_status(401, None),
        Some(StreamableHttpError::InsufficientScope(_)) => of_status(403, None),
        Some(StreamableHttpError::SessionExpired | StreamableHttpError::ReinitializationFailed(_)) => forgotten(whom),
        Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => network::too_large(whom),
        Some(StreamableHttpError::UnexpectedContentType(_)) => {
            Failure::permanent(format!("{whom} did not answer in MCP; check its `url`"))
        }
        Some(StreamableHttpError::UnexpectedServerResponse(reply)) if let Some(status) = status_in(reply) => {
            of_status(status, None)
        }
        Some(_) => Failure::unknown(format!("the connection to {whom} broke")),
    }
}

/// rmcp gives most statuses only as text: `HTTP 404 Not Found: ...`.
fn status_in(reply: &str) -> Option<u16> {
    reply.strip_prefix("HTTP ")?.get(..3)?.parse().ok()
}
