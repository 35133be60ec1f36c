//! Noting in a run's trace what comes to it from outside.

use serde_json::Value;

use super::{Conversation, Run};
use crate::{
    chat::{Author, UserMessage},
    ids::RunId,
    pipeline::{Beginning, Cause, Reserved, RunInput, Words},
};

impl Conversation {
    pub(super) fn record_input(&mut self, run: RunId, cause: Cause) {
        let seq = self.record.last_seq;
        self.with_run(run, |_, run| run.step().inputs.push(RunInput { seq, cause }));
    }

    /// `after` is the last message before those that were `joined`.
    pub(super) fn record_message(&mut self, run: RunId, after: i64, joined: &UserMessage) {
        let words = Words {
            after,
            text: Some(joined.text.clone()).filter(|text| self.last_words(after) != Some(text)),
            reply_to: joined.replied_to.as_ref().map(|it| it.text.clone()),
            target: joined.target.clone(),
        };
        self.record_input(run, Cause::Message(Box::new(words)));
    }

    /// Call it when the messages that start `run` have been filed.
    pub(super) fn record_beginning(&self, run: &mut Run, is_unaddressed: bool) {
        let (defaults, reserved) = (run.pipeline.header.defaults(), &run.memory.reserved);
        let last_words = self.last_words(reserved.history_end).map_or("", String::as_str);
        let is_known = |key: &str, value: &Value| match key {
            "input" => value == last_words,
            _ => defaults.get(key) == Some(value),
        };
        let cleared = defaults.keys().filter(|key| !run.state.contains_key(*key)).map(|key| (key, &Value::Null));
        let given = run.state.iter().filter(|(key, value)| !is_known(key, value)).chain(cleared);
        let beginning = Beginning {
            state: given.map(|(key, value)| (key.clone(), value.clone())).collect(),
            reserved: Reserved { attachments: Vec::new(), ..reserved.clone() },
            speaker: self.record.speaker.clone(),
            history_start: self.record.history_start,
            masks: self.record.memory.masks.clone(),
            is_unaddressed,
            has_ticket: !self.record.memory.tickets.is_empty(),
        };
        run.step().inputs.push(RunInput { seq: self.record.last_seq, cause: Cause::Began(Box::new(beginning)) });
    }

    fn last_words(&self, after: i64) -> Option<&String> {
        let mut newest = self.effects.messages.iter().rev().take_while(|message| message.seq > after);
        newest.find(|message| message.author == Author::User).map(|message| &message.text)
    }
}
