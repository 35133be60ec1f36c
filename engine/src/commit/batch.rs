//! One transaction of the commit loop: lock, load, apply each command in order, write.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::{
    Refusal, Settings,
    ids::{CallId, ConversationId, RunId, TaskId},
    limits,
    machine::{CommandInfo, Conversation, Halt, Need, Target, World},
    people::Directory,
    pipeline::Catalog,
};
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use sqlx::{Executor, PgConnection};
use uuid::Uuid;

use super::{load, write};
use crate::{
    clock::Clock,
    conversations::messages_sql,
    db::lock_conversations,
    runtime::{Definitions, QueuedCommand, directory_sql},
    tasks,
};

/// How long one command, and a whole batch, may compute before runs are made to pause between two nodes.
const COMMAND_SLICE: Duration = Duration::from_millis(20);
const BATCH_SLICE: Duration = Duration::from_millis(200);
/// A command's slice lasts at least this many steps, so that a busy machine does not split a short run in two.
const FEWEST_STEPS: u32 = 32;

/// The time that one command has left.
struct TimeSlice {
    batch_ends: Instant,
    command_ends: Instant,
    steps: u32,
}

impl TimeSlice {
    fn is_spent_after_step(&mut self) -> bool {
        self.steps += 1;
        let now = Instant::now();
        now >= self.batch_ends || (self.steps >= FEWEST_STEPS && now > self.command_ends)
    }
}

/// Names a batch, so that its fate can be looked up.
#[derive(Clone, Copy)]
pub(crate) struct BatchId {
    pub writer: Uuid,
    pub batch: i64,
}

/// What becomes of the nodes that a batch's commands lead to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Steps {
    Run,
    /// Runs stop before them, and go on in a later batch.
    Postpone,
}

pub(crate) struct Context<'a> {
    pub batch_id: BatchId,
    pub steps: Steps,
    pub clock: &'a Clock,
    pub catalog: &'a Catalog,
    pub settings: &'a Settings,
    pub directory: Arc<Directory>,
    pub definitions: &'a Definitions,
    /// How many new calls this process can take on at once.
    pub room_for_calls: usize,
}

/// A batch that is written, and not yet committed.
pub(crate) struct Written {
    /// One for each command.
    pub outcomes: Vec<Result<(), Refusal>>,
    pub conversations: Vec<Conversation>,
    /// The new calls that were stored as leased to this process.
    pub leased: Vec<CallId>,
    pub now: DateTime<Utc>,
    pub directory: Arc<Directory>,
}

pub(crate) async fn write(
    db: &mut PgConnection,
    commands: &mut [QueuedCommand],
    context: Context<'_>,
) -> sqlx::Result<Written> {
    db.execute("begin").await?;
    let infos: Vec<_> = commands.iter().map(|command| command.info).collect();
    let (version, homes) = begin_batch(db, context.batch_id, &infos).await?;
    let directory = match version == context.directory.version {
        true => context.directory,
        false => Arc::new(directory_sql::read(db, context.directory.roles.clone()).await?),
    };
    let placed: Vec<_> = infos.iter().zip(&homes).filter_map(|(info, home)| Some(((*home)?, *info))).collect();
    let stored = placed.iter().filter(|(_, info)| !info.opens_conversation).map(|(id, _)| *id);
    let stored = Vec::from_iter(stored.collect::<BTreeSet<_>>());
    let mut conversations: IndexMap<_, _> = placed.iter().map(|(id, _)| (*id, Conversation::new(*id))).collect();
    load::conversations(db, &mut conversations, &stored, &placed, context.definitions).await?;

    let (catalog, settings, now) = (context.catalog, context.settings, context.clock.now());
    let mut world = World {
        now,
        catalog,
        settings,
        directory: &directory,
        key_holders: Default::default(),
        hurry: false,
        ids: &Uuid::now_v7,
    };
    let batch_ends = Instant::now() + if context.steps == Steps::Run { BATCH_SLICE } else { Duration::ZERO };
    let mut outcomes = Vec::with_capacity(commands.len());
    for (command, home) in commands.iter_mut().zip(homes) {
        outcomes.push(match home.and_then(|home| conversations.get_mut(&home)) {
            Some(conversation) => {
                let mut slice = TimeSlice { batch_ends, command_ends: Instant::now() + COMMAND_SLICE, steps: 0 };
                apply(db, conversation, command, &mut world, &mut slice).await?
            }
            None => Err(Refusal::no_such(if matches!(command.info.target, Target::Task(_)) { "task" } else { "run" })),
        });
    }

    let mut conversations: Vec<_> = conversations.into_values().collect();
    for run in conversations.iter_mut().flat_map(|conversation| conversation.runs.values_mut()) {
        run.prepare_to_store();
    }
    let leased = write::changes(db, &conversations, now, context.room_for_calls).await?;
    Ok(Written { outcomes, conversations, leased, now, directory })
}

async fn apply(
    db: &mut PgConnection,
    conversation: &mut Conversation,
    command: &mut QueuedCommand,
    world: &mut World<'_>,
    slice: &mut TimeSlice,
) -> sqlx::Result<Result<(), Refusal>> {
    if !command.info.precedes_timers {
        conversation.fire_timers(world);
        drain(db, conversation, world, slice).await?;
    }
    loop {
        match command.request.apply(conversation, world) {
            Ok(()) => break,
            Err(Halt::Refused(refusal)) => return Ok(Err(refusal)),
            Err(Halt::Needs(need)) => supply(db, conversation, world, need).await?,
        }
    }
    drain(db, conversation, world, slice).await?;
    Ok(command.request.read_reply(conversation, world))
}

async fn drain(
    db: &mut PgConnection,
    conversation: &mut Conversation,
    world: &mut World<'_>,
    slice: &mut TimeSlice,
) -> sqlx::Result<()> {
    world.hurry = Instant::now() >= slice.batch_ends;
    loop {
        match conversation.advance(world) {
            Ok(true) => world.hurry |= slice.is_spent_after_step(),
            Ok(false) => return Ok(()),
            Err(need) => supply(db, conversation, world, need).await?,
        }
    }
}

async fn supply(
    db: &mut PgConnection,
    conversation: &mut Conversation,
    world: &mut World<'_>,
    need: Need,
) -> sqlx::Result<()> {
    match need {
        Need::Transcript => {
            let span = (conversation.record.history_start, i64::MAX);
            let history = messages_sql::history(db, conversation.id, span, limits::TRANSCRIPT_MESSAGES).await?;
            conversation.supply_transcript(history);
        }
        Need::UnsettledChildren(parent) => load::unsettled_children(db, conversation, parent).await?,
        Need::Exclusions => conversation.exclusions = Some(tasks::sql::exclusions(db, conversation.id).await?),
        Need::KeyHolder { pipeline, key } => {
            let holder = load::key_holder(db, &pipeline, &key).await?;
            world.key_holders.insert((pipeline, key), holder);
        }
        Need::OpenTasks(identities) => {
            conversation.task_counts = Some(load::task_counts(db, &identities, conversation.id, world.now).await?);
        }
    }
    Ok(())
}

/// Marks the batch and locks its conversations. Gives the directory's version, and each command's conversation
/// if what it names exists.
async fn begin_batch(
    db: &mut PgConnection,
    batch_id: BatchId,
    commands: &[CommandInfo],
) -> sqlx::Result<(i64, Vec<Option<ConversationId>>)> {
    let (mut conversations, mut runs, mut tasks) = (Vec::new(), Vec::new(), Vec::new());
    for CommandInfo { target, .. } in commands.iter().filter(|info| !info.opens_conversation) {
        match target {
            Target::Conversation(id) => conversations.push(*id),
            Target::Run(id) => runs.push(*id),
            Target::Task(id) => tasks.push(*id),
        }
    }
    let (version, named, homes): (i64, Vec<Uuid>, Vec<ConversationId>) = sqlx::query_as(concat!(
        "with mark as (
             insert into writers (id, batch) values ($1, $2)
             on conflict (id) do update set batch = excluded.batch, written_at = now()
         ), named as (
             select id, conversation_id from runs where id = any($4)
             union all select id, conversation_id from tasks where id = any($5)
         )
         select version, array(select id from named), array(select conversation_id from named), (",
        lock_conversations!("select unnest($3::uuid[]) union all select conversation_id from named"),
        ") from directory_version",
    ))
    .bind(batch_id.writer)
    .bind(batch_id.batch)
    .bind(conversations)
    .bind(runs)
    .bind(tasks)
    .fetch_one(db)
    .await?;
    let found: HashMap<_, _> = named.into_iter().zip(homes).collect();
    let home = |target: &Target| match target {
        Target::Conversation(id) => Some(*id),
        Target::Run(RunId(id)) | Target::Task(TaskId(id)) => found.get(id).copied(),
    };
    Ok((version, commands.iter().map(|info| home(&info.target)).collect()))
}

pub(crate) async fn commit(db: &mut PgConnection) -> sqlx::Result<()> {
    db.execute("commit").await.map(drop)
}

/// Whether a batch whose commit went unanswered took effect. It writes the batch's own row, so it waits
/// until the server has finished with that transaction one way or the other.
pub(crate) async fn was_committed(db: &mut PgConnection, batch_id: BatchId) -> sqlx::Result<bool> {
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
