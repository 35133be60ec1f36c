//! The `passes` and `attempts` tables. Writing to either clears away its expired rows.

use baton_core::ids::PersonId;
use chrono::{DateTime, Utc};
use sqlx::PgExecutor;
use uuid::Uuid;

use super::credentials::Session;

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text")]
pub(crate) enum Purpose {
    #[sqlx(rename = "session")]
    Session,
    #[sqlx(rename = "sign_in")]
    SignIn,
    #[sqlx(rename = "link_account")]
    LinkAccount,
    /// Stands for nobody. It keeps a form that has made a secret from making another.
    #[sqlx(rename = "sent_form")]
    SentForm,
}

pub(crate) async fn insert(
    db: impl PgExecutor<'_>,
    purpose: Purpose,
    hash: &[u8],
    person: PersonId,
    now: DateTime<Utc>,
    until: DateTime<Utc>,
) -> sqlx::Result<()> {
    let insert = sqlx::query(
        "with expired as (
             delete from passes where hash in (select hash from passes where expires_at <= $4 for update skip locked)
         )
         insert into passes (hash, purpose, person_id, issued_at, expires_at) values ($1, $2, $3, $4, $5)
         on conflict do nothing",
    );
    insert.bind(hash).bind(purpose).bind(person).bind(now).bind(until).execute(db).await.map(drop)
}

pub(crate) async fn find(
    db: impl PgExecutor<'_>,
    purpose: Purpose,
    hash: &[u8],
    now: DateTime<Utc>,
) -> sqlx::Result<Option<Session>> {
    let select = "select person_id, issued_at from passes where hash = $1 and purpose = $2 and expires_at > $3";
    sqlx::query_as(select).bind(hash).bind(purpose).bind(now).fetch_optional(db).await
}

pub(crate) async fn spend(
    db: impl PgExecutor<'_>,
    purpose: Purpose,
    hash: &[u8],
    now: DateTime<Utc>,
) -> sqlx::Result<Option<PersonId>> {
    let delete = "delete from passes where hash = $1 and purpose = $2 and expires_at > $3 returning person_id";
    sqlx::query_scalar(delete).bind(hash).bind(purpose).bind(now).fetch_optional(db).await
}

pub(crate) async fn revoke(db: impl PgExecutor<'_>, purpose: Purpose, person: PersonId) -> sqlx::Result<()> {
    let delete = "delete from passes where person_id = $1 and purpose = $2";
    sqlx::query(delete).bind(person).bind(purpose).execute(db).await.map(drop)
}

pub(crate) async fn revoke_all(db: impl PgExecutor<'_>, person: PersonId, but: Option<&[u8]>) -> sqlx::Result<()> {
    let delete = "delete from passes where person_id = $1 and hash is distinct from $2 and purpose <> 'sent_form'";
    sqlx::query(delete).bind(person).bind(but).execute(db).await.map(drop)
}

/// Gives the number of attempts in the current window, this one included.
pub(crate) async fn count_attempt(
    db: impl PgExecutor<'_>,
    key: Uuid,
    now: DateTime<Utc>,
    until: DateTime<Utc>,
) -> sqlx::Result<i32> {
    let upsert = sqlx::query_scalar(
        "with expired as (
             delete from attempts
             where key in (select key from attempts where expires_at <= $2 and key <> $1 for update skip locked)
         )
         insert into attempts as old (key, count, expires_at) values ($1, 1, $3)
         on conflict (key) do update set
             count = case when old.expires_at > $2 then old.count + 1 else 1 end,
             expires_at = case when old.expires_at > $2 then old.expires_at else $3 end
         returning count",
    );
    upsert.bind(key).bind(now).bind(until).fetch_one(db).await
}

/// Only failures count.
pub(crate) async fn refund_attempts(db: &sqlx::PgPool, keys: &[Uuid]) -> sqlx::Result<()> {
    // A row at a time, so that two sign-ins cannot deadlock.
    for key in keys {
        sqlx::query("update attempts set count = count - 1 where key = $1").bind(key).execute(db).await?;
    }
    Ok(())
}
