//! What a pipeline's own tests need of the engine, on a throwaway database.

mod sql;

use std::time::Duration;

use baton_core::{chat::Message, machine::RunView, task::Task};
use chrono::{DateTime, Utc};
use url::Url;
use uuid::Uuid;

use crate::{
    error::{Error, Result},
    runtime::Engine,
};

/// All that has happened, each kind oldest first.
pub struct Snapshot {
    /// Without children.
    pub runs: Vec<RunView>,
    pub open_tasks: Vec<Task>,
    pub open_tickets: usize,
    pub sent: Vec<Message>,
}

impl Engine {
    /// Makes an empty database beside the one at `url`, and gives its URL.
    pub async fn create_sibling_database(url: &str) -> Result<String> {
        let name = format!("test_{}", Uuid::new_v4().simple());
        sql::create_database(url, &name).await?;
        let mut url = parse(url)?;
        url.set_path(&name);
        Ok(url.into())
    }

    /// Removes the `sibling` that [`Self::create_sibling_database`] made beside `url`.
    pub async fn drop_sibling_database(url: &str, sibling: &str) -> Result<()> {
        Ok(sql::drop_database(url, parse(sibling)?.path().trim_start_matches('/')).await?)
    }

    /// Waits until nothing is left to do at the clock's present time, and says when there next will be,
    /// schedules aside.
    pub async fn idle(&self) -> Result<Option<DateTime<Utc>>> {
        loop {
            let next = sql::next_work(&self.pool).await?;
            if next.is_none_or(|next| next > self.clock.now()) {
                return Ok(next);
            }
            let _ = tokio::time::timeout(Duration::from_millis(5), self.changes().recv()).await;
        }
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        let pool = &self.pool;
        let (runs, open_tasks) = (sql::root_runs(pool).await?, sql::open_tasks(pool).await?);
        Ok(Snapshot {
            runs,
            open_tasks,
            open_tickets: sql::open_tickets(pool).await?,
            sent: sql::sent_messages(pool).await?,
        })
    }

    /// Whether any call is yet to be answered. When the engine is idle, it is one that waits to be tried again.
    pub async fn has_calls(&self) -> Result<bool> {
        Ok(sql::has_calls(&self.pool).await?)
    }
}

fn parse(url: &str) -> Result<Url> {
    Url::parse(url).map_err(|error| Error::Internal(format!("the database's URL: {error}")))
}
