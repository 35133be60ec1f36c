//! Everything that can change a conversation, and what comes back.

use std::{sync::Arc, time::Duration};

use baton_expr::Template;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::{Call, RunProgress, RunView};
use crate::{
    call::{Answer, Failure},
    chat::{Chat, Inbound, Received, Speaker},
    ids::{self, ConversationId, EventId, RunId, TaskId},
    people::{Actor, Who},
    pipeline::Bundle,
    task::{FetchedRoles, Task, TaskAction},
};

pub enum Command {
    Start(Box<Start>),
    Receive(Box<Inbound>),
    /// Asks what would become of a message, before its files are downloaded.
    Preview(Box<Inbound>),
    /// The user is over their limit of messages.
    WarnOfFlood(Speaker),
    Act {
        task: TaskId,
        actor: Actor,
        action: TaskAction,
        /// The Discord roles of those who have voted, where their right rests on one.
        voters: FetchedRoles,
        once: Option<String>,
    },
    /// People or roles have changed.
    Review {
        task: TaskId,
        alerts_admins: bool,
    },
    /// The platform says that somebody whom the task excludes can read this channel.
    Withhold {
        task: TaskId,
        channel: Chat,
    },
    TakeOver(Actor),
    /// With no actor, it is the operator's own doing.
    ActOnRun {
        run: RunId,
        actor: Option<Actor>,
        action: RunAction,
    },
    CallFinished(Box<CallResult>),
    Event {
        run: RunId,
        visit: u32,
        event: EventId,
        payload: Arc<Value>,
    },
    /// Something may be due.
    Wake,
    /// A command for this run could not be committed; with no run, a `Wake` could not.
    Abort {
        run: Option<RunId>,
        reason: String,
    },
}

pub enum RunAction {
    Cancel,
    Retry,
    /// A JSON merge patch.
    Patch(Map<String, Value>),
}

#[derive(Clone)]
pub struct Start {
    pub id: RunId,
    pub bundle: Arc<Bundle>,
    pub trigger: &'static str,
    pub key: Option<Template>,
    pub input: Option<String>,
    /// Already validated. A fault here starts the run as failed, so that somebody sees it.
    pub state: Result<Map<String, Value>, String>,
    pub actor: Option<Actor>,
    /// Whoever asked for the run whose event starts this one.
    pub requester: Option<Who>,
    pub speaker: Option<Speaker>,
    /// How many events and parents lead up to it.
    pub depth: u8,
    /// Repeating a start with the same value in the same conversation changes nothing.
    pub once: Option<String>,
}

impl Start {
    /// The trigger of a run that somebody asked for, and whose answer they wait for.
    pub const BY_REQUEST: &str = "api";

    pub fn new(bundle: &Arc<Bundle>, trigger: &'static str, state: Map<String, Value>) -> Self {
        Self {
            id: RunId::fresh(),
            bundle: bundle.clone(),
            trigger,
            key: None,
            input: None,
            state: Ok(state),
            actor: None,
            requester: None,
            speaker: None,
            depth: 0,
            once: None,
        }
    }

    pub fn once_for_event(event: EventId, pipeline: &str) -> String {
        format!("event {event} {pipeline}")
    }

    pub fn conversation_for(once: &str) -> ConversationId {
        ConversationId(ids::derive(&["start", once]))
    }

    /// Repeats of a start share a conversation, and so a lock.
    pub fn conversation(&self) -> ConversationId {
        match (&self.speaker, &self.once) {
            (Some(speaker), _) => speaker.conversation(),
            (None, Some(once)) => Self::conversation_for(once),
            (None, None) => ConversationId(self.id.0),
        }
    }
}

pub struct CallResult {
    pub call: Call,
    /// The lease under which it ran.
    pub attempt: i32,
    pub outcome: Result<Answer, Failure>,
    pub took: Duration,
}

/// Proof that a command was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Receipt {
    /// The conversation; for an event, the run.
    pub scope: Uuid,
    pub key: Uuid,
}

impl Command {
    pub fn receipt(&self, conversation: ConversationId) -> Option<Receipt> {
        let named = |kind, name: &String| Receipt { scope: conversation.0, key: ids::derive(&[kind, name]) };
        match self {
            Self::Start(start) => start.once.as_ref().map(|once| named("start", once)),
            Self::Receive(inbound) | Self::Preview(inbound) => Some(named("incoming", &inbound.id)),
            Self::Act { once, .. } => once.as_ref().map(|once| named("act", once)),
            Self::Event { run, event, .. } => Some(Receipt { scope: run.0, key: event.0 }),
            _ => None,
        }
    }

    /// Nobody else can know of its conversation, so there is nothing to lock or load.
    pub fn opens_conversation(&self) -> bool {
        matches!(self, Self::Start(start) if start.conversation().0 == start.id.0)
    }

    /// What to do in its place if it cannot be committed. Others have a caller, who is told.
    pub fn abort(&self, reason: String) -> Option<Self> {
        match self {
            Self::CallFinished(result) => Some(Self::Abort { run: Some(result.call.run_id), reason }),
            Self::Event { run, .. } => Some(Self::Abort { run: Some(*run), reason }),
            Self::Start(start) if start.trigger != Start::BY_REQUEST => {
                Some(Self::Start(Box::new(Start { state: Err(reason), key: None, ..*start.clone() })))
            }
            Self::Wake => Some(Self::Abort { run: None, reason }),
            _ => None,
        }
    }
}

/// What to answer with, once all that follows from a command has happened.
pub enum Ticket {
    Started(RunId),
    Task(TaskId),
    /// The run that opened a takeover, which is then claimed for this actor.
    TakenOver(RunId, Actor),
    Ready(Reply),
}

pub enum Reply {
    Started(Box<RunView>),
    /// A run to read from the database: it was steered, or started before.
    Run(RunId),
    Task(Box<Task>, Option<RunProgress>),
    Received(Received),
    Done,
}
