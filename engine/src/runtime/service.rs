//! What the background services share: each makes a pass, and sleeps until its alarm or the next poll.

use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::watch;

use super::Engine;
use crate::{clock::Clock, error::Result};

/// Work made in this process rings an alarm. The poll finds what another process left behind.
pub(crate) const POLL: Duration = Duration::from_secs(1);
/// A connection can go silent without closing. Passes are safe to repeat, so one that hangs is dropped.
const LONGEST_PASS: Duration = Duration::from_secs(60);

/// Rings at the earliest time that it has been set to.
#[derive(Default)]
pub(crate) struct Alarm(watch::Sender<Option<DateTime<Utc>>>);

impl Alarm {
    pub fn set(&self, time: DateTime<Utc>) {
        self.0.send_if_modified(|set| {
            let earlier = set.is_none_or(|set| time < set);
            *set = if earlier { Some(time) } else { *set };
            earlier
        });
    }

    async fn ring(&self, clock: &Clock, at_latest: DateTime<Utc>) {
        let mut settings = self.0.subscribe();
        loop {
            let time = settings.borrow_and_update().map_or(at_latest, |set| set.min(at_latest));
            tokio::select! {
                () = clock.sleep_until(time) => break,
                _ = settings.changed() => {}
            }
        }
        self.0.send_replace(None);
    }
}

pub(crate) trait Service: Send + 'static {
    const NAME: &str;

    fn alarm(engine: &Engine) -> &Alarm;

    /// Does some of what is due, and says when there will be more.
    fn pass(&mut self, engine: &Engine) -> impl Future<Output = Result<Option<DateTime<Utc>>>> + Send;
}

pub(crate) fn spawn<S: Service>(engine: &Engine, mut service: S) {
    let (tasks, stop, engine) = (&engine.tasks, engine.stop_services.clone(), engine.clone());
    tasks.spawn(stop.run_until_cancelled_owned(async move {
        let mut failing = false;
        loop {
            let passed = tokio::time::timeout(LONGEST_PASS, service.pass(&engine)).await;
            let poll = engine.clock.now() + POLL;
            match &passed {
                Ok(Err(error)) if !failing => tracing::warn!(service = S::NAME, %error, "a pass failed; trying again"),
                Ok(Ok(_)) if failing => tracing::info!(service = S::NAME, "working again"),
                _ => {}
            }
            failing = !matches!(passed, Ok(Ok(_)));
            let next = passed.ok().and_then(Result::ok).flatten();
            S::alarm(&engine).ring(&engine.clock, next.map_or(poll, |next| next.min(poll))).await;
        }
    }));
}
