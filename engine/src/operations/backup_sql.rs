//! What a database holds, before anything is migrated.

use sqlx::PgConnection;

#[derive(sqlx::FromRow)]
pub(crate) struct Contents {
    pub major_version: i32,
    pub has_tables: bool,
    pub is_batons: bool,
}

pub(crate) async fn snapshot(db: &mut PgConnection) -> sqlx::Result<Contents> {
    sqlx::query_as(
        "select current_setting('server_version_num')::integer / 10000 as major_version,
                exists (select from pg_tables where schemaname = current_schema()) as has_tables,
                to_regclass('definitions') is not null as is_batons",
    )
    .fetch_one(db)
    .await
}
