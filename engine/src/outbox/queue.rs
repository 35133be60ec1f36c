//! Taking rows from the outbox, and settling them.

use baton_core::{
    chat::{Author, Destination, Parcel},
    ids::{CallId, ConversationId, TaskId},
    task::Task,
};
use baton_text::markdown::Layout;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::{Delivery, Showing, Shown, queue_sql};
use crate::{error::Result, platforms, runtime::Changes, tasks};

const NO_ADDRESS: &str = "its address is damaged, or a newer Baton wrote it";

/// A row of the outbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// Deletes a streamed draft, unless a message ahead in the queue has taken its place.
    DiscardDraft(CallId),
    #[serde(untagged)]
    Parcel(Parcel),
}

/// The oldest row for a destination, with all that is needed to deliver it.
#[derive(Debug)]
pub struct Consignment {
    pub id: i64,
    pub destination: Destination,
    pub conversation: ConversationId,
    /// `None` if it or its task is damaged, or a newer Baton wrote it.
    pub errand: Option<Errand>,
    pub queued_at: DateTime<Utc>,
    /// Whether more rows wait behind it.
    pub has_more: bool,
    /// The message that it names, unless that has been erased.
    pub letter: Option<Letter>,
    pub task: Option<Task>,
    /// What already shows its subject, in order, and the note on how that looks.
    pub shown: Vec<Shown>,
    pub drawn: Option<String>,
    /// The streamed draft of which it is the final word.
    pub draft: Option<Shown>,
    pub anchor: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Letter {
    pub text: String,
    pub layout: Option<Layout>,
    pub author: Author,
    pub name: Option<String>,
    /// For a question that is being closed, what the user said next.
    pub answer: Option<String>,
}

/// What became of a [`Consignment`].
#[derive(Debug)]
pub struct Settlement {
    pub id: i64,
    pub showings: Vec<Showing>,
    /// Why it could not be delivered.
    pub refusal: Option<String>,
}

impl Delivery {
    /// Destinations with rows after `id`, and the greatest id seen. Rows that commit out of order are missed.
    pub async fn destinations_after(&self, id: i64) -> Result<(Vec<String>, i64)> {
        Ok(queue_sql::destinations_after(self.db(), self.platform, id).await?)
    }

    /// Every destination with a row. The cost does not depend on the queues' lengths.
    pub async fn destinations(&self) -> Result<Vec<String>> {
        Ok(queue_sql::destinations(self.db(), self.platform).await?)
    }

    /// Every destination with a row, if no process holds the platform.
    pub async fn unattended(&self) -> Result<Vec<String>> {
        if platforms::lease_sql::is_held(self.db(), self.platform).await? {
            Ok(Vec::new())
        } else {
            self.destinations().await
        }
    }

    /// The oldest row of each of these destinations. A process that has lost the lease gets none.
    /// A row with no valid address is listed as undelivered instead.
    pub async fn next_for(&self, destinations: &[String]) -> Result<Vec<Consignment>> {
        let (mut consignments, unaddressed) =
            queue_sql::heads(self.db(), self.platform, self.holder, destinations).await?;
        for id in unaddressed {
            warn!(platform = %self.platform, "a message is undeliverable, and listed under Problems: {NO_ADDRESS}");
            self.settle(&[Settlement { id, showings: Vec::new(), refusal: Some(NO_ADDRESS.into()) }]).await?;
        }
        let ids: Vec<_> = consignments.iter().filter_map(Consignment::task_id).collect();
        let tasks = tasks::sql::by_ids(self.db(), &ids).await?;
        for consignment in &mut consignments {
            let Some(id) = consignment.task_id() else { continue };
            consignment.task = tasks.iter().find(|task| task.id == id).cloned();
            // A task is never removed ahead of its rows, so one that is missing could not be read.
            consignment.errand.take_if(|_| consignment.task.is_none());
        }
        Ok(consignments)
    }

    /// Takes rows out of the outbox, in one commit. Repeating it changes nothing.
    pub async fn settle(&self, settlements: &[Settlement]) -> Result<()> {
        let showings: Vec<_> = settlements.iter().flat_map(|settlement| &settlement.showings).collect();
        let conversations = queue_sql::settle(self.db(), settlements, &showings).await?;
        self.engine.announce(Changes { conversations: conversations.into_iter().collect(), ..Changes::default() });
        Ok(())
    }

    /// Notes what has been sent of a row that is not settled yet, or of a draft.
    pub async fn record(&self, showings: &[Showing]) -> Result<()> {
        queue_sql::settle(self.db(), &[], &Vec::from_iter(showings)).await?;
        Ok(())
    }

    /// Queues the removal of one draft, or with `None` of all that are left.
    pub async fn discard_drafts(&self, only: Option<(ConversationId, CallId)>) -> Result<()> {
        if queue_sql::discard_drafts(self.db(), self.platform, only).await? > 0 {
            self.engine.announce(Changes { outbox: [self.platform].into(), ..Changes::default() });
        }
        Ok(())
    }
}

impl Consignment {
    fn task_id(&self) -> Option<TaskId> {
        match self.errand {
            Some(Errand::Parcel(Parcel::Card { task } | Parcel::TaskNotice { task, .. })) => Some(task),
            _ => None,
        }
    }
}
