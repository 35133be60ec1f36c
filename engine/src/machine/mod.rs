//! The pure state machine. A [`Conversation`] takes a [`Command`] and changes in memory; all that must then
//! happen in the world is data in its [`Effects`]. Nothing here does I/O or reads a clock.
//!
//! What is rarely needed is not loaded in advance. The machine answers with a [`Need`] before it has changed
//! anything, and is asked again once the store has supplied it.

mod acting;
mod calling;
mod children;
mod command;
mod conversation;
mod deciding;
mod effects;
mod ending;
mod excluding;
mod listening;
mod memory;
mod message_edits;
mod outside_state;
mod report;
mod retrying;
mod reviewing;
mod run;
mod speaking;
mod starting;
mod steering;
mod stepping;
mod takeover;
mod tasks;
mod timers;
mod triggering;
mod user_commands;

use std::collections::HashMap;

use chrono::{DateTime, Utc};

pub use self::report::{RunProgress, RunView};
use self::{
    command::Ticket,
    conversation::{Job, Signal, Unheard},
    effects::Effects,
    memory::{Ending, Memory},
    retrying::{Checkpoint, LastCall},
    run::Unsaved,
};
pub(crate) use self::{
    command::{CallResult, Command, Receipt, Reply, Start, Steering},
    conversation::{Conversation, ConversationMemory, Record},
    effects::{Call, Event},
    memory::Waiting,
    outside_state::outside_state,
    run::Run,
    takeover::takeover_bundle,
    triggering::TaskCounts,
};
use crate::{
    error::Refusal,
    ids::{ConversationId, RunId, TaskId},
    people::Directory,
    pipeline::Catalog,
    settings::Settings,
};

/// All that the machine knows beyond one conversation.
pub(crate) struct World<'a> {
    pub now: DateTime<Utc>,
    pub catalog: &'a Catalog,
    pub settings: &'a Settings,
    pub directory: &'a Directory,
    /// The active run, if any, for each pipeline and trigger key that has been looked up.
    pub key_holders: HashMap<(String, String), Option<KeyHolder>>,
    /// The batch has used its time: runs stop between two nodes, and go on in a later one.
    pub hurry: bool,
}

#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub(crate) struct KeyHolder {
    pub id: RunId,
    pub conversation_id: ConversationId,
    pub task_id: Option<TaskId>,
}

#[derive(Debug)]
pub(crate) enum Need {
    Transcript,
    /// The children that this run had when it ended, for its retry.
    UnsettledChildren(RunId),
    KeyHolder {
        pipeline: String,
        key: String,
    },
    /// How many tasks these identities have open in other conversations, and have withdrawn.
    OpenTasks(Vec<String>),
}

/// Why a command changed nothing.
#[derive(Debug)]
pub(crate) enum Halt {
    Refused(Refusal),
    Needs(Need),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Need> for Halt {
    fn from(need: Need) -> Self {
        Self::Needs(need)
    }
}
