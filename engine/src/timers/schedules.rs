//! Starting a run for each slot of a schedule. Every process tries, and the start's receipt makes it one run.

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    ids::{self, RunId},
    machine::Start,
    pipeline::{Bundle, Catalog, ScheduleTrigger, Trigger},
};
use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::schedules_sql;
use crate::{
    error::Result,
    runtime::{
        Engine,
        service::{self, Alarm, Service},
    },
};

pub(crate) fn start(engine: &Engine) {
    service::spawn(engine, Schedules { catalog: Arc::default(), last_slots: HashMap::new() });
}

struct Schedules {
    /// The one that `last_slots` was read for.
    catalog: Arc<Catalog>,
    last_slots: HashMap<Uuid, DateTime<Utc>>,
}

fn schedules(catalog: &Catalog) -> Vec<(Uuid, &Arc<Bundle>, &ScheduleTrigger)> {
    let schedules = catalog.triggers().filter_map(|(bundle, trigger)| match trigger {
        Trigger::Schedule(it) => Some((ids::derive(&[&bundle.root().name, &it.identity()]), bundle, it)),
        _ => None,
    });
    schedules.collect()
}

impl Service for Schedules {
    const NAME: &str = "schedules";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.schedules
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        let (catalog, now, pool) = (engine.catalog(), engine.clock.now(), &engine.service_pool);
        let schedules = schedules(&catalog);
        if !Arc::ptr_eq(&catalog, &self.catalog) {
            self.last_slots = last_slots(engine, &catalog).await?;
            self.catalog = catalog.clone();
        }
        let mut upcoming = Vec::new();
        for (id, bundle, schedule) in schedules {
            let last = self.last_slots.entry(id).or_insert(now);
            if let Some(slot) = latest_slot(schedule, *last, now) {
                let once = Some(format!("schedule {id} {}", slot.timestamp()));
                let start = Start {
                    once,
                    key: schedule.key.clone(),
                    ..Start::new(RunId(Uuid::now_v7()), bundle, "schedule", Default::default())
                };
                engine.submit(start).await?;
                schedules_sql::note_slot(pool, id, slot).await?;
                *last = slot;
            }
            upcoming.extend(schedule.next_slot(*last));
        }
        Ok(upcoming.into_iter().min())
    }
}

impl Engine {
    /// The soonest slot of any schedule that has not been started yet; in the past if one is due.
    pub async fn next_slot(&self) -> Result<Option<DateTime<Utc>>> {
        let catalog = self.catalog();
        let last_slots = last_slots(self, &catalog).await?;
        Ok(schedules(&catalog).iter().filter_map(|(id, _, it)| it.next_slot(*last_slots.get(id)?)).min())
    }
}

async fn last_slots(engine: &Engine, catalog: &Catalog) -> Result<HashMap<Uuid, DateTime<Utc>>> {
    let ids: Vec<_> = schedules(catalog).iter().map(|(id, ..)| *id).collect();
    Ok(schedules_sql::adopt(&engine.service_pool, &ids, engine.clock.now()).await?.into_iter().collect())
}

/// The latest slot after `last` that has come. It looks back in widening steps, as an outage may span millions.
fn latest_slot(schedule: &ScheduleTrigger, last: DateTime<Utc>, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    schedule.next_slot(last).filter(|slot| *slot <= now)?;
    let starts = [TimeDelta::hours(3), TimeDelta::days(40)].map(|back| last.max(now - back));
    starts.into_iter().chain([last]).find_map(|start| {
        std::iter::successors(schedule.next_slot(start), |slot| schedule.next_slot(*slot))
            .take_while(|slot| *slot <= now)
            .last()
    })
}
