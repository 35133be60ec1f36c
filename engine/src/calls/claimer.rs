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
/// How soon a process that has no room for a call that is due looks again.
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
        let (pool, slots, began) = (&engine.service_pool, &engine.calls.slots, Instant::now());
        // Asked first, because it is this that waits while the database is away.
        let queues = sql::queues(pool).await?;
        if self.last_claim.elapsed() > RENEWAL {
            self.patient_until = Instant::now() + RENEWAL + service::POLL;
        }
        let room = if Instant::now() >= self.patient_until { slots.free().min(CLAIMED_AT_ONCE) } else { 0 };
        let lapsed = sql::claim_lapsed(pool, room).await?;
        // Only now, because a database that is read-only answers the question above and renews no lease.
        self.last_claim = Instant::now();
        let mut claimed_any = !lapsed.is_empty();
        for claimed in lapsed {
            take_on(engine, claimed, true, began).await?;
        }

        let now = engine.clock.now();
        for (service, _) in queues.iter().filter(|(_, due)| *due <= now) {
            let ((room, except), began) = (slots.room_for(*service), Instant::now());
            if room > 0 {
                for claimed in sql::claim_due(pool, *service, now, room.min(CLAIMED_AT_ONCE), &except).await? {
                    claimed_any = true;
                    take_on(engine, claimed, false, began).await?;
                }
            }
        }
        let next = queues.iter().map(|(_, due)| if *due <= now { now + WHILE_FULL } else { *due }).min();
        Ok(if claimed_any { Some(now) } else { next })
    }
}

/// Makes a call whose lease began no earlier than `leased`. If an earlier lease has `lapsed`, it may have been made.
async fn take_on(engine: &Engine, claimed: Claimed, lapsed: bool, leased: Instant) -> Result<()> {
    let Claimed { id, run_id, conversation_id, attempt, body } = claimed;
    let Ok(call) = serde_json::from_str::<Call>(&body) else {
        if let Some(conversation) = conversation_id {
            let reason = "its stored call cannot be read".into();
            engine.submit(Abort { conversation, run: Some(run_id), reason }).await?;
        }
        return Ok(sql::discard(&engine.service_pool, id).await?);
    };
    let slot = engine.calls.slots.take(&call);
    if lapsed && (!call.order.repeatable || attempt > MOST_LEASES) {
        let lost = Failure::unknown("the process that was making the call stopped before it had an answer");
        spawn_call(engine, call, slot, attempt, Some(lost));
    } else {
        dispatch(engine, call, slot, attempt, leased);
    }
    Ok(())
}
