//! Proofs that commands which may come again have been applied.

use baton_core::{ids::RunId, machine::Receipt};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::db::Statement;

/// Those of `wanted` that exist, each with the run that its command started.
pub(super) async fn find(
    db: &mut PgConnection,
    wanted: impl Iterator<Item = &Receipt>,
) -> sqlx::Result<Vec<(Receipt, Option<RunId>)>> {
    let (scopes, keys): (Vec<_>, Vec<_>) = wanted.map(|receipt| (receipt.scope, receipt.key)).unzip();
    if scopes.is_empty() {
        return Ok(Vec::new());
    }
    let found: Vec<(Uuid, Uuid, Option<RunId>)> = sqlx::query_as(
        "select found.* from unnest($1::uuid[], $2::uuid[]) wanted (scope, key),
         lateral (select scope, key, run_id from receipts where scope = wanted.scope and key = wanted.key offset 0) found",
    )
    .bind(scopes)
    .bind(keys)
    .fetch_all(db)
    .await?;
    Ok(found.into_iter().map(|(scope, key, run)| (Receipt { scope, key }, run)).collect())
}

pub(super) fn insert<'a>(statement: &mut Statement, receipts: impl Iterator<Item = &'a (Receipt, Option<RunId>)>) {
    statement
        .rows(receipts)
        .column("scope", |(receipt, _)| receipt.scope)
        .column("key", |(receipt, _)| receipt.key)
        .column("run_id", |(_, run)| run)
        .insert_into("receipts");
}
