//! What could not be said to a user in private. It waits under Problems until they are heard from again.

use baton_core::{chat::Account, ids::ConversationId};

use super::undelivered_sql;
use crate::{
    error::Result,
    runtime::{Changes, PlatformClient},
};

impl PlatformClient {
    /// Call it once, before anything is handed in.
    pub async fn load_private_chats(&self) -> Result<()> {
        let (unreached, diverted) = undelivered_sql::users_to_watch(self.db(), self.platform).await?;
        self.unreached_users.lock().extend(unreached);
        self.diverted_users.lock().extend(diverted);
        Ok(())
    }

    pub(super) async fn note_unreached(&self, conversations: &[ConversationId]) -> Result<()> {
        if !conversations.is_empty() {
            let users = undelivered_sql::unreached_among(self.db(), conversations).await?;
            self.unreached_users.lock().extend(users);
        }
        Ok(())
    }

    pub fn may_be_unreached(&self, account: &Account) -> bool {
        self.unreached_users.lock().contains(&account.id)
    }

    /// Queues all of it again, in its order, and says whether there was anything.
    pub async fn send_again(&self, account: &Account) -> Result<bool> {
        // First, so that a refusal which comes meanwhile is not forgotten.
        self.unreached_users.lock().remove(&account.id);
        let requeued = undelivered_sql::requeue_private(self.db(), account).await;
        let conversations = requeued.inspect_err(|_| _ = self.unreached_users.lock().insert(account.id.clone()))?;
        let (outbox, found_any) = ([self.platform].into(), !conversations.is_empty());
        self.engine.announce(Changes {
            outbox,
            conversations: conversations.into_iter().collect(),
            ..Changes::default()
        });
        Ok(found_any)
    }
}
