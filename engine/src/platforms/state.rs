//! What a chat adapter must remember across a restart.

use std::time::Duration;

use baton_core::{
    chat::{Account, Chat},
    ids::ConversationId,
};
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::state_sql;
use crate::{error::Result, outbox::PlatformClient};

/// How far back an adapter looks for chats in which it may have missed something.
pub const CATCH_UP: Duration = Duration::from_secs(30 * 24 * 3600);
/// For this long after a question, what its user says in a group is the answer, even without a mention.
const ATTENTION: Duration = Duration::from_secs(300);
/// An answer may seem this much older than its question: clocks differ, and Telegram counts whole seconds.
const CLOCK_SLACK: Duration = Duration::from_secs(3);

/// Something that a platform sent, and that is taking long to handle.
pub struct SlowUpdate {
    pub id: i64,
    pub sender: Option<Account>,
    /// As the platform sent it.
    pub body: String,
}

impl PlatformClient {
    /// Whether staff hold the conversation, or its open question had just been asked at `sent_at`.
    pub async fn is_listening(&self, conversation: ConversationId, sent_at: DateTime<Utc>) -> Result<bool> {
        match state_sql::is_taken_over(self.db(), conversation).await? {
            None => return Ok(false),
            Some(true) => return Ok(true),
            Some(false) => {}
        }
        let Some(question) = self.engine.open_question(conversation).await? else { return Ok(false) };
        let asked_at = state_sql::asked_at(self.db(), conversation, question.seq).await?;
        Ok(asked_at.is_some_and(|at| (at - CLOCK_SLACK..at + ATTENTION).contains(&sent_at)))
    }

    pub async fn anchor(&self, conversation: ConversationId) -> Result<Option<String>> {
        Ok(state_sql::anchor(self.db(), conversation).await?)
    }

    pub async fn set_anchor(&self, conversation: ConversationId, message: Option<&str>) -> Result<()> {
        Ok(state_sql::set_anchor(self.db(), conversation, message).await?)
    }

    /// Forgets the forms that have been left alone for `life`, and gives the others.
    pub async fn guided_forms(&self, life: Duration) -> Result<Vec<(ConversationId, Value)>> {
        Ok(state_sql::guided_forms(self.db(), self.platform, life).await?)
    }

    pub async fn keep_guided_form(&self, conversation: ConversationId, mut progress: Value) -> Result<()> {
        baton_text::clean_value(&mut progress);
        Ok(state_sql::keep_guided_form(self.db(), self.platform, conversation, progress).await?)
    }

    pub async fn cursor(&self, channel: &str) -> Result<Option<i64>> {
        Ok(state_sql::cursor(self.db(), self.platform, channel).await?)
    }

    /// A cursor never moves back.
    pub async fn advance_cursors(&self, cursors: &[(String, i64)]) -> Result<()> {
        Ok(state_sql::advance_cursors(self.db(), self.platform, cursors).await?)
    }

    /// The channels with a cursor that has moved lately, the latest first.
    pub async fn recent_channels(&self) -> Result<Vec<String>> {
        Ok(state_sql::recent_channels(self.db(), self.platform, CATCH_UP).await?)
    }

    /// Each chat that has moved, and where to.
    pub async fn moves(&self) -> Result<Vec<(Chat, Chat)>> {
        let moves = state_sql::moves(self.db()).await?;
        Ok(moves.iter().filter_map(|(old, new)| old.parse().ok().zip(new.parse().ok())).collect())
    }

    pub async fn record_move(&self, old: &Chat, new: &Chat) -> Result<()> {
        Ok(state_sql::record_move(self.db(), &old.to_string(), &new.to_string()).await?)
    }

    /// Keeps updates that are not handled yet, so that the platform may forget them, and says whether it did.
    /// It does not once the lease has passed on, since the new holder may have read the parked ones already.
    pub async fn park_updates(&self, updates: &[SlowUpdate]) -> Result<bool> {
        Ok(state_sql::park_updates(self.db(), self.platform, self.holder, updates).await?)
    }

    /// Oldest first.
    pub async fn parked_updates(&self) -> Result<Vec<(i64, String)>> {
        Ok(state_sql::parked_updates(self.db(), self.platform).await?)
    }

    pub async fn forget_updates(&self, ids: &[i64]) -> Result<()> {
        Ok(state_sql::forget_updates(self.db(), self.platform, ids).await?)
    }
}
