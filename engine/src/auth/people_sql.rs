//! Changing people, accounts, passwords and tokens.

use baton_core::{chat::Account, ids::PersonId, people::Person};
use sqlx::PgExecutor;
use uuid::Uuid;

use super::{Grants, Token};

/// False if the name is taken.
pub(crate) async fn insert(db: impl PgExecutor<'_>, person: &Person) -> sqlx::Result<bool> {
    let insert =
        sqlx::query("insert into people (id, name, admin, roles) values ($1, $2, $3, $4) on conflict do nothing");
    let done = insert.bind(person.id).bind(&person.name).bind(person.admin).bind(&person.roles).execute(db).await?;
    Ok(done.rows_affected() == 1)
}

/// Holds off other changes to the person until the transaction ends. Gives their grants, and whether they are disabled.
pub(crate) async fn lock(db: impl PgExecutor<'_>, id: PersonId) -> sqlx::Result<(Grants, bool)> {
    let select = sqlx::query_as("select roles, admin, disabled from people where id = $1 for no key update");
    let (roles, admin, disabled) = select.bind(id).fetch_one(db).await?;
    Ok((Grants { roles, admin }, disabled))
}

pub(crate) async fn update(db: impl PgExecutor<'_>, id: PersonId, grants: &Grants, disabled: bool) -> sqlx::Result<()> {
    let update = sqlx::query("update people set roles = $2, admin = $3, disabled = $4 where id = $1");
    update.bind(id).bind(&grants.roles).bind(grants.admin).bind(disabled).execute(db).await.map(drop)
}

/// Gives the account's owner, who is `to` unless it had one already.
pub(crate) async fn link(db: impl PgExecutor<'_>, account: &Account, to: PersonId) -> sqlx::Result<PersonId> {
    let insert = sqlx::query_scalar(
        "insert into accounts (account, person_id) values ($1, $2)
         on conflict (account) do update set person_id = accounts.person_id returning person_id",
    );
    insert.bind(account.to_string()).bind(to).fetch_one(db).await
}

pub(crate) async fn unlink(db: impl PgExecutor<'_>, account: &Account, from: PersonId) -> sqlx::Result<bool> {
    let delete = sqlx::query("delete from accounts where account = $1 and person_id = $2");
    Ok(delete.bind(baton_text::clean(account.to_string())).bind(from).execute(db).await?.rows_affected() == 1)
}

pub(crate) async fn password(db: impl PgExecutor<'_>, id: Option<PersonId>) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar("select hash from passwords where person_id = $1").bind(id).fetch_optional(db).await
}

pub(crate) async fn set_password(db: impl PgExecutor<'_>, id: PersonId, hash: &str) -> sqlx::Result<()> {
    let upsert =
        "insert into passwords (person_id, hash) values ($1, $2) on conflict (person_id) do update set hash = $2";
    sqlx::query(upsert).bind(id).bind(hash).execute(db).await.map(drop)
}

pub(crate) async fn insert_token(db: impl PgExecutor<'_>, id: PersonId, hash: &[u8], label: &str) -> sqlx::Result<()> {
    let insert = sqlx::query("insert into api_tokens (person_id, hash, label) values ($1, $2, $3)");
    insert.bind(id).bind(hash).bind(label).execute(db).await.map(drop)
}

pub(crate) async fn tokens(db: impl PgExecutor<'_>, id: PersonId) -> sqlx::Result<Vec<Token>> {
    let select = "select id, label, created_at from api_tokens where person_id = $1 order by created_at";
    sqlx::query_as(select).bind(id).fetch_all(db).await
}

/// Gives its label.
pub(crate) async fn delete_token(db: impl PgExecutor<'_>, id: PersonId, token: Uuid) -> sqlx::Result<Option<String>> {
    let delete = "delete from api_tokens where person_id = $1 and id = $2 returning label";
    sqlx::query_scalar(delete).bind(id).bind(token).fetch_optional(db).await
}

pub(crate) async fn delete_password_and_tokens(db: impl PgExecutor<'_>, id: PersonId) -> sqlx::Result<()> {
    let delete =
        "with password as (delete from passwords where person_id = $1) delete from api_tokens where person_id = $1";
    sqlx::query(delete).bind(id).execute(db).await.map(drop)
}
