//! Waking a run with the event that it waits for.

use std::sync::Arc;

use serde_json::Value;

use super::{Abort, Command, CommandInfo, Conversation, Halt, Reply, Run, Target, World, conversation::Signal};
use crate::{
    ids::{ConversationId, EventId, RunId},
    pipeline::{Cause, Wake},
};

pub struct DeliverEvent {
    pub conversation: ConversationId,
    pub run: RunId,
    /// The visit whose wait the event was found for.
    pub visit: u32,
    pub event: EventId,
    pub payload: Arc<Value>,
}

impl Command for DeliverEvent {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        let info = CommandInfo::new(Target::Conversation(self.conversation));
        // It was emitted before it is delivered, so it comes before a deadline that is due by now.
        CommandInfo { once: Some((self.event.0, Some(self.run))), precedes_timers: true, ..info }
    }

    fn apply(&self, conversation: &mut Conversation, _: &mut World) -> Result<Reply<()>, Halt> {
        let receipt = self.info().receipt(conversation.id);
        let waits = |run: &Run| run.memory.visit == self.visit && run.awaited_event().is_some();
        // A run that has moved on gets no receipt, so that a later wait of its own can still take the event.
        if conversation.earlier(receipt).is_none() && conversation.run(self.run).is_ok_and(waits) {
            conversation.record_input(self.run, Cause::Event(self.event));
            conversation.signal(self.run, Signal::Wake(Wake::Event((*self.payload).clone())));
            conversation.keep_receipt(receipt, None);
        }
        Ok(Reply::Ready(()))
    }

    fn fallback(&self, reason: String) -> Option<Box<dyn Command<Reply = ()>>> {
        Some(Box::new(Abort { conversation: self.conversation, run: Some(self.run), reason }))
    }
}
