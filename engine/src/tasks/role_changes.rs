//! Going through the open tasks after people or roles have changed, even if that was while Baton was down.

use std::{collections::HashSet, sync::Arc};

use baton_core::{
    machine::ReviewTask,
    people::Directory,
    task::{FetchedRoles, Task},
};
use chrono::{DateTime, Utc};
use futures::future::try_join_all;

use super::sql;
use crate::{
    error::Result,
    runtime::{
        self, Engine,
        service::{self, Alarm, Service},
    },
};

const PAGE: usize = 128;

pub(crate) fn start(engine: &Engine) {
    service::spawn(engine, RoleChanges::default());
}

#[derive(Default)]
struct RoleChanges {
    /// The one that the review under way, or the latest, went by.
    directory: Arc<Directory>,
    review: Option<Review>,
}

#[derive(Default)]
struct Review {
    after: Option<Task>,
    /// Admins are told once of each set of roles, however many of its tasks are stranded.
    alerted: HashSet<Vec<String>>,
}

impl Service for RoleChanges {
    const NAME: &str = "role_changes";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.role_changes
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        let (pool, directory, began) = (&engine.service_pool, engine.directory(), engine.clock.now());
        if !Arc::ptr_eq(&directory, &self.directory) {
            let is_reviewed = runtime::directory_sql::is_reviewed(pool, directory.fingerprint()).await?;
            self.review = (!is_reviewed || self.review.is_some()).then(Review::default);
            self.directory = directory.clone();
        }
        let Some(review) = &mut self.review else { return Ok(None) };
        let mut page = sql::open_after(pool, review.after.as_ref(), PAGE).await?;
        let mut reviews = Vec::new();
        for task in page.iter().filter(|task| task.needs_review(&directory, &FetchedRoles::new())) {
            let alerts_admins =
                !task.stranded && task.lacks_deciders(&directory) && review.alerted.insert(task.roles.clone());
            reviews.push(engine.queue(ReviewTask { task: task.id, alerts_admins }).await);
        }
        try_join_all(reviews).await?;
        if let Some(last) = page.pop() {
            review.after = Some(last);
            // It rests for as long as the page took.
            return Ok(Some(engine.clock.now() + (engine.clock.now() - began)));
        }
        runtime::directory_sql::note_reviewed(pool, directory.fingerprint()).await?;
        self.review = None;
        Ok(None)
    }
}
