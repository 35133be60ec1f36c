//! Reading what runs did, and playing them again on today's pipelines. The database is only read.

mod context;
mod judge;
mod play;
mod report;
mod sql;

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    Refusal,
    call::Usage,
    ids::{ConversationId, RunId},
    people::{Directory, Roles},
    pipeline::Cause,
    recording::{RecordedRun, Recording, What},
};
use chrono::{DateTime, Utc};
use sqlx::PgPool;

pub use self::{
    play::Player,
    report::{Change, Judgement, Played, Report, Stop, Verdict},
};
use crate::{conversations::Feedback, db::connection, error::Result, runtime::Engine, runtime::directory_sql};

/// A connection to a project's database that cannot change it.
#[derive(Clone)]
pub struct Records {
    pool: PgPool,
}

pub struct Selection {
    pub since: DateTime<Utc>,
    pub pipeline: Option<String>,
    /// Only the conversations in which a message was rated so.
    pub feedback: Option<Feedback>,
    /// The most conversations, of which the latest are taken.
    pub limit: Option<usize>,
}

impl Records {
    pub async fn open(url: &str) -> Result<Self> {
        Ok(Self { pool: connection::reading_pool(&connection::options(url)?).await? })
    }

    pub async fn close(self) {
        self.pool.close().await;
    }

    pub async fn directory(&self, roles: Roles) -> Result<Directory> {
        Ok(directory_sql::read(&mut *self.pool.acquire().await?, Arc::new(roles)).await?)
    }

    /// The runs of each conversation, without their children.
    pub async fn select(&self, selection: &Selection) -> Result<Vec<Vec<RunId>>> {
        Ok(sql::select(&self.pool, selection).await?)
    }

    /// What these runs and their children used at the time.
    pub async fn usage(&self, runs: &[RunId]) -> Result<Usage> {
        Ok(sql::usage(&self.pool, runs).await?)
    }

    /// Of the run that `run` belongs to, be that itself or an ancestor.
    pub async fn recording_of(&self, run: RunId) -> Result<Recording> {
        let root = crate::runs::sql::root_of(&self.pool, run).await?;
        Ok(self.recordings(root.as_slice()).await?.pop().ok_or_else(|| Refusal::no_such("run"))?)
    }

    /// In the order of `roots`, as they all stood at one moment.
    pub async fn recordings(&self, roots: &[RunId]) -> Result<Vec<Recording>> {
        let mut db = self.pool.begin_with("begin isolation level repeatable read").await?;
        let rows = sql::families(&mut db, roots).await?;
        let (runs, mut homes): (Vec<_>, Vec<_>) = rows.iter().map(|row| (row.id, row.conversation_id)).unzip();
        homes.sort();
        homes.dedup();
        let mut steps = grouped(sql::steps(&mut db, &runs).await?);
        let mut tasks = grouped(sql::tasks(&mut db, &homes).await?.into_iter().map(|task| (task.run_id, task)));
        let messages = grouped(sql::messages(&mut db, &homes).await?.into_iter().map(|it| (it.conversation_id, it)));
        let messages: HashMap<ConversationId, _> = messages.into_iter().map(|(id, all)| (id, Arc::new(all))).collect();

        let mut families = grouped(rows.into_iter().map(|row| (row.root, row)));
        let mut recordings = Vec::new();
        for family in roots.iter().filter_map(|root| families.remove(root)) {
            let (conversation, definition) = (family[0].conversation_id, family[0].definition_id);
            let mut own_tasks = Vec::from_iter(family.iter().filter_map(|row| tasks.remove(&row.id)).flatten());
            own_tasks.sort_by_key(|task| task.id);
            let runs = family.into_iter().map(|row| RecordedRun {
                steps: steps.remove(&row.id).unwrap_or_default(),
                id: row.id,
                parent: row.parent_id,
                pipeline: row.pipeline,
                key: row.key,
                status: row.status,
                output: row.output,
            });
            let messages = messages.get(&conversation).cloned().unwrap_or_default();
            let mut recording = Recording {
                conversation,
                definition,
                runs: runs.collect(),
                messages,
                tasks: own_tasks,
                events: HashMap::new(),
            };
            let events = Vec::from_iter(recording.entries().iter().filter_map(|entry| match entry.what {
                What::Input(input) if let Cause::Event(event) = input.cause => Some(event),
                _ => None,
            }));
            if !events.is_empty() {
                recording.events = sql::events(&mut db, &events).await?;
            }
            recordings.push(recording);
        }
        Ok(recordings)
    }

    /// Gives a throwaway engine the articles, and the vectors that have been paid for.
    pub async fn copy_knowledge(&self, to: &Engine) -> Result<()> {
        Ok(sql::copy_knowledge(&self.pool, &to.pool).await?)
    }
}

fn grouped<K: std::hash::Hash + Eq, T>(pairs: impl IntoIterator<Item = (K, T)>) -> HashMap<K, Vec<T>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    pairs.into_iter().for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups
}
