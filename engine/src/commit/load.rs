//! Making a batch's conversations out of their rows.

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    RunStatus,
    ids::{ConversationId, RunId, TaskId},
    machine::{CommandInfo, Conversation, Receipt, Run, Target, takeover_bundle},
    pipeline::Bundle,
    task::Task,
};
use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection, Row, ValueRef, postgres::PgRow};
use uuid::Uuid;

use super::batch::Conversations;
use crate::{conversations::sql::RecordRow, runtime::Definitions, tasks};

/// The columns of a [`RunRow`].
macro_rules! run_columns {
    () => {
        "runs.id, runs.conversation_id, definition_id, parent_id, task_id, started_at, ended_at, runs.wake_at, version,
         runs.pipeline, runs.status, node, key, error, state::text, runs.memory::text"
    };
}

pub(super) use run_columns;

/// What a batch has read as it began.
pub(super) struct Rows {
    /// One for each active run, with its conversation and its open task, and one for a conversation that has none.
    pub active: Vec<PgRow>,
    /// Of the commands that were applied before.
    pub receipts: Vec<PgRow>,
    /// Of the calls whose results still count.
    pub leases: Vec<PgRow>,
}

/// The conversations whose `active` rows hold more than this many bytes.
pub(super) fn larger_than(bytes: usize, active: &[PgRow]) -> sqlx::Result<Vec<ConversationId>> {
    let mut sizes = HashMap::<ConversationId, usize>::new();
    for row in active {
        let values = (0..row.len()).filter_map(|column| row.try_get_raw(column).ok()?.as_bytes().ok());
        *sizes.entry(row.try_get("home")?).or_default() += values.map(<[u8]>::len).sum::<usize>();
    }
    Ok(sizes.into_iter().filter(|(_, size)| *size > bytes).map(|(id, _)| id).collect())
}

/// Fills in `conversations`. Rows and commands of any other conversation are left out.
pub(super) async fn conversations(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    rows: Rows,
    commands: &[(ConversationId, CommandInfo)],
    definitions: &Definitions,
) -> sqlx::Result<()> {
    let commands: Vec<_> = commands.iter().filter(|(home, _)| conversations.contains_key(home)).collect();
    let mut runs = with_active_runs(conversations, &rows.active)?;

    // A command may also name a run that has ended, or a task that has closed.
    let (mut ended_runs, mut closed_tasks) = (Vec::new(), Vec::new());
    for (home, command) in &commands {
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

    let homes: HashMap<_, _> = commands.iter().filter_map(|(home, it)| Some((it.receipt(*home)?, home))).collect();
    for row in rows.receipts {
        let receipt = Receipt { scope: row.try_get("scope")?, key: row.try_get("key")? };
        if let Some(home) = homes.get(&receipt) {
            conversations[*home].receipts.insert(receipt, row.try_get("run_id")?);
        }
    }
    let homes: HashMap<_, _> = commands.iter().filter_map(|(home, it)| Some((it.lease?, home))).collect();
    for row in rows.leases {
        let lease = (row.try_get("id")?, row.try_get("attempt")?);
        if let Some(home) = homes.get(&lease) {
            conversations[*home].leased_calls.insert(lease);
        }
    }
    Ok(())
}

/// Reads the conversations' own rows and their open tasks into them, and gives their active runs.
fn with_active_runs(conversations: &mut Conversations, rows: &[PgRow]) -> sqlx::Result<Vec<RunRow>> {
    let mut runs = Vec::new();
    for row in rows {
        let Some(conversation) = conversations.get_mut(&row.try_get::<ConversationId, _>("home")?) else { continue };
        if !conversation.record.is_stored && is_set(row, "last_seq")? {
            conversation.record = RecordRow::from_row(row)?.into();
        }
        if is_set(row, "id")? {
            let mut run = RunRow::from_row(row)?;
            match is_set(row, "body")?.then(|| Task::from_row(row)) {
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
