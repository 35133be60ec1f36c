//! The `tasks` table.

use sqlx::{FromRow, PgExecutor, Row, postgres::PgRow, types::Json};

use super::rows::{Rows, row};
use crate::{ids::TaskId, task::Task};

/// Reads the columns `body`, `title` and `instructions`.
impl FromRow<'_, PgRow> for Task {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let Json(task) = row.try_get("body")?;
        Ok(Self { title: row.try_get("title")?, instructions: row.try_get("instructions")?, ..task })
    }
}

/// One that cannot be read is left out, so that it holds up no other.
pub(crate) async fn by_ids(db: impl PgExecutor<'_>, ids: &[TaskId]) -> sqlx::Result<Vec<Task>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query("select body, title, instructions from tasks where id = any($1)").bind(ids);
    Ok(rows.fetch_all(db).await?.iter().filter_map(|row| Task::from_row(row).ok()).collect())
}

pub(super) fn new_rows() -> Rows {
    Rows::new(
        "insert into tasks (id, run_id, conversation_id, opened_at, due_at, closed_at, priority, stranded, overdue,
                            pipeline, kind, status, roles, excluded, mentioned, requester, assigned_to, claimed_by,
                            decided_by, outcome, title, instructions, body)
         select id, run_id, conversation_id, opened_at, due_at, closed_at, priority, stranded, overdue,
                pipeline, kind, status, roles, excluded, mentioned, requester, assigned_to, claimed_by,
                decided_by, outcome, title, instructions, body
         from json_populate_recordset(null::tasks, $1::json)",
    )
}

/// For tasks that are stored already.
pub(super) fn rows() -> Rows {
    Rows::new(
        "update tasks set
             closed_at = new.closed_at, priority = new.priority, stranded = new.stranded, overdue = new.overdue,
             status = new.status, roles = new.roles, mentioned = new.mentioned, assigned_to = new.assigned_to,
             claimed_by = new.claimed_by, decided_by = new.decided_by, outcome = new.outcome, title = new.title,
             instructions = new.instructions, body = new.body
         from json_populate_recordset(null::tasks, $1::json) new where tasks.id = new.id",
    )
}

pub(super) fn push(rows: &mut Rows, task: &Task) {
    rows.push(row! {
        id: task.id,
        run_id: task.run_id,
        conversation_id: task.conversation_id,
        opened_at: task.opened_at,
        due_at: task.due_at,
        closed_at: task.closed_at,
        priority: task.priority as i16,
        stranded: task.stranded,
        overdue: task.overdue_since.is_some(),
        pipeline: &task.pipeline,
        kind: task.kind,
        status: task.status,
        roles: &task.roles,
        excluded: &task.excluded,
        mentioned: &task.mentioned,
        requester: task.requester.as_ref().map(|who| &who.identity),
        assigned_to: task.assigned_to.as_ref().map(|who| &who.identity),
        claimed_by: task.holder(),
        decided_by: task.decision().map(|vote| &vote.by.identity),
        outcome: task.decision().map(|vote| &vote.outcome),
        title: &task.title,
        instructions: &task.instructions,
        body: task,
    });
}
