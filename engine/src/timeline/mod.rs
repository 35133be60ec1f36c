//! A task's conversation, with what staff did about it.

pub(crate) mod sql;

use baton_core::{
    Refusal,
    chat::{Attachment, Chat, Message},
    ids::TaskId,
    named_enum,
};
use serde::Serialize;
use uuid::Uuid;

use self::sql as rows;
use crate::{
    audit::{self, AuditEntry},
    conversations,
    error::Result,
    outbox::{self, Undelivered},
    platforms,
    runtime::Client,
    tasks::VisibleTask,
};

pub(crate) const MESSAGES_AT_ONCE: usize = 100;

/// The user at the other end of a conversation.
#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Customer {
    pub name: String,
    pub user_id: String,
    #[sqlx(try_from = "String")]
    #[schema(value_type = String)]
    pub chat: Chat,
}

named_enum! {
    /// Why a message has not reached the user.
    pub enum UnsentState {
        /// It is queued, and is sent as soon as the platform takes it.
        Pending = "pending",
        /// It is sent when staff hand the chat back.
        Held = "held",
        /// It was refused, and waits under Problems or was dismissed there.
        Failed = "failed",
    }
}

#[derive(Clone, Copy, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Unsent {
    pub seq: i64,
    pub state: UnsentState,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Timeline {
    /// Nobody, if the run did not come from a chat.
    pub customer: Option<Customer>,
    /// Oldest first.
    pub messages: Vec<Message>,
    /// Those of the messages to the user that have not been sent.
    pub unsent: Vec<Unsent>,
    /// Why a platform refused any of those, or one of the task's cards.
    #[serde(skip)]
    pub undelivered: Vec<Undelivered>,
    /// Staff hold the chat now, by this task or another.
    pub taken_over: bool,
    /// Votes, notes, claims and the like, oldest first.
    pub activity: Vec<AuditEntry>,
    /// Given as `before`, it asks for the messages that came earlier.
    pub earlier: Option<i64>,
}

impl Client {
    /// A task shows its conversation up to its closing, and what its own run said afterwards. Whatever a task that
    /// excludes the viewer would show is left out, so that another request by the same user does not reveal it.
    pub async fn timeline(&self, task: &VisibleTask, before: Option<i64>) -> Result<Timeline> {
        let viewer = &self.principal().await;
        let mut db = self.engine.pool.acquire().await?;
        let mut messages = rows::messages(&mut *db, viewer, task, before, MESSAGES_AT_ONCE + 1).await?;
        let more = messages.len() > MESSAGES_AT_ONCE;
        messages.truncate(MESSAGES_AT_ONCE);
        messages.reverse();
        let customer = rows::customer(&mut *db, task.conversation_id).await?;
        // After the messages, so that none of them can still be on its way into the outbox.
        let seqs = messages.iter().map(|message| message.seq).collect();
        let (unsent, taken_over) = match &customer {
            Some(customer) => (
                rows::unsent(&mut *db, task.conversation_id, &customer.chat, seqs).await?,
                platforms::state_sql::is_taken_over(&mut *db, task.conversation_id).await? == Some(true),
            ),
            None => (Vec::new(), false),
        };
        let mut undelivered = outbox::undelivered_sql::of_conversation(&mut *db, task.conversation_id).await?;
        undelivered
            .retain(|it| it.task_id == Some(task.id) || messages.iter().any(|message| it.seq == Some(message.seq)));
        Ok(Timeline {
            undelivered,
            customer,
            unsent,
            taken_over,
            earlier: messages.first().filter(|_| more).map(|first| first.seq),
            activity: audit::list_sql::of_task(&mut *db, task.id).await?,
            messages,
        })
    }

    /// A file, for those whose timeline of `task` shows message `seq`.
    pub async fn attachment(&self, task: TaskId, seq: i64, id: Uuid) -> Result<(Attachment, Vec<u8>)> {
        let (viewer, task) = (&self.principal().await, self.task(task).await?);
        let shown = rows::messages(&self.engine.pool, viewer, &task, Some(seq.saturating_add(1)), 1).await?;
        let missing = || Refusal::no_such("file");
        let attachment = shown.into_iter().flat_map(|it| it.attachments).find(|it| it.id == id).ok_or_else(missing)?;
        let bytes = conversations::files_sql::bytes(&self.engine.pool, task.conversation_id, id).await?;
        Ok((attachment, bytes.ok_or_else(missing)?))
    }
}
