//! The `articles` table.

use sqlx::{PgExecutor, PgPool};
use uuid::Uuid;

use super::Article;

pub(super) async fn all(db: &PgPool) -> sqlx::Result<Vec<Article>> {
    sqlx::query_as("select * from articles order by updated_at desc").fetch_all(db).await
}

pub(super) async fn by_id(db: &PgPool, id: Uuid) -> sqlx::Result<Option<Article>> {
    sqlx::query_as("select * from articles where id = $1").bind(id).fetch_optional(db).await
}

/// A base's articles, unless they are still the `known` ones.
pub(super) async fn if_changed(
    db: &PgPool,
    base: &str,
    known: &[baton_knowledge::Article],
) -> sqlx::Result<Option<Vec<baton_knowledge::Article>>> {
    let revisions = sqlx::query_as("select id, revision from articles where base = $1 order by id");
    let revisions: Vec<(Uuid, i64)> = revisions.bind(base).fetch_all(db).await?;
    if revisions.into_iter().eq(known.iter().map(|it| (it.id, it.revision))) {
        return Ok(None);
    }
    let rows = sqlx::query_as("select id, revision, title, text from articles where base = $1 order by id")
        .bind(base)
        .fetch_all(db)
        .await?;
    Ok(Some(
        rows.into_iter()
            .map(|(id, revision, title, text)| baton_knowledge::Article { id, revision, title, text })
            .collect(),
    ))
}

/// `None` if it is no longer at the revision that was `seen`, and says something else.
pub(super) async fn save(db: impl PgExecutor<'_>, it: &Article, seen: Option<i64>) -> sqlx::Result<Option<Article>> {
    let save = sqlx::query_as(
        "insert into articles values ($1, $2, $3, $4, 1, $5, $6)
         on conflict (id) do update set base = $2, title = $3, text = $4, revision = articles.revision + 1, updated_at = $5, updated_by = $6
         where $7::bigint is null or articles.revision = $7 or (articles.title, articles.text) = ($3, $4)
         returning *",
    );
    save.bind(it.id)
        .bind(&it.base)
        .bind(&it.title)
        .bind(&it.text)
        .bind(it.updated_at)
        .bind(&it.updated_by)
        .bind(seen)
        .fetch_optional(db)
        .await
}

pub(super) async fn delete(db: impl PgExecutor<'_>, id: Uuid) -> sqlx::Result<()> {
    sqlx::query("delete from articles where id = $1").bind(id).execute(db).await.map(drop)
}
