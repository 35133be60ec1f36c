//! Reading what a batch's commands need, for all of its conversations at once.

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    RunStatus,
    ids::{ConversationId, RunId, TaskId},
    machine::{CommandInfo, Conversation, KeyHolder, Run, Target, TaskCounts, takeover_bundle},
    pipeline::Bundle,
    task::Task,
};
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use sqlx::{FromRow, PgConnection, Row, ValueRef, postgres::PgRow};
use uuid::Uuid;

use super::receipts;
use crate::{calls, conversations::sql::RecordRow, runtime::Definitions, tasks};

type Conversations = IndexMap<ConversationId, Conversation>;

/// The columns of a [`RunRow`].
macro_rules! run_columns {
    () => {
        "runs.id, runs.conversation_id, definition_id, parent_id, task_id, started_at, ended_at, runs.wake_at, version,
         runs.pipeline, runs.status, node, key, error, state::text, runs.memory::text"
    };
}

/// Fills in those of `conversations` that may be `stored`.
pub(super) async fn conversations(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    stored: &[ConversationId],
    commands: &[(ConversationId, CommandInfo)],
    definitions: &Definitions,
) -> sqlx::Result<()> {
    if stored.is_empty() {
        return Ok(());
    }
    let mut runs = with_active_runs(db, conversations, stored).await?;

    // A command may also name a run that has ended, or a task that has closed.
    let (mut ended_runs, mut closed_tasks) = (Vec::new(), Vec::new());
    for (home, command) in commands {
        match command.target {
            Target::Run(run) if runs.iter().all(|row| row.id != run) => ended_runs.push(run),
            Target::Task(task) if !conversations[home].tasks.contains_key(&task) => closed_tasks.push(task),
            _ => {}
        }
    }
    if !ended_runs.is_empty() {
        let query = sqlx::query_as(concat!("select ", run_columns!(), " from runs where id = any($1)"));
        runs.extend(query.bind(ended_runs).fetch_all(&mut *db).await?);
    }
    for task in tasks::sql::by_ids(&mut *db, &closed_tasks).await? {
        conversations.get_mut(&task.conversation_id).map(|conversation| conversation.tasks.insert(task.id, task));
    }
    for row in runs {
        let bundle = definitions.get(db, row.definition_id).await?;
        if let Some(conversation) = conversations.get_mut(&row.conversation_id) {
            row.join(conversation, bundle);
        }
    }
    with_proofs(db, conversations, commands).await
}

/// Finds which commands were applied before, and which calls' results still count.
async fn with_proofs(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    commands: &[(ConversationId, CommandInfo)],
) -> sqlx::Result<()> {
    let homes: HashMap<_, _> =
        commands.iter().filter_map(|(home, command)| Some((command.receipt(*home)?, *home))).collect();
    for (receipt, run) in receipts::find(db, homes.keys()).await? {
        conversations[&homes[&receipt]].receipts.insert(receipt, run);
    }
    let homes: HashMap<_, _> = commands.iter().filter_map(|(home, command)| Some((command.lease?, *home))).collect();
    for lease in calls::sql::take_finished(db, homes.keys().copied()).await? {
        conversations[&homes[&lease]].leased_calls.insert(lease);
    }
    Ok(())
}

/// Reads the conversations' own rows and their open tasks into them, and gives their active runs.
async fn with_active_runs(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    ids: &[ConversationId],
) -> sqlx::Result<Vec<RunRow>> {
    let rows = sqlx::query(concat!(
        "select home, last_seq, history_start, conversations.wake_at as gathering_until, chat, user_id, user_name,
                conversations.memory as conversation_memory, body, title, instructions, ",
        run_columns!(),
        " from unnest($1::uuid[]) home
          left join lateral (select * from conversations where id = home offset 0) conversations on true
          left join lateral (select * from runs where conversation_id = home and ended_at is null offset 0) runs on true
          left join lateral (select * from tasks where id = runs.task_id and run_id = runs.id offset 0) tasks on true",
    ));
    let mut runs = Vec::new();
    for row in rows.bind(ids).fetch_all(db).await? {
        let Some(conversation) = conversations.get_mut(&row.try_get::<ConversationId, _>("home")?) else { continue };
        if !conversation.record.is_stored && is_set(&row, "last_seq")? {
            conversation.record = RecordRow::from_row(&row)?.into();
        }
        if is_set(&row, "id")? {
            let mut run = RunRow::from_row(&row)?;
            match is_set(&row, "body")?.then(|| Task::from_row(&row)) {
                Some(Ok(task)) => _ = conversation.tasks.insert(task.id, task),
                Some(Err(_)) => run.has_damaged_task = true,
                None => {}
            }
            runs.push(run);
        }
    }
    Ok(runs)
}

fn is_set(row: &PgRow, column: &str) -> sqlx::Result<bool> {
    Ok(!row.try_get_raw(column)?.is_null())
}

#[derive(sqlx::FromRow)]
struct RunRow {
    id: RunId,
    conversation_id: ConversationId,
    definition_id: Uuid,
    parent_id: Option<RunId>,
    task_id: Option<TaskId>,
    started_at: DateTime<Utc>,
    ended_at: Option<DateTime<Utc>>,
    wake_at: Option<DateTime<Utc>>,
    version: i32,
    pipeline: String,
    status: RunStatus,
    node: String,
    key: Option<String>,
    error: Option<String>,
    state: String,
    memory: String,
    #[sqlx(skip)]
    has_damaged_task: bool,
}

impl RunRow {
    fn join(self, conversation: &mut Conversation, bundle: Result<Arc<Bundle>, String>) {
        let stand_in = takeover_bundle();
        let mut run = Run {
            id: self.id,
            parent: self.parent_id,
            bundle: stand_in.clone(),
            pipeline: stand_in.root().clone(),
            status: self.status,
            node: self.node,
            key: self.key,
            task_id: self.task_id,
            wake_at: self.wake_at,
            error: self.error,
            started_at: self.started_at,
            ended_at: self.ended_at,
            state: Default::default(),
            memory: Default::default(),
            unsaved: Default::default(),
        };
        let read = bundle.and_then(|bundle| {
            if self.has_damaged_task {
                return Err("its task is damaged".into());
            }
            let pipeline =
                bundle.find(&self.pipeline, Some(self.version as u32)).ok_or("its pipeline is missing")?.clone();
            // The reader's own message could quote what a user wrote.
            let state = serde_json::from_str(&self.state).map_err(|_| "its state is damaged")?;
            let memory = serde_json::from_str(&self.memory).map_err(|_| "its progress is damaged")?;
            Ok((bundle, pipeline, state, memory))
        });
        match read {
            Ok(parts) => {
                (run.bundle, run.pipeline, run.state, run.memory) = parts;
                conversation.runs.insert(run.id, Box::new(run));
            }
            Err(reason) => conversation.adopt_unreadable(run, &reason),
        }
    }
}

/// Adds the ended children of the visit that `parent` repeats, but for those whose ending it has taken in.
pub(super) async fn unsettled_children(
    db: &mut PgConnection,
    conversation: &mut Conversation,
    parent: RunId,
) -> sqlx::Result<()> {
    conversation.children_loaded.insert(parent);
    let Some(parent) = conversation.runs.get(&parent) else { return Ok(()) };
    let query = sqlx::query_as(concat!(
        "select ",
        run_columns!(),
        " from runs where parent_id = $1 and ended_at is not null and memory #>> '{parent_slot,0}' = $2",
    ));
    let bundle = parent.bundle.clone();
    let rows: Vec<RunRow> = query.bind(parent.id).bind(parent.original_visit().to_string()).fetch_all(db).await?;
    for row in rows {
        if !conversation.runs.contains_key(&row.id) {
            row.join(conversation, Ok(bundle.clone()));
        }
    }
    Ok(())
}

pub(super) async fn key_holder(db: &mut PgConnection, pipeline: &str, key: &str) -> sqlx::Result<Option<KeyHolder>> {
    sqlx::query_as(
        "select id, conversation_id, task_id from runs
         where array[pipeline, key] = array[$1, $2] and key is not null and status in ('running', 'waiting')",
    )
    .bind(pipeline)
    .bind(key)
    .fetch_optional(db)
    .await
}

pub(super) async fn task_counts(
    db: &mut PgConnection,
    requester: &[String],
    here: ConversationId,
    now: DateTime<Utc>,
) -> sqlx::Result<TaskCounts> {
    let counts = sqlx::query_as(
        "select (select count(*) from (
                     select from tasks where requester = any($1) and closed_at is null and conversation_id is distinct from $2
                     limit 10000) open),
                (select count(*) from (
                     select from tasks where requester = any($1) and status = 'cancelled' and closed_at > $3
                     limit 10) withdrawn)",
    );
    let (open, withdrawn): (i64, i64) =
        counts.bind(requester).bind(here).bind(now - TaskCounts::LATELY).fetch_one(db).await?;
    Ok(TaskCounts { open_elsewhere: open as usize, withdrawn: withdrawn as usize })
}
