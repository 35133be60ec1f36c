//! Waking the conversations in which something is due.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::{
    Engine, events,
    service::{self, Alarm, Service},
};
use crate::{
    error::Result,
    machine::Command,
    store::{self, batch::Target},
};

const PAGE: usize = 512;

pub(super) fn start(engine: &Engine) {
    service::spawn(engine, Timers { caught_up: false });
}

struct Timers {
    /// After an outage, events that came in time are delivered before deadlines are looked at.
    caught_up: bool,
}

impl Service for Timers {
    const NAME: &str = "timers";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.timers
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        if !std::mem::take(&mut self.caught_up) {
            // An event that cannot be delivered is the event service's to report, and must not stop timers.
            let _ = events::deliver_some(engine).await;
        }
        let now = engine.clock.now();
        let soonest = store::timers::soonest(&engine.service_pool, now, PAGE).await?;
        self.caught_up = true;
        let due: BTreeSet<_> =
            soonest.iter().filter(|(_, at)| *at <= now).map(|(conversation, _)| *conversation).collect();
        let mut wakes = Vec::new();
        for conversation in due {
            wakes.push(engine.queue(Target::Conversation(conversation), Command::Wake).await);
        }
        let woke_any = futures::future::join_all(wakes).await.iter().any(Result::is_ok);
        Ok(if woke_any { Some(now) } else { soonest.iter().map(|(_, at)| *at).filter(|at| *at > now).min() })
    }
}
