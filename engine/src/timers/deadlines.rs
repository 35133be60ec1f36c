//! Waking the conversations in which something is due.

use std::{collections::HashSet, time::Duration};

use baton_core::{ids::ConversationId, machine::FireTimers};
use chrono::{DateTime, Utc};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::deadlines_sql;
use crate::{
    error::Result,
    events::delivery,
    runtime::{
        Engine,
        service::{self, Alarm, Service},
    },
};

const PAGE: usize = 512;
/// A wake that takes longer is left to finish by itself, so that it delays no other.
const PATIENCE: Duration = Duration::from_millis(25);

pub(crate) fn start(engine: &Engine) {
    service::spawn(engine, Timers::default());
}

#[derive(Default)]
struct Timers {
    /// After an outage, events that came in time are delivered before deadlines are looked at.
    caught_up: bool,
    waking: HashSet<ConversationId>,
    /// Each gives its conversation, and whether it was committed.
    wakes: FuturesUnordered<BoxFuture<'static, (ConversationId, bool)>>,
}

impl Service for Timers {
    const NAME: &str = "timers";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.timers
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        if !std::mem::take(&mut self.caught_up) {
            // An event that cannot be delivered is the event service's to report, and must not stop timers.
            let _ = delivery::Events::default().deliver_some(engine).await;
        }
        let now = engine.clock.now();
        let soonest =
            deadlines_sql::soonest(&engine.service_pool, now, PAGE, &Vec::from_iter(self.waking.clone())).await?;
        self.caught_up = true;
        for &(conversation, at) in &soonest {
            if at <= now && !self.waking.contains(&conversation) {
                let wake = engine.queue(FireTimers(conversation)).await;
                self.waking.insert(conversation);
                self.wakes.push(wake.map(move |reply| (conversation, reply.is_ok())).boxed());
            }
        }
        let mut woke_any = false;
        while let Ok(Some((conversation, woke))) = tokio::time::timeout(PATIENCE, self.wakes.next()).await {
            self.waking.remove(&conversation);
            woke_any |= woke;
        }
        let next = soonest.iter().map(|(_, at)| *at).filter(|at| *at > now).min();
        Ok(if woke_any || !self.wakes.is_empty() { Some(now) } else { next })
    }
}
