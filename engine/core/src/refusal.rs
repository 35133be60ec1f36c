//! Why something that a person asked for was not done. Nothing has changed, and the message is for them.

use crate::field::FieldFault;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// Holds what was looked for: "task", "pipeline `refund`".
    #[error("There is no such {0}.")]
    NotFound(String),
    #[error("You don't have the role that this needs.")]
    NotAllowed,
    #[error("You asked for this, so somebody else must decide.")]
    OwnRequest,
    /// Says how the task ended.
    #[error("{0}")]
    Closed(String),
    #[error("The task has changed since you saw it. Please look again.")]
    Changed,
    #[error("{0} has claimed this task.")]
    Claimed(String),
    /// It cannot be done in the state that things are in.
    #[error("{0}")]
    Conflict(String),
    /// It could never be done as asked.
    #[error("{0}")]
    Invalid(String),
    #[error("{}", .0.iter().map(|fault| &*fault.message).collect::<Vec<_>>().join(" "))]
    Fields(Vec<FieldFault>),
    #[error("{0}")]
    BadSignature(&'static str),
}

impl Refusal {
    pub fn no_such(what: &str) -> Self {
        Self::NotFound(what.to_owned())
    }

    pub fn retried_meanwhile() -> Self {
        Self::Conflict("This run has been retried since you saw it, so nothing was done. Please look again.".into())
    }

    pub fn too_long(what: &str, most_bytes: usize) -> Self {
        Self::Invalid(format!("The {what} is longer than {} KiB.", most_bytes >> 10))
    }
}
