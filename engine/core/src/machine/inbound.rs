//! Where a user's message goes: to staff, to the run that listens, to a new run, or into the queue.

use std::time::Duration;

use baton_text::markdown::Markdown;
use chrono::{DateTime, Utc};

use super::{
    Command, CommandInfo, Conversation, Halt, Need, Reply, Run, Target, Waiting, World,
    conversation::{QueuedMessage, Signal},
};
use crate::{
    audit::NewAuditEntry,
    chat::{Attachment, Content, Inbound, Rating, Received, Speaker, UserCommand, UserMessage},
    ids::{ConversationId, RunId},
    people::{Identity, Principal},
    phrases::Phrases,
    pipeline::{Reserved, Wake},
    run_status::RunStatus,
};

/// The parts of an album or of a long text come as separate messages, with nothing to mark the last.
const PART_GAP: Duration = Duration::from_secs(1);
/// A waiting user who writes is told where things stand at most this often.
const STATUS_INTERVAL: Duration = Duration::from_secs(600);
/// Of a message that is refused, only this much is stored.
const REFUSED_CHARACTERS: usize = 500;
/// Gathering ends after this many messages, even if the user never pauses.
pub(super) const MOST_GATHERED: usize = 50;

/// Asks whether a run or staff would get a message, before its files are downloaded. It changes nothing.
pub struct Preview(pub Inbound);

/// Tells a user that they are over their limit of messages.
pub struct WarnOfFlood {
    pub conversation: ConversationId,
    pub speaker: Speaker,
}

const RECEIPT_KIND: &str = "incoming";

impl Inbound {
    /// Of the message that has this id on its platform.
    pub fn receipt_key(id: &str) -> uuid::Uuid {
        crate::ids::derive(&[RECEIPT_KIND, id])
    }
}

impl Command for Inbound {
    type Reply = Received;

    fn info(&self) -> CommandInfo {
        let target = match self.content {
            // A private question may be shown in any chat.
            Content::Choice { run, .. } => Target::Run(run),
            _ => Target::Conversation(self.conversation()),
        };
        CommandInfo::new(target).once(RECEIPT_KIND, Some(&self.id))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Received>, Halt> {
        let receipt = self.info().receipt(conversation.id);
        if conversation.earlier(receipt).is_some() {
            return Ok(Reply::Ready(Received::Repeated));
        }
        if world.directory.blocked.contains(&self.speaker.account()) {
            return Ok(Reply::Ready(Received::Ignored));
        }
        let reply = match conversation.is_guest(&self.speaker) {
            true => conversation.receive_from_guest(self, world),
            false => Reply::Ready(conversation.receive(self, world)?),
        };
        conversation.keep_receipt(receipt, None);
        Ok(reply)
    }
}

impl Command for Preview {
    type Reply = bool;

    fn info(&self) -> CommandInfo {
        self.0.info()
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<bool>, Halt> {
        let is_new = conversation.earlier(self.info().receipt(conversation.id)).is_none();
        Ok(Reply::Ready(is_new && conversation.would_take(&self.0, world)?))
    }
}

impl Command for WarnOfFlood {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.conversation))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        if conversation.record.speaker.is_none() {
            conversation.set_speaker(&self.speaker);
        }
        conversation.warn(&conversation.phrases(world).too_many_messages, world);
        Ok(Reply::Ready(()))
    }
}

impl Conversation {
    fn receive(&mut self, inbound: &Inbound, world: &mut World) -> Result<Received, Halt> {
        self.note_greeting(inbound, world);
        if !matches!(inbound.content, Content::Choice { .. } | Content::Rating { .. }) {
            self.note_whereabouts(inbound);
        }
        match &inbound.content {
            Content::Message(message) if message.is_edit => Ok(self.receive_edit(message, world)),
            Content::Message(message) => {
                self.end_snoozes(world);
                self.reopen_for_owner(world);
                self.enqueue(inbound, message, world);
                Ok(Received::Stored)
            }
            Content::Command { command, private } => {
                let answer = self.run_command(command, inbound, world)?;
                match (&answer, private) {
                    (Some(answer), false) => self.notify(answer, None, world),
                    (None, false) => return Ok(Received::Stored),
                    (_, true) => {}
                }
                let phrases = self.phrases(world);
                let begun =
                    if inbound.routing.opens.is_some() { &phrases.ticket_opening } else { &phrases.command_started };
                Ok(Received::Answered(answer.unwrap_or_else(|| begun.clone())))
            }
            Content::TypedCommand { command, line } => {
                let before = self.record.last_seq;
                let answer = self.run_command(command, inbound, world)?;
                // A command that starts a run has been filed as its input, and `/new` leaves a clean chat.
                if self.record.last_seq == before && !matches!(command, UserCommand::New) {
                    self.file_command(line, world.now);
                }
                answer.iter().for_each(|answer| self.notify(answer, None, world));
                Ok(answer.map_or(Received::Stored, Received::Answered))
            }
            Content::Aside { line, answer } => {
                self.file_command(line, world.now);
                self.notify(answer, None, world);
                Ok(Received::Stored)
            }
            Content::Choice { run, seq, index } => Ok(self.choose(&inbound.speaker, *run, *seq, *index, world)),
            Content::Rating { seq, is_good } => Ok(self.rate(*seq, *is_good, world)),
        }
    }

    pub(super) fn set_speaker(&mut self, speaker: &Speaker) {
        if self.record.speaker.as_ref() != Some(speaker) {
            self.record.speaker = Some(speaker.clone());
            self.effects.has_new_name = true;
            self.record.changed = true;
        }
    }

    pub(super) fn speaker_principal(&self, platform_roles: &[String], world: &World) -> Option<Principal> {
        let speaker = self.record.speaker.as_ref()?;
        Some(world.directory.principal_of(&Identity::Account(speaker.account()), &speaker.user_name, platform_roles))
    }

    pub(super) fn enqueue(&mut self, inbound: &Inbound, message: &UserMessage, world: &World) {
        self.remember_version(message);
        let queued = self.queued(inbound, message, world);
        self.record.memory.queued.push(queued);
    }

    fn note_greeting(&mut self, inbound: &Inbound, world: &World) {
        let is_join = matches!(&inbound.content, Content::Command { command: UserCommand::Pipeline { name, .. }, .. }
            if world.catalog.invoked_by(name).is_some_and(|(_, trigger)| trigger.join().is_some()));
        if std::mem::replace(&mut self.record.memory.is_greeting, is_join) != is_join {
            self.record.changed = true;
            self.effects.ends_greeting |= !is_join;
        }
    }

    pub(super) fn queued(&self, inbound: &Inbound, message: &UserMessage, world: &World) -> QueuedMessage {
        let (platform_roles, written_by) = (inbound.platform_roles.clone(), self.other_origin(inbound));
        QueuedMessage {
            at: world.now,
            message: message.clone(),
            platform_roles,
            written_by,
            chat_info: inbound.chat_info.clone(),
        }
    }

    fn rate(&mut self, seq: i64, is_good: bool, world: &World) -> Received {
        let Some(user) = self.speaker_principal(&[], world).filter(|_| seq <= self.record.last_seq) else {
            return Received::Answered(self.phrases(world).stale_button.clone());
        };
        let rating = if is_good { Rating::Good } else { Rating::Bad };
        self.effects.ratings.insert(seq, rating);
        self.record.changed = true;
        let entry = NewAuditEntry::new(world.now, "rated", Some((user.who, self.surface())));
        let detail = serde_json::json!({ "seq": seq, "outcome": rating });
        self.effects.activity.push(NewAuditEntry { conversation: Some(self.id), detail, ..entry });
        Received::Answered(self.phrases(world).rated.clone())
    }

    pub(super) fn choose(&mut self, by: &Speaker, run: RunId, question: i64, index: usize, world: &World) -> Received {
        let asked = self.runs.get(&run).filter(|run| self.is_talking_to(run, Some(by)));
        let label = match asked.and_then(|run| run.memory.waiting.as_ref()) {
            Some(Waiting::Answer { seq, options }) if *seq == question => options.get(index).cloned(),
            _ => None,
        };
        let Some(text) = label else { return Received::Answered(self.phrases(world).stale_button.clone()) };
        let (message, after) = (UserMessage { text, ..UserMessage::default() }, self.record.last_seq);
        self.file(message.clone(), Some(by), world.now);
        self.record_message(run, after, &message);
        self.signal(run, Signal::Wake(Wake::Message(message.text)));
        Received::Stored
    }

    /// Passes on the messages that are waiting, if somebody is ready for them, and says whether it did.
    pub(super) fn dispatch_queued(&mut self, world: &mut World) -> Result<bool, Need> {
        self.record.changed |= self.record.wake_at.take().is_some();
        let queued = &self.record.memory.queued;
        let queued = self.of_first_writer(queued);
        let Some((first, last)) = queued.first().zip(queued.last()) else { return Ok(false) };
        let count = queued.len();
        if self.takeover().is_some() || self.is_closed() {
            self.take_queued(count, world);
        } else if last.message.is_partial && last.at + PART_GAP > world.now && count < MOST_GATHERED {
            return Ok(self.gather_until(last.at + PART_GAP));
        } else if let Some(listener) = self.listener(first) {
            let count = queued.iter().take_while(|message| self.listener(message) == Some(listener)).count();
            let after = self.record.last_seq;
            let joined = self.take_queued(count, world);
            self.record_message(listener, after, &joined);
            self.hand_message(listener, joined);
        } else if self.foreground(first.written_by.as_ref()).any(|run| run.status == RunStatus::Running) {
            return Ok(false);
        } else if let Some(run) = self.latest_in_foreground(first) {
            let phrase = self.status_phrase(first.written_by.as_ref(), world);
            if self.take_queued(count, world).addressed {
                self.tell_status(phrase, run, world);
            }
        } else {
            return self.start_on_message(world);
        }
        Ok(true)
    }

    pub(super) fn hand_message(&mut self, run: RunId, message: UserMessage) {
        self.with_run(run, |_, run| run.memory.reserved.note(&message));
        self.signal(run, Signal::Wake(Wake::Message(message.text)));
    }

    /// Once for each wait, and again after a while or a hand-back.
    fn tell_status(&mut self, phrase: &str, run: RunId, world: &World) {
        let was_told = self.with_run(run, |_, run| std::mem::replace(&mut run.memory.told, true)) == Some(true);
        if !was_told || self.record.memory.told_at.is_none_or(|at| at + STATUS_INTERVAL <= world.now) {
            self.record.memory.told_at = Some(world.now);
            self.notify(phrase, Some(run), world);
        }
    }

    /// Whether a run or staff would get this message. It changes nothing.
    fn would_take(&mut self, inbound: &Inbound, world: &World) -> Result<bool, Need> {
        let Content::Message(message) = &inbound.content else { return Ok(false) };
        if message.is_edit && self.queued_original(message).is_none() {
            return Ok(self.is_new_version(message));
        }
        let message = self.queued(inbound, message, world);
        let is_kept = self.record.memory.place.thread.is_some() || !self.record.memory.tickets.is_empty();
        if is_kept || self.is_awaited(&message) || self.latest_in_foreground(&message).is_some() {
            return Ok(true);
        }
        self.as_if_from(&inbound.speaker, |conversation| conversation.would_start(message, world))
    }

    /// Whether staff or a run's question would get the message.
    pub(super) fn is_awaited(&self, message: &QueuedMessage) -> bool {
        self.takeover().is_some() || self.listener(message).is_some()
    }

    /// For a question about a conversation that may have no user yet.
    pub(super) fn as_if_from<T>(&mut self, speaker: &Speaker, ask: impl FnOnce(&Self) -> T) -> T {
        let known = self.record.speaker.clone();
        self.record.speaker.get_or_insert_with(|| speaker.clone());
        let answer = ask(self);
        self.record.speaker = known;
        answer
    }

    /// The runs that the conversation with `writer` is about now, oldest first.
    pub(super) fn foreground<'a>(&'a self, writer: Option<&'a Speaker>) -> impl DoubleEndedIterator<Item = &'a Run> {
        let holds_attention = |run: &&Run| match run.memory.waiting {
            Some(Waiting::Children) => false,
            Some(Waiting::Task(_) | Waiting::Sleep { .. }) => {
                !run.current_node().is_some_and(|it| it.outline.background)
            }
            _ => true,
        };
        let roots = self.active_runs().filter(holds_attention).filter_map(|run| self.lineage(run).last());
        let roots: std::collections::BTreeSet<_> = roots.map(|root| root.id).collect();
        self.runs_of(writer).filter(move |run| run.parent.is_none() && roots.contains(&run.id) && !run.memory.detached)
    }

    fn latest_in_foreground(&self, queued: &QueuedMessage) -> Option<RunId> {
        self.foreground(queued.written_by.as_ref()).next_back().map(|run| run.id)
    }

    /// The run that was replied to, else the latest to ask.
    pub(super) fn listener(&self, queued: &QueuedMessage) -> Option<RunId> {
        let replied_to = queued.message.replied_to.as_ref().and_then(|replied_to| replied_to.seq);
        let listeners = self.runs_of(queued.written_by.as_ref()).filter_map(|run| match run.memory.waiting {
            Some(Waiting::Answer { seq, .. }) if Some(seq) == replied_to => Some((i64::MAX, run.id)),
            _ if run.memory.detached => None,
            Some(Waiting::Answer { seq, .. } | Waiting::Sleep { listens_since: Some(seq), .. }) => Some((seq, run.id)),
            _ => None,
        });
        listeners.max().map(|(_, run)| run)
    }

    pub(super) fn gather_until(&mut self, time: DateTime<Utc>) -> bool {
        self.record.wake_at = Some(time);
        self.record.changed = true;
        false
    }

    /// Moves the first `count` waiting messages to the transcript, and gives them as one.
    pub(super) fn take_queued(&mut self, count: usize, world: &World) -> UserMessage {
        let taken: Vec<_> = self.record.memory.queued.drain(..count).collect();
        let together = together(&taken);
        rejoined(&taken)
            .into_iter()
            .for_each(|queued| self.file(queued.message, queued.written_by.as_ref(), queued.at));
        self.report_missing_files(&together, world);
        together
    }

    /// Files the first `count` waiting messages, which nobody takes, so that they take up little room. Says whether any
    /// was addressed to the bot.
    pub(super) fn refuse_queued(&mut self, count: usize) -> bool {
        let mut addressed = false;
        for QueuedMessage { at, mut message, written_by, .. } in
            Vec::from_iter(self.record.memory.queued.drain(..count))
        {
            addressed |= message.addressed;
            self.forget_version(&message);
            self.delete_files(&mut message.attachments);
            let text = baton_text::shorten(&message.text, REFUSED_CHARACTERS);
            self.file(UserMessage { text, replied_to: None, ..message }, written_by.as_ref(), at);
        }
        addressed
    }

    pub(super) fn delete_files(&mut self, attachments: &mut [Attachment]) {
        for file in attachments.iter_mut().filter(|file| file.missing.is_none()) {
            self.effects.deleted_attachments.push(file.id);
            file.missing = Some(Attachment::NOT_TAKEN.into());
        }
    }

    pub(super) fn report_missing_files(&mut self, message: &UserMessage, world: &World) {
        for (name, reason) in message.attachments.iter().filter_map(|file| Some((&file.name, file.unread.as_ref()?))) {
            let words = Phrases::fill(&self.phrases(world).file_unread, &[("name", name), ("reason", reason)]);
            self.notify_when_free(Markdown::plain(&words), None, world);
        }
        let lines = message.attachments.iter().filter_map(|file| {
            // As code, so that no name can pass for the bot's own words or links.
            let name = format!("`{}`", file.name.replace(['`', '\n', '\r'], " "));
            let values = [("name", name.as_str()), ("reason", file.missing.as_deref()?)];
            Some(Phrases::fill(&self.phrases(world).file_missing, &values))
        });
        let lines = lines.collect::<Vec<_>>().join("\n");
        self.notify(&lines, None, world);
    }
}

impl Reserved {
    /// Keeps what `context_info` tells of the message that became `input`.
    pub(super) fn note(&mut self, joined: &UserMessage) {
        self.attachments = joined.attachments.clone();
        // What the run is about stays, whatever a later answer replies to: an action may ban its author.
        self.target = self.target.take().or_else(|| joined.target.clone());
        self.reply_to = joined.replied_to.as_ref().map(|replied_to| replied_to.text.clone());
    }
}

/// Messages that were kept together become one, a line each.
pub(super) fn together(messages: &[QueuedMessage]) -> UserMessage {
    let messages = rejoined(messages);
    let contents = || messages.iter().map(|queued| &queued.message);
    UserMessage {
        text: contents().map(|it| &*it.text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"),
        addressed: contents().any(|it| it.addressed),
        target: contents().find_map(|it| it.target.clone()),
        replied_to: contents().rev().find_map(|it| it.replied_to.clone()),
        attachments: contents().flat_map(|it| it.attachments.clone()).collect(),
        ..UserMessage::default()
    }
}

/// Puts a text that was split within a line together again.
fn rejoined(messages: &[QueuedMessage]) -> Vec<QueuedMessage> {
    let is_one = |a: &QueuedMessage, b: &QueuedMessage| {
        a.message.ends_mid_line && a.written_by == b.written_by && b.at <= a.at + PART_GAP
    };
    let join = |parts: &[QueuedMessage]| {
        let mut whole = parts[0].clone();
        for QueuedMessage { message, .. } in &parts[1..] {
            whole.message.text.push_str(&message.text);
            whole.message.addressed |= message.addressed;
            whole.message.attachments.extend_from_slice(&message.attachments);
        }
        whole
    };
    messages.chunk_by(is_one).map(join).collect()
}
