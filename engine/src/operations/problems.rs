//! What needs an admin: stuck tasks, failed runs and undelivered messages.

use baton_core::{Refusal, audit::NewAuditEntry, ids::RunId, named_enum, task::Task};
use chrono::{DateTime, Utc};

use crate::{
    audit,
    error::Result,
    outbox::{self, Undelivered},
    runs::{self, RunQuery, RunRow},
    runtime::{Changes, Client},
    tasks::{self, COUNT_LIMIT, Counts, TaskQuery, View},
    timeline::sql,
};

/// Of each kind. More come into view as these are dealt with.
const SHOWN: usize = COUNT_LIMIT as usize;

#[derive(Clone, Debug)]
pub struct Problems {
    pub tasks: Vec<Task>,
    pub runs: Vec<RunRow>,
    pub undelivered: Vec<Undelivered>,
    pub knowledge: Vec<crate::knowledge::KnowledgeProblem>,
}

named_enum! {
    pub enum Resolution {
        Retry = "retry",
        Dismiss = "dismiss",
    }
}

impl Client {
    pub async fn problems(&self) -> Result<Problems> {
        let viewer = &self.admin()?;
        let runs = self.run_rows(&RunQuery { problems: true, limit: Some(SHOWN), ..RunQuery::default() }).await?;
        let tasks = self.tasks(&TaskQuery { limit: Some(SHOWN), ..TaskQuery::of(View::Problems) }).await?;
        let listed = outbox::undelivered_sql::page(&self.engine.pool, i64::MAX, SHOWN).await?;
        let mut undelivered = self.without_barred_cards(listed).await?;
        let place = |failure: &Undelivered| Some((failure.conversation_id, failure.seq?));
        let unreadable = sql::barred(&self.engine.pool, viewer, undelivered.iter().filter_map(place).collect()).await?;
        for failure in &mut undelivered {
            if place(failure).is_some_and(|place| unreadable.contains(&place)) {
                failure.text.clear();
            }
        }
        let knowledge = self.engine.knowledge_problems().into_iter().take(SHOWN).collect();
        Ok(Problems { knowledge, tasks: tasks.map(|found| found.task).items, runs: runs.items, undelivered })
    }

    /// A card's text is its task's title, and an admin whom the task excludes must not keep it from the others either.
    async fn without_barred_cards(&self, mut listed: Vec<Undelivered>) -> Result<Vec<Undelivered>> {
        let viewer = self.admin()?;
        let cards: Vec<_> = listed.iter().filter_map(|failure| failure.task_id).collect();
        let mut barred = tasks::sql::by_ids(&self.engine.pool, &cards).await?;
        barred.retain(|task| !task.is_visible_to(&viewer));
        listed.retain(|failure| !barred.iter().any(|task| Some(task.id) == failure.task_id));
        Ok(listed)
    }

    /// Takes a failed run off the list of problems, unless it has ended anew since `seen_end`. It can still be retried.
    pub async fn dismiss_run(&self, id: RunId, seen_end: Option<DateTime<Utc>>) -> Result<()> {
        self.admin()?;
        let mut change = self.engine.pool.begin().await?;
        let ended = runs::list_sql::dismiss(&mut *change, id).await?.ok_or_else(|| Refusal::no_such("failed run"))?;
        if seen_end.is_some_and(|seen| seen != ended) {
            return Err(Refusal::retried_meanwhile().into());
        }
        let entry = NewAuditEntry::new(self.now(), "run_dismissed", self.by());
        audit::sql::append(&mut *change, &NewAuditEntry { run: Some(id), ..entry }).await?;
        change.commit().await?;
        self.engine.announce(Changes { runs: [id].into(), ..Changes::default() });
        Ok(())
    }

    /// Only for what [`Self::problems`] could list to this admin.
    pub async fn resolve_undelivered(&self, id: i64, resolution: Resolution) -> Result<()> {
        self.admin()?;
        let listed = outbox::undelivered_sql::by_id(&self.engine.pool, id).await?;
        if self.without_barred_cards(listed).await?.is_empty() {
            return Err(Refusal::no_such("undelivered message").into());
        }
        let is_retry = resolution == Resolution::Retry;
        let conversation = Some(self.engine.take_undelivered(id, is_retry).await?);
        let entry =
            NewAuditEntry::new(self.now(), if is_retry { "delivery_retried" } else { "delivery_dismissed" }, self.by());
        Ok(audit::sql::append(&self.engine.pool, &NewAuditEntry { conversation, ..entry }).await?)
    }

    pub async fn counts(&self) -> Result<Counts> {
        let (counts, pool) = (self.task_counts().await?, &self.engine.pool);
        if self.admin().is_err() {
            return Ok(Counts { problems: 0, ..counts });
        }
        let stuck = TaskQuery { limit: Some(SHOWN), ..TaskQuery::of(View::Problems) };
        let stuck = if counts.problems > 0 { self.tasks(&stuck).await?.items.len() as i64 } else { 0 };
        let failures = runs::list_sql::count_problems(pool, COUNT_LIMIT).await?
            + outbox::undelivered_sql::count(pool, SHOWN).await?
            + self.engine.knowledge_problems().len() as i64;
        Ok(Counts { problems: (stuck + failures).min(COUNT_LIMIT), ..counts })
    }
}
