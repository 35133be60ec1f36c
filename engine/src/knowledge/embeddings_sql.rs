//! The `embeddings` table.

use std::collections::HashMap;

use baton_knowledge::Vector;
use sqlx::PgPool;
use uuid::Uuid;

pub(super) async fn read(db: &PgPool, ids: &[Uuid]) -> sqlx::Result<HashMap<Uuid, Vector>> {
    let select = sqlx::query_as(
        "select id, vector from unnest($1::uuid[]) wanted, lateral (select * from embeddings where id = wanted offset 0) it
         where vector is not null",
    );
    Ok(select.bind(ids).fetch_all(db).await?.into_iter().map(|(id, bytes)| (id, Vector(bytes))).collect())
}

/// As [`read`], and they are kept for at least three more weeks.
pub(super) async fn take_into_use(db: &PgPool, ids: &[Uuid]) -> sqlx::Result<HashMap<Uuid, Vector>> {
    touch(db, ids).await?;
    read(db, ids).await
}

async fn touch(db: &PgPool, ids: &[Uuid]) -> sqlx::Result<()> {
    let update = sqlx::query(
        "update embeddings set used_at = now() where id = any(array(
             select id from embeddings where id = any($1) and vector is not null and used_at < now() - interval '7 days'
             for update skip locked))",
    );
    update.bind(ids).execute(db).await.map(drop)
}

/// Deletes what no process has used for a month.
pub(super) async fn prune(db: &PgPool, in_use: &[Uuid]) -> sqlx::Result<()> {
    touch(db, in_use).await?;
    sqlx::query("delete from embeddings where used_at < now() - interval '30 days'").execute(db).await.map(drop)
}

/// Those of `ids` that this process is to ask for, which it has a minute to do.
pub(super) async fn claim(db: &PgPool, ids: &[Uuid]) -> sqlx::Result<Vec<Uuid>> {
    let insert = sqlx::query_scalar(
        "insert into embeddings (id) select unnest($1::uuid[]) order by 1
         on conflict (id) do update set used_at = now()
         where embeddings.vector is null and embeddings.used_at < now() - interval '1 minute'
         returning id",
    );
    insert.bind(ids).fetch_all(db).await
}

/// Stores what was `made`, and gives up the rest of what was `claimed`.
pub(super) async fn settle(db: &PgPool, claimed: &[Uuid], made: &[(Uuid, Vector)]) -> sqlx::Result<()> {
    let (ids, vectors): (Vec<_>, Vec<_>) = made.iter().map(|(id, vector)| (*id, &*vector.0)).unzip();
    let store = sqlx::query(
        "with given_up as (delete from embeddings where id = any($1) and id <> all($2) and vector is null)
         insert into embeddings (id, vector) select * from unnest($2::uuid[], $3::bytea[]) order by 1
         on conflict (id) do update set vector = excluded.vector",
    );
    store.bind(claimed).bind(ids).bind(vectors).execute(db).await.map(drop)
}
