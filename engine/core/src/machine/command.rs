//! What every command has in common. Each one is a struct beside the code that carries it out.

use uuid::Uuid;

use super::{Conversation, Halt, World};
use crate::{
    ids::{self, CallId, ConversationId, RunId, TaskId},
    refusal::Refusal,
};

/// Something that can change a conversation.
pub trait Command: Send + Sync {
    type Reply;

    fn info(&self) -> CommandInfo;

    /// Begins it, and [`Conversation::advance`] does what follows. After a [`Halt`] it may be applied again.
    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Self::Reply>, Halt>;

    /// What to do in its place if it cannot be committed. A command that has none has a caller, who is told.
    fn fallback(&self, _reason: String) -> Option<Box<dyn Command<Reply = Self::Reply>>> {
        None
    }
}

/// What the commit loop must know of a command before it applies it.
#[derive(Clone, Copy)]
pub struct CommandInfo {
    pub target: Target,
    /// The key of its receipt, if it may come twice, and the run that the receipt belongs to if not the conversation.
    pub once: Option<(Uuid, Option<RunId>)>,
    /// The call, and the attempt, whose result it brings.
    pub lease: Option<(CallId, i32)>,
    /// Nobody else can know of its conversation, so there is nothing to lock or load.
    pub opens_conversation: bool,
    /// It is applied before the timers that are due, and not after them.
    pub precedes_timers: bool,
    /// It brings nothing of its own to store, and only has what is due happen.
    pub is_wake: bool,
}

/// What a command names, and so which conversation it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Conversation(ConversationId),
    Run(RunId),
    Task(TaskId),
}

/// Proof that a command was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Receipt {
    /// The conversation; for an event, the run.
    pub scope: Uuid,
    pub key: Uuid,
}

type ReadReply<T> = Box<dyn FnOnce(&mut Conversation, &mut World) -> Result<T, Refusal> + Send>;

/// A command's answer, which may depend on the steps that follow from it.
pub enum Reply<T> {
    Ready(T),
    AfterSteps(ReadReply<T>),
}

impl CommandInfo {
    pub(super) fn new(target: Target) -> Self {
        Self { target, once: None, lease: None, opens_conversation: false, precedes_timers: false, is_wake: false }
    }

    /// `kind` is part of stored receipts, so it is fixed.
    pub(super) fn once(self, kind: &str, name: Option<&String>) -> Self {
        Self { once: name.map(|name| (ids::derive(&[kind, name]), None)), ..self }
    }

    pub fn receipt(&self, conversation: ConversationId) -> Option<Receipt> {
        self.once.map(|(key, run)| Receipt { scope: run.map_or(conversation.0, |run| run.0), key })
    }
}

impl<T> Reply<T> {
    pub(super) fn after_steps(
        read: impl FnOnce(&mut Conversation, &mut World) -> Result<T, Refusal> + Send + 'static,
    ) -> Self {
        Self::AfterSteps(Box::new(read))
    }

    /// Call it once [`Conversation::advance`] has nothing left to do.
    pub fn read(self, conversation: &mut Conversation, world: &mut World) -> Result<T, Refusal> {
        match self {
            Self::Ready(reply) => Ok(reply),
            Self::AfterSteps(read) => read(conversation, world),
        }
    }
}

impl Conversation {
    /// If the command has been applied before, the run that it led to, if any.
    pub(super) fn earlier(&self, receipt: Option<Receipt>) -> Option<Option<RunId>> {
        self.receipts.get(&receipt?).copied()
    }

    pub(super) fn keep_receipt(&mut self, receipt: Option<Receipt>, run: Option<RunId>) {
        if let Some(receipt) = receipt {
            self.receipts.insert(receipt, run);
            self.effects.receipts.push((receipt, run));
        }
    }
}
