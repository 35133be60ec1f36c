//! Which conversation something belongs to, where that is not simply its user's own in that chat.

use baton_core::{
    chat::{Account, Destination, Readers, Routing, SharedThread, UserCommand},
    ids::{self, ConversationId, TaskId},
    machine::{CloseTicket, Closer, Record},
};

use super::{InboundMessage, Origin, Router};
use crate::{conversations, error::Result, outbox::Subject, runtime::retry_during_outage};

impl Router {
    /// The thread's one conversation, or the one that has gone on in this direct chat.
    pub(super) async fn route_of(&self, origin: &Origin) -> Result<Option<(ConversationId, Record)>> {
        let (client, user) = (&self.client, &origin.speaker);
        let address = match origin.is_direct() {
            true if client.diverted_users.lock().contains(&user.user_id) => Destination::Direct(user.account()),
            false if user.chat.thread.is_some() => Destination::Chat(user.chat.clone()),
            _ => return Ok(None),
        };
        let found =
            retry_during_outage(|| async { Ok(conversations::sql::routed_to(client.db(), &address).await?) }).await?;
        if found.is_none() && origin.is_direct() {
            client.diverted_users.lock().remove(&user.user_id);
        }
        Ok(found)
    }

    /// The task whose card this thread is on. Such a thread has the id of its message.
    pub(super) async fn card_above(&self, origin: &Origin) -> Result<Option<TaskId>> {
        let (channel, Some(thread)) = (origin.speaker.chat.parent(), &origin.speaker.chat.thread) else {
            return Ok(None);
        };
        Ok(match retry_during_outage(|| self.client.subject_of(&channel, thread)).await? {
            Some((_, Subject::Card(task))) => Some(task),
            _ => None,
        })
    }

    /// Whether it is in a thread of the bot's, where nothing that is said may be passed over.
    pub async fn is_in_own_thread(&self, origin: &Origin) -> Result<bool> {
        Ok(self.route_of(origin).await?.is_some() || self.card_above(origin).await?.is_some())
    }

    /// Where the message goes, and whether all that its writer says there is for the bot.
    pub(super) async fn place_message(&self, message: &InboundMessage) -> Result<(Origin, bool)> {
        let mut origin = message.origin.clone();
        if origin.routing != Routing::default() {
            return Ok((origin, true));
        }
        let (own, chat) = (origin.speaker.conversation(), &origin.speaker.chat);
        let Some((id, record)) = self.route_of(&origin).await? else {
            let begins = message.began_thread && chat.thread.is_some() && self.is_listed(&chat.parent());
            origin.routing.opens = begins.then_some(SharedThread::Public);
            return Ok((origin, false));
        };
        let is_owner = record.speaker.is_some_and(|owner| owner.user_id == origin.speaker.user_id);
        // A guest's command talks in their own conversation, where its question must get their answer.
        if is_owner
            || origin.is_direct()
            || !retry_during_outage(|| self.client.is_listening(own, origin.sent_at)).await?
        {
            origin.routing.conversation = Some(id);
        }
        Ok((origin, is_owner && (id != own || !self.is_listed(&message.origin.speaker.chat))))
    }

    /// A thread's commands are its owner's, but for `/close`. Elsewhere, one that finds nothing to act on in a chat
    /// that others read is about what its user has in progress in private.
    pub(super) async fn place_command(&self, origin: &Origin, command: &UserCommand) -> Result<Origin> {
        let mut origin = origin.clone();
        if origin.routing != Routing::default() {
            return Ok(origin);
        }
        if let Some((id, record)) = self.route_of(&origin).await? {
            let is_owner = record.speaker.is_some_and(|owner| owner.user_id == origin.speaker.user_id);
            origin.routing.conversation = (is_owner || matches!(command, UserCommand::Close)).then_some(id);
            return Ok(origin);
        }
        let is_about_request = matches!(command, UserCommand::Status | UserCommand::Cancel | UserCommand::Close);
        if origin.is_direct() || !is_about_request {
            return Ok(origin);
        }
        let is_busy = async |id| retry_during_outage(|| self.client.has_active_run(id)).await;
        let is_closing = matches!(command, UserCommand::Close);
        if !is_closing && is_busy(origin.speaker.conversation()).await? {
            return Ok(origin);
        }
        for (id, Record { speaker, memory, .. }) in self.conversations_of(&origin.speaker.account()).await? {
            let is_private = speaker.is_some_and(|user| memory.place.readers(&user) == Readers::User);
            if is_private && if is_closing { !memory.tickets.is_empty() } else { is_busy(id).await? } {
                origin.id = origin.once();
                origin.routing.conversation = Some(id);
                break;
            }
        }
        Ok(origin)
    }

    /// What to tell a user who has a ticket of `pipeline` open; or else the conversation for a new one. Two presses at
    /// once get the same, and the machine takes only the first.
    pub async fn next_ticket(&self, user: &Account, pipeline: &str) -> Result<Result<ConversationId, String>> {
        let (theirs, settings) = (self.conversations_of(user).await?, self.client.settings());
        let pointer = theirs.iter().find_map(|(_, record)| record.pointer_to_ticket(pipeline, &settings.phrases));
        let id =
            |number: usize| ConversationId(ids::derive(&["ticket", &user.to_string(), pipeline, &number.to_string()]));
        let taken: std::collections::HashSet<_> = theirs.iter().map(|(id, _)| *id).collect();
        let free = (0..taken.len()).map(id).find(|id| !taken.contains(id)).unwrap_or_else(|| id(taken.len()));
        Ok(pointer.map_or(Ok(free), Err))
    }

    /// Closes the tickets that `user` opened in a server or group which they have left.
    pub async fn member_left(&self, user: &Account, server: &str) -> Result<()> {
        for (conversation, record) in self.conversations_of(user).await? {
            let close =
                || self.client.engine.submit(CloseTicket { conversation, by: Closer::Departure(server.into()) });
            if !record.memory.tickets.is_empty() {
                retry_during_outage(close).await?;
            }
        }
        Ok(())
    }

    async fn conversations_of(&self, user: &Account) -> Result<Vec<(ConversationId, Record)>> {
        retry_during_outage(|| async { Ok(conversations::sql::of_account(self.client.db(), user).await?) }).await
    }
}
