//! What follows a commit: calls leave, alarms are set, and whoever is watching is told.

use std::time::Instant;

use super::{Changes, Draft, Engine, calls};
use crate::{run_status::RunStatus, store::batch::Written};

pub(super) fn publish(engine: &Engine, written: Written, began: Instant) {
    engine.adopt_directory(written.directory);
    let mut changes = Changes::default();
    for conversation in written.conversations {
        let effects = conversation.effects;
        conversation.record.wake_at.into_iter().for_each(|time| engine.timers.set(time));
        changes.conversations.extend(conversation.record.changed.then_some(conversation.id));
        changes.tasks.extend(conversation.changed_tasks);
        changes.tasks.extend(effects.activity.iter().filter_map(|entry| entry.task));
        changes.outbox.extend(effects.outbox.iter().map(|(destination, _)| destination.platform()));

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
        if !effects.events.is_empty() {
            engine.events.set(written.now);
        }
        if effects.silenced {
            engine.bus.draft(Draft::Silenced { conversation: conversation.id });
        }
        effects.cancelled_calls.iter().for_each(|call| engine.calls.cancel(*call));
        for call in effects.calls.into_iter().filter(|call| !effects.cancelled_calls.contains(&call.id)) {
            if written.leased.contains(&call.id) {
                calls::dispatch(engine, call, 1, began);
            } else {
                engine.calls.alarm.set(call.not_before);
            }
        }
    }
    engine.announce(changes);
}
