//! A message. Only what needs the platform is dealt with here, and the engine routes the rest.

use std::sync::Arc;

use async_trait::async_trait;
use baton_engine::{
    inbound::{BotMessage, InboundMessage, MessageSource, Origin, RemoteFile, Unreadable},
    outbox::SentMessage,
};

use super::{Arguments, InboundHandler};
use crate::{button::ButtonData, document::Document, retry::retry_request};

const DOWNLOAD_TRIES: u32 = 4;

struct Source<'a> {
    handler: &'a InboundHandler,
    origin: &'a Origin,
}

#[async_trait]
impl MessageSource for Source<'_> {
    async fn download(&self, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, String> {
        let platform = &self.handler.sender.platform;
        retry_request(DOWNLOAD_TRIES, || platform.download(file, limit)).await.map_err(|failure| failure.to_string())
    }

    fn answer(&self, markdown: &str) {
        self.handler.answer(self.origin, Document::markdown(markdown));
    }
}

impl InboundHandler {
    pub async fn receive(self: &Arc<Self>, message: InboundMessage) {
        let (origin, is_edit) = (&message.origin, message.edited_at.is_some());
        self.sender.active_chats.note(&origin.speaker.chat);
        let (source, phrases) = (Source { handler: self, origin }, self.phrases());
        if let Some(unreadable) = message.unreadable.filter(|_| !is_edit && message.is_addressed()) {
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
                return self.typed_command(origin.clone(), "link", Arguments::Line(code.to_owned())).await;
            }
            _ => {}
        }
        if !is_edit && self.take_as_form_answer(&message).await {
            return;
        }
        let replied = message.replied.as_ref().filter(|replied| replied.is_ours);
        let replied = match replied.and_then(|replied| replied.button.as_ref()?.parse().ok()) {
            Some(ButtonData::Task(task, _)) => Some(BotMessage::Card(task)),
            // A question of a form that is over, or is somebody else's.
            Some(ButtonData::Form { .. }) if !is_edit => return source.answer(&phrases.stale_button),
            _ => replied.map(|replied| {
                let chat = self.sender.platform.as_sent_to(&origin.speaker.chat);
                BotMessage::Other(SentMessage { chat, id: replied.id.clone() })
            }),
        };
        if let Err(error) = self.router.message(&message, replied, &source).await {
            self.answer(origin, Document::plain(&self.explain(error)));
        }
    }

    /// Only a conversation's messages hold files, and whoever sends one with anything else must know.
    pub fn decline_files(&self, origin: &Origin, files: &[RemoteFile]) {
        if !files.is_empty() {
            self.answer(origin, Document::markdown(&self.phrases().file_not_kept));
        }
    }
}
