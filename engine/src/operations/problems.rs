//! What needs an admin: stuck tasks, failed runs and undelivered messages.

use baton_core::{
    Refusal,
    audit::NewAuditEntry,
    ids::RunId,
    named_enum,
    people::{Principal, Surface},
    task::Task,
};

use crate::{
    audit,
    db::require_admin,
    error::Result,
    outbox::Undelivered,
    runs::{RunQuery, RunRow, list_sql},
    runtime::{Changes, Engine},
    tasks::{self, COUNT_LIMIT, TaskQuery, View, timeline_sql},
};

/// Of each kind. More come into view as these are dealt with.
const SHOWN: usize = COUNT_LIMIT as usize;

#[derive(Clone, Debug)]
pub struct Problems {
    pub tasks: Vec<Task>,
    pub runs: Vec<RunRow>,
    pub undelivered: Vec<Undelivered>,
}

named_enum! {
    pub enum Resolution {
        Retry = "retry",
        Dismiss = "dismiss",
    }
}

impl Engine {
    pub async fn problems(&self, viewer: &Principal) -> Result<Problems> {
        let runs =
            self.run_rows(viewer, &RunQuery { problems: true, limit: Some(SHOWN), ..RunQuery::default() }).await?;
        let tasks = self.tasks(viewer, &TaskQuery { limit: Some(SHOWN), ..TaskQuery::of(View::Problems) }).await?;
        let mut undelivered = self.undelivered(None, SHOWN).await?;
        // A card's text is its task's title.
        let cards: Vec<_> = undelivered.iter().filter_map(|failure| failure.task_id).collect();
        let mut barred = tasks::sql::by_ids(&self.pool, &cards).await?;
        barred.retain(|task| !task.is_visible_to(viewer));
        undelivered.retain(|failure| !barred.iter().any(|task| Some(task.id) == failure.task_id));
        let place = |failure: &Undelivered| Some((failure.conversation_id, failure.seq?));
        let unreadable =
            timeline_sql::barred(&self.pool, viewer, undelivered.iter().filter_map(place).collect()).await?;
        for failure in &mut undelivered {
            if place(failure).is_some_and(|place| unreadable.contains(&place)) {
                failure.text.clear();
            }
        }
        Ok(Problems { tasks: tasks.map(|found| found.task).items, runs: runs.items, undelivered })
    }

    /// Takes a failed run off the list of problems. It can still be retried.
    pub async fn dismiss_run(&self, viewer: &Principal, surface: Surface, id: RunId) -> Result<()> {
        require_admin(viewer)?;
        let mut change = self.pool.begin().await?;
        if !list_sql::dismiss(&mut *change, id).await? {
            return Err(Refusal::no_such("failed run").into());
        }
        let entry = NewAuditEntry::new(self.clock().now(), "run_dismissed", Some((viewer.who.clone(), surface)));
        audit::sql::append(&mut *change, &NewAuditEntry { run: Some(id), ..entry }).await?;
        change.commit().await?;
        self.announce(Changes { runs: [id].into(), ..Changes::default() });
        Ok(())
    }

    pub async fn resolve_undelivered(
        &self,
        viewer: &Principal,
        surface: Surface,
        id: i64,
        resolution: Resolution,
    ) -> Result<()> {
        require_admin(viewer)?;
        let (action, conversation) = match resolution {
            Resolution::Retry => ("delivery_retried", self.retry_delivery(id).await?),
            Resolution::Dismiss => ("delivery_dismissed", self.dismiss_delivery(id).await?),
        };
        let entry = NewAuditEntry::new(self.clock().now(), action, Some((viewer.who.clone(), surface)));
        Ok(audit::sql::append(&self.pool, &NewAuditEntry { conversation: Some(conversation), ..entry }).await?)
    }

    pub(crate) async fn count_failures(&self) -> Result<i64> {
        Ok(list_sql::count_problems(&self.pool, COUNT_LIMIT).await? + self.undelivered_count(SHOWN).await?)
    }
}
