//! How many model tokens each pipeline, and each chat account, has used each day.

use std::collections::HashMap;

use baton_core::{
    chat::Account,
    ids::{self, ConversationId, RunId},
};
use chrono::NaiveDate;
use sqlx::{PgConnection, PgExecutor, PgPool, PgTransaction};
use uuid::Uuid;

use crate::db::{Statement, text};

/// The first half of the advisory lock under which the counts are read and changed.
const COUNTING: i32 = 0x746f_6b6e;

/// Stands for a chat account.
pub(crate) type Payer = Uuid;

fn payer(account: &str) -> Payer {
    ids::derive(&["payer", account])
}

/// Tokens to add, which are negative where an estimate was too high.
#[derive(Default)]
pub(crate) struct Additions<'a> {
    /// Input and output.
    pub by_pipeline: HashMap<(NaiveDate, &'a str), (i64, i64)>,
    pub by_payer: HashMap<(NaiveDate, Payer), i64>,
}

/// Whose allowance a run draws on: the user whose conversation it is in, or else the one whose run emitted its event.
pub(crate) async fn payer_of(pool: &PgPool, conversation: ConversationId, run: RunId) -> sqlx::Result<Option<Payer>> {
    let identity: Option<String> = sqlx::query_scalar(
        "select coalesce(
             (select split_part(chat, ':', 1) || ':' || user_id from conversations where id = $1),
             (select memory #>> '{reserved,requester,identity}' from runs where id = $2))",
    )
    .bind(conversation)
    .bind(run)
    .fetch_one(pool)
    .await?;
    Ok(identity.filter(|identity| identity.parse::<Account>().is_ok()).as_deref().map(payer))
}

/// A transaction during which no other process changes the counts.
pub(crate) async fn lock(pool: &PgPool) -> sqlx::Result<PgTransaction<'static>> {
    let mut change = pool.begin().await?;
    sqlx::query("select pg_advisory_xact_lock($1, 0)").bind(COUNTING).execute(&mut *change).await?;
    Ok(change)
}

/// What these payers have used on `day`, and under `None` what everybody has.
pub(crate) async fn used_on(
    db: &mut PgConnection,
    day: NaiveDate,
    payers: Vec<Payer>,
) -> sqlx::Result<HashMap<Option<Payer>, i64>> {
    let rows: Vec<(Option<Payer>, i64)> = sqlx::query_as(
        "select null::uuid, coalesce(sum(input_tokens + output_tokens), 0)::bigint from token_usage where day = $1
         union all
         select wanted, coalesce((select tokens from user_token_usage where day = $1 and payer = wanted), 0)
         from unnest($2::uuid[]) wanted",
    )
    .bind(day)
    .bind(payers)
    .fetch_all(db)
    .await?;
    Ok(rows.into_iter().collect())
}

/// Only the payers in `charged` get a row if they have none, so that a late correction brings back nobody who was erased.
pub(crate) async fn add(db: &mut PgConnection, additions: &Additions<'_>, charged: &[Payer]) -> sqlx::Result<()> {
    let mut statement = Statement::default();
    statement
        .rows(&additions.by_pipeline)
        .column("day", |((day, _), _)| *day)
        .column("pipeline", |((_, pipeline), _)| text(pipeline))
        .column("input_tokens", |(_, (input, _))| *input)
        .column("output_tokens", |(_, (_, output))| *output)
        .insert_or(
            "token_usage",
            "on conflict (day, pipeline) do update set
                 input_tokens = token_usage.input_tokens + excluded.input_tokens,
                 output_tokens = token_usage.output_tokens + excluded.output_tokens",
        );
    statement
        .rows(&additions.by_payer)
        .column("day", |((day, _), _)| *day)
        .column("payer", |((_, payer), _)| *payer)
        .column("tokens", |(_, tokens)| *tokens)
        .column("is_charged", |((_, payer), _)| charged.contains(payer))
        .feed(
            "insert into user_token_usage select day, payer, tokens from new
             where is_charged or (select true from user_token_usage known where (known.day, known.payer) = (new.day, new.payer))
             on conflict (day, payer) do update set tokens = user_token_usage.tokens + excluded.tokens",
        );
    statement.run(db).await
}

pub(crate) async fn forget_users_before(pool: &PgPool, day: NaiveDate) -> sqlx::Result<()> {
    sqlx::query("delete from user_token_usage where day < $1").bind(day).execute(pool).await.map(drop)
}

pub(crate) async fn forget_accounts(db: impl PgExecutor<'_>, accounts: &[String]) -> sqlx::Result<()> {
    let payers: Vec<_> = accounts.iter().map(|account| payer(account)).collect();
    sqlx::query("delete from user_token_usage where payer = any($1)").bind(payers).execute(db).await.map(drop)
}
