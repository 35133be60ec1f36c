//! What a chat adapter must remember across a restart.

use std::time::Duration;

use baton_core::{chat::Account, ids::ConversationId};
use serde_json::Value;

use super::state_sql;
use crate::{error::Result, runtime::PlatformClient};

/// How far back an adapter looks for chats in which it may have missed something.
pub const CATCH_UP: Duration = Duration::from_secs(30 * 24 * 3600);
/// Something that a platform sent, and that is taking long to handle.
pub struct SlowUpdate {
    pub id: i64,
    pub sender: Option<Account>,
    /// As the platform sent it.
    pub body: String,
}

impl PlatformClient {
    pub async fn anchor(&self, conversation: ConversationId) -> Result<Option<String>> {
        Ok(state_sql::anchor(self.db(), conversation).await?)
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
