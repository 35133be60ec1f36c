//! What follows a commit: calls leave, alarms are set, and whoever is watching is told.

use std::time::{Duration, Instant};

use baton_core::{RunStatus, chat::Author};

use super::batch::Written;
use crate::{
    calls,
    runtime::{Changes, Counters, Draft, Engine},
};

pub(super) fn publish(engine: &Engine, mut written: Written, began: Instant) {
    engine.adopt_directory(written.directory);
    let mut changes = Changes::default();
    for conversation in written.conversations {
        let effects = conversation.effects;
        conversation.record.wake_at.into_iter().for_each(|time| engine.timers.set(time));
        changes.conversations.extend(conversation.record.changed.then_some(conversation.id));
        changes.tasks.extend(conversation.changed_tasks);
        if effects.messages.iter().any(|message| message.author == Author::User) {
            // They are unread now.
            changes.tasks.extend(conversation.tasks.keys());
        }
        changes.tasks.extend(effects.activity.iter().filter_map(|entry| entry.task));
        changes.outbox.extend(effects.outbox.iter().map(|(destination, _)| destination.platform()));
        changes.destinations.extend(effects.outbox.into_iter().map(|(destination, _)| destination));

        for run in conversation.runs.values().filter(|run| run.unsaved.row) {
            changes.runs.insert(run.id);
            run.wake_at.into_iter().for_each(|time| engine.timers.set(time));
            if run.unsaved.subscription && run.awaited_event().is_some() {
                engine.events.set(written.now);
            }
            // The error may quote what a user wrote, so it stays in the database.
            if run.status == RunStatus::Failed && run.ended_at == Some(written.now) {
                tracing::warn!(run = %run.id, pipeline = run.pipeline.name, node = run.node, "a run failed");
            } else {
                tracing::debug!(run = %run.id, pipeline = run.pipeline.name, node = run.node, status = %run.status, "a run moved");
            }
        }
        if !effects.joined.is_empty() {
            engine.requests.set(written.now);
        }
        if !effects.events.is_empty() {
            engine.events.set(written.now);
        }
        if effects.silenced {
            engine.bus.draft(Draft::Silenced { conversation: conversation.id });
        }
        effects.cancelled_calls.iter().for_each(|call| engine.calls.cancel(*call));
        for call in effects.calls.into_iter().filter(|call| !effects.cancelled_calls.contains(&call.id)) {
            match written.leased.remove(&call.id) {
                Some(slot) => calls::dispatch(engine, call, slot, 1, began),
                None => engine.calls.alarm.set(call.not_before),
            }
        }
    }
    engine.announce(changes);
}

impl Counters {
    pub(super) fn count_batch(&self, written: &Written, commands: usize, took: Duration) {
        self.commands.inc_by(commands as u64);
        self.batch_seconds.observe(took.as_secs_f64());
        for conversation in &written.conversations {
            for run in conversation.runs.values() {
                self.runs_started.inc_by(run.unsaved.is_new.into());
                if run.ended_at == Some(written.now) {
                    self.runs_ended.get_or_create(&[("status", run.status.as_str())]).inc();
                }
            }
            for entry in &conversation.effects.activity {
                self.actions.get_or_create(&[("action", entry.action)]).inc();
            }
            for message in &conversation.effects.messages {
                self.messages.get_or_create(&[("author", message.author.as_str())]).inc();
            }
        }
    }
}
