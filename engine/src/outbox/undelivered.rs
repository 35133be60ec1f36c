//! What a platform refused to take, and what waits for a platform that no process is connected to.
//! Whoever shows these, or acts on them, checks who is asking.

use baton_core::{
    Refusal,
    chat::Platform,
    ids::{ConversationId, TaskId},
};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::undelivered_sql as sql;
use crate::{
    error::Result,
    runtime::{Changes, Engine},
};

#[derive(Clone, Debug, PartialEq, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Undelivered {
    pub id: i64,
    pub conversation_id: ConversationId,
    pub platform: Platform,
    /// A chat such as `telegram:-1005`, or `@discord:2002` for somebody's direct messages.
    pub destination: String,
    /// Its place in the conversation, if it is a message.
    pub seq: Option<i64>,
    /// The task, if it is a card or a notice to staff.
    pub task_id: Option<TaskId>,
    /// The message, or the task's title.
    pub text: String,
    pub cause: String,
    pub failed_at: DateTime<Utc>,
}

impl Engine {
    /// Newest first. For the next page, pass the last one's id as `before`.
    pub async fn undelivered(&self, before: Option<i64>, most: usize) -> Result<Vec<Undelivered>> {
        Ok(sql::page(&self.pool, before.unwrap_or(i64::MAX), most).await?)
    }

    /// Oldest first.
    pub async fn undelivered_in(&self, conversation: ConversationId) -> Result<Vec<Undelivered>> {
        Ok(sql::of_conversation(&self.pool, conversation).await?)
    }

    /// Counts no further than `most`.
    pub async fn undelivered_count(&self, most: usize) -> Result<i64> {
        Ok(sql::count(&self.pool, most).await?)
    }

    /// Puts it back at the end of its chat's queue, unless it still waits there.
    pub async fn retry_delivery(&self, id: i64) -> Result<ConversationId> {
        self.take_undelivered(id, true).await
    }

    pub async fn dismiss_delivery(&self, id: i64) -> Result<ConversationId> {
        self.take_undelivered(id, false).await
    }

    async fn take_undelivered(&self, id: i64, requeue: bool) -> Result<ConversationId> {
        let taken = sql::take(&self.pool, id, requeue).await?;
        let (platform, conversation) = taken.ok_or_else(|| Refusal::no_such("undelivered message"))?;
        self.announce(Changes {
            outbox: [platform].into(),
            conversations: [conversation].into(),
            ..Changes::default()
        });
        Ok(conversation)
    }
}
