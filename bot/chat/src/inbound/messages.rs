//! A message. Only what needs the platform is dealt with here, and the engine routes the rest.

use std::sync::Arc;

use async_trait::async_trait;
use baton_core::{chat::Place, ids::ConversationId, slash_commands::CommandKind};
use baton_engine::{
    inbound::{BotMessage, InboundMessage, MessageSource, Origin, RemoteFile, Unreadable},
    outbox::SentMessage,
};
use parking_lot::Mutex;

use super::{Arguments, InboundHandler};
use crate::{button::ButtonData, document::Document, retry::retry_request};

const DOWNLOAD_TRIES: u32 = 4;

pub(super) struct Source<'a> {
    handler: &'a InboundHandler,
    origin: &'a Origin,
    /// Where answers are gathered instead, if only the user is to see them.
    told: Option<Mutex<Vec<String>>>,
}

impl<'a> Source<'a> {
    pub fn new(handler: &'a InboundHandler, origin: &'a Origin) -> Self {
        Self { handler, origin, told: None }
    }
}

#[async_trait]
impl MessageSource for Source<'_> {
    async fn download(&self, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, String> {
        let platform = &self.handler.sender.platform;
        retry_request(DOWNLOAD_TRIES, || platform.download(file, limit)).await.map_err(|failure| failure.to_string())
    }

    fn answer(&self, markdown: &str) {
        match &self.told {
            Some(told) => told.lock().push(markdown.to_owned()),
            None => self.handler.answer(self.origin, Document::markdown(markdown)),
        }
    }

    async fn move_to(&self, place: Place, text: &str) -> Option<Origin> {
        let (sender, origin) = (&self.handler.sender, self.origin);
        if place == Place::Private {
            return sender.in_private(origin).await.ok().inspect(|moved| sender.expect(moved, Some(origin)));
        }
        let threads = sender.platform.threads().filter(|_| origin.speaker.chat.thread.is_none())?;
        let message = SentMessage { chat: origin.speaker.chat.clone(), id: origin.id.clone() };
        let name = text.lines().find(|line| !line.trim().is_empty()).unwrap_or(&origin.speaker.user_name);
        let opened = retry_request(DOWNLOAD_TRIES, || threads.open_on(&message, name)).await;
        let warn = |why: &_| tracing::warn!(chat = %message.chat, "cannot open a thread, so the answer goes in the chat: {why}");
        let mut moved = origin.moved_to(opened.inspect_err(warn).ok()??.0, false);
        moved.routing.opens = Some(baton_core::chat::SharedThread::Public);
        Some(moved)
    }
}

impl InboundHandler {
    pub async fn receive(self: &Arc<Self>, message: InboundMessage) {
        let (origin, is_edit) = (&message.origin, message.edited_at.is_some());
        if self.is_blocked(origin) {
            return;
        }
        self.sender.active_chats.note(&origin.speaker.chat);
        if origin.is_direct() {
            self.reach_again(origin).await;
        }
        let (source, phrases) = (Source::new(self, origin), self.phrases(origin));
        if let Some(unreadable) = message.unreadable.filter(|_| !is_edit)
            && (message.is_addressed() || self.router.is_in_own_thread(origin).await.unwrap_or(false))
        {
            source.answer(match unreadable {
                Unreadable::UnknownKind => &phrases.unreadable,
                Unreadable::Hidden => &phrases.content_hidden,
            });
        }
        if (is_edit || message.unreadable.is_some()) && message.text.is_empty() && message.files.is_empty() {
            return;
        }
        // Where commands are not typed, a pasted one is plain text, and its code must not reach a pipeline.
        match message.text.split_whitespace().take(3).collect::<Vec<_>>()[..] {
            ["/link", ..] if is_edit => return,
            ["/link", code] if message.is_addressed() || self.is_listed(&origin.speaker.chat) => {
                return self.typed_command(origin.clone(), "link", Arguments::Line(code.to_owned()), None).await;
            }
            _ => {}
        }
        if !is_edit && self.take_as_form_answer(&message).await {
            return;
        }
        let button = message.replied.as_ref().filter(|it| it.is_ours).and_then(|it| it.button.as_ref()?.parse().ok());
        // A question of a form that is over, or is somebody else's.
        if !is_edit && matches!(button, Some(ButtonData::Form { .. })) {
            return source.answer(&phrases.stale_button);
        }
        if let Err(error) = self.router.message(&message, self.bot_message(&message), &source).await {
            self.answer(origin, Document::plain(&self.explain(origin, error)));
        }
    }

    /// The bot's own message that this one replies to.
    fn bot_message(&self, message: &InboundMessage) -> Option<BotMessage> {
        let replied = message.replied.as_ref().filter(|replied| replied.is_ours)?;
        Some(match replied.button.as_ref().and_then(|data| data.parse().ok()) {
            Some(ButtonData::Task(task, _)) => BotMessage::Card(task),
            _ => {
                let chat = self.sender.platform.as_sent_to(&message.origin.speaker.chat);
                BotMessage::Other(SentMessage { chat, id: replied.id.clone() })
            }
        })
    }

    /// Whether `name` is the bot's own `/reply`, which has files and a place as a message does.
    pub fn is_staff_reply(&self, name: &str) -> bool {
        self.client().slash_command(name).is_some_and(|command| command.kind == CommandKind::Reply)
    }

    /// Gives what to tell its writer.
    pub async fn staff_reply(&self, message: &InboundMessage) -> Document {
        let origin = &message.origin;
        if self.is_blocked(origin) {
            return Document::markdown(&self.phrases(origin).not_allowed);
        }
        if message.edited_at.is_some() {
            return Document::markdown(&self.phrases(origin).reply_not_edited);
        }
        let source = Source::new(self, origin);
        match self.router.reply(message, self.bot_message(message), &source).await {
            Ok(()) => Document::markdown(&self.phrases(origin).replied),
            Err(error) => Document::plain(&self.explain(origin, error)),
        }
    }

    /// [`Self::staff_reply`], where commands are typed and answered in the chat.
    pub async fn typed_staff_reply(&self, message: &InboundMessage) {
        self.answer(&message.origin, self.staff_reply(message).await);
    }

    /// What the user wrote in a form, in answer to a message that only they could see. Gives what to tell them.
    pub(super) async fn answer_in_private(
        &self,
        origin: &Origin,
        to: (ConversationId, i64),
        text: String,
    ) -> baton_engine::Result<String> {
        let Ok(private) = self.sender.in_private(origin).await else {
            return Ok(self.phrases(origin).try_again.clone());
        };
        self.sender.expect(&private, None);
        let origin = Origin { routing: Default::default(), ..private };
        let source = Source { handler: self, origin: &origin, told: Some(Mutex::default()) };
        self.router.answer(&InboundMessage::new(origin.clone(), text), to, &source).await?;
        Ok(source.told.unwrap_or_default().into_inner().join("\n"))
    }

    /// Only a conversation's messages hold files, and whoever sends one with anything else must know.
    pub fn decline_files(&self, origin: &Origin, files: &[RemoteFile]) {
        if !files.is_empty() {
            self.answer(origin, Document::markdown(&self.phrases(origin).file_not_kept));
        }
    }
}
