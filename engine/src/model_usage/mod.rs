//! Counting model tokens against the day's limits. A request is charged an estimate before it leaves, so that it counts
//! whatever becomes of it or of this process, and so that requests which leave together cannot all pass a limit. The
//! estimate is corrected when the request is over. Entries that wait together share one transaction.

pub(crate) mod sql;

use std::time::Duration;

use baton_core::call::{Failure, Usage};
use chrono::NaiveDate;
use sqlx::PgPool;
use tokio::sync::{mpsc, oneshot};

use self::sql::{Additions, Payer};
use crate::{clock::Clock, db::connection::patiently};

const ENTRIES_AT_ONCE: usize = 512;

/// How soon after a day's end its users' counts are removed, if no call is made.
const IDLE_CHECK: Duration = Duration::from_secs(600);

/// A connection can go silent without closing, and every model call would wait behind it.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

pub(super) struct Meter(mpsc::UnboundedSender<Entry>);

#[derive(Clone, Copy)]
pub(crate) struct DailyLimits {
    pub per_user: Option<u64>,
    pub total: Option<u64>,
}

/// One request that has been charged for.
#[derive(Clone, Copy)]
pub(super) struct Charge {
    day: NaiveDate,
    payer: Option<Payer>,
    pub estimate: Usage,
}

struct Entry {
    pipeline: String,
    payer: Option<Payer>,
    action: Action,
    done: oneshot::Sender<Result<NaiveDate, Failure>>,
}

enum Action {
    Charge { estimate: Usage, limits: DailyLimits },
    Correct { charge: Charge, used: Usage },
}

impl Meter {
    /// The meter, and the task that must run for it to answer.
    pub fn new(pool: PgPool, clock: Clock) -> (Self, impl Future<Output = ()>) {
        let (entries, queue) = mpsc::unbounded_channel();
        (Self(entries), run(pool, clock, queue))
    }

    /// Fails, and charges nothing, if either limit is reached.
    pub async fn charge(
        &self,
        pipeline: &str,
        payer: Option<Payer>,
        estimate: Usage,
        limits: DailyLimits,
    ) -> Result<Charge, Failure> {
        let day = self.enter(pipeline, payer, Action::Charge { estimate, limits }).await?;
        Ok(Charge { day, payer, estimate })
    }

    pub async fn correct(&self, pipeline: &str, charge: Charge, used: Usage) {
        if let Err(failure) = self.enter(pipeline, charge.payer, Action::Correct { charge, used }).await {
            tracing::warn!(%failure, "a model call stays counted at its estimate");
        }
    }

    async fn enter(&self, pipeline: &str, payer: Option<Payer>, action: Action) -> Result<NaiveDate, Failure> {
        let (done, outcome) = oneshot::channel();
        let _ = self.0.send(Entry { pipeline: pipeline.to_owned(), payer, action, done });
        outcome.await.unwrap_or_else(|_| Err(Failure::not_done("the process is stopping")))
    }
}

async fn run(pool: PgPool, clock: Clock, mut queue: mpsc::UnboundedReceiver<Entry>) {
    let mut cleared_before = None;
    loop {
        let today = clock.now().date_naive();
        let clearing = sql::forget_users_before(&pool, today);
        if cleared_before != Some(today) && in_time(clearing).await.is_ok() {
            cleared_before = Some(today);
        }
        let mut entries = Vec::new();
        if tokio::time::timeout(IDLE_CHECK, queue.recv_many(&mut entries, ENTRIES_AT_ONCE)).await == Ok(0) {
            return;
        }
        // A call that was cancelled meanwhile sends nothing.
        entries.retain(|entry| matches!(entry.action, Action::Correct { .. }) || !entry.done.is_closed());
        // What has come back may make room for what is about to leave.
        entries.sort_by_key(|entry| matches!(entry.action, Action::Charge { .. }));
        if entries.is_empty() {
            continue;
        }
        let outcomes = patiently(|| in_time(record(&pool, clock.now().date_naive(), &entries))).await;
        let outcomes = outcomes.unwrap_or_else(|failure| vec![Err(failure); entries.len()]);
        for (entry, outcome) in entries.into_iter().zip(outcomes) {
            let _ = entry.done.send(outcome);
        }
    }
}

async fn in_time<T>(query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(LONGEST_WAIT, query).await.map_err(std::io::Error::from)?
}

/// Gives, for each entry, the day that it counts for or why it was refused.
async fn record(pool: &PgPool, today: NaiveDate, entries: &[Entry]) -> sqlx::Result<Vec<Result<NaiveDate, Failure>>> {
    let mut change = sql::lock(pool).await?;
    let mut used = sql::used_on(&mut change, today, entries.iter().filter_map(|it| it.payer).collect()).await?;

    let (mut additions, mut charged, mut outcomes) = (Additions::default(), Vec::new(), Vec::new());
    for Entry { pipeline, payer, action, .. } in entries {
        let (day, before, after) = match *action {
            Action::Correct { charge, used } => (charge.day, charge.estimate, used),
            Action::Charge { estimate, limits } => {
                let spent = |limit: Option<u64>, by| limit.filter(|limit| used[&by].max(0).cast_unsigned() >= *limit);
                let refusal = match (payer.and_then(|_| spent(limits.per_user, *payer)), spent(limits.total, None)) {
                    (Some(allowance), _) => Some(allowance_spent(allowance)),
                    (None, budget) => budget.map(budget_spent),
                };
                if let Some(refusal) = refusal {
                    outcomes.push(Err(refusal));
                    continue;
                }
                charged.extend(*payer);
                (today, Usage::default(), estimate)
            }
        };
        let input = after.input_tokens.cast_signed() - before.input_tokens.cast_signed();
        let output = after.output_tokens.cast_signed() - before.output_tokens.cast_signed();
        let sums = additions.by_pipeline.entry((day, pipeline)).or_default();
        *sums = (sums.0 + input, sums.1 + output);
        if let Some(payer) = payer {
            *additions.by_payer.entry((day, *payer)).or_default() += input + output;
        }
        for whose in [None].into_iter().chain(payer.map(Some)).filter(|_| day == today) {
            *used.entry(whose).or_default() += input + output;
        }
        outcomes.push(Ok(day));
    }
    sql::add(&mut change, &additions, &charged).await?;
    change.commit().await.map(|()| outcomes)
}

fn allowance_spent(tokens: u64) -> Failure {
    Failure::permanent(format!(
        "{}; raise `limits.daily_tokens_per_user` in baton.yaml from {tokens}, or wait for 00:00 UTC",
        Failure::ALLOWANCE_SPENT
    ))
}

fn budget_spent(tokens: u64) -> Failure {
    Failure::permanent(format!(
        "today's budget of {tokens} tokens is spent; raise `daily_tokens` in baton.yaml, or wait for 00:00 UTC"
    ))
}
