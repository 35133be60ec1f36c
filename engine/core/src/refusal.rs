//! Why something that a person asked for was not done. Nothing has changed, and the message is for them.

use crate::{
    field::FieldFault,
    phrases::{ENGLISH, Phrases, Wording},
};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// Holds what was looked for: "task", "pipeline `refund`".
    #[error("There is no such {0}.")]
    NotFound(String),
    #[error("{}", ENGLISH.needs_role)]
    NotAllowed,
    #[error("{}", ENGLISH.own_request)]
    OwnRequest,
    /// Says how the task ended.
    #[error("{0}")]
    Closed(Wording),
    #[error("{}", ENGLISH.task_changed)]
    Changed,
    #[error("{}", self.say(&ENGLISH))]
    Claimed(String),
    /// It cannot be done in the state that things are in.
    #[error("{0}")]
    Conflict(String),
    /// It could never be done as asked.
    #[error("{0}")]
    Invalid(String),
    #[error("{}", self.say(&ENGLISH))]
    MessageTooLong,
    #[error("{}", ENGLISH.link_code_wrong)]
    WrongCode,
    #[error("{}", ENGLISH.too_many_attempts)]
    TooManyAttempts,
    #[error("{}", self.say(&ENGLISH))]
    Fields(Vec<FieldFault>),
    #[error("{0}")]
    BadSignature(&'static str),
}

impl Refusal {
    /// For somebody in chat.
    pub fn say(&self, phrases: &Phrases) -> String {
        match self {
            Self::NotAllowed => phrases.needs_role.clone(),
            Self::OwnRequest => phrases.own_request.clone(),
            Self::WrongCode => phrases.link_code_wrong.clone(),
            Self::TooManyAttempts => phrases.too_many_attempts.clone(),
            Self::Changed => phrases.task_changed.clone(),
            Self::Closed(words) => words.say(phrases),
            Self::Claimed(name) => Phrases::fill(&phrases.task_claimed, &[("name", name)]),
            Self::MessageTooLong => Phrases::fill(
                &phrases.message_too_long,
                &[("limit", &(crate::limits::MESSAGE_BYTES >> 10).to_string())],
            ),
            Self::Fields(faults) => faults.iter().map(|fault| fault.say(phrases)).collect::<Vec<_>>().join(" "),
            Self::NotFound(_) | Self::Conflict(_) | Self::Invalid(_) | Self::BadSignature(_) => self.to_string(),
        }
    }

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
