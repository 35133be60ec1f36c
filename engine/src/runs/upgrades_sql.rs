//! Runs by the definition that they are pinned to. It is seldom asked, so no index serves it that every write would pay for.

use baton_core::{RunStatus, ids::RunId};
use sqlx::PgPool;
use uuid::Uuid;

/// The active runs of each of these pipelines, without children and those that are pinned to one of `except`.
pub(super) async fn count_active(
    db: &PgPool,
    pipelines: &[String],
    except: &[Uuid],
) -> sqlx::Result<Vec<(String, i64)>> {
    let select = sqlx::query_as(
        "select pipeline, count(*) from runs
         where exists (select from definitions where id <> all($2))
           and ended_at is null and parent_id is null and pipeline = any($1) and definition_id <> all($2)
         group by pipeline",
    );
    select.bind(pipelines).bind(except).fetch_all(db).await
}

/// Each with its definition, oldest first.
pub(super) async fn outdated(db: &PgPool, pipeline: &str, served: Uuid) -> sqlx::Result<Vec<(RunId, Uuid)>> {
    let select = sqlx::query_as(
        "select id, definition_id, status, error from (
             select * from runs where ended_at is null
             union all
             select * from runs where status = 'failed' and parent_id is null and dismissed_end is distinct from ended_at
         ) runs where parent_id is null and pipeline = $1 and definition_id <> $2 order by id",
    );
    let rows: Vec<(_, _, RunStatus, Option<String>)> = select.bind(pipeline).bind(served).fetch_all(db).await?;
    let can_go_on =
        rows.into_iter().filter(|(.., status, error)| status.is_active() || status.is_retryable(error.as_deref()));
    Ok(can_go_on.map(|(run, definition, ..)| (run, definition)).collect())
}
