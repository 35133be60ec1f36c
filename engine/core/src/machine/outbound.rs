//! Everything that is added to the transcript, and what is sent because of it.

use std::time::Duration;

use baton_text::markdown::Markdown;
use chrono::{DateTime, Utc};

use super::{Conversation, Run, Waiting, World};
use crate::{
    Phrases,
    chat::{
        Attachment, Author, Destination, Message, Options, Outbound, OutboundMessage, Platform, Rating, Speaker,
        TargetMessage, UserMessage,
    },
    ids::{CallId, RunId},
    pipeline::{Fault, Outgoing, Question, sendable},
};

/// A user who cannot be served is told so at most this often.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

impl Conversation {
    /// Adds a message of the user's to the transcript, or of `writer` if that is a guest.
    pub(super) fn file(&mut self, message: UserMessage, writer: Option<&Speaker>, at: DateTime<Utc>) {
        let guest = writer.filter(|writer| self.is_guest(writer));
        let (name, guest_account) = guest.map(|it| (it.user_name.clone(), it.account().to_string())).unzip();
        let quoted = message.replied_to.filter(|it| it.seq != Some(self.record.last_seq) && !it.text.is_empty());
        let is_copied = quoted.is_some() || message.attachments.iter().any(|file| file.is_quoted);
        let (reply_to, reply_to_account) = (quoted.map(|it| it.text), message.replied_to_account.filter(|_| is_copied));
        let next = self.next_message(Author::User, Markdown::from(&message.text), None, at);
        self.append(Message {
            attachments: message.attachments,
            name,
            reply_to,
            reply_to_account,
            guest_account,
            ..next
        });
    }

    pub(super) fn file_command(&mut self, line: &str, at: DateTime<Utc>) {
        let message = self.next_message(Author::Command, line.into(), None, at);
        self.append(message);
    }

    /// Staff read the message that it is about with it. No model does, since it is not the user's.
    pub(super) fn file_command_on(
        &mut self,
        line: &str,
        target: &TargetMessage,
        platform: Platform,
        at: DateTime<Utc>,
    ) {
        let message = Message {
            reply_to: Some(target.text.clone()).filter(|text| !text.is_empty()),
            reply_to_account: target.user_id.as_ref().map(|id| format!("{platform}:{id}")),
            attachments: target.attachments.clone(),
            ..self.next_message(Author::Command, line.into(), None, at)
        };
        self.append(message);
    }

    /// Stores and sends what a node said.
    pub(super) fn speak(&mut self, run: &Run, outgoing: Outgoing, draft: Option<CallId>, world: &World) {
        let Outgoing { seq, text, to, replaces, from_model, files } = outgoing;
        let earlier = self.record.memory.sent_elsewhere.iter().find(|(seq, _)| Some(*seq) == replaces);
        let to = earlier.map(|(_, destination)| destination.clone()).or(to);
        let message = self.message(seq, Author::Bot, text, Some(run.id), world.now);
        let feedback = to.is_none() && run.current_node().is_some_and(|node| node.outline.feedback);
        let message = Message { rating: feedback.then_some(Rating::Asked), attachments: files, ..message };
        let outbound =
            OutboundMessage { replaces, draft: draft.filter(|_| from_model), feedback, ..self.outbound(seq) };
        match to {
            Some(destination) => {
                self.append(Message { author: Author::Elsewhere, name: Some(destination.to_string()), ..message });
                self.post(destination, Outbound::Message(outbound));
            }
            // It was written without knowing what staff are saying.
            None if run.memory.overtaken || (from_model && self.takeover().is_some()) => self.record.changed = true,
            None => {
                self.append(message);
                self.post_when_free(Outbound::Message(outbound));
            }
        }
    }

    pub(super) fn ask(&mut self, run: &mut Run, question: Question, world: &World) -> Result<(), Fault> {
        let Question { text, options, deadline } = question;
        if text.as_str().trim().is_empty() {
            return Err(Fault("the question is empty".into()));
        }
        let message = self.next_message(Author::Bot, sendable(text)?, Some(run.id), world.now);
        let buttons = Some(Options { run: run.id, labels: options.clone() });
        let outbound = OutboundMessage { options: buttons, ..self.outbound(message.seq) };
        run.memory.reserved.printer_output = message.text.clone().into();
        run.memory.detached = false;
        run.step().said.push(message.seq);
        self.wait(run, Waiting::Answer { seq: message.seq, options }, deadline, world);
        self.append(message);
        self.post_when_free(Outbound::Message(outbound));
        Ok(())
    }

    pub(super) fn close_question(&mut self, seq: i64, options: &[String]) {
        if !options.is_empty() {
            self.post_when_free(Outbound::CloseQuestion { conversation: self.id, seq });
        }
    }

    /// Gives its place. `writer` is who wrote it in the conversation's own chat.
    pub(super) fn file_from_staff(
        &mut self,
        name: &str,
        text: String,
        attachments: Vec<Attachment>,
        writer: Option<&Speaker>,
        world: &World,
    ) -> i64 {
        let message = self.next_message(Author::Staff, Markdown::from(&text), None, world.now);
        let guest_account = writer.map(|writer| writer.account().to_string());
        self.append(Message { name: Some(name.to_owned()), attachments, guest_account, ..message });
        self.record.last_seq
    }

    /// In the language of the conversation's own user.
    pub(super) fn phrases<'w>(&self, world: &World<'w>) -> &'w Phrases {
        world.settings.phrases.of(self.record.memory.language.as_deref())
    }

    /// Sends a fixed phrase, even while staff hold the conversation.
    pub(super) fn notify(&mut self, phrase: &str, run: Option<RunId>, world: &World) {
        if let Some(message) = self.notice(phrase.into(), run, false, world) {
            self.post_to_user(Outbound::Message(message));
        }
    }

    pub(super) fn notify_when_free(&mut self, phrase: impl Into<Markdown>, run: Option<RunId>, world: &World) {
        if let Some(message) = self.notice(phrase.into(), run, false, world) {
            self.post_when_free(Outbound::Message(message));
        }
    }

    /// Says why the user is not being served, but not for every message of a flood.
    pub(super) fn warn(&mut self, phrase: &str, world: &World) {
        if self.record.memory.warned_at.is_none_or(|at| at + WARNING_INTERVAL <= world.now) {
            self.record.memory.warned_at = Some(world.now);
            self.notify(phrase, None, world);
        }
    }

    /// Sends what was held back while staff had the conversation.
    pub(super) fn release_held(&mut self) {
        for outbound in std::mem::take(&mut self.record.memory.held) {
            self.record.changed = true;
            self.post_to_user(outbound);
        }
    }

    pub(super) fn post(&mut self, destination: Destination, outbound: Outbound) {
        if destination.platform() != Platform::Web {
            self.effects.outbox.push((destination, outbound));
        }
    }

    /// The bot never talks over staff.
    fn post_when_free(&mut self, outbound: Outbound) {
        if self.takeover().is_none() {
            return self.post_to_user(outbound);
        }
        self.record.memory.held.push(outbound);
        self.record.changed = true;
    }

    /// A phrase that is reworded to nothing is not sent, and nor is one that nobody would read.
    pub(super) fn notice(
        &mut self,
        phrase: Markdown,
        run: Option<RunId>,
        feedback: bool,
        world: &World,
    ) -> Option<OutboundMessage> {
        self.record.speaker.as_ref().filter(|_| !phrase.as_str().trim().is_empty())?;
        let message = self.next_message(Author::Notice, phrase, run, world.now);
        let outbound = OutboundMessage { feedback, ..self.outbound(message.seq) };
        self.append(Message { rating: feedback.then_some(Rating::Asked), ..message });
        Some(outbound)
    }

    pub(super) fn outbound(&self, seq: i64) -> OutboundMessage {
        let (options, replaces, draft, feedback, transcript) = Default::default();
        OutboundMessage { conversation: self.id, seq, options, replaces, draft, feedback, transcript }
    }

    fn next_message(&mut self, author: Author, text: Markdown, run: Option<RunId>, at: DateTime<Utc>) -> Message {
        self.record.last_seq += 1;
        self.message(self.record.last_seq, author, text, run, at)
    }

    fn message(&self, seq: i64, author: Author, text: Markdown, run_id: Option<RunId>, at: DateTime<Utc>) -> Message {
        let (text, layout) = text.into_parts();
        Message {
            conversation_id: self.id,
            seq,
            at,
            author,
            name: None,
            run_id,
            text,
            layout: Some(layout).filter(|layout| !layout.is_all_markdown()),
            attachments: Vec::new(),
            reply_to: None,
            reply_to_account: None,
            guest_account: None,
            rating: None,
        }
    }

    fn append(&mut self, message: Message) {
        self.record.changed = true;
        if message.author != Author::Elsewhere {
            self.record.last_message_at = self.record.last_message_at.max(Some(message.at));
            self.note_in_tickets(message.author);
        }
        if message.author == Author::User {
            self.record.last_user_seq = message.seq;
        }
        if let Some(transcript) = self.transcript.as_mut().filter(|_| message.author.is_in_history()) {
            transcript.push(message.clone());
        }
        self.effects.messages.push(message);
    }

    /// Takes the stored history, and adds what this batch has said since.
    pub fn supply_transcript(&mut self, mut stored: Vec<Message>) {
        let unsaved =
            self.effects.messages.iter().filter(|it| it.author.is_in_history() && it.seq > self.record.history_start);
        stored.extend(unsaved.cloned());
        self.transcript = Some(stored);
    }
}
