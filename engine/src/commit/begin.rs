//! A batch's first round trip: it begins the transaction, locks the conversations and reads them.
//!
//! Only a plain query can hold several statements, and it takes no parameters. So the statements are prepared on each
//! connection, and the query executes them with ids and numbers written into it, never with text.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
};

use baton_core::{
    ids::{ConversationId, RunId, TaskId},
    machine::{CommandInfo, Target},
};
use futures::TryStreamExt;
use sqlx::{
    AssertSqlSafe, Either, PgConnection, Row,
    postgres::{PgConnectOptions, PgRow},
};
use uuid::Uuid;

use super::{
    batch::Mode,
    load::{Rows, run_columns},
};
use crate::{
    conversations::sql::record_columns,
    db::{connection, lock_key},
};

/// Each conversation, run and task that `$1`, `$2` and `$3` name, with its conversation.
macro_rules! named {
    () => {
        "(select id, id as home from unnest($1) id
          union all select id, conversation_id from runs where id = any($2)
          union all select id, conversation_id from tasks where id = any($3)) named"
    };
}

const STATEMENTS: &str = concat!(
    // A batch that has more than one conversation never waits for one, so the order of its locks does not matter.
    "prepare lock_conversations (uuid[], uuid[], uuid[], boolean) as
         select id, home, case when $4 then pg_advisory_xact_lock(key) is not null else pg_try_advisory_xact_lock(key) end
         from ",
    named!(),
    ", ",
    lock_key!("home"),
    " key;

     prepare read_conversations (uuid[], uuid[], uuid[]) as
         select home, body, title, instructions, ", record_columns!(), ", ",
    run_columns!(),
    "    from (select distinct home from ",
    named!(),
    ") homes
         left join lateral (select * from conversations where id = home offset 0) conversations on true
         left join lateral (select * from runs where conversation_id = home and ended_at is null offset 0) runs on true
         left join lateral (select * from tasks where id = runs.task_id and run_id = runs.id offset 0) tasks on true;

     prepare find_receipts (uuid[], boolean[], uuid[]) as
         select found.* from unnest($1, $2, $3) wanted (id, is_scope, key), lateral (
             select scope, key, run_id from receipts
             where key = wanted.key and scope = (select case when is_scope then wanted.id else coalesce(
                 (select conversation_id from runs where id = wanted.id),
                 (select conversation_id from tasks where id = wanted.id)) end)
             offset 0) found;

     prepare lock_calls (uuid[], integer[]) as
         select calls.id, calls.attempt from unnest($1, $2) finished (id, attempt)
         join calls on calls.id = any(array[finished.id]) and calls.attempt = finished.attempt for update of calls;

     prepare mark_batch (uuid, bigint) as
         with mark as (insert into writers (id, batch) values ($1, $2)
                       on conflict (id) do update set batch = excluded.batch, written_at = now())
         select version from directory_version",
);

/// A shared batch that meets another session's lock on a row gives up at once, and is tried again in halves.
const SHARED_PATIENCE: &str = "set lock_timeout = '25ms'";
/// One that is alone waits longer, but must give its turn to others now and then.
const PATIENCE_ALONE: &str = "set local lock_timeout = '500ms'";

/// Names a batch, so that its fate can be looked up.
#[derive(Clone, Copy)]
pub(super) struct BatchId {
    pub writer: Uuid,
    pub batch: i64,
}

pub(super) struct Begun {
    pub directory_version: i64,
    /// Each command's conversation, if what it names exists.
    pub homes: Vec<Option<ConversationId>>,
    pub locked_elsewhere: HashSet<ConversationId>,
    pub rows: Rows,
}

pub(super) async fn connect(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    connection::connect_with(options, &[STATEMENTS, SHARED_PATIENCE]).await
}

pub(super) async fn lock_and_read(
    db: &mut PgConnection,
    batch_id: BatchId,
    commands: &[CommandInfo],
    mode: Mode,
) -> sqlx::Result<Begun> {
    let stored: Vec<_> = commands.iter().filter(|info| !info.opens_conversation).collect();
    let mut named = [Vec::new(), Vec::new(), Vec::new()];
    for info in &stored {
        let (kind, id) = kind_and_id(info.target);
        named[kind].push(id);
    }
    let named = named.map(array).join(", ");
    let (mut scopes, mut are_scopes, mut keys) = (Vec::new(), Vec::new(), Vec::new());
    for (target, (key, run)) in stored.iter().filter_map(|info| Some((info.target, info.once?))) {
        scopes.push(run.map_or(kind_and_id(target).1, |run| run.0));
        are_scopes.push(run.is_some() || matches!(target, Target::Conversation(_)));
        keys.push(key);
    }
    let (calls, attempts): (Vec<_>, Vec<_>) = stored.iter().filter_map(|info| info.lease).unzip();

    let (is_alone, BatchId { writer, batch }) = (mode != Mode::Shared, batch_id);
    let statements = [
        Some("begin".to_owned()),
        is_alone.then(|| PATIENCE_ALONE.to_owned()),
        (!stored.is_empty()).then(|| format!("execute lock_conversations ({named}, {is_alone})")),
        (!stored.is_empty()).then(|| format!("execute read_conversations ({named})")),
        (!keys.is_empty())
            .then(|| format!("execute find_receipts ({}, {}, {})", array(scopes), array(are_scopes), array(keys))),
        (!calls.is_empty()).then(|| format!("execute lock_calls ({}, {})", array(calls), array(attempts))),
        Some(format!("execute mark_batch ('{writer}', {batch})")),
    ];
    let [_, _, locks, active, receipts, leases, marked] = run_together(db, statements).await?;

    let (mut found, mut locked, mut refused) = (HashMap::<Uuid, ConversationId>::new(), HashSet::new(), HashSet::new());
    for row in locks {
        let home = row.try_get(1)?;
        found.insert(row.try_get(0)?, home);
        if row.try_get(2)? { &mut locked } else { &mut refused }.insert(home);
    }
    let home = |info: &CommandInfo| match info.target {
        Target::Conversation(id) => Some(id),
        target => found.get(&kind_and_id(target).1).copied(),
    };
    Ok(Begun {
        directory_version: marked.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?,
        homes: commands.iter().map(home).collect(),
        locked_elsewhere: &refused - &locked,
        rows: Rows { active, receipts, leases },
    })
}

/// The place of its kind among the parameters of `named!`, and its id.
fn kind_and_id(target: Target) -> (usize, Uuid) {
    match target {
        Target::Conversation(ConversationId(id)) => (0, id),
        Target::Run(RunId(id)) => (1, id),
        Target::Task(TaskId(id)) => (2, id),
    }
}

/// A literal, for `Copy` values such as ids and numbers. It would not be safe for text.
fn array<T: Display + Copy + 'static>(items: Vec<T>) -> String {
    format!("'{{{}}}'", items.iter().map(T::to_string).collect::<Vec<_>>().join(","))
}

/// Runs the statements that are given in one round trip, and gives the rows of each.
async fn run_together<const N: usize>(
    db: &mut PgConnection,
    statements: [Option<String>; N],
) -> sqlx::Result<[Vec<PgRow>; N]> {
    let sql = statements.iter().flatten().map(String::as_str).collect::<Vec<_>>().join("; ");
    let (mut finished, mut rows) = (Vec::new(), Vec::new());
    let mut results = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_many(db);
    while let Some(result) = results.try_next().await? {
        match result {
            Either::Left(_) => finished.push(std::mem::take(&mut rows)),
            Either::Right(row) => rows.push(row),
        }
    }
    let mut finished = finished.into_iter();
    Ok(statements.map(|statement| statement.and_then(|_| finished.next()).unwrap_or_default()))
}
