//! Keeps requests under a platform's rate limits.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{pruning::make_room, retry::LONGEST_PAUSE};

/// Background requests leave one in this many of a shared budget's turns for replies.
const RESERVED_ONE_IN: usize = 5;

tokio::task_local! {
    static BECOMES_URGENT: CancellationToken;
}

/// The requests of `work` give way to all others, until `becomes_urgent` is cancelled.
pub(crate) async fn in_background<T>(becomes_urgent: CancellationToken, work: impl Future<Output = T>) -> T {
    BECOMES_URGENT.scope(becomes_urgent, work).await
}

/// At most this many requests in any such span.
#[derive(Clone, Copy)]
pub struct Rate(pub usize, pub Duration);

pub struct RateLimiter<K> {
    budgets: Mutex<HashMap<K, Budget>>,
}

struct Budget {
    slots: Option<Arc<Semaphore>>,
    /// A background request needs one of these as well.
    background_slots: Option<Arc<Semaphore>>,
    held_until: Instant,
}

/// Keep it until the request has been answered. Only then is it sure to have arrived, so its span counts
/// from then, and no delay on the way can bunch requests together.
#[must_use]
pub struct Turn {
    _answered: Option<oneshot::Sender<()>>,
}

impl<K> Default for RateLimiter<K> {
    fn default() -> Self {
        Self { budgets: Mutex::default() }
    }
}

impl<K: Clone + Eq + Hash> RateLimiter<K> {
    /// Waits until a request fits `rate`, and no pause is in force. A key always has the same rate.
    pub async fn turn(&self, key: &K, rate: Option<Rate>) -> Turn {
        self.turn_with(key, rate, None).await
    }

    /// [`Self::turn`], for the budget that all chats share. Background requests never use all of it.
    pub async fn shared_turn(&self, key: &K, rate: Option<Rate>) -> Turn {
        let mut background_slot = None;
        if let Some(Rate(limit, _)) = rate {
            let fresh = || Arc::new(Semaphore::new(limit - limit / RESERVED_ONE_IN));
            let slots = self.with(key, |budget| budget.background_slots.get_or_insert_with(fresh).clone());
            if let Ok(becomes_urgent) = BECOMES_URGENT.try_with(Clone::clone) {
                let slot = becomes_urgent.run_until_cancelled(slots.clone().acquire_owned());
                background_slot = slot.await.and_then(Result::ok);
            }
            // A reply takes one too if it can, so that the whole reserve is free when a burst begins.
            background_slot = background_slot.or_else(|| slots.try_acquire_owned().ok());
        }
        self.turn_with(key, rate, background_slot).await
    }

    async fn turn_with(&self, key: &K, rate: Option<Rate>, background_slot: Option<OwnedSemaphorePermit>) -> Turn {
        let mut slot = None;
        if let Some(rate) = rate {
            slot = self.slots(key, rate).acquire_owned().await.ok();
        }
        while let Some(until) = self.held_until(key) {
            sleep_until(until).await;
        }
        Turn { _answered: slot.zip(rate).map(|(slot, rate)| occupy((slot, background_slot), rate)) }
    }

    /// Takes a turn only if there is one now.
    pub fn try_turn(&self, key: &K, rate: Rate) -> bool {
        self.slots(key, rate).try_acquire_owned().map(|slot| occupy(slot, rate)).is_ok()
    }

    pub fn hold(&self, key: &K, pause: Duration) {
        self.with(key, |budget| budget.held_until = budget.held_until.max(Instant::now() + pause.min(LONGEST_PAUSE)));
    }

    fn held_until(&self, key: &K) -> Option<Instant> {
        self.budgets.lock().get(key).map(|budget| budget.held_until).filter(|until| *until > Instant::now())
    }

    fn slots(&self, key: &K, Rate(limit, _): Rate) -> Arc<Semaphore> {
        self.with(key, |budget| budget.slots.get_or_insert_with(|| Arc::new(Semaphore::new(limit))).clone())
    }

    fn with<T>(&self, key: &K, change: impl FnOnce(&mut Budget) -> T) -> T {
        let (mut budgets, now) = (self.budgets.lock(), Instant::now());
        make_room(&mut budgets, key, |it| {
            it.held_until > now || it.slots.as_ref().is_some_and(|slots| Arc::strong_count(slots) > 1)
        });
        change(budgets.entry(key.clone()).or_insert(Budget { slots: None, background_slots: None, held_until: now }))
    }
}

/// Frees the slot one span after the sender is dropped. A request that hangs must not keep it from others for long.
fn occupy(slot: impl Send + 'static, Rate(_, span): Rate) -> oneshot::Sender<()> {
    let (answered, answer) = oneshot::channel();
    tokio::spawn(async move {
        let _ = timeout(3 * span, answer).await;
        sleep(span).await;
        drop(slot);
    });
    answered
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const RATE: Rate = Rate(2, Duration::from_secs(3600));

    #[tokio::test]
    async fn each_key_has_a_budget_of_its_own() {
        let limiter = RateLimiter::default();
        assert_eq!([1, 1, 1, 2].map(|key| limiter.try_turn(&key, RATE)), [true, true, false, true]);
    }

    #[tokio::test]
    async fn background_requests_leave_turns_for_replies() {
        let (limiter, rate) = (RateLimiter::default(), Some(Rate(10, RATE.1)));
        let background = |urgent| in_background(urgent, limiter.shared_turn(&0, rate));
        let turns: Vec<_> = std::iter::from_fn(|| background(CancellationToken::new()).now_or_never()).collect();
        assert_eq!(turns.len(), 8);
        assert!(limiter.shared_turn(&0, rate).now_or_never().is_some());

        let urgent = CancellationToken::new();
        let mut waiting = std::pin::pin!(background(urgent.clone()));
        assert!(waiting.as_mut().now_or_never().is_none());
        urgent.cancel();
        assert!(waiting.now_or_never().is_some());
    }

    #[tokio::test]
    async fn a_burst_that_follows_replies_leaves_the_whole_reserve() {
        let (limiter, rate) = (RateLimiter::default(), Some(Rate(10, RATE.1)));
        let reply = || limiter.shared_turn(&0, rate).now_or_never();
        let background = || in_background(CancellationToken::new(), limiter.shared_turn(&0, rate)).now_or_never();
        let _earlier = [reply(), reply(), reply()];
        assert_eq!([std::iter::from_fn(background).count(), std::iter::from_fn(reply).count()], [5, 2]);
    }

    #[test]
    fn idle_keys_are_forgotten() {
        let limiter = RateLimiter::default();
        limiter.hold(&0, Duration::MAX);
        (1..10_000).for_each(|key| limiter.hold(&key, Duration::ZERO));
        assert!(limiter.budgets.lock().len() < 100);
        assert!(limiter.held_until(&0).is_some());
    }
}
