//! A message: a step in a form, a comment on a card, a word to the bot, or nothing of ours.

use std::{sync::Arc, time::Duration};

use baton_core::{
    chat::{Content, Received, RepliedTo, Utterance, Version},
    ids::{ConversationId, TaskId},
    task::TaskAction,
};
use baton_engine::outbox::Subject;

use super::{Arguments, Desk, Heard, Part, Replied, Unreadable};
use crate::{button::Action, document::Document, retry::insist};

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

impl Desk {
    pub async fn hear(self: &Arc<Self>, heard: Heard) {
        if heard.edited_at.is_some() {
            return self.hear_edit(&heard).await;
        }
        if let Some(unreadable) = heard.unreadable {
            let phrases = self.phrases();
            let phrase = match unreadable {
                Unreadable::UnknownKind => &phrases.unreadable,
                Unreadable::Hidden => &phrases.content_hidden,
            };
            if heard.is_addressed() {
                self.answer(&heard.origin, Document::markdown(phrase));
            }
            if heard.text.is_empty() && heard.files.is_empty() {
                return;
            }
        }
        if self.parts.continues_command(&heard.origin) {
            self.answer(&heard.origin, Document::markdown(&self.phrases().command_split));
        }
        // Pasted on Discord, the command is plain text, and its code must not reach a pipeline.
        if let ["/link", code] = heard.text.split_whitespace().take(3).collect::<Vec<_>>()[..]
            && (heard.is_addressed() || self.is_listed(&heard.origin.speaker.chat))
        {
            return self.typed_command(heard.origin.clone(), "link", Arguments::Line(code.to_owned())).await;
        }
        if self.take_as_form_answer(&heard).await {
            return;
        }
        let outcome = match self.about(&heard).await {
            Some(About::Task(task)) => self.comment_by_reply(&heard, task).await,
            Some(About::Message(conversation, seq)) => {
                self.pass_on(&heard, Some((conversation, seq)), false).await.map(drop)
            }
            Some(About::Form) => return self.answer(&heard.origin, Document::markdown(&self.phrases().stale_button)),
            None => self.pass_on(&heard, None, false).await.map(drop),
        };
        if let Err(error) = outcome {
            self.answer(&heard.origin, Document::plain(&self.explain(error)));
        }
    }

    async fn hear_edit(&self, heard: &Heard) {
        if heard.text.split_whitespace().next() == Some("/link") || (heard.text.is_empty() && heard.files.is_empty()) {
            return;
        }
        let outcome = match self.about(heard).await {
            Some(About::Task(task)) => self.comment_by_reply(heard, task).await,
            _ => self.pass_on_edit(heard).await,
        };
        if let Err(error) = outcome {
            self.answer(&heard.origin, Document::plain(&self.explain(error)));
        }
    }

    async fn pass_on_edit(&self, heard: &Heard) -> baton_engine::Result<()> {
        let origin = &heard.origin;
        let is_recent = heard.edited_at.is_some_and(|at| at <= origin.sent_at + TIME_TO_MENTION);
        // The engine knows whether it has had the message, and so whether the mention is new.
        if heard.mentions_bot && !origin.is_direct && is_recent && !heard.text.starts_with('/') {
            match self.pass_on(heard, None, false).await? {
                Received::Stored => return Ok(()),
                Received::Repeated | Received::Ignored | Received::Answered(_) => {}
            }
        }
        self.pass_on(heard, None, true).await.map(drop)
    }

    /// What the message replies to, if that is the bot's.
    async fn about(&self, heard: &Heard) -> Option<About> {
        let replied = heard.replied.as_ref().filter(|replied| replied.is_ours)?;
        // A card says what it is, even in the moment before it has been noted down.
        match replied.button.as_ref().and_then(|data| data.parse().ok()) {
            Some(Action::Task(task, _)) => return Some(About::Task(task)),
            Some(Action::Step { .. }) => return Some(About::Form),
            _ => {}
        }
        let chat = self.outlet.platform.as_sent_to(&heard.origin.speaker.chat);
        match insist(|| self.delivery().subject_of(&chat, &replied.id)).await.ok()?? {
            (_, Subject::Card(task) | Subject::Notice(task, _)) => Some(About::Task(task)),
            (conversation, Subject::Message(seq)) => Some(About::Message(conversation, seq)),
            (_, Subject::Draft(_)) => None,
        }
    }

    /// Whatever it says, a reply to a card decides nothing.
    async fn comment_by_reply(&self, heard: &Heard, task: TaskId) -> baton_engine::Result<()> {
        let origin = &heard.origin;
        let (text, once) = match heard.edited_at {
            Some(_) => (format!("[Edited] {}", heard.text), format!("{} {}", origin.once(), heard.digest())),
            None => (heard.text.clone(), origin.once()),
        };
        let comment = TaskAction::Comment(text);
        insist(|| self.engine().act_once(task, origin.actor(), comment.clone(), Some(once.clone()))).await?;
        self.answer(origin, Document::markdown(&self.phrases().commented_by_reply));
        self.decline_files(origin, &heard.files);
        Ok(())
    }

    async fn pass_on(
        &self,
        heard: &Heard,
        replied: Option<(ConversationId, i64)>,
        is_edit: bool,
    ) -> baton_engine::Result<Received> {
        let origin = &heard.origin;
        let mut incoming = self.incoming(origin, Content::Message(Utterance::default()));
        let (conversation, is_listed) = (incoming.speaker.conversation(), self.is_listed(&incoming.speaker.chat));
        let version = Version { id: incoming.id.clone(), digest: heard.digest() };
        incoming.sent_at = heard.edited_at.unwrap_or(origin.sent_at);
        let (mut addressed, mut text) = (heard.is_addressed(), heard.text.clone());
        if is_edit {
            incoming.id = format!("{} edited {} {}", version.id, incoming.sent_at.timestamp_micros(), version.digest);
            // It may be an answer that needed no mention, and most edits in a group are nothing of ours.
            if !addressed && !is_listed && !insist(|| self.engine().has_active_run(conversation)).await? {
                return Ok(Received::Ignored);
            }
        } else if !is_listed && !origin.is_direct {
            addressed = addressed || insist(|| self.delivery().is_listening(conversation, origin.sent_at)).await?;
            (addressed, text) = self.parts.join(heard, addressed);
        }
        let seq = replied.filter(|(of, _)| *of == conversation).map(|(_, seq)| seq);
        let quoted = heard.replied.as_ref().filter(|replied| !is_edit && !replied.body.text.contains(SIGN_IN_PATH));
        incoming.content = Content::Message(Utterance {
            text,
            addressed,
            replied_to: quoted.map(|replied| replied.quotation(seq)),
            replied_to_account: quoted.and_then(|replied| Some(replied.author.as_ref()?.to_string())),
            attachments: Vec::new(),
            is_partial: heard.part.is_some(),
            ends_mid_line: matches!(heard.part, Some(Part::Text { is_full: true })),
            version: Some(version),
            is_edit,
        });
        // A message over its user's limit is handed on bare, for the engine to say so.
        if self.engine().would_receive(&incoming) {
            self.fetch_roles(origin, &mut incoming).await;
            // Somebody who points the bot at a message means its pictures too.
            let is_pointed_at = |replied: &&Replied| !replied.is_ours && (heard.mentions_bot || origin.is_direct);
            let quoted_files = quoted.filter(is_pointed_at).map_or(&[][..], |replied| &replied.body.files);
            self.add_files(origin, &mut incoming, &heard.files, quoted_files).await?;
            if !origin.is_direct && (addressed || !is_edit) {
                insist(|| self.delivery().set_anchor(conversation, Some(&origin.id))).await?;
            }
        }
        insist(|| self.engine().receive(incoming.clone())).await
    }
}

impl Heard {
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
