//! Which conversation something belongs to, where that is not simply its user's own in that chat.

use baton_core::{
    Refusal,
    chat::{Account, Chat, Inbound, Readers, Routing, SharedThread, UserCommand},
    ids::{self, ConversationId, TaskId},
    machine::{CloseTicket, Closer, ReadmitOwner, Record},
};

use super::{InboundMessage, Origin, Router};
use crate::{conversations, error::Result, outbox::Subject, runtime::retry_during_outage};

impl Router {
    /// The thread's one conversation.
    pub(super) async fn route_of(&self, origin: &Origin) -> Result<Option<(ConversationId, Record)>> {
        let chat = &origin.speaker.chat;
        if chat.thread.is_none() {
            return Ok(None);
        }
        retry_during_outage(|| async { Ok(conversations::sql::routed_to(self.client.db(), chat).await?) }).await
    }

    /// The conversations that are going on in a direct chat, latest first, if any is not the user's own there.
    async fn sharing_direct_chat(&self, origin: &Origin) -> Result<Vec<(ConversationId, Record)>> {
        let (user, own) = (&origin.speaker, origin.speaker.conversation());
        if !self.client.diverted_users.lock().contains(&user.user_id) {
            return Ok(Vec::new());
        }
        let is_open = |Record { memory, .. }: &Record| !memory.place.is_ticket() || !memory.tickets.is_empty();
        let mut found = self.conversations_of(&user.account()).await?;
        found.retain(|(id, record)| *id == own || (record.memory.place.shares_direct_chat() && is_open(record)));
        if found.iter().all(|(id, _)| *id == own) {
            self.client.diverted_users.lock().remove(&user.user_id);
            return Ok(Vec::new());
        }
        if !retry_during_outage(|| self.client.has_active_run(own)).await? {
            found.retain(|(id, _)| *id != own);
        }
        found.sort_by_key(|(_, record)| std::cmp::Reverse(record.last_message_at));
        Ok(found)
    }

    /// Different teams may read each of them, so it is never a guess.
    async fn place_direct_message(
        &self,
        message: &InboundMessage,
        replied: Option<ConversationId>,
    ) -> Result<Option<ConversationId>> {
        let origin = &message.origin;
        let open: Vec<_> = self.sharing_direct_chat(origin).await?.into_iter().map(|(id, _)| id).collect();
        match (self.named_conversation(message, replied, &open).await?, &open[..]) {
            (Some(id), _) => Ok(Some(id)),
            (None, [] | [_]) => Ok(open.first().copied()),
            (None, [latest, ..]) if self.client.engine.open_question(*latest).await?.is_some() => Ok(Some(*latest)),
            _ => {
                Err(Refusal::Conflict(self.client.settings().phrases_for(&origin.chat_info).which_request.clone())
                    .into())
            }
        }
    }

    /// The conversation of the message that this one edits or replies to, if that is `open` or a ticket to be reopened.
    async fn named_conversation(
        &self,
        message: &InboundMessage,
        replied: Option<ConversationId>,
        open: &[ConversationId],
    ) -> Result<Option<ConversationId>> {
        let (origin, db) = (&message.origin, self.client.db());
        let own_words = match message.edited_at {
            Some(_) => Some(&origin.id),
            None => message.replied.as_ref().filter(|it| !it.is_ours).map(|it| &it.id),
        };
        if let Some(key) = own_words.filter(|_| open.len() > 1).map(|id| Inbound::receipt_key(id)) {
            return retry_during_outage(|| async { Ok(conversations::sql::with_receipt(db, open, key).await?) }).await;
        }
        let Some(id) = replied.filter(|id| !open.contains(id) && *id != origin.speaker.conversation()) else {
            return Ok(replied.filter(|id| open.contains(id)));
        };
        let record = retry_during_outage(|| async { Ok(conversations::sql::by_id(db, id).await?) }).await?;
        let is_their_ticket = |Record { speaker, memory, .. }: Record| {
            speaker.is_some_and(|owner| owner.account() == origin.speaker.account())
                && memory.place.is_ticket()
                && memory.place.shares_direct_chat()
        };
        Ok((message.edited_at.is_none() && record.is_some_and(is_their_ticket)).then_some(id))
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
    pub(super) async fn place_message(
        &self,
        message: &InboundMessage,
        replied: Option<ConversationId>,
    ) -> Result<(Origin, bool)> {
        let mut origin = message.origin.clone();
        if origin.routing != Routing::default() {
            return Ok((origin, true));
        }
        if origin.is_direct() {
            origin.routing.conversation = self.place_direct_message(message, replied).await?;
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
        if is_owner || !retry_during_outage(|| self.client.is_listening(own, origin.sent_at)).await? {
            origin.routing.conversation = Some(id);
        }
        Ok((origin, is_owner && (id != own || !self.is_listed(&message.origin.speaker.chat))))
    }

    /// A guest's `/new` and pipeline commands are not the thread's. Elsewhere, one that finds nothing to act on in a chat
    /// that others read is about what its user has in progress in private.
    pub(super) async fn place_command(&self, origin: &Origin, command: &UserCommand) -> Result<Origin> {
        let mut origin = origin.clone();
        if origin.routing.opens.is_some() && origin.is_direct() {
            self.client.diverted_users.lock().insert(origin.speaker.user_id.clone());
        }
        if origin.routing != Routing::default() {
            return Ok(origin);
        }
        let (is_closing, is_own) =
            (matches!(command, UserCommand::Close), matches!(command, UserCommand::Pipeline { .. } | UserCommand::New));
        if origin.is_direct() && !matches!(command, UserCommand::Pipeline { .. }) {
            let mut open = self.sharing_direct_chat(&origin).await?.into_iter();
            origin.routing.conversation =
                open.find(|(_, it)| !is_closing || !it.memory.tickets.is_empty()).map(|(id, _)| id);
            return Ok(origin);
        }
        if let Some((id, record)) = self.route_of(&origin).await? {
            let is_owner = record.speaker.is_some_and(|owner| owner.user_id == origin.speaker.user_id);
            origin.routing.conversation = (is_owner || !is_own).then_some(id);
            return Ok(origin);
        }
        let is_about_request = matches!(command, UserCommand::Status | UserCommand::Cancel | UserCommand::Close);
        if origin.is_direct() || !is_about_request {
            return Ok(origin);
        }
        let is_busy = async |id| retry_during_outage(|| self.client.has_active_run(id)).await;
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
        for (id, record) in &theirs {
            if let Some(pointer) =
                record.pointer_to_ticket(pipeline, settings.phrases.of(record.memory.language.as_deref()))
            {
                retry_during_outage(|| self.client.engine.submit(ReadmitOwner(*id))).await?;
                return Ok(Err(pointer));
            }
        }
        let id =
            |number: usize| ConversationId(ids::derive(&["ticket", &user.to_string(), pipeline, &number.to_string()]));
        let taken: std::collections::HashSet<_> = theirs.iter().map(|(id, _)| *id).collect();
        let free = (0..taken.len()).map(id).find(|id| !taken.contains(id)).unwrap_or_else(|| id(taken.len()));
        Ok(Ok(free))
    }

    /// A ticket whose thread it was goes on by direct message.
    pub async fn thread_deleted(&self, thread: &Chat) -> Result<()> {
        let found =
            retry_during_outage(|| async { Ok(conversations::sql::routed_to(self.client.db(), thread).await?) });
        let Some((conversation, _)) = found.await? else { return Ok(()) };
        retry_during_outage(|| self.client.thread_lost(conversation, thread)).await.map(drop)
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
