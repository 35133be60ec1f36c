//! What is stored about one chat account.

use baton_core::{
    chat::Account,
    people::{Principal, Who},
    task::Task,
};
use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, PgExecutor};

use super::ContactNote;
use crate::db::{access::tasks_excluding, text};

/// The conversations of the user `$1` on the platform `$2`.
const THEIRS: &str = "(select id from conversations where user_id = $1 and starts_with(chat, $2 || ':')) theirs";

pub(crate) async fn names(db: impl PgExecutor<'_>, account: &Account) -> sqlx::Result<Vec<String>> {
    let select = sqlx::query_scalar("select name from contact_names where account = $1 order by name limit 20");
    select.bind(text(account)).fetch_all(db).await
}

pub(crate) async fn tasks(db: impl PgExecutor<'_>, account: &Account, most: usize) -> sqlx::Result<Vec<Task>> {
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select body, title, instructions
         from {THEIRS}, lateral (select * from tasks where conversation_id = theirs.id order by id desc limit $3) task
         order by task.id desc limit $3"
    )));
    select.bind(text(&account.id)).bind(account.platform).bind(most as i64).fetch_all(db).await
}

/// Whether a task in any conversation of `account` excludes `viewer`.
pub(crate) async fn excludes(db: impl PgExecutor<'_>, account: &Account, viewer: &Principal) -> sqlx::Result<bool> {
    let excluding = tasks_excluding("theirs.id", "$3");
    let select =
        sqlx::query_scalar(AssertSqlSafe(format!("select exists (select from {THEIRS} where exists ({excluding}))")));
    select.bind(text(&account.id)).bind(account.platform).bind(&viewer.aliases).fetch_one(db).await
}

pub(crate) async fn notes(db: impl PgExecutor<'_>, account: &Account, most: usize) -> sqlx::Result<Vec<ContactNote>> {
    let select = sqlx::query_as(
        "select id, at, author_name, text from contact_notes where account = $1 order by id desc limit $2",
    );
    select.bind(text(account)).bind(most as i64).fetch_all(db).await
}

pub(crate) async fn add_note(
    db: impl PgExecutor<'_>,
    account: &Account,
    author: &Who,
    note: &str,
    at: DateTime<Utc>,
) -> sqlx::Result<()> {
    let insert =
        sqlx::query("insert into contact_notes (account, at, author, author_name, text) values ($1, $2, $3, $4, $5)");
    insert
        .bind(text(account))
        .bind(at)
        .bind(text(&author.identity))
        .bind(&author.name)
        .bind(note)
        .execute(db)
        .await
        .map(drop)
}

/// Says whether that was a change.
pub(crate) async fn set_blocked(db: impl PgExecutor<'_>, account: &Account, is_blocked: bool) -> sqlx::Result<bool> {
    let change = sqlx::query(match is_blocked {
        true => "insert into blocked_accounts values ($1) on conflict do nothing",
        false => "delete from blocked_accounts where account = $1",
    });
    Ok(change.bind(text(account)).execute(db).await?.rows_affected() > 0)
}
