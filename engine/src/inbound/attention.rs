//! When a message in a group is for the bot although it does not mention it.

use std::time::Duration;

use baton_core::ids::ConversationId;
use chrono::{DateTime, Utc};

use crate::{error::Result, platforms::state_sql, runtime::PlatformClient};

/// For this long after a question, what its user says in a group is the answer, even without a mention.
const ATTENTION: Duration = Duration::from_secs(300);
/// An answer may seem this much older than its question: clocks differ, and Telegram counts whole seconds.
const CLOCK_SLACK: Duration = Duration::from_secs(3);

impl PlatformClient {
    /// Whether staff hold the conversation, or its open question had just been asked at `sent_at`.
    pub(super) async fn is_listening(&self, conversation: ConversationId, sent_at: DateTime<Utc>) -> Result<bool> {
        match state_sql::is_taken_over(self.db(), conversation).await? {
            None => return Ok(false),
            Some(true) => return Ok(true),
            Some(false) => {}
        }
        let Some(question) = self.engine.open_question(conversation).await? else { return Ok(false) };
        let asked_at = state_sql::asked_at(self.db(), conversation, question.seq).await?;
        Ok(asked_at.is_some_and(|at| (at - CLOCK_SLACK..at + ATTENTION).contains(&sent_at)))
    }

    pub(super) async fn has_active_run(&self, conversation: ConversationId) -> Result<bool> {
        Ok(state_sql::is_taken_over(self.db(), conversation).await?.is_some())
    }
}
