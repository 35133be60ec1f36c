//! Opening a ticket's thread, adding staff to it, and locking it.

use baton_core::{
    Phrases,
    chat::{Account, Chat, Destination, ThreadChange},
};

use super::delivery::{Delivery, SendResult, stored};
use crate::{
    document::Document,
    platform::{Failure, Threads},
};

impl Delivery<'_> {
    pub(super) async fn change_thread(&self, change: &ThreadChange) -> SendResult {
        let (Some(threads), Destination::Chat(chat)) = (self.sender.platform.threads(), &self.row.destination) else {
            return Err(Failure::Refused("this chat has no threads".into()));
        };
        let changed = match change {
            ThreadChange::Open { name, owner, server } => {
                self.open(threads, chat, name, owner, server.as_deref()).await
            }
            ThreadChange::Add(account) => threads.add_member(chat, account).await,
            ThreadChange::Lock => threads.set_locked(chat, true).await,
            ThreadChange::Unlock => threads.set_locked(chat, false).await,
        };
        match (&changed, change) {
            (Err(Failure::ThreadGone), ThreadChange::Lock) => return Ok(Vec::new()),
            (Err(Failure::ThreadGone), _) => return self.go_on_without_thread().await,
            // The user is served by direct message, and an admin learns of the cause under Problems.
            (Err(Failure::Refused(_)), ThreadChange::Open { .. }) => drop(self.go_on_without_thread().await?),
            _ => {}
        }
        changed.map(|()| Vec::new())
    }

    async fn open(
        &self,
        threads: &dyn Threads,
        channel: &Chat,
        name: &str,
        owner: &Account,
        server: Option<&str>,
    ) -> Result<(), Failure> {
        let thread = threads.open_private(channel, name).await?;
        stored(|| self.sender.client.thread_opened(self.row.conversation, &thread, false)).await?;
        threads.add_member(&thread, owner).await?;
        self.sender.active_chats.note(&thread);
        stored(|| self.sender.client.thread_opened(self.row.conversation, &thread, true)).await?;
        if let Some(link) = thread.link(server) {
            let words = Phrases::fill(&self.phrases.ticket_is_at, &[("link", &link)]);
            threads.tell_in_place(owner, &Document::markdown(&words).into()).await;
        }
        Ok(())
    }

    /// A ticket goes on by direct message. For any other conversation, the entry is undeliverable.
    pub(super) async fn go_on_without_thread(&self) -> SendResult {
        match stored(|| self.sender.client.thread_lost(self.row.conversation, &self.row.destination)).await? {
            true => Ok(Vec::new()),
            false => Err(Failure::ThreadGone),
        }
    }
}
