//! Somebody joins a group or a server, or asks to.

use baton_core::{
    chat::{Chat, UserCommand},
    ids::{self, ConversationId},
};
use baton_engine::inbound::Origin;

use super::InboundHandler;

impl InboundHandler {
    /// The id of each trigger of this `kind`, with each of this platform's chats that it lists.
    pub fn join_triggers(&self, kind: &str) -> Vec<(String, Chat)> {
        let (catalog, mut found) = (self.client().catalog(), Vec::new());
        for (bundle, trigger) in catalog.triggers().filter(|(_, trigger)| trigger.kind() == kind) {
            let chats = trigger.chats().iter().filter(|chat| chat.platform == self.sender.platform.name());
            found.extend(
                chats.filter_map(|chat| Some((trigger.id(&bundle.root().name)?.into(), self.client().current(chat)))),
            );
        }
        found
    }

    /// `origin` is in the chat that `trigger` lists. However often the same join is reported, it starts one run.
    pub async fn joined(&self, trigger: &str, mut origin: Origin) {
        origin.id = format!("{trigger} {}", origin.sent_at.timestamp());
        let start = async {
            let mut placed = self.place(&origin, trigger).await?;
            if placed.routing.opens.is_some() {
                let ticket = ids::derive(&["ticket", &origin.speaker.account().to_string(), &origin.once()]);
                placed.routing.conversation = Some(ConversationId(ticket));
            }
            let command = UserCommand::Pipeline { name: trigger.to_owned(), entries: Default::default(), target: None };
            self.router.command(&placed, command, true).await
        };
        if !self.is_blocked(&origin)
            && let Err(error) = start.await
        {
            tracing::warn!(chat = %origin.speaker.chat, "a join started nothing: {error}");
        }
    }
}
