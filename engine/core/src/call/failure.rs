//! Why a call gave no answer, and what that says about trying again.

use std::time::Duration;

use baton_expr::javascript::Fault;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// Holds no secret, and no URL's query.
    pub message: String,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// Another attempt would end the same way.
    Permanent,
    /// Certainly changed nothing, so it is always safe to repeat.
    NotDone { retry_after: Option<Duration> },
    /// The server broke while handling it: repeated only if the call is repeatable.
    Faulted { retry_after: Option<Duration> },
    /// It left, but no answer came: repeated only if the call is repeatable, else admins decide.
    Unknown,
    /// As `Unknown`, but the node ends with `timeout`.
    TimedOut,
}

impl Failure {
    /// Is in the message of a call that the user's allowance did not cover, and so in those of the runs that it fails.
    pub const ALLOWANCE_SPENT: &str = "this user's allowance of tokens for today is spent";

    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: FailureKind::Permanent }
    }

    pub fn not_done(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: FailureKind::NotDone { retry_after: None } }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: FailureKind::Unknown }
    }

    /// The status and the body in "shop.test answered 404: …".
    pub fn http_reply(&self) -> Option<(u16, Option<&str>)> {
        let (_, rest) = self.message.split_once(" answered ")?;
        Some((rest.get(..3)?.parse().ok()?, rest.split_once(": ").map(|(_, body)| body)))
    }
}

impl FailureKind {
    /// What an HTTP status outside 2xx means.
    pub fn of_status(status: u16, retry_after: Option<Duration>) -> Self {
        match status {
            408 | 425 | 429 => Self::NotDone { retry_after },
            // A gateway gave up waiting, and the server behind it may well have finished the work.
            504 => Self::Unknown,
            500.. => Self::Faulted { retry_after },
            _ => Self::Permanent,
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let kind = match fault {
            Fault::Script(_) => FailureKind::Permanent,
            Fault::TimedOut => FailureKind::TimedOut,
            Fault::Worker(_) => FailureKind::NotDone { retry_after: None },
        };
        Self { message: fault.to_string(), kind }
    }
}
