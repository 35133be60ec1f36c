//! What each person has yet to read.

use std::collections::HashSet;

use baton_core::{
    ids::{ConversationId, TaskId},
    task::Task,
};
use serde::Serialize;

use super::{list_sql, reads_sql};
use crate::{error::Result, runtime::Client};

/// A task that they have never opened, or whose user has written since they did.
#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Unread {
    pub task_id: TaskId,
    pub title: String,
    /// The user's latest message. It grows when they write again.
    pub seq: i64,
}

impl Client {
    /// Among the first of the open tasks of their roles that nobody else has claimed.
    pub async fn unread(&self) -> Result<Vec<Unread>> {
        Ok(list_sql::unread(&self.engine.pool, &self.principal().await).await?)
    }

    pub async fn unread_among(&self, tasks: impl Iterator<Item = &Task>) -> Result<HashSet<ConversationId>> {
        let conversations: Vec<_> = tasks.filter(|task| task.is_open()).map(|task| task.conversation_id).collect();
        Ok(reads_sql::unread_among(&self.engine.pool, self.person_id()?, &conversations).await?.into_iter().collect())
    }

    /// They have been shown the conversation up to message `seq`.
    pub async fn mark_read(&self, conversation: ConversationId, seq: i64) -> Result<()> {
        Ok(reads_sql::mark(&self.engine.pool, self.person_id()?, conversation, seq).await?)
    }
}
