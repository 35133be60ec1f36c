//! The bot's own fixed phrases, each of which the configuration can reword.

use serde::Deserialize;

macro_rules! phrases {
    ($($name:ident: $text:literal,)*) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Phrases {
            $(pub $name: String,)*
        }

        impl Default for Phrases {
            fn default() -> Self {
                Self { $($name: $text.into(),)* }
            }
        }
    };
}

phrases! {
    task_opened: "I've passed this to the team, and will answer here when they have decided.",
    takeover_began: "I've asked a person to join. They will answer you here.",
    takeover_ended: "You're talking to the bot again.",
    rejected: "Sorry, this request was declined.",
    failed: "Sorry, something went wrong on our side, and I couldn't finish this.",
    timed_out: "Sorry, this took too long, so I've closed it.",
    status_idle: "Nothing is in progress.",
    status_working: "I'm working on it.",
    status_asking: "I'm waiting for your answer.",
    status_task: "Your request is with the team, who can read what you write here. /cancel withdraws it, and /new starts on something else.",
    status_waiting: "Your request is still in progress. /cancel withdraws it, and /new starts on something else.",
    status_takeover: "A person has this conversation, and will answer you here.",
    cancelled: "Cancelled.",
    cancelled_by_staff: "The team has cancelled this request.",
    nothing_to_cancel: "There is nothing to cancel.",
    started_afresh: "Starting afresh. Anything that is still waiting carries on, and will be answered here.",
    command_started: "On it.",
    already_in_progress: "This is in progress already. I've added your request to it.",
    no_support: "There is nobody to call here.",
    unknown_command: "I don't know that command. /help lists them.",
    nothing_listens: "I don't answer messages here. /help lists what I can do.",
    not_allowed: "Sorry, you don't have access to this.",
    too_many_messages: "That's too many messages at once. Please wait a minute, and send again what is still unanswered.",
    too_many_tasks: "You have too many open requests. Please wait for an answer, or /cancel one.",
    stale_button: "This question is no longer open, or was not meant for you.",
    your_answer: "Your answer",
    skip_field: "Send - to skip this.",
}
