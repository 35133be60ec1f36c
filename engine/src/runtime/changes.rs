//! What watchers are told.

use std::{collections::HashSet, sync::Arc};

use baton_core::{
    chat::{Chat, Destination, Platform},
    ids::{CallId, ConversationId, RunId, TaskId},
};
use serde::{Deserialize, Serialize};

/// The ids that fit a notification's 8,000 bytes.
const MOST_IDS: usize = 190;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    pub runs: HashSet<RunId>,
    pub tasks: HashSet<TaskId>,
    /// Those with a new message, mostly.
    pub conversations: HashSet<ConversationId>,
    /// The platforms that have something new to send.
    pub outbox: HashSet<Platform>,
    /// Where all of that goes, if this process has just committed it. It saves looking that up.
    #[serde(skip)]
    pub destinations: Vec<Destination>,
    /// People, their roles or their tokens. [`Engine::directory`] is up to date by then.
    pub people: bool,
    pub pipelines: bool,
    /// Too much to list, or something was missed: any run, task or conversation may have changed.
    pub everything: bool,
}

impl Changes {
    pub(super) fn absorb(&mut self, more: &Self) {
        self.outbox.extend(&more.outbox);
        self.people |= more.people;
        let ids = |it: &Self| it.runs.len() + it.tasks.len() + it.conversations.len();
        self.everything |= more.everything || ids(self) + ids(more) > MOST_IDS;
        if self.everything {
            (self.runs, self.tasks, self.conversations) = Default::default();
        } else {
            self.runs.extend(&more.runs);
            self.tasks.extend(&more.tasks);
            self.conversations.extend(&more.conversations);
        }
    }
}

/// A call that somebody in a chat is waiting for. It is known only in the process that makes the call.
#[derive(Clone, Debug)]
pub enum Draft {
    Began {
        call: CallId,
        conversation: ConversationId,
        chat: Chat,
    },
    /// The whole of the reply so far.
    Text {
        call: CallId,
        conversation: ConversationId,
        chat: Chat,
        text: Arc<str>,
    },
    /// Its result has been committed, or never will be. If no outbox entry names this draft, no answer will replace it.
    Ended {
        call: CallId,
    },
    /// Staff took over, so every draft in the conversation is void.
    Silenced {
        conversation: ConversationId,
    },
}
