//! The `saved_replies` table.

use sqlx::PgExecutor;

use super::SavedReply;

pub(super) async fn all(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<SavedReply>> {
    sqlx::query_as("select name, text from saved_replies order by name").fetch_all(db).await
}

/// Gives how many others there are.
pub(super) async fn save(db: impl PgExecutor<'_>, reply: &SavedReply) -> sqlx::Result<usize> {
    let save = sqlx::query_scalar(
        "with saved as (insert into saved_replies values ($1, $2) on conflict (name) do update set text = $2)
         select count(*) from saved_replies where name <> $1",
    );
    save.bind(&reply.name).bind(&reply.text).fetch_one(db).await.map(|others: i64| others as usize)
}

pub(super) async fn delete(db: impl PgExecutor<'_>, name: &str) -> sqlx::Result<bool> {
    Ok(sqlx::query("delete from saved_replies where name = $1").bind(name).execute(db).await?.rows_affected() > 0)
}
