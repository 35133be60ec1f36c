//! Showing a live chat under its cards, for staff who cannot read the chat itself.

use super::{Conversation, World};
use crate::{
    chat::{Author, Outbound, Readers},
    task::Task,
};

/// A live chat begins with this many of the messages before it.
const EARLIER_MESSAGES: i64 = 6;

impl Conversation {
    /// Passes on what has been said since the last time.
    pub(super) fn relay(&mut self, world: &World) {
        let (record, unsaved) = (&self.record, &self.effects.messages);
        let Some(task) = self.takeover().filter(|_| record.memory.relayed_seq < record.last_seq) else { return };
        let earliest = record.last_seq - unsaved.len() as i64 - EARLIER_MESSAGES;
        let after = record.memory.relayed_seq.max(record.history_start).max(earliest);
        // What the bot says meanwhile is held back. Of a stored message, the sender finds out who wrote it.
        let is_talk = |seq: &i64| match unsaved.iter().find(|message| message.seq == *seq) {
            Some(message) if message.author == Author::Bot => message.at <= task.opened_at,
            message => message.is_none_or(|message| message.author.is_in_history()),
        };
        let seqs: Vec<_> = (after + 1..=record.last_seq).filter(is_talk).collect();
        let platform = record.speaker.as_ref().map(|user| user.chat.platform);
        let is_hidden = self.readers() == Readers::User || is_anonymous(task, world);
        let cards = task.cards.iter().filter(|card| is_hidden || Some(card.platform()) != platform);
        let (task, cards) = (task.id, cards.cloned().collect::<Vec<_>>());
        for card in cards {
            seqs.iter().for_each(|&seq| self.post(card.clone(), Outbound::Relay { task, seq }));
        }
        self.record.memory.relayed_seq = self.record.last_seq;
        self.record.changed = true;
    }
}

/// Its staff must not show themselves in the user's chat.
pub(super) fn is_anonymous(task: &Task, world: &World) -> bool {
    task.roles.iter().any(|role| world.settings.roles.get(role).is_some_and(|role| role.anonymous))
}
