//! One transaction of the commit loop: lock and load, apply the commands, write. Its round trips to Postgres do not
//! depend on how many commands it has.

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    Refusal,
    ids::{CallId, ConversationId},
    machine::{CommandInfo, Conversation, Target, World},
    people::Directory,
};
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use sqlx::{Executor, PgConnection};
use uuid::Uuid;

use super::{
    apply::Application,
    begin::{self, BatchId},
    load, write,
};
use crate::runtime::{CallSlot, Engine, QueuedCommand, directory_sql};

/// A conversation whose runs are larger than this is heavy.
pub(super) const SHARED_BYTES: usize = 256 << 10;

pub(super) type Conversations = IndexMap<ConversationId, Conversation>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// With other conversations. One that would hold them up is set aside.
    Shared,
    /// One conversation, which may wait for locks and compute for long.
    Alone,
    /// As `Alone`, but runs stop before their next node, and go on in a later batch.
    WithoutSteps,
}

/// Why a conversation has left a shared batch. Nothing of it was written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SetAside {
    Locked,
    Heavy,
}

pub(super) enum Outcome {
    Committed(Result<(), Refusal>),
    SetAside(SetAside),
    /// It was not written, through no fault of its own.
    Repeat,
}

/// A batch that is written, and not yet committed.
pub(super) struct Written {
    /// One for each command.
    pub outcomes: Vec<Outcome>,
    pub conversations: Vec<Conversation>,
    /// The new calls that were stored as leased to this process.
    pub leased: HashMap<CallId, CallSlot>,
    pub now: DateTime<Utc>,
    pub directory: Arc<Directory>,
}

pub(super) async fn write(
    db: &mut PgConnection,
    commands: &mut [QueuedCommand],
    batch_id: BatchId,
    mode: Mode,
    engine: &Engine,
) -> sqlx::Result<Written> {
    let infos: Vec<_> = commands.iter().map(|command| command.info).collect();
    let begun = begin::lock_and_read(db, batch_id, &infos, mode).await?;
    let mut directory = engine.directory();
    if begun.directory_version != directory.version {
        directory = Arc::new(directory_sql::read(db, directory.roles.clone()).await?);
    }
    let homes = begun.homes;
    let placed: Vec<_> = infos.iter().zip(&homes).filter_map(|(info, home)| Some(((*home)?, *info))).collect();
    let mut set_aside: HashMap<_, _> = begun.locked_elsewhere.iter().map(|id| (*id, SetAside::Locked)).collect();
    if mode == Mode::Shared {
        for id in load::larger_than(SHARED_BYTES, &begun.rows.active)? {
            set_aside.entry(id).or_insert(SetAside::Heavy);
        }
    }
    let taken = placed.iter().filter(|(id, _)| !set_aside.contains_key(id));
    let mut conversations: Conversations = taken.map(|(id, _)| (*id, Conversation::new(*id))).collect();
    load::conversations(db, &mut conversations, begun.rows, &placed, &engine.definitions).await?;
    let mut finished_calls: Vec<_> =
        conversations.values().flat_map(|it| it.leased_calls.iter().map(|(call, _)| (it.id, *call))).collect();

    let (catalog, settings, now) = (engine.catalog(), engine.settings(), engine.clock.now());
    let mut world = World {
        now,
        catalog: &catalog,
        settings: &settings,
        directory: &directory,
        key_holders: Default::default(),
        hurry: false,
        ids: &Uuid::now_v7,
    };
    let (results, heavy) = Application::new(commands, mode).run(db, &mut conversations, &homes, &mut world).await?;
    // Others may have seen a heavy conversation take or free a trigger's key, which now it will not have done.
    let is_spoiled = !heavy.is_empty() && !world.key_holders.is_empty();
    set_aside.extend(heavy.into_iter().map(|id| (id, SetAside::Heavy)));
    conversations.retain(|id, _| !is_spoiled && !set_aside.contains_key(id));
    finished_calls.retain(|(home, _)| conversations.contains_key(home));

    let outcome = |((result, home), info): ((_, &Option<ConversationId>), &CommandInfo)| match home {
        Some(home) if conversations.contains_key(home) => Outcome::Committed(result),
        Some(home) => set_aside.get(home).map_or(Outcome::Repeat, |why| Outcome::SetAside(*why)),
        None => Outcome::Committed(Err(no_such(info.target))),
    };
    let outcomes = results.into_iter().zip(&homes).zip(&infos).map(outcome).collect();
    let mut conversations: Vec<_> = conversations.into_values().collect();
    for run in conversations.iter_mut().flat_map(|conversation| conversation.runs.values_mut()) {
        run.prepare_to_store();
    }
    let due_calls = conversations.iter().flat_map(|it| it.effects.live_calls()).filter(|call| call.not_before <= now);
    let leased = due_calls.filter_map(|call| Some((call.id, engine.slot_for(call)?))).collect();
    write::changes(db, &conversations, now, &finished_calls, &leased).await?;
    Ok(Written { outcomes, conversations, leased, now, directory })
}

fn no_such(target: Target) -> Refusal {
    Refusal::no_such(if matches!(target, Target::Task(_)) { "task" } else { "run" })
}

/// Whether a batch whose commit went unanswered took effect. It writes the batch's own row, so it waits
/// until the server has finished with that transaction one way or the other.
pub(super) async fn was_committed(db: &mut PgConnection, batch_id: BatchId) -> sqlx::Result<bool> {
    sqlx::query_scalar(
        "insert into writers (id, batch) values ($1, 0) on conflict (id) do update set written_at = now()
         returning batch = $2",
    )
    .bind(batch_id.writer)
    .bind(batch_id.batch)
    .fetch_one(db)
    .await
}

/// A mark matters only while its process is finding out about a commit.
pub(crate) async fn forget_old_writers(db: &mut PgConnection) -> sqlx::Result<()> {
    db.execute("delete from writers where written_at < now() - interval '30 days'").await.map(drop)
}
