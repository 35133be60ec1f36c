//! Taking on the calls that no process holds: retries that have come due, overflow, and those of a dead process.

use std::time::{Duration, Instant};

use baton_core::{
    call::Failure,
    machine::{Abort, Call},
};
use chrono::{DateTime, Utc};

use super::{
    RENEWAL, dispatch,
    execute::spawn_call,
    sql::{self, Claimed},
};
use crate::{
    error::Result,
    runtime::{
        Engine,
        service::{self, Alarm, Service},
    },
};

/// A call that has outlived this many processes may be what kills them.
const MOST_LEASES: i32 = 20;
const CLAIMED_AT_ONCE: usize = 256;
/// How soon a process that has no room for calls looks again.
const WHILE_FULL: Duration = Duration::from_millis(20);

pub(super) fn start(engine: &Engine) {
    service::spawn(engine, Claimer { last_claim: Instant::now(), patient_until: Instant::now() });
}

struct Claimer {
    last_claim: Instant,
    /// No lease could be renewed during an outage, so after one their holders get time to do that.
    patient_until: Instant,
}

impl Service for Claimer {
    const NAME: &str = "calls";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.calls.alarm
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        let (pool, began) = (&engine.service_pool, Instant::now());
        let room = engine.room_for_calls().min(CLAIMED_AT_ONCE);
        if room == 0 {
            return Ok(Some(engine.clock.now() + WHILE_FULL));
        }
        // Asked first, because it is this that waits while the database is away.
        let next_due = sql::next_due(pool).await?;
        if self.last_claim.elapsed() > RENEWAL {
            self.patient_until = Instant::now() + RENEWAL + service::POLL;
        }
        let claimed = sql::claim(pool, engine.clock.now(), room, Instant::now() >= self.patient_until).await?;
        // Only now, because a database that is read-only answers the question above and renews no lease.
        self.last_claim = Instant::now();
        let more = !claimed.is_empty();
        for Claimed { id, run_id, conversation_id, attempt, lapsed, body } in claimed {
            match serde_json::from_str::<Call>(&body) {
                Ok(call) if lapsed && (!call.order.repeatable || attempt > MOST_LEASES) => {
                    let lost = Failure::unknown("the process that was making the call stopped before it had an answer");
                    spawn_call(engine, call, attempt, Some(lost));
                }
                Ok(call) => dispatch(engine, call, attempt, began),
                Err(_) => {
                    if let Some(conversation) = conversation_id {
                        engine
                            .submit(Abort {
                                conversation,
                                run: Some(run_id),
                                reason: "its stored call cannot be read".into(),
                            })
                            .await?;
                    }
                    sql::discard(pool, id).await?;
                }
            }
        }
        Ok(if more { Some(engine.clock.now()) } else { next_due })
    }
}
