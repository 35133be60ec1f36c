//! The one loop that changes runs. It takes the commands that are waiting, commits them together, and only then
//! answers their callers, so the more there are, the less each costs.
//!
//! Nobody waits long for anybody else. A batch that is slow is overtaken by the next, one that fails is tried again in
//! halves, and a conversation that is heavy or locked leaves its batch to be committed alone.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use baton_core::{limits, machine::Target};
use indexmap::IndexMap;
use tokio::{
    sync::mpsc,
    task::{self, JoinError, JoinSet},
    time::{Instant, sleep_until},
};

use super::{
    batch::{Mode, SetAside},
    isolation::Isolation,
    writer::Writers,
};
use crate::runtime::{Engine, QueuedCommand};

const LARGEST_BATCH: usize = 256;
/// So that a flood in one conversation does not fill the batch.
const BATCH_PER_CONVERSATION: usize = 32;
/// The shared batches that can be under way at once.
const SHARED_BATCHES: usize = 4;
/// Commands gather for the next batch until the last one is committed, or is this old.
const OVERTAKE_AFTER: Duration = Duration::from_millis(15);
/// Or until there are this many. Baton then computes one batch while Postgres writes another.
const ENOUGH_FOR_A_BATCH: usize = 32;
/// For this long, the commands of a conversation that was heavy go straight to a batch of their own.
const STAYS_HEAVY: Duration = Duration::from_secs(1);

type ByTarget = IndexMap<Target, Vec<QueuedCommand>>;

struct Scheduler {
    writers: Arc<Writers>,
    /// Apart, so that a command which only met a lock does not wait behind heavy conversations.
    for_heavy: Arc<Isolation>,
    for_light: Arc<Isolation>,
    waiting: VecDeque<QueuedCommand>,
    /// How many of those have come since a batch was last taken.
    gathered: usize,
    /// The halves of batches that failed.
    retries: VecDeque<Vec<QueuedCommand>>,
    tasks: JoinSet<Uncommitted>,
    shared: HashMap<task::Id, (Instant, Vec<Target>)>,
    isolated: HashMap<task::Id, Target>,
    /// Later commands for these wait, to keep their order.
    busy: HashSet<Target>,
    heavy_until: HashMap<Target, Instant>,
}

/// What a shared batch hands back.
#[derive(Default)]
struct Uncommitted {
    failed: Vec<QueuedCommand>,
    set_aside: Vec<(QueuedCommand, SetAside)>,
}

pub(crate) async fn run(engine: Engine, mut queue: mpsc::Receiver<QueuedCommand>) {
    let mut scheduler = Scheduler::new(&engine);
    loop {
        let room = limits::QUEUED_COMMANDS - scheduler.waiting.len();
        std::iter::from_fn(|| queue.try_recv().ok()).take(room).for_each(|next| scheduler.add(next));
        let gathers_until = scheduler.start_batches();
        let listens = scheduler.shared.len() < SHARED_BATCHES && scheduler.waiting.len() < limits::QUEUED_COMMANDS;
        let is_idle = scheduler.tasks.is_empty();
        tokio::select! {
            biased;
            Some(finished) = scheduler.tasks.join_next_with_id() => scheduler.finish(finished),
            Some(next) = queue.recv(), if listens => scheduler.add(next),
            () = sleep_until(gathers_until.unwrap_or_else(Instant::now)), if gathers_until.is_some() => {}
            () = engine.stop_committing.cancelled(), if is_idle => break,
        }
    }
}

impl Scheduler {
    fn new(engine: &Engine) -> Self {
        let writers = Arc::new(Writers::new(engine.clone()));
        Self {
            for_heavy: Arc::new(Isolation::new(writers.clone())),
            for_light: Arc::new(Isolation::new(writers.clone())),
            writers,
            waiting: VecDeque::new(),
            gathered: 0,
            retries: VecDeque::new(),
            tasks: JoinSet::new(),
            shared: HashMap::new(),
            isolated: HashMap::new(),
            busy: HashSet::new(),
            heavy_until: HashMap::new(),
        }
    }

    fn add(&mut self, queued: QueuedCommand) {
        self.waiting.push_back(queued);
        self.gathered += 1;
    }

    fn gathers_until(&self) -> Option<Instant> {
        let until = self.shared.values().map(|(began, _)| *began + OVERTAKE_AFTER).max()?;
        (self.gathered < ENOUGH_FOR_A_BATCH && until > Instant::now()).then_some(until)
    }

    /// If commands are left to gather, it says until when.
    fn start_batches(&mut self) -> Option<Instant> {
        while self.shared.len() < SHARED_BATCHES
            && let Some(batch) = self.retries.pop_front()
        {
            self.start_shared(batch);
        }
        while self.shared.len() < SHARED_BATCHES && !self.waiting.is_empty() {
            if let Some(until) = self.gathers_until() {
                return Some(until);
            }
            let (batch, heavy) = self.take_waiting();
            self.start_shared(batch);
            heavy.into_iter().for_each(|(target, commands)| self.start_isolated(target, commands));
            if self.gathered == 0 {
                break;
            }
        }
        None
    }

    /// The next batch in arrival order, and the commands of heavy conversations. What does not fit keeps its place.
    fn take_waiting(&mut self) -> (Vec<QueuedCommand>, ByTarget) {
        let now = Instant::now();
        self.heavy_until.retain(|_, until| *until > now);
        let (mut batch, mut heavy, mut passed_over) = (Vec::new(), ByTarget::new(), Vec::new());
        let mut counts = HashMap::<_, usize>::new();
        let isolated: HashSet<_> = self.isolated.values().collect();
        while batch.len() < LARGEST_BATCH
            && let Some(mut queued) = self.waiting.pop_front()
        {
            let target = queued.info.target;
            if isolated.contains(&target) {
                queued.report_isolation();
            }
            let count = *counts.entry(target).and_modify(|count| *count += 1).or_insert(1);
            let place = match self.heavy_until.contains_key(&target) {
                _ if self.busy.contains(&target) => &mut passed_over,
                true if count <= LARGEST_BATCH => heavy.entry(target).or_default(),
                false if count <= BATCH_PER_CONVERSATION => &mut batch,
                _ => &mut passed_over,
            };
            place.push(queued);
        }
        // A full batch leaves some that it has not looked at.
        self.gathered = self.waiting.len();
        passed_over.into_iter().rev().for_each(|queued| self.waiting.push_front(queued));
        (batch, heavy)
    }

    fn start_shared(&mut self, batch: Vec<QueuedCommand>) {
        if !batch.is_empty() {
            let targets: Vec<_> = batch.iter().map(|queued| queued.info.target).collect();
            self.busy.extend(&targets);
            let task = self.tasks.spawn(commit_shared(self.writers.clone(), batch));
            self.shared.insert(task.id(), (Instant::now(), targets));
        }
    }

    fn start_isolated(&mut self, target: Target, mut commands: Vec<QueuedCommand>) {
        commands.iter_mut().for_each(QueuedCommand::report_isolation);
        let isolation = if self.heavy_until.contains_key(&target) { &self.for_heavy } else { &self.for_light }.clone();
        let task = self.tasks.spawn(async move {
            isolation.commit(commands).await;
            Uncommitted::default()
        });
        self.busy.insert(target);
        self.isolated.insert(task.id(), target);
    }

    fn finish(&mut self, finished: Result<(task::Id, Uncommitted), JoinError>) {
        let (id, Uncommitted { failed, set_aside }) =
            finished.unwrap_or_else(|panic| (panic.id(), Uncommitted::default()));
        let targets = self.shared.remove(&id).map(|(_, targets)| targets).unwrap_or_default();
        for target in targets.iter().chain(&self.isolated.remove(&id)) {
            self.busy.remove(target);
        }

        let heavy = set_aside.iter().filter(|(_, why)| *why == SetAside::Heavy);
        self.heavy_until.extend(heavy.map(|(queued, _)| (queued.info.target, Instant::now() + STAYS_HEAVY)));
        let mut alone = by_target(set_aside.into_iter().map(|(queued, _)| queued));
        let mut failed = by_target(failed);
        if targets.iter().all(|target| *target == targets[0]) {
            alone.append(&mut failed);
        }
        alone.into_iter().for_each(|(target, commands)| self.start_isolated(target, commands));

        self.busy.extend(failed.keys());
        let second_half = failed.split_off(failed.len() / 2);
        let halves = [failed, second_half].into_iter().filter(|half| !half.is_empty());
        self.retries.extend(halves.map(|half| half.into_values().flatten().collect()));
    }
}

async fn commit_shared(writers: Arc<Writers>, mut batch: Vec<QueuedCommand>) -> Uncommitted {
    // The cause of a failure is reported once its command is alone.
    let set_aside = writers.commit(&mut batch, Mode::Shared).await.unwrap_or_default();
    Uncommitted { failed: batch, set_aside }
}

fn by_target(commands: impl IntoIterator<Item = QueuedCommand>) -> ByTarget {
    let mut groups = ByTarget::new();
    commands.into_iter().for_each(|queued| groups.entry(queued.info.target).or_default().push(queued));
    groups
}
