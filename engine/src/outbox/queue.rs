//! Taking entries from the outbox, and storing their delivery results.

use baton_core::{
    chat::{Attachment, Author, Destination, Outbound},
    ids,
    ids::{CallId, ConversationId, TaskId},
    task::Task,
};
use baton_text::markdown::Layout;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use tracing::warn;

use super::{SentMessage, SentParts, queue_sql};
use crate::{
    error::Result,
    platforms,
    runtime::{Changes, PlatformClient},
    tasks,
};

const NO_ADDRESS: &str = "its address is damaged, or a newer Baton wrote it";

/// The oldest row for a destination, with all that is needed to deliver it.
#[derive(Debug)]
pub struct OutboxEntry {
    pub id: i64,
    pub destination: Destination,
    pub conversation: ConversationId,
    /// `None` if it or its task is damaged, or a newer Baton wrote it.
    pub outbound: Option<Outbound>,
    pub queued_at: DateTime<Utc>,
    /// Whether more rows wait behind it.
    pub has_more: bool,
    /// It is for a newcomer who has done nothing yet, and goes after the rest.
    pub is_greeting: bool,
    /// The message that it names, unless that has been erased.
    pub content: Option<MessageContent>,
    pub task: Option<Task>,
    /// What already shows its subject, in order, and the note on how that looks.
    pub sent: Vec<SentMessage>,
    pub drawn: Option<String>,
    /// The streamed draft that it replaces.
    pub draft: Option<SentMessage>,
    pub anchor: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct MessageContent {
    pub text: String,
    pub layout: Option<Layout>,
    pub author: Author,
    pub name: Option<String>,
    pub attachments: Vec<Attachment>,
    /// For a question that is being closed, what the user said next.
    pub answer: Option<String>,
}

/// What became of an [`OutboxEntry`].
#[derive(Debug)]
pub struct DeliveryResult {
    pub id: i64,
    pub sent_parts: Vec<SentParts>,
    /// Why it could not be delivered.
    pub refusal: Option<String>,
}

impl PlatformClient {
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
    pub async fn next_for(&self, destinations: &[String]) -> Result<Vec<OutboxEntry>> {
        let (mut entries, unaddressed) = queue_sql::heads(self.db(), self.platform, self.holder, destinations).await?;
        for id in unaddressed {
            warn!(platform = %self.platform, "a message is undeliverable, and listed under Problems: {NO_ADDRESS}");
            self.complete(&[DeliveryResult { id, sent_parts: Vec::new(), refusal: Some(NO_ADDRESS.into()) }]).await?;
        }
        let ids: Vec<_> = entries.iter().filter_map(OutboxEntry::task_id).collect();
        let tasks = tasks::sql::by_ids(self.db(), &ids).await?;
        for entry in &mut entries {
            if let (Destination::Direct(account), Some(Outbound::Message(_))) = (&entry.destination, &entry.outbound) {
                self.diverted_users.lock().insert(account.id.clone());
            }
            let Some(id) = entry.task_id() else { continue };
            entry.task = tasks.iter().find(|task| task.id == id).cloned();
            // A task is never removed ahead of its rows, so one that is missing could not be read.
            entry.outbound.take_if(|_| entry.task.is_none());
        }
        Ok(entries)
    }

    /// Takes rows out of the outbox, in one commit. Repeating it changes nothing.
    pub async fn complete(&self, results: &[DeliveryResult]) -> Result<()> {
        let sent_parts: Vec<_> = results.iter().flat_map(|result| &result.sent_parts).collect();
        let conversations = queue_sql::complete(self.db(), results, &sent_parts).await?;
        self.note_unreached(&conversations).await?;
        self.engine.announce(Changes { conversations: conversations.into_iter().collect(), ..Changes::default() });
        Ok(())
    }

    /// Notes what has been sent of an entry that is not complete yet, or of a draft.
    pub async fn record(&self, sent_parts: &[SentParts]) -> Result<()> {
        queue_sql::complete(self.db(), &[], &Vec::from_iter(sent_parts)).await?;
        Ok(())
    }

    /// Has each panel drawn as the pipelines now are: posted, edited, put back or removed.
    pub async fn draw_panels(&self) -> Result<()> {
        let (catalog, id) = (self.catalog(), ConversationId(ids::derive(&["panels"])));
        let chats: Vec<_> = catalog.buttons().flat_map(|(_, button)| &button.chats).map(ToString::to_string).collect();
        if queue_sql::draw_panels(self.db(), self.platform, id, &chats).await? > 0 {
            self.engine.announce(Changes { outbox: [self.platform].into(), ..Changes::default() });
        }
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

impl OutboxEntry {
    fn task_id(&self) -> Option<TaskId> {
        match self.outbound {
            Some(Outbound::Card { task } | Outbound::TaskNotice { task, .. } | Outbound::Relay { task, .. }) => {
                Some(task)
            }
            _ => None,
        }
    }
}
