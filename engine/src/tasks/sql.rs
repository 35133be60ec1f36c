//! The `tasks` table.

use baton_core::{
    ids::{ConversationId, TaskId},
    machine::Exclusions,
    task::Task,
};
use sqlx::{FromRow, PgExecutor};
use uuid::Uuid;

use crate::db::{Document, Rows, Statement, search, text};

/// One that cannot be read is left out, so that it holds up no other.
pub(crate) async fn by_ids(db: impl PgExecutor<'_>, ids: &[TaskId]) -> sqlx::Result<Vec<Task>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query("select body, title, instructions from tasks where id = any($1)").bind(ids);
    Ok(rows.fetch_all(db).await?.iter().filter_map(|row| Task::from_row(row).ok()).collect())
}

/// A page of the open tasks, in the order of the index `tasks_queue`.
pub(crate) async fn open_after(db: impl PgExecutor<'_>, after: Option<&Task>, most: usize) -> sqlx::Result<Vec<Task>> {
    let rows = sqlx::query(
        "select body, title, instructions from tasks
         where status = 'open' and (roles, 7 - 4 * overdue::integer - priority, id) > ($1, 7 - 4 * $2::integer - $3, $4)
         order by roles, 7 - 4 * overdue::integer - priority, id limit $5",
    );
    let rows = rows
        .bind(after.map_or(&[][..], |task| &task.roles))
        .bind(i32::from(after.is_some_and(|task| task.overdue_since.is_some())))
        .bind(after.map_or(0, |task| task.priority as i32))
        .bind(after.map_or(Uuid::nil(), |task| task.id.0))
        .bind(most as i64);
    Ok(rows.fetch_all(db).await?.iter().filter_map(|row| Task::from_row(row).ok()).collect())
}

pub(crate) fn insert<'a>(statement: &mut Statement, tasks: impl IntoIterator<Item = &'a Task>) {
    changeable(statement.rows(tasks))
        .column("run_id", |task| task.run_id)
        .column("conversation_id", |task| task.conversation_id)
        .column("opened_at", |task| task.opened_at)
        .column("pipeline", |task| text(&task.pipeline))
        .column("kind", |task| task.kind.as_str())
        .list("excluded", "text[]", |task| &task.excluded)
        .column("requester", |task| task.requester.as_ref().map(|who| text(&who.identity)))
        .insert_into("tasks");
}

pub(crate) fn update<'a>(statement: &mut Statement, tasks: impl IntoIterator<Item = &'a Task>) {
    changeable(statement.rows(tasks)).update("tasks");
}

pub(crate) async fn overwrite(db: impl PgExecutor<'_>, tasks: &[Task]) -> sqlx::Result<()> {
    let mut statement = Statement::default();
    update(&mut statement, tasks);
    statement.run(db).await
}

fn changeable<'s, 't>(rows: Rows<'s, &'t Task>) -> Rows<'s, &'t Task> {
    rows.column("id", |task| task.id)
        .column("due_at", |task| task.due_at)
        .column("closed_at", |task| task.closed_at)
        .column("priority", |task| task.priority as i16)
        .column("stranded", |task| task.stranded)
        .column("snoozed", |task| task.snoozed_until.is_some())
        .column("overdue", |task| task.overdue_since.is_some())
        .column("status", |task| task.status.as_str())
        .list("roles", "text[]", |task| &task.roles)
        .list("mentioned", "uuid[]", |task| &task.mentioned)
        .column("assigned_to", |task| task.assigned_to.as_ref().map(|who| text(&who.identity)))
        .column("claimed_by", |task| task.holder().map(text))
        .column("decided_by", |task| task.decision().map(|vote| text(&vote.by.identity)))
        .column("outcome", |task| task.decision().map(|vote| text(&vote.outcome)))
        .column("title", |task| text(&task.title))
        .column("instructions", |task| text(&task.instructions))
        .words("words", |task| {
            let requester = task.requester.as_ref().map(|who| &*who.name);
            Some(search::vector([&*task.title].into_iter().chain(requester).chain([&*task.instructions])))
        })
        .column("body", Document)
}

/// For each of the conversations, everybody whom a task keeps from it.
pub(crate) async fn exclusions(
    db: impl PgExecutor<'_>,
    conversations: &[ConversationId],
) -> sqlx::Result<Vec<(ConversationId, Exclusions)>> {
    let tasks = crate::db::access::with_exclusions("asked");
    let select = format!(
        "select asked, array(select distinct unnest(excluded) from {tasks}),
             array(select distinct unnest(excluded) from {tasks} where closed_at is null)
         from unnest($1::uuid[]) asked"
    );
    let rows = sqlx::query_as(sqlx::AssertSqlSafe(select)).bind(conversations).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(id, ever, now)| (id, Exclusions { ever, now })).collect())
}
