//! The pure state machine. A [`Conversation`] takes a [`Command`] and changes in memory; all that must then
//! happen in the world is data in its [`Effects`]. Nothing here does I/O or reads a clock.
//!
//! What is rarely needed is not loaded in advance. The machine answers with a [`Need`] before it has changed
//! anything, and is asked again once the engine has supplied it.

mod calls;
mod children;
mod command;
mod conversation;
mod deciding;
mod effects;
mod ending;
mod events;
mod excluding;
mod guests;
mod inbound;
mod memory;
mod message_edits;
mod message_triggers;
mod outbound;
mod outside_state;
mod placing;
mod recording;
mod relay;
mod replaying;
mod replying;
mod requests;
mod retrying;
mod role_changes;
mod run;
mod run_actions;
mod run_view;
mod starting;
mod stepping;
mod takeover;
mod task_actions;
mod task_upgrades;
mod tasks;
#[cfg(test)]
mod tests;
mod tickets;
mod timers;
mod upgrading;
mod user_commands;

use std::{collections::HashMap, ops::Range};

use chrono::{DateTime, Utc};
use uuid::Uuid;

pub use self::{
    calls::CallResult,
    command::{Command, CommandInfo, Receipt, Reply, Target},
    conversation::{Conversation, ConversationMemory, Record},
    effects::{Call, Event},
    ending::Abort,
    events::DeliverEvent,
    excluding::{Exclusions, WithholdTask},
    inbound::{Preview, WarnOfFlood},
    memory::Waiting,
    message_triggers::TaskCounts,
    outside_state::outside_state,
    placing::{FindPlace, ReadmitOwner, ReplyRefused, ThreadLost, ThreadOpened},
    replaying::{Progress as ReplayProgress, Replay},
    requests::AddRequests,
    role_changes::ReviewTask,
    run::Run,
    run_actions::{ActOnRun, RunAction},
    run_view::{PathStep, RunProgress, RunView},
    starting::{Start, Started},
    takeover::{TakeOver, takeover_bundle},
    task_actions::{ActOnTask, Acted, written},
    tickets::{CloseTicket, Closer, Ticket},
    timers::FireTimers,
    upgrading::{UpgradeOptions, UpgradeRun},
};
use crate::{
    ids::{ConversationId, RunId, TaskId},
    people::Directory,
    pipeline::Catalog,
    refusal::Refusal,
    settings::Settings,
};

/// All that the machine knows beyond one conversation.
pub struct World<'a> {
    pub now: DateTime<Utc>,
    pub catalog: &'a Catalog,
    pub settings: &'a Settings,
    pub directory: &'a Directory,
    /// The active run, if any, for each pipeline and trigger key that has been looked up.
    pub key_holders: HashMap<(String, String), Option<KeyHolder>>,
    /// The batch has used its time: runs stop between two nodes, and go on in a later one.
    pub hurry: bool,
    /// Each id that it gives is greater than the one before.
    pub ids: &'a (dyn Fn() -> Uuid + Sync),
}

impl World<'_> {
    fn new_id(&self) -> Uuid {
        (self.ids)()
    }
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct KeyHolder {
    pub id: RunId,
    pub conversation_id: ConversationId,
    pub task_id: Option<TaskId>,
}

#[derive(Debug)]
pub enum Need {
    Transcript,
    /// The children that this run had when it ended, for its retry.
    UnsettledChildren(RunId),
    /// The items and results at these places, of a visit to a `parallel` node.
    Branches {
        run: RunId,
        visit: u32,
        places: Range<usize>,
    },
    /// Everybody whom a stored task keeps from the conversation.
    Exclusions,
    KeyHolder {
        pipeline: String,
        key: String,
    },
    /// How many tasks these identities have open in other conversations, and have withdrawn.
    OpenTasks(Vec<String>),
}

/// Why a command changed nothing.
#[derive(Debug)]
pub enum Halt {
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
