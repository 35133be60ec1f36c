//! A conversation, or a task's part of it, with what staff did about it.

pub(crate) mod sql;

use baton_core::{
    Refusal,
    chat::{Account, Attachment, Chat, Message, Readers},
    ids::{ConversationId, RunId, TaskId},
    machine::Record,
    named_enum,
    task::Task,
};
use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use self::sql as rows;
use crate::{
    audit::{self, AuditEntry},
    conversations,
    conversations::ConversationView,
    error::Result,
    outbox::{self, Undelivered},
    platforms,
    runtime::Client,
    tasks::VisibleTask,
};

pub(crate) const MESSAGES_AT_ONCE: usize = 100;
const TASKS_AT_ONCE: i64 = 20;

/// The user at the other end of a conversation.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Customer {
    pub name: String,
    pub user_id: String,
    #[schema(value_type = String)]
    pub account: Account,
    #[schema(value_type = String)]
    pub chat: Chat,
    /// Such as `#support`.
    pub chat_name: Option<String>,
    /// Who reads what is said to the user.
    pub readers: Readers,
    pub has_open_ticket: bool,
    /// To the open ticket's thread.
    pub ticket_link: Option<String>,
}

impl Customer {
    fn of(record: Record) -> Option<Self> {
        let ticket_link = record.memory.tickets.last().and_then(|ticket| record.link_to(ticket));
        let (user, memory) = (record.speaker?, record.memory);
        Some(Self {
            account: user.account(),
            readers: memory.place.readers(&user),
            name: user.user_name,
            user_id: user.user_id,
            chat: user.chat,
            chat_name: memory.place.name,
            has_open_ticket: !memory.tickets.is_empty(),
            ticket_link,
        })
    }
}

/// What of a conversation is shown: all of it, or what came up to a task's closing and what that task's run said.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    conversation: ConversationId,
    closed_at: Option<DateTime<Utc>>,
    run: Option<RunId>,
}

impl From<&Task> for Extent {
    fn from(task: &Task) -> Self {
        Self { conversation: task.conversation_id, closed_at: task.closed_at, run: Some(task.run_id) }
    }
}

impl From<&ConversationView> for Extent {
    fn from(conversation: &ConversationView) -> Self {
        Self { conversation: conversation.id, closed_at: None, run: None }
    }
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
        self.read_timeline(Extent::from(&**task), &[task.id], before).await
    }

    /// All of a conversation, with what staff did about those of its newest tasks that the viewer may see.
    pub async fn conversation_timeline(
        &self,
        conversation: &ConversationView,
        before: Option<i64>,
    ) -> Result<(Timeline, Vec<Task>)> {
        let tasks = self.conversation_tasks(conversation.id, None, TASKS_AT_ONCE).await?;
        let ids: Vec<_> = tasks.iter().map(|task| task.id).collect();
        Ok((self.read_timeline(conversation.into(), &ids, before).await?, tasks))
    }

    async fn read_timeline(&self, extent: Extent, tasks: &[TaskId], before: Option<i64>) -> Result<Timeline> {
        let (viewer, conversation) = (&self.principal().await, extent.conversation);
        let mut db = self.engine.pool.acquire().await?;
        let mut messages = rows::messages(&mut *db, viewer, extent, before, MESSAGES_AT_ONCE + 1).await?;
        let more = messages.len() > MESSAGES_AT_ONCE;
        messages.truncate(MESSAGES_AT_ONCE);
        messages.reverse();
        let customer = conversations::sql::by_id(&mut *db, conversation).await?.and_then(Customer::of);
        // After the messages, so that none of them can still be on its way into the outbox.
        let seqs = messages.iter().map(|message| message.seq).collect();
        let (unsent, taken_over) = match &customer {
            Some(customer) => (
                rows::unsent(&mut *db, conversation, customer, seqs).await?,
                platforms::state_sql::is_taken_over(&mut *db, conversation).await? == Some(true),
            ),
            None => (Vec::new(), false),
        };
        let mut undelivered = outbox::undelivered_sql::of_conversation(&mut *db, conversation).await?;
        undelivered.retain(|it| {
            it.task_id.is_some_and(|id| tasks.contains(&id))
                || messages.iter().any(|message| it.seq == Some(message.seq))
        });
        let of_tickets = extent.run.is_none().then_some(conversation);
        Ok(Timeline {
            undelivered,
            customer,
            unsent,
            taken_over,
            earlier: messages.first().filter(|_| more).map(|first| first.seq),
            activity: audit::list_sql::of_tasks(&mut *db, tasks, of_tickets).await?,
            messages,
        })
    }

    /// A file, for those whose timeline of `task` shows message `seq`.
    pub async fn attachment(&self, task: TaskId, seq: i64, id: Uuid) -> Result<(Attachment, Vec<u8>)> {
        self.read_attachment(Extent::from(&*self.task(task).await?), seq, id).await
    }

    pub async fn conversation_attachment(
        &self,
        of: ConversationId,
        seq: i64,
        id: Uuid,
    ) -> Result<(Attachment, Vec<u8>)> {
        self.read_attachment(Extent::from(&self.conversation(of).await?), seq, id).await
    }

    async fn read_attachment(&self, extent: Extent, seq: i64, id: Uuid) -> Result<(Attachment, Vec<u8>)> {
        let (viewer, pool) = (&self.principal().await, &self.engine.pool);
        let shown = rows::messages(pool, viewer, extent, Some(seq.saturating_add(1)), 1).await?;
        let missing = || Refusal::no_such("file");
        let attachment = shown.into_iter().flat_map(|it| it.attachments).find(|it| it.id == id).ok_or_else(missing)?;
        let bytes = conversations::files_sql::bytes(pool, extent.conversation, id).await?;
        let bytes = bytes.or_else(|| attachment.text.clone().map(String::into_bytes));
        Ok((attachment, bytes.ok_or_else(missing)?))
    }
}
