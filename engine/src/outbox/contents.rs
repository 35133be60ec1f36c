//! What only some outbox entries need in order to be delivered, and what they report back.

use baton_core::{
    chat::{Author, Chat, Destination, Message, Speaker},
    ids::ConversationId,
    machine::{ReplyRefused, ThreadLost, ThreadOpened},
    task::Task,
};
use uuid::Uuid;

use super::{SentMessage, contents_sql};
use crate::{
    conversations::{self, files_sql, messages_sql},
    error::Result,
    runtime::PlatformClient,
};

/// A message of a live chat, for one of its cards.
pub struct Relayed {
    /// `None` if another task keeps it from somebody whom this one does not exclude.
    pub message: Option<Message>,
    pub user_name: String,
    pub card: SentMessage,
}

impl PlatformClient {
    pub async fn file(&self, conversation: ConversationId, id: Uuid) -> Result<Option<Vec<u8>>> {
        Ok(files_sql::bytes(self.db(), conversation, id).await?)
    }

    /// `None` if there is no card at `destination`, or the message is no part of the talk or has been erased.
    pub async fn relayed(&self, task: &Task, seq: i64, destination: &Destination) -> Result<Option<Relayed>> {
        let message = messages_sql::after(self.db(), task.conversation_id, seq - 1, 1).await?.pop();
        let message = message.filter(|message| message.seq == seq && message.author.is_in_history());
        let Some((message, (card, user_name, is_barred))) =
            message.zip(contents_sql::for_relay(self.db(), task, seq, destination).await?)
        else {
            return Ok(None);
        };
        // Staff are told of a new message that they cannot be shown, but not of each earlier one.
        if is_barred && message.at < task.opened_at {
            return Ok(None);
        }
        Ok(Some(Relayed { message: Some(message).filter(|_| !is_barred), user_name, card }))
    }

    /// What was said to and by the user, after the first number and up to the second, as plain text.
    pub async fn transcript(&self, conversation: ConversationId, (after, last): (i64, i64)) -> Result<String> {
        let (record, settings) =
            (conversations::sql::by_id(self.db(), conversation).await?.unwrap_or_default(), self.settings());
        let user = record.speaker.map(|user| user.user_name).unwrap_or_default();
        let messages = messages_sql::after(self.db(), conversation, after, (last - after).max(0) as usize).await?;
        let seen = messages.iter().filter(|message| message.seq <= last && message.author != Author::Elsewhere);
        Ok(seen
            .map(|message| message.in_transcript(&user, settings.phrases.of(record.memory.language.as_deref())))
            .collect())
    }

    /// It is looked up only if the phrases depend on it.
    pub async fn language_of(&self, conversation: ConversationId) -> Result<Option<String>> {
        if !self.settings().phrases.has_languages() {
            return Ok(None);
        }
        Ok(conversations::sql::by_id(self.db(), conversation).await?.and_then(|record| record.memory.language))
    }

    pub async fn thread_opened(&self, conversation: ConversationId, thread: &Chat, has_owner: bool) -> Result<()> {
        self.engine.submit(ThreadOpened { conversation, thread: thread.clone(), has_owner }).await
    }

    /// Tells staff under the live chat's cards, and gives the user if their chat was moved from a public one.
    pub async fn reply_refused(&self, conversation: ConversationId) -> Result<Option<Speaker>> {
        self.engine.submit(ReplyRefused(conversation)).await?;
        let record = conversations::sql::by_id(self.db(), conversation).await?;
        Ok(record.filter(|it| it.memory.place.is_diverted).and_then(|it| it.speaker))
    }

    /// Says whether the conversation is a ticket, which then goes on by direct message, with all that is queued for its thread.
    pub async fn thread_lost(&self, conversation: ConversationId, thread: &impl ToString) -> Result<bool> {
        let unsent = super::queue_sql::messages_for(self.db(), conversation, thread.to_string()).await?;
        self.engine.submit(ThreadLost { conversation, unsent }).await
    }
}
