//! A message: a step in a form, a comment on a card, a word to the bot, or nothing of ours.

use std::{sync::Arc, time::Duration};

use baton_core::{
    chat::{Content, Received, RepliedTo, UserMessage, Version},
    ids::{ConversationId, TaskId},
    task::TaskAction,
};
use baton_engine::outbox::Subject;

use super::{Arguments, InboundHandler, InboundMessage, Part, Replied, Unreadable};
use crate::{button::ButtonData, document::Document, retry::retry_during_outage};

/// A message with such a link is a secret, which no run may be told of.
const SIGN_IN_PATH: &str = "/sign-in/link/";
/// For this long, a user who forgot to mention the bot can add that by an edit.
const TIME_TO_MENTION: Duration = Duration::from_secs(600);

enum About {
    Task(TaskId),
    Message(ConversationId, i64),
    /// A question of a form that is over, or is somebody else's.
    Form,
}

impl InboundHandler {
    pub async fn receive(self: &Arc<Self>, message: InboundMessage) {
        if message.edited_at.is_some() {
            return self.receive_edit(&message).await;
        }
        if let Some(unreadable) = message.unreadable {
            let phrases = self.phrases();
            let phrase = match unreadable {
                Unreadable::UnknownKind => &phrases.unreadable,
                Unreadable::Hidden => &phrases.content_hidden,
            };
            if message.is_addressed() {
                self.answer(&message.origin, Document::markdown(phrase));
            }
            if message.text.is_empty() && message.files.is_empty() {
                return;
            }
        }
        if self.parts.continues_command(&message.origin) {
            self.answer(&message.origin, Document::markdown(&self.phrases().command_split));
        }
        // Pasted on Discord, the command is plain text, and its code must not reach a pipeline.
        if let ["/link", code] = message.text.split_whitespace().take(3).collect::<Vec<_>>()[..]
            && (message.is_addressed() || self.is_listed(&message.origin.speaker.chat))
        {
            return self.typed_command(message.origin.clone(), "link", Arguments::Line(code.to_owned())).await;
        }
        if self.take_as_form_answer(&message).await {
            return;
        }
        let outcome = match self.about(&message).await {
            Some(About::Task(task)) => self.comment_by_reply(&message, task).await,
            Some(About::Message(conversation, seq)) => {
                self.pass_on(&message, Some((conversation, seq)), false).await.map(drop)
            }
            Some(About::Form) => return self.answer(&message.origin, Document::markdown(&self.phrases().stale_button)),
            None => self.pass_on(&message, None, false).await.map(drop),
        };
        if let Err(error) = outcome {
            self.answer(&message.origin, Document::plain(&self.explain(error)));
        }
    }

    async fn receive_edit(&self, message: &InboundMessage) {
        if message.text.split_whitespace().next() == Some("/link")
            || (message.text.is_empty() && message.files.is_empty())
        {
            return;
        }
        let outcome = match self.about(message).await {
            Some(About::Task(task)) => self.comment_by_reply(message, task).await,
            _ => self.pass_on_edit(message).await,
        };
        if let Err(error) = outcome {
            self.answer(&message.origin, Document::plain(&self.explain(error)));
        }
    }

    async fn pass_on_edit(&self, message: &InboundMessage) -> baton_engine::Result<()> {
        let origin = &message.origin;
        let is_recent = message.edited_at.is_some_and(|at| at <= origin.sent_at + TIME_TO_MENTION);
        // The engine knows whether it has had the message, and so whether the mention is new.
        if message.mentions_bot && !origin.is_direct && is_recent && !message.text.starts_with('/') {
            match self.pass_on(message, None, false).await? {
                Received::Stored => return Ok(()),
                Received::Repeated | Received::Ignored | Received::Answered(_) => {}
            }
        }
        self.pass_on(message, None, true).await.map(drop)
    }

    /// What the message replies to, if that is the bot's.
    async fn about(&self, message: &InboundMessage) -> Option<About> {
        let replied = message.replied.as_ref().filter(|replied| replied.is_ours)?;
        // A card says what it is, even in the moment before it has been noted down.
        match replied.button.as_ref().and_then(|data| data.parse().ok()) {
            Some(ButtonData::Task(task, _)) => return Some(About::Task(task)),
            Some(ButtonData::FormButton { .. }) => return Some(About::Form),
            _ => {}
        }
        let chat = self.sender.platform.as_sent_to(&message.origin.speaker.chat);
        match retry_during_outage(|| self.client().subject_of(&chat, &replied.id)).await.ok()?? {
            (_, Subject::Card(task) | Subject::Notice(task, _)) => Some(About::Task(task)),
            (conversation, Subject::Message(seq)) => Some(About::Message(conversation, seq)),
            (_, Subject::Draft(_)) => None,
        }
    }

    /// Whatever it says, a reply to a card decides nothing.
    async fn comment_by_reply(&self, message: &InboundMessage, task: TaskId) -> baton_engine::Result<()> {
        let origin = &message.origin;
        let (text, once) = match message.edited_at {
            Some(_) => (format!("[Edited] {}", message.text), format!("{} {}", origin.once(), message.digest())),
            None => (message.text.clone(), origin.once()),
        };
        let comment = TaskAction::Comment(text);
        retry_during_outage(|| self.engine().act_once(task, origin.actor(), comment.clone(), Some(once.clone())))
            .await?;
        self.answer(origin, Document::markdown(&self.phrases().commented_by_reply));
        self.decline_files(origin, &message.files);
        Ok(())
    }

    async fn pass_on(
        &self,
        message: &InboundMessage,
        replied: Option<(ConversationId, i64)>,
        is_edit: bool,
    ) -> baton_engine::Result<Received> {
        let origin = &message.origin;
        let mut inbound = self.inbound(origin, Content::Message(UserMessage::default()));
        let (conversation, is_listed) = (inbound.speaker.conversation(), self.is_listed(&inbound.speaker.chat));
        let version = Version { id: inbound.id.clone(), digest: message.digest() };
        inbound.sent_at = message.edited_at.unwrap_or(origin.sent_at);
        let (mut addressed, mut text) = (message.is_addressed(), message.text.clone());
        if is_edit {
            inbound.id = format!("{} edited {} {}", version.id, inbound.sent_at.timestamp_micros(), version.digest);
            // It may be an answer that needed no mention, and most edits in a group are nothing of ours.
            if !addressed && !is_listed && !retry_during_outage(|| self.engine().has_active_run(conversation)).await? {
                return Ok(Received::Ignored);
            }
        } else if !is_listed && !origin.is_direct {
            addressed =
                addressed || retry_during_outage(|| self.client().is_listening(conversation, origin.sent_at)).await?;
            (addressed, text) = self.parts.join(message, addressed);
        }
        let seq = replied.filter(|(of, _)| *of == conversation).map(|(_, seq)| seq);
        let quoted = message.replied.as_ref().filter(|replied| !is_edit && !replied.body.text.contains(SIGN_IN_PATH));
        inbound.content = Content::Message(UserMessage {
            text,
            addressed,
            replied_to: quoted.map(|replied| replied.quotation(seq)),
            replied_to_account: quoted.and_then(|replied| Some(replied.author.as_ref()?.to_string())),
            attachments: Vec::new(),
            is_partial: message.part.is_some(),
            ends_mid_line: matches!(message.part, Some(Part::Text { is_full: true })),
            version: Some(version),
            is_edit,
        });
        // A message over its user's limit is handed on bare, for the engine to say so.
        if self.engine().would_receive(&inbound) {
            self.fetch_roles(origin, &mut inbound).await;
            // Somebody who points the bot at a message means its pictures too.
            let is_pointed_at = |replied: &&Replied| !replied.is_ours && (message.mentions_bot || origin.is_direct);
            let quoted_files = quoted.filter(is_pointed_at).map_or(&[][..], |replied| &replied.body.files);
            self.add_files(origin, &mut inbound, &message.files, quoted_files).await?;
            if !origin.is_direct && (addressed || !is_edit) {
                retry_during_outage(|| self.client().set_anchor(conversation, Some(&origin.id))).await?;
            }
        }
        retry_during_outage(|| self.engine().receive(inbound.clone())).await
    }
}

impl InboundMessage {
    fn is_addressed(&self) -> bool {
        self.origin.is_direct || self.mentions_bot || self.replied.as_ref().is_some_and(|it| it.is_ours)
    }
}

impl Replied {
    fn quotation(&self, seq: Option<i64>) -> RepliedTo {
        let text = Some(self.body.text.clone()).filter(|text| !text.is_empty());
        let files = self.body.files.iter().map(|file| format!("[file {}]", file.name));
        let whole = || text.into_iter().chain(files).collect::<Vec<_>>().join("\n");
        RepliedTo { text: self.excerpt.clone().unwrap_or_else(whole), seq }
    }
}
