//! Reading what a batch's commands need, for all of its conversations at once.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use super::{batch::Target, definitions::Definitions, tasks};
use crate::{
    chat::Speaker,
    ids::{CallId, ConversationId, RunId, TaskId},
    machine::{Command, Conversation, ConversationMemory, KeyHolder, Receipt, Record, Run, takeover_bundle},
    nodes::RunStatus,
    pipeline::Bundle,
};

type Conversations = IndexMap<ConversationId, Conversation>;

/// Each command's conversation, if what it names exists. That never changes, so no lock is needed.
pub(super) async fn homes(
    db: &mut PgConnection,
    commands: &[(Target, &Command)],
) -> sqlx::Result<Vec<Option<ConversationId>>> {
    let (mut runs, mut tasks) = (Vec::new(), Vec::new());
    for (target, _) in commands {
        match target {
            Target::Conversation(_) => {}
            Target::Run(run) => runs.push(*run),
            Target::Task(task) => tasks.push(*task),
        }
    }
    let mut found = HashMap::new();
    if !runs.is_empty() {
        let query = sqlx::query_as("select id, conversation_id from runs where id = any($1)").bind(runs);
        found.extend(query.fetch_all(&mut *db).await?.into_iter().map(|(id, home)| (Target::Run(id), home)));
    }
    if !tasks.is_empty() {
        let query = sqlx::query_as("select id, conversation_id from tasks where id = any($1)").bind(tasks);
        found.extend(query.fetch_all(&mut *db).await?.into_iter().map(|(id, home)| (Target::Task(id), home)));
    }
    let home = |target: &Target| match target {
        Target::Conversation(id) => Some(*id),
        named => found.get(named).copied(),
    };
    Ok(commands.iter().map(|(target, _)| home(target)).collect())
}

/// Fills in those of `conversations` that may be `stored`.
pub(super) async fn conversations(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    stored: &[ConversationId],
    commands: &[(ConversationId, &Command)],
    definitions: &Definitions,
) -> sqlx::Result<()> {
    if stored.is_empty() {
        return Ok(());
    }
    let (mut named_runs, mut named_tasks) = (Vec::new(), Vec::new());
    for (_, command) in commands {
        match command {
            Command::Steer { run, .. } => named_runs.push(*run),
            Command::Act { task, .. } => named_tasks.push(*task),
            _ => {}
        }
    }
    records(db, conversations, stored).await?;
    let runs: Vec<RunRow> = sqlx::query_as(
        "select id, conversation_id, definition_id, parent_id, task_id, started_at, ended_at, wake_at, version,
                pipeline, status, node, key, error, state::text, memory::text
         from (select * from runs where conversation_id = any($1) and ended_at is null
               union all
               select * from runs where id = any($2) and ended_at is not null) runs",
    )
    .bind(stored)
    .bind(named_runs)
    .fetch_all(&mut *db)
    .await?;

    named_tasks.extend(runs.iter().filter_map(|run| run.task_id));
    for task in tasks::by_ids(&mut *db, &named_tasks).await? {
        conversations.get_mut(&task.conversation_id).map(|conversation| conversation.tasks.insert(task.id, task));
    }
    for row in runs {
        let bundle = definitions.get(db, row.definition_id).await?;
        if let Some(conversation) = conversations.get_mut(&row.conversation_id) {
            row.join(conversation, bundle);
        }
    }
    receipts(db, conversations, commands).await?;
    take_finished_calls(db, conversations, commands).await
}

#[derive(sqlx::FromRow)]
struct RecordRow {
    id: ConversationId,
    last_seq: i64,
    history_start: i64,
    wake_at: Option<DateTime<Utc>>,
    chat: Option<String>,
    user_id: Option<String>,
    user_name: Option<String>,
    memory: Json<ConversationMemory>,
}

async fn records(db: &mut PgConnection, conversations: &mut Conversations, ids: &[ConversationId]) -> sqlx::Result<()> {
    let rows: Vec<RecordRow> = sqlx::query_as(
        "select id, last_seq, history_start, wake_at, chat, user_id, user_name, memory from conversations where id = any($1)",
    )
    .bind(ids)
    .fetch_all(db)
    .await?;
    for RecordRow { id, last_seq, history_start, wake_at, chat, user_id, user_name, memory } in rows {
        let speaker =
            chat.and_then(|chat| Some(Speaker { chat: chat.parse().ok()?, user_id: user_id?, user_name: user_name? }));
        if let Some(conversation) = conversations.get_mut(&id) {
            conversation.record =
                Record { speaker, last_seq, history_start, wake_at, memory: memory.0, changed: false };
        }
    }
    Ok(())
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
}

impl RunRow {
    fn join(self, conversation: &mut Conversation, bundle: Result<std::sync::Arc<Bundle>, String>) {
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

async fn receipts(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    commands: &[(ConversationId, &Command)],
) -> sqlx::Result<()> {
    let wanted: HashMap<_, _> =
        commands.iter().filter_map(|(home, command)| Some((command.receipt(*home)?, *home))).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let (scopes, keys): (Vec<_>, Vec<_>) = wanted.keys().map(|receipt| (receipt.scope, receipt.key)).unzip();
    let found: Vec<(Uuid, Uuid, Option<RunId>)> = sqlx::query_as(
        "select scope, key, run_id from unnest($1::uuid[], $2::uuid[]) wanted (scope, key) join receipts using (scope, key)",
    )
    .bind(scopes)
    .bind(keys)
    .fetch_all(db)
    .await?;
    for (scope, key, run) in found {
        let receipt = Receipt { scope, key };
        wanted.get(&receipt).and_then(|home| conversations.get_mut(home)).map(|it| it.receipts.insert(receipt, run));
    }
    Ok(())
}

/// Removes the calls that have come back. One that has been leased again since stays, and its result is ignored.
async fn take_finished_calls(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    commands: &[(ConversationId, &Command)],
) -> sqlx::Result<()> {
    let finished = commands.iter().filter_map(|(home, command)| match command {
        Command::CallFinished(result) => Some(((result.call.id, result.attempt), *home)),
        _ => None,
    });
    let finished: HashMap<_, _> = finished.collect();
    if finished.is_empty() {
        return Ok(());
    }
    let (ids, attempts): (Vec<_>, Vec<_>) = finished.keys().copied().unzip();
    let taken: Vec<(CallId, i32)> = sqlx::query_as(
        "delete from calls using unnest($1::uuid[], $2::integer[]) finished (id, attempt)
         where calls.id = finished.id and calls.attempt = finished.attempt
         returning calls.id, calls.attempt",
    )
    .bind(ids)
    .bind(attempts)
    .fetch_all(db)
    .await?;
    for lease in taken {
        finished.get(&lease).and_then(|home| conversations.get_mut(home)).map(|it| it.leased_calls.insert(lease));
    }
    Ok(())
}

pub(super) async fn key_holder(db: &mut PgConnection, pipeline: &str, key: &str) -> sqlx::Result<Option<KeyHolder>> {
    sqlx::query_as(
        "select id, conversation_id, task_id from runs where pipeline = $1 and key = $2 and ended_at is null",
    )
    .bind(pipeline)
    .bind(key)
    .fetch_optional(db)
    .await
}

pub(super) async fn open_tasks_elsewhere(
    db: &mut PgConnection,
    requester: &[String],
    here: ConversationId,
) -> sqlx::Result<usize> {
    let count = sqlx::query_scalar(
        "select count(*) from (
             select from tasks where requester = any($1) and status = 'open' and conversation_id <> $2 limit 10000
         ) open",
    );
    count.bind(requester).bind(here).fetch_one(db).await.map(|count: i64| count as usize)
}
