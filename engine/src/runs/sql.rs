//! Runs and their traces.

use baton_core::{
    RunStatus,
    ids::{ConversationId, RunId},
    machine::{PathStep, Run, RunProgress, RunView, Waiting},
    pipeline::Step,
};
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{PgExecutor, types::Json};
use uuid::Uuid;

use crate::db::{Document, Rows, Statement, text};

/// A run whose row must be written, with its conversation.
pub(crate) type Moved<'a> = (ConversationId, &'a Run);

pub(crate) fn insert(statement: &mut Statement, moved: &[Moved]) {
    changeable(statement.rows(moved.iter().copied().filter(|(_, run)| run.unsaved.is_new)))
        .column("conversation_id", |(home, _)| home)
        .column("definition_id", |(_, run)| run.bundle.id)
        .column("parent_id", |(_, run)| run.parent)
        .column("started_at", |(_, run)| run.started_at)
        .column("version", |(_, run)| run.pipeline.version as i32)
        .column("pipeline", |(_, run)| text(&run.pipeline.name))
        .column("key", |(_, run)| run.key.as_ref().map(text))
        .insert_into("runs");
}

pub(crate) fn update(statement: &mut Statement, moved: &[Moved]) {
    macro_rules! update {
        ($more:literal) => {
            concat!(
                "update runs set ",
                $more,
                "
                     task_id = new.task_id, ended_at = new.ended_at, wake_at = new.wake_at, status = new.status,
                     node = new.node, error = new.error,
                     state = coalesce(new.state, runs.state), memory = coalesce(new.memory, runs.memory)
                 from new where runs.id = any(array[new.id])"
            )
        };
    }
    let stored = |is_upgraded| {
        moved.iter().copied().filter(move |(_, run)| !run.unsaved.is_new && run.unsaved.is_upgraded == is_upgraded)
    };
    changeable(statement.rows(stored(false))).feed(update!(""));
    changeable(statement.rows(stored(true)))
        .column("definition_id", |(_, run)| run.bundle.id)
        .column("version", |(_, run)| run.pipeline.version as i32)
        .feed(update!("definition_id = new.definition_id, version = new.version,"));
}

fn changeable<'s, 'r>(rows: Rows<'s, Moved<'r>>) -> Rows<'s, Moved<'r>> {
    rows.column("id", |(_, run)| run.id)
        .column("task_id", |(_, run)| run.task_id)
        .column("ended_at", |(_, run)| run.ended_at)
        .column("wake_at", |(_, run)| run.wake_at)
        .column("status", |(_, run)| run.status.as_str())
        .column("node", |(_, run)| text(&run.node))
        .column("error", |(_, run)| run.error.as_ref().map(text))
        .column("state", |(_, run)| run.unsaved.state.then_some(Document(&run.state)))
        .column("memory", |(_, run)| (!run.unsaved.unreadable).then_some(Document(&run.memory)))
}

pub(crate) fn append_traces(statement: &mut Statement, moved: &[Moved], now: DateTime<Utc>) {
    statement
        .rows(moved.iter().map(|(_, run)| run).filter(|run| !run.unsaved.trace.is_empty() && !run.unsaved.unreadable))
        .column("run_id", |run| run.id)
        .column("at", |_| now)
        .column("part", |run| run.memory.parts)
        .column("steps", |run| Document(&run.unsaved.trace))
        .insert_into("traces");
}

/// The columns of a [`RunView`], for `concat!`ing into a query on `runs`.
macro_rules! view_columns {
    () => {
        "runs.id, runs.pipeline, runs.status, runs.state, runs.error, runs.task_id, runs.node, runs.parent_id,
         runs.conversation_id, runs.definition_id, runs.started_at, runs.ended_at,
         coalesce(runs.memory #> '{reserved,output}', runs.memory #> '{reserved,result}', 'null') as output,
         array(select node from (
                   select distinct on (visit) (step ->> 'visit')::integer as visit, step ->> 'node' as node
                   from traces, json_array_elements(traces.steps) step where traces.run_id = runs.id
                   order by visit, part
               ) visits order by visit) as path"
    };
}

pub(crate) use view_columns;

pub(crate) async fn view(db: impl PgExecutor<'_>, id: RunId) -> sqlx::Result<Option<RunView>> {
    sqlx::query_as(concat!("select ", view_columns!(), " from runs where id = $1")).bind(id).fetch_optional(db).await
}

pub(crate) async fn progress(db: impl PgExecutor<'_>, id: RunId) -> sqlx::Result<Option<RunProgress>> {
    sqlx::query_as("select id, status, task_id from runs where id = $1").bind(id).fetch_optional(db).await
}

/// The newest run of `pipeline` that a conversation has started since the id `since` was made.
pub(crate) async fn started_since(
    db: impl PgExecutor<'_>,
    since: RunId,
    conversation: ConversationId,
    pipeline: &str,
) -> sqlx::Result<Option<RunId>> {
    let select = sqlx::query_scalar(
        "select id from runs where pipeline = $3 and id > $1 and conversation_id = $2 and parent_id is null
         order by id desc limit 1",
    );
    select.bind(since).bind(conversation).bind(pipeline).fetch_optional(db).await
}

/// The trace without what each step wrote, which can be large.
pub(crate) async fn path(db: impl PgExecutor<'_>, id: RunId) -> sqlx::Result<Vec<PathStep>> {
    sqlx::query_as(
        "select (array_agg(step.node order by part))[1] as node, max(step.trigger) as trigger, max(step.route) as route
         from traces, json_to_recordset(traces.steps) step (visit integer, node text, trigger text, route integer)
         where traces.run_id = $1 group by step.visit order by step.visit",
    )
    .bind(id)
    .fetch_all(db)
    .await
}

/// Where a run stands, in the definition that it is pinned to.
#[derive(sqlx::FromRow)]
pub(crate) struct Pin {
    pub definition_id: Uuid,
    pub parent_id: Option<RunId>,
    pub pipeline: String,
    pub version: i32,
    pub status: RunStatus,
    pub node: String,
}

pub(crate) async fn pin(db: impl PgExecutor<'_>, id: RunId) -> sqlx::Result<Option<Pin>> {
    let select = "select definition_id, parent_id, pipeline, version, status, node from runs where id = $1";
    sqlx::query_as(select).bind(id).fetch_optional(db).await
}

/// What each of a conversation's active runs waits for.
pub(crate) async fn waiting(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
) -> sqlx::Result<Vec<(RunId, Json<Waiting>)>> {
    sqlx::query_as(
        "select id, memory -> 'waiting' from runs
         where conversation_id = $1 and ended_at is null and memory -> 'waiting' is not null",
    )
    .bind(conversation)
    .fetch_all(db)
    .await
}

/// One visit to a node, with the times of the commits that began it and last added to it.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct TracedStep {
    #[serde(flatten)]
    pub step: Step,
    pub entered_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

pub(crate) async fn trace(db: impl PgExecutor<'_>, id: RunId) -> sqlx::Result<Vec<TracedStep>> {
    let parts: Vec<(DateTime<Utc>, Json<Vec<Step>>)> =
        sqlx::query_as("select at, steps from traces where run_id = $1 order by part").bind(id).fetch_all(db).await?;
    let mut trace: Vec<TracedStep> = Vec::new();
    for (at, step) in parts.into_iter().flat_map(|(at, steps)| steps.0.into_iter().map(move |step| (at, step))) {
        match trace.last_mut().filter(|last| last.step.visit == step.visit) {
            Some(last) => {
                last.step.absorb(step);
                last.updated_at = at;
            }
            None => {
                trace.push(TracedStep { step: Step { inputs: Vec::new(), ..step }, entered_at: at, updated_at: at })
            }
        }
    }
    Ok(trace)
}

pub(crate) async fn root_of(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<Option<RunId>> {
    let select = sqlx::query_scalar(
        "with recursive line as (
             select id, parent_id from runs where id = $1
             union all
             select runs.id, runs.parent_id from line join runs on runs.id = line.parent_id)
         select id from line where parent_id is null",
    );
    select.bind(run).fetch_optional(db).await
}
