//! Writing all that a batch changed: all of its tables in one statement.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::{
    activity, events,
    rows::{Rows, row, write_together},
    tasks,
};
use crate::{
    ids::CallId,
    machine::{Conversation, Run},
};

/// Gives the new calls that are stored as leased to this process: those that are due, while there is `room`.
pub(super) async fn conversations(
    db: &mut PgConnection,
    conversations: &[Conversation],
    now: DateTime<Utc>,
    room: usize,
) -> sqlx::Result<Vec<CallId>> {
    let mut tables = Tables::new(now);
    let mut leased = Vec::new();
    for conversation in conversations {
        tables.add_conversation(conversation);
        tables.add_effects(conversation);
        let cancelled = &conversation.effects.cancelled_calls;
        for call in conversation.effects.calls.iter().filter(|call| !cancelled.contains(&call.id)) {
            let takes = call.not_before <= now && leased.len() < room;
            leased.extend(takes.then_some(call.id));
            let attempt = i32::from(takes);
            tables.calls.push(
                row! { id: call.id, run_id: call.run_id, not_before: call.not_before, attempt: attempt, body: call },
            );
        }
    }
    let (changed_runs, others) = tables.finish();
    // A run that ends must have freed its key before a new one takes it.
    if conversations.iter().flat_map(|it| it.runs.values()).any(|run| run.unsaved.is_new && run.key.is_some()) {
        changed_runs.write(&mut *db).await?;
        write_together(db, others).await?;
    } else {
        write_together(db, [changed_runs].into_iter().chain(others)).await?;
    }
    Ok(leased)
}

struct Tables {
    now: DateTime<Utc>,
    new_records: Rows,
    changed_records: Rows,
    messages: Rows,
    changed_runs: Rows,
    new_runs: Rows,
    traces: Rows,
    new_tasks: Rows,
    changed_tasks: Rows,
    activity: Rows,
    outbox: Rows,
    calls: Rows,
    cancelled_calls: Rows,
    waits: Rows,
    ended_waits: Rows,
    events: Rows,
    receipts: Rows,
    /// Sorted, because every process updates the same few rows.
    tokens: BTreeMap<String, (u64, u64)>,
}

impl Tables {
    fn new(now: DateTime<Utc>) -> Self {
        Self {
            now,
            new_records: Rows::new(
                "insert into conversations (id, last_seq, history_start, updated_at, wake_at, chat, user_id, user_name, memory)
                 select id, last_seq, history_start, updated_at, wake_at, chat, user_id, user_name, memory
                 from json_populate_recordset(null::conversations, $1::json)",
            ),
            changed_records: Rows::new(
                "update conversations set
                     last_seq = new.last_seq, history_start = new.history_start, updated_at = new.updated_at,
                     wake_at = new.wake_at, user_name = new.user_name, memory = new.memory
                 from json_populate_recordset(null::conversations, $1::json) new where conversations.id = new.id",
            ),
            messages: Rows::new(
                "insert into messages (conversation_id, seq, at, run_id, author, name, text, attachments)
                 select conversation_id, seq, at, run_id, author, name, text, attachments
                 from json_populate_recordset(null::messages, $1::json)",
            ),
            changed_runs: Rows::new(
                "update runs set
                     task_id = new.task_id, ended_at = new.ended_at, wake_at = new.wake_at, status = new.status, node = new.node,
                     error = new.error, state = coalesce(new.state, runs.state), memory = coalesce(new.memory, runs.memory)
                 from json_populate_recordset(null::runs, $1::json) new where runs.id = new.id",
            ),
            new_runs: Rows::new(
                "insert into runs (id, conversation_id, definition_id, parent_id, task_id, started_at, ended_at, wake_at,
                                   version, pipeline, status, node, key, error, state, memory)
                 select id, conversation_id, definition_id, parent_id, task_id, started_at, ended_at, wake_at,
                        version, pipeline, status, node, key, error, state, memory
                 from json_populate_recordset(null::runs, $1::json)",
            ),
            traces: Rows::new(
                "insert into traces (run_id, at, part, steps)
                 select run_id, at, part, steps from json_populate_recordset(null::traces, $1::json)",
            ),
            new_tasks: tasks::new_rows(),
            changed_tasks: tasks::rows(),
            activity: activity::rows(),
            outbox: Rows::new(
                "insert into outbox (platform, destination, conversation_id, parcel)
                 select platform, destination, conversation_id, parcel
                 from json_to_recordset($1::json) parcels (platform text, destination text, conversation_id uuid, parcel json)",
            ),
            calls: Rows::new(
                "insert into calls (id, run_id, not_before, leased_until, attempt, body)
                 select id, run_id, not_before, case when attempt > 0 then clock_timestamp() + interval '10 seconds' end,
                        attempt, body
                 from json_populate_recordset(null::calls, $1::json)",
            ),
            cancelled_calls: Rows::new(
                "delete from calls where id = any(array(select json_array_elements_text($1::json)::uuid))",
            ),
            waits: events::wait_rows(),
            ended_waits: Rows::new(
                "delete from waits where run_id = any(array(select json_array_elements_text($1::json)::uuid))",
            ),
            events: events::rows(),
            receipts: Rows::new(
                "insert into receipts (scope, key, run_id)
                 select scope, key, run_id from json_populate_recordset(null::receipts, $1::json)",
            ),
            tokens: BTreeMap::new(),
        }
    }

    /// The changed runs, and all the rest.
    fn finish(self) -> (Rows, [Rows; 16]) {
        let mut tokens = Rows::new(
            "insert into token_usage select day, pipeline, input_tokens, output_tokens
             from json_populate_recordset(null::token_usage, $1::json)
             on conflict (day, pipeline) do update set
                 input_tokens = token_usage.input_tokens + excluded.input_tokens,
                 output_tokens = token_usage.output_tokens + excluded.output_tokens",
        );
        for (pipeline, (input, output)) in self.tokens {
            tokens.push(
                row! { day: self.now.date_naive(), pipeline: pipeline, input_tokens: input, output_tokens: output },
            );
        }
        let others = [
            self.new_records,
            self.changed_records,
            self.messages,
            self.new_runs,
            self.traces,
            self.new_tasks,
            self.changed_tasks,
            self.activity,
            self.outbox,
            self.calls,
            self.cancelled_calls,
            self.waits,
            self.ended_waits,
            self.events,
            self.receipts,
            tokens,
        ];
        (self.changed_runs, others)
    }

    fn add_conversation(&mut self, conversation: &Conversation) {
        let record = &conversation.record;
        let speaker = record.speaker.as_ref();
        if record.changed {
            let table = if record.is_stored { &mut self.changed_records } else { &mut self.new_records };
            table.push(row! {
                id: conversation.id,
                last_seq: record.last_seq,
                history_start: record.history_start,
                updated_at: self.now,
                wake_at: record.wake_at,
                chat: speaker.map(|speaker| &speaker.chat),
                user_id: speaker.map(|speaker| &speaker.user_id),
                user_name: speaker.map(|speaker| &speaker.user_name),
                memory: &record.memory,
            });
        }
        for run in conversation.runs.values().filter(|run| run.unsaved.row) {
            self.add_run(conversation, run);
        }
        for task in conversation.changed_tasks.iter().filter_map(|id| conversation.tasks.get(id)) {
            let is_new = conversation.new_tasks.contains(&task.id);
            tasks::push(if is_new { &mut self.new_tasks } else { &mut self.changed_tasks }, task);
        }
    }

    fn add_run(&mut self, conversation: &Conversation, run: &Run) {
        let unsaved = &run.unsaved;
        let table = if unsaved.is_new { &mut self.new_runs } else { &mut self.changed_runs };
        table.push(row! {
            id: run.id,
            conversation_id: conversation.id,
            definition_id: run.bundle.id,
            parent_id: run.parent,
            task_id: run.task_id,
            started_at: run.started_at,
            ended_at: run.ended_at,
            wake_at: run.wake_at,
            version: run.pipeline.version as i32,
            pipeline: &run.pipeline.name,
            status: run.status,
            node: &run.node,
            key: &run.key,
            error: &run.error,
            state: unsaved.state.then_some(&run.state),
            memory: (!unsaved.unreadable).then_some(&run.memory),
        });
        if !unsaved.trace.is_empty() && !unsaved.unreadable {
            self.traces.push(row! { run_id: run.id, at: self.now, part: run.memory.parts, steps: &unsaved.trace });
        }
        for usage in unsaved.trace.iter().filter_map(|step| step.usage) {
            let (input, output) = self.tokens.entry(run.pipeline.name.clone()).or_default();
            (*input, *output) = (*input + usage.input_tokens, *output + usage.output_tokens);
        }
        match run.awaited_event() {
            Some(filter) if unsaved.subscription => events::push_wait(&mut self.waits, conversation.id, run, filter),
            None if unsaved.subscription => self.ended_waits.push(run.id),
            _ => {}
        }
    }

    fn add_effects(&mut self, conversation: &Conversation) {
        let effects = &conversation.effects;
        effects.messages.iter().for_each(|message| self.messages.push(message));
        effects.activity.iter().for_each(|entry| activity::push(&mut self.activity, entry));
        effects.cancelled_calls.iter().for_each(|call| self.cancelled_calls.push(call));
        effects.events.iter().for_each(|event| events::push(&mut self.events, event));
        for (destination, parcel) in &effects.outbox {
            let platform = destination.platform();
            self.outbox.push(
                row! { platform: platform, destination: destination, conversation_id: conversation.id, parcel: parcel },
            );
        }
        for (receipt, run) in &effects.receipts {
            self.receipts.push(row! { scope: receipt.scope, key: receipt.key, run_id: run });
        }
    }
}
