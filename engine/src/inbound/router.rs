//! Where a message goes: to a task as a comment, to its conversation, or nowhere.
//!
//! Each call returns once what it was given is committed, and waits out an outage until then.

use std::time::Duration;

use async_trait::async_trait;
use baton_core::{
    Refusal,
    chat::{Chat, Content, Inbound, Place, Received, Speaker, UserCommand, UserMessage, Version},
    ids::{ConversationId, TaskId},
    task::TaskAction,
};
use tokio::sync::Semaphore;

use super::{InboundMessage, Origin, Part, RemoteFile, Replied, files, parts::RecentParts};
use crate::{
    error::{Error, Result},
    outbox::{SentMessage, Subject},
    platforms::state_sql,
    runtime::{PlatformClient, retry_during_outage},
};

/// For this long, a user who forgot to mention the bot can add that by an edit.
const TIME_TO_MENTION: Duration = Duration::from_secs(600);

pub struct Router {
    pub(super) client: PlatformClient,
    pub(super) downloads: Semaphore,
    pub(super) parts: RecentParts,
}

/// What the router needs of the platform that one message came from.
#[async_trait]
pub trait MessageSource: Sync {
    /// The error says why not, in words for the user.
    async fn download(&self, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, String>;
    /// Replies to the message, outside its conversation.
    fn answer(&self, markdown: &str);

    /// The message's origin in the user's direct chat or in a new thread on the message, if that can be had.
    async fn move_to(&self, place: Place, text: &str) -> Option<Origin>;
}

/// The message of the bot's that a user has replied to.
pub enum BotMessage {
    /// A card says by its buttons what it is, even in the moment before it has been noted down.
    Card(TaskId),
    Other(SentMessage),
}

impl Router {
    pub fn new(client: PlatformClient) -> Self {
        Self { client, downloads: Semaphore::new(files::AT_ONCE), parts: RecentParts::default() }
    }

    pub async fn message(
        &self,
        message: &InboundMessage,
        replied: Option<BotMessage>,
        source: &dyn MessageSource,
    ) -> Result<()> {
        if message.edited_at.is_none() && self.parts.continues_command(&message.origin) {
            source.answer(&self.client.settings().phrases_for(&message.origin.chat_info).command_split);
        }
        let (task, replied) = self.subject_of(replied).await?;
        let above = self.card_above(&message.origin).await?.filter(|_| !message.calls_bot());
        if let Some(task) = task.or(above) {
            return self.comment(message, (task, above.is_none()), source).await;
        }
        if message.edited_at.is_some() {
            return self.edit(message, replied, source).await;
        }
        self.to_conversation(message, replied, false, source).await.map(drop)
    }

    /// A message that the user wrote in a form, in answer to message `seq` of their private conversation.
    pub async fn answer(
        &self,
        message: &InboundMessage,
        to: (ConversationId, i64),
        source: &dyn MessageSource,
    ) -> Result<()> {
        self.to_conversation(message, Some(to), false, source).await.map(drop)
    }

    /// The task that a message of the bot's is about, or else the message of a conversation that it shows.
    pub(super) async fn subject_of(
        &self,
        message: Option<BotMessage>,
    ) -> Result<(Option<TaskId>, Option<(ConversationId, i64)>)> {
        Ok(match message {
            None => (None, None),
            Some(BotMessage::Card(task)) => (Some(task), None),
            Some(BotMessage::Other(sent)) => {
                match retry_during_outage(|| self.client.subject_of(&sent.chat, &sent.id)).await? {
                    Some((conversation, Subject::Message(seq))) => (None, Some((conversation, seq))),
                    other => (other.and_then(|(_, subject)| subject.task()), None),
                }
            }
        })
    }

    /// With `private`, the answer is only returned; otherwise it is also sent to the conversation's chat.
    pub async fn command(&self, origin: &Origin, command: UserCommand, private: bool) -> Result<Received> {
        if matches!(command, UserCommand::Close)
            && let Some(task) = self.card_above(origin).await?
        {
            let staff = self.client.client(origin.actor());
            retry_during_outage(|| staff.act(task, TaskAction::CloseTicket)).await?;
            return Ok(Received::Answered(self.client.settings().phrases_for(&origin.chat_info).ticket_closed.clone()));
        }
        let (origin, starts_run) =
            (&self.place_command(origin, &command).await?, matches!(command, UserCommand::Pipeline { .. }));
        let mut inbound = self.inbound(origin, Content::Command { command, private });
        if starts_run {
            self.add_roles(origin, &mut inbound).await;
        }
        if is_anchored(origin) && (starts_run || !private) && self.client.engine.would_receive(&inbound) {
            self.set_anchor(&inbound, Some(origin.id.as_str()).filter(|_| !private)).await?;
        }
        self.commit(inbound).await
    }

    /// The app may have split this command, and its user is told if the rest follows.
    pub fn expect_rest_of_command(&self, origin: &Origin) {
        self.parts.note_long_command(origin);
    }

    /// A press on a button of a question, or on a rating.
    pub async fn choice(&self, origin: &Origin, choice: Content) -> Result<Received> {
        match self.commit(self.inbound(origin, choice)).await {
            Err(Error::Refused(Refusal::NotFound(_))) => {
                Ok(Received::Answered(self.client.settings().phrases_for(&origin.chat_info).stale_button.clone()))
            }
            outcome => outcome,
        }
    }

    /// Whether a pipeline takes every message in this chat.
    pub fn is_listed(&self, chat: &Chat) -> bool {
        self.client.catalog().listed_chats().any(|listed| listed.covers(chat))
    }

    async fn edit(
        &self,
        message: &InboundMessage,
        replied: Option<(ConversationId, i64)>,
        source: &dyn MessageSource,
    ) -> Result<()> {
        let origin = &message.origin;
        let is_recent = message.edited_at.is_some_and(|at| at <= origin.sent_at + TIME_TO_MENTION);
        // The machine knows whether it has had the message, and so whether the mention is new.
        let may_add_mention =
            message.mentions_bot && !origin.is_direct() && is_recent && !message.text.starts_with('/');
        if may_add_mention && self.to_conversation(message, None, false, source).await? == Received::Stored {
            return Ok(());
        }
        self.to_conversation(message, replied, true, source).await.map(drop)
    }

    async fn to_conversation(
        &self,
        message: &InboundMessage,
        replied: Option<(ConversationId, i64)>,
        is_edit: bool,
        source: &dyn MessageSource,
    ) -> Result<Received> {
        let (origin, is_own_place) =
            &self.place_message(message, replied.map(|(conversation, _)| conversation)).await?;
        let mut inbound = self.inbound(origin, Content::Message(UserMessage::default()));
        let conversation = inbound.conversation();
        let is_listed = origin.routing.conversation.is_some() || self.is_listed(&inbound.speaker.chat);
        let version = Version { id: inbound.id.clone(), digest: message.digest() };
        inbound.sent_at = message.edited_at.unwrap_or(origin.sent_at);
        let (mut addressed, mut text) = (message.is_addressed() || *is_own_place, message.text.clone());
        if is_edit {
            inbound.id = format!("{} edited {} {}", version.id, inbound.sent_at.timestamp_micros(), version.digest);
            // It may be an answer that needed no mention, and most edits in a group are nothing of ours.
            if !addressed && !is_listed && !retry_during_outage(|| self.client.has_active_run(conversation)).await? {
                return Ok(Received::Ignored);
            }
        } else if !is_listed && !origin.is_direct() {
            addressed =
                addressed || retry_during_outage(|| self.client.is_listening(conversation, origin.sent_at)).await?;
            (addressed, text) = self.parts.join(message, addressed);
        }
        let seq = replied.filter(|(of, _)| *of == conversation).map(|(_, seq)| seq);
        let quoted = message.replied.as_ref().filter(|replied| !is_edit && !replied.is_secret());
        inbound.content = Content::Message(UserMessage {
            text,
            addressed,
            calls_bot: message.calls_bot(),
            replied_to: quoted.map(|replied| replied.quotation(seq)),
            replied_to_account: quoted.and_then(|replied| Some(replied.author.as_ref()?.to_string())),
            target: quoted.filter(|replied| !replied.id.is_empty()).map(|replied| Box::new(replied.target(origin))),
            attachments: Vec::new(),
            is_partial: message.part.is_some(),
            ends_mid_line: matches!(message.part, Some(Part::Text { is_full: true })),
            version: Some(version),
            is_edit,
        });
        // A message over its user's limit is handed on bare, for the machine to say so.
        if self.client.engine.would_receive(&inbound) {
            self.add_roles(origin, &mut inbound).await;
            let moved = if is_edit || origin.is_direct() { None } else { self.moved(&inbound, source).await? };
            if let Some(moved) = &moved {
                inbound = Inbound { platform_roles: inbound.platform_roles, ..self.inbound(moved, inbound.content) };
            }
            // Somebody who points the bot at a message means its pictures too.
            let is_pointed_at = |replied: &&Replied| !replied.is_ours && (message.mentions_bot || origin.is_direct());
            let quoted_files = quoted.filter(is_pointed_at).map_or(&[][..], |replied| &replied.body.files);
            self.add_files(source, &mut inbound, &message.files, quoted_files).await?;
            if is_anchored(moved.as_ref().unwrap_or(origin)) && (addressed || !is_edit) {
                self.set_anchor(&inbound, Some(&origin.id)).await?;
            }
        }
        self.commit(inbound).await
    }

    /// Where the message goes instead, if it starts a run whose `place` is not here.
    async fn moved(&self, inbound: &Inbound, source: &dyn MessageSource) -> Result<Option<Origin>> {
        let Content::Message(message) = &inbound.content else { return Ok(None) };
        Ok(match retry_during_outage(|| self.client.engine.place_for(inbound)).await? {
            Place::Here => None,
            place => source.move_to(place, &message.text).await,
        })
    }

    /// A chat that has moved keeps its old id, and so its conversations, unless a pipeline lists the new one.
    fn inbound(&self, origin: &Origin, content: Content) -> Inbound {
        let chat = &origin.speaker.chat;
        let (speaker, id) = match self.client.former(chat).filter(|_| !self.is_listed(chat)) {
            Some(chat) => (Speaker { chat, ..origin.speaker.clone() }, origin.once()),
            None => (origin.speaker.clone(), origin.id.clone()),
        };
        let platform_roles = origin.roles.clone().unwrap_or_default();
        let (chat_info, routing) = (origin.chat_info.clone(), origin.routing.clone());
        Inbound { speaker, id, sent_at: origin.sent_at, platform_roles, content, chat_info, routing }
    }

    /// Asks for the user's roles on the platform, if they did not come along and may be needed.
    async fn add_roles(&self, origin: &Origin, inbound: &mut Inbound) {
        let (catalog, directory) = (self.client.catalog(), self.client.directory());
        let mut allowed = catalog.triggers().flat_map(|(_, trigger)| trigger.allow());
        // Whoever writes in a shared thread may be staff.
        let is_wanted = match origin.routing.conversation {
            Some(_) => directory.all_platform_roles().next().is_some(),
            None => allowed.any(|role| directory.platform_roles(role).next().is_some()),
        };
        if origin.roles.is_none() && is_wanted {
            inbound.platform_roles = self.client.engine.roles_on_platform(&origin.speaker.account()).await.ids;
        }
    }

    /// In a group, the bot's next words reply to this message.
    async fn set_anchor(&self, inbound: &Inbound, message: Option<&str>) -> Result<()> {
        // Only a message can be replied to.
        let (conversation, message) =
            (inbound.conversation(), message.filter(|id| id.bytes().all(|it| it.is_ascii_digit())));
        retry_during_outage(|| async { Ok(state_sql::set_anchor(self.client.db(), conversation, message).await?) })
            .await
    }

    async fn commit(&self, inbound: Inbound) -> Result<Received> {
        retry_during_outage(|| self.client.engine.receive(inbound.clone())).await
    }
}

/// Whether others talk in between, so that the bot's answers are replies.
fn is_anchored(origin: &Origin) -> bool {
    !origin.is_direct() && origin.routing.conversation.is_none() && origin.routing.began_in.is_none()
}
