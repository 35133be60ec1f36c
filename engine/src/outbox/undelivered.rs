//! What a platform refused to take, and what waits for a platform that no process is connected to.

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
    /// With `requeue`, it goes back to the end of its chat's queue, unless it still waits there.
    pub(crate) async fn take_undelivered(&self, id: i64, requeue: bool) -> Result<ConversationId> {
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
