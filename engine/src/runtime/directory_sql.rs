//! Reading the people, accounts and tokens that every process holds in memory.

use std::sync::Arc;

use baton_core::{
    ids::PersonId,
    people::{Directory, Person, Roles},
};
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

#[derive(sqlx::FromRow)]
struct PersonRow {
    id: PersonId,
    name: String,
    admin: bool,
    disabled: bool,
    roles: Vec<String>,
    accounts: Vec<String>,
}

pub(crate) async fn version(db: impl PgExecutor<'_>) -> sqlx::Result<i64> {
    sqlx::query_scalar("select version from directory_version").fetch_one(db).await
}

/// The version is read first, so a change in between makes the copy look stale and never fresh.
pub(crate) async fn read(db: &mut PgConnection, roles: Arc<Roles>) -> sqlx::Result<Directory> {
    let version = version(&mut *db).await?;
    let people: Vec<PersonRow> = sqlx::query_as(
        "select id, name, admin, disabled, roles, coalesce(accounts, '{}') as accounts
         from people
         left join (select person_id as id, array_agg(account order by account) as accounts from accounts group by 1) linked
             using (id)
         order by lower(name)",
    )
    .fetch_all(&mut *db)
    .await?;
    let people = people.into_iter().map(|PersonRow { id, name, admin, disabled, roles, accounts }| {
        let accounts = accounts.iter().filter_map(|account| account.parse().ok()).collect();
        Person { id, name, admin, disabled, roles, accounts }
    });
    let tokens = sqlx::query_as("select hash, person_id from api_tokens").fetch_all(&mut *db).await?;
    let blocked: Vec<String> = sqlx::query_scalar("select account from blocked_accounts").fetch_all(db).await?;
    let mut directory = Directory::new(version, roles, people.collect(), tokens.into_iter().collect());
    directory.blocked = blocked.iter().filter_map(|account| account.parse().ok()).collect();
    Ok(directory)
}

/// Whether the open tasks were last checked against the people and roles that have this fingerprint.
pub(crate) async fn is_reviewed(db: impl PgExecutor<'_>, fingerprint: Uuid) -> sqlx::Result<bool> {
    let select = sqlx::query_scalar("select exists (select from staffing_review where fingerprint = $1)");
    select.bind(fingerprint).fetch_one(db).await
}

pub(crate) async fn note_reviewed(db: impl PgExecutor<'_>, fingerprint: Uuid) -> sqlx::Result<()> {
    sqlx::query("update staffing_review set fingerprint = $1").bind(fingerprint).execute(db).await.map(drop)
}
