//! Keeps requests under a platform's rate limits, and retries those that fail in passing.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::platform::Failure;

/// No platform asks for a longer pause, so a greater figure is a fault and must not silence a chat for good.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// At most this many requests in any such span.
#[derive(Clone, Copy)]
pub struct Rate(pub usize, pub Duration);

pub struct Pacer<K> {
    budgets: Mutex<HashMap<K, Budget>>,
}

struct Budget {
    /// When the latest requests leave, or left.
    turns: VecDeque<Instant>,
    held_until: Instant,
    forgotten_at: Instant,
}

impl<K> Default for Pacer<K> {
    fn default() -> Self {
        Self { budgets: Mutex::default() }
    }
}

impl<K: Clone + Eq + Hash> Pacer<K> {
    /// Waits until a request fits `rate`, and no pause is in force.
    pub async fn turn(&self, key: &K, rate: Option<Rate>) {
        if let Some(rate) = rate {
            let at = self.with(key, |budget| budget.take(budget.next_turn(rate), rate));
            if at > Instant::now() {
                sleep_until(at).await;
            }
        }
        while let Some(until) = self.held_until(key) {
            sleep_until(until).await;
        }
    }

    /// Takes a turn only if there is one now.
    pub fn try_turn(&self, key: &K, rate: Rate) -> bool {
        self.with(key, |budget| {
            let at = budget.next_turn(rate);
            (at <= Instant::now()).then(|| budget.take(at, rate)).is_some()
        })
    }

    pub fn hold(&self, key: &K, pause: Duration) {
        self.with(key, |budget| {
            budget.held_until = budget.held_until.max(Instant::now() + pause.min(LONGEST_PAUSE));
            budget.forgotten_at = budget.forgotten_at.max(budget.held_until);
        });
    }

    fn held_until(&self, key: &K) -> Option<Instant> {
        self.budgets.lock().get(key).map(|budget| budget.held_until).filter(|until| *until > Instant::now())
    }

    fn with<T>(&self, key: &K, change: impl FnOnce(&mut Budget) -> T) -> T {
        let (mut budgets, now) = (self.budgets.lock(), Instant::now());
        // Clearing out whenever the map would have to grow keeps it as small as the set of busy chats.
        if budgets.len() == budgets.capacity() && !budgets.contains_key(key) {
            budgets.retain(|_, budget| budget.forgotten_at > now);
            let busy = budgets.len();
            budgets.reserve(busy);
        }
        change(budgets.entry(key.clone()).or_insert(Budget {
            turns: VecDeque::new(),
            held_until: now,
            forgotten_at: now,
        }))
    }
}

impl Budget {
    fn next_turn(&self, Rate(limit, span): Rate) -> Instant {
        let earliest = self.held_until.max(Instant::now());
        self.turns.front().filter(|_| self.turns.len() >= limit).map_or(earliest, |oldest| earliest.max(*oldest + span))
    }

    fn take(&mut self, at: Instant, Rate(limit, span): Rate) -> Instant {
        if self.turns.len() >= limit {
            self.turns.pop_front();
        }
        self.turns.push_back(at);
        self.forgotten_at = self.forgotten_at.max(at + span);
        at
    }
}

/// How long to wait after this many failures in a row.
pub fn backoff(failures: u32) -> Duration {
    let full = FIRST_RETRY.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(LONGEST_RETRY);
    full.mul_f64(rand::random_range(0.75..=1.0))
}

/// Makes a request up to `tries` times, for as long as it fails in passing.
pub async fn persist<T, F>(tries: u32, mut request: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mut failures = 0;
    loop {
        failures += 1;
        match request().await {
            Err(Failure::Wait(pause)) if failures < tries => sleep(pause.min(LONGEST_PAUSE)).await,
            Err(Failure::Passing(_)) if failures < tries => sleep(backoff(failures)).await,
            outcome => return outcome,
        }
    }
}

/// Makes a call on the engine until it is answered. Through a shutdown it never returns,
/// so that what was not committed is never taken for handled.
pub async fn insist<T, F>(mut call: impl FnMut() -> F) -> baton_engine::Result<T>
where
    F: Future<Output = baton_engine::Result<T>>,
{
    let mut failures = 0;
    loop {
        failures += 1;
        match call().await {
            Err(baton_engine::Error::Stopped) => std::future::pending().await,
            Err(error) if error.is_outage() => sleep(backoff(failures).min(Duration::from_secs(2))).await,
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: Rate = Rate(2, Duration::from_secs(3600));

    #[test]
    fn each_key_has_a_budget_of_its_own() {
        let pacer = Pacer::default();
        assert_eq!([1, 1, 1, 2].map(|key| pacer.try_turn(&key, RATE)), [true, true, false, true]);
        pacer.hold(&2, Duration::MAX);
        assert!(!pacer.try_turn(&2, RATE));
    }

    #[test]
    fn idle_keys_are_forgotten() {
        let pacer = Pacer::default();
        pacer.hold(&0, RATE.1);
        (1..10_000).for_each(|key| pacer.hold(&key, Duration::ZERO));
        assert!(pacer.budgets.lock().len() < 100);
        assert!(!pacer.try_turn(&0, RATE));
    }
}
