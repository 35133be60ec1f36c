//! Handing each run the requests that its key has gathered, which other conversations have committed.

use std::collections::HashMap;

use baton_core::{machine::AddRequests, pipeline::JoinedRequest};
use chrono::{DateTime, Utc};
use futures::future::join_all;

use super::requests_sql;
use crate::{
    error::{Error, Result},
    runtime::{
        Engine,
        service::{self, Alarm, Service},
    },
};

const AT_ONCE: i64 = 1_000;

pub(crate) fn start(engine: &Engine) {
    service::spawn(engine, Requests);
}

struct Requests;

impl Service for Requests {
    const NAME: &str = "requests";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.requests
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        let mut by_run = HashMap::<_, Vec<_>>::new();
        for (run, request) in requests_sql::oldest(&engine.service_pool, AT_ONCE).await? {
            by_run.entry(run).or_default().push(request.0);
        }
        let is_idle = by_run.is_empty();
        let add = |(run, requests): (_, Vec<JoinedRequest>)| async move {
            let ids: Vec<_> = requests.iter().map(|request| request.id).collect();
            match engine.submit(AddRequests { run, requests }).await {
                Ok(()) | Err(Error::Refused(_)) => Ok(requests_sql::delete(&engine.service_pool, &ids).await?),
                Err(error) => Err(error),
            }
        };
        join_all(by_run.into_iter().map(add)).await.into_iter().collect::<Result<()>>()?;
        Ok((!is_idle).then(|| engine.clock.now()))
    }
}
