//! Where a user's message goes: to staff, to the run that listens, to a new run, or into the queue.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{
    Command, CommandInfo, Conversation, Halt, Need, Reply, Run, Target, Waiting, World,
    conversation::{QueuedMessage, Signal},
};
use crate::{
    chat::{Attachment, Content, Inbound, Received, Speaker, UserCommand, UserMessage},
    ids::RunId,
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
pub struct WarnOfFlood(pub Speaker);

impl Command for Inbound {
    type Reply = Received;

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.speaker.conversation())).once("incoming", Some(&self.id))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Received>, Halt> {
        let receipt = self.info().receipt(conversation.id);
        if conversation.earlier(receipt).is_some() {
            return Ok(Reply::Ready(Received::Repeated));
        }
        let received = conversation.receive(self, world)?;
        conversation.keep_receipt(receipt, None);
        Ok(Reply::Ready(received))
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
        CommandInfo::new(Target::Conversation(self.0.conversation()))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        conversation.set_speaker(&self.0);
        conversation.warn(&world.settings.phrases.too_many_messages, world);
        Ok(Reply::Ready(()))
    }
}

impl Conversation {
    fn receive(&mut self, inbound: &Inbound, world: &mut World) -> Result<Received, Halt> {
        self.set_speaker(&inbound.speaker);
        match &inbound.content {
            Content::Message(message) if message.is_edit => Ok(self.receive_edit(message, world)),
            Content::Message(message) => {
                self.remember_version(message);
                let platform_roles = inbound.platform_roles.clone();
                self.record.memory.queued.push(QueuedMessage {
                    at: world.now,
                    message: message.clone(),
                    platform_roles,
                });
                self.record.changed = true;
                Ok(Received::Stored)
            }
            Content::Command { command, private } => {
                let answer = self.run_command(command, &inbound.platform_roles, world)?;
                match (&answer, private) {
                    (Some(answer), false) => self.notify(answer, None, world),
                    (None, false) => return Ok(Received::Stored),
                    (_, true) => {}
                }
                Ok(Received::Answered(answer.unwrap_or_else(|| world.settings.phrases.command_started.clone())))
            }
            Content::TypedCommand { command, line } => {
                let before = self.record.last_seq;
                let answer = self.run_command(command, &inbound.platform_roles, world)?;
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
            Content::Choice { run, seq, index } => Ok(self.choose(*run, *seq, *index, world)),
        }
    }

    pub(super) fn set_speaker(&mut self, speaker: &Speaker) {
        if self.record.speaker.as_ref() != Some(speaker) {
            self.record.speaker = Some(speaker.clone());
            self.record.changed = true;
        }
    }

    pub(super) fn speaker_principal(&self, platform_roles: &[String], world: &World) -> Option<Principal> {
        let speaker = self.record.speaker.as_ref()?;
        Some(world.directory.principal_of(&Identity::Account(speaker.account()), &speaker.user_name, platform_roles))
    }

    fn choose(&mut self, run: RunId, question: i64, index: usize, world: &World) -> Received {
        let label = match self.runs.get(&run).and_then(|run| run.memory.waiting.as_ref()) {
            Some(Waiting::Answer { seq, options }) if *seq == question => options.get(index).cloned(),
            _ => None,
        };
        let Some(text) = label else { return Received::Answered(world.settings.phrases.stale_button.clone()) };
        self.file(UserMessage { text: text.clone(), ..UserMessage::default() }, world.now);
        self.signal(run, Signal::Wake(Wake::Message(text)));
        Received::Stored
    }

    /// Passes on the messages that are waiting, if somebody is ready for them, and says whether it did.
    pub(super) fn dispatch_queued(&mut self, world: &mut World) -> Result<bool, Need> {
        self.record.changed |= self.record.wake_at.take().is_some();
        let queued = &self.record.memory.queued;
        let Some((first, last)) = queued.first().zip(queued.last()) else { return Ok(false) };
        let count = queued.len();
        if self.takeover().is_some() {
            self.take_queued(count, world);
        } else if last.message.is_partial && last.at + PART_GAP > world.now && count < MOST_GATHERED {
            return Ok(self.gather_until(last.at + PART_GAP));
        } else if let Some(listener) = self.listener(first) {
            let count = queued.iter().take_while(|message| self.listener(message) == Some(listener)).count();
            let joined = self.take_queued(count, world);
            self.with_run(listener, |_, run| run.memory.reserved.note(&joined));
            self.signal(listener, Signal::Wake(Wake::Message(joined.text)));
        } else if self.foreground().any(|run| run.status == RunStatus::Running) {
            return Ok(false);
        } else if let Some(run) = self.latest_in_foreground() {
            let phrase = self.status_phrase(world);
            if self.take_queued(count, world).addressed {
                self.tell_status(phrase, run, world);
            }
        } else {
            return self.start_on_message(world);
        }
        Ok(true)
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
        let platform_roles = inbound.platform_roles.clone();
        let message = QueuedMessage { at: world.now, message: message.clone(), platform_roles };
        if self.takeover().is_some() || self.listener(&message).is_some() || self.latest_in_foreground().is_some() {
            return Ok(true);
        }
        let known = self.record.speaker.replace(inbound.speaker.clone());
        let starts = self.would_start(message, world);
        self.record.speaker = known;
        starts
    }

    /// The runs that the conversation is about now, oldest first.
    pub(super) fn foreground(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.active_runs().filter(|run| run.parent.is_none() && !run.memory.detached)
    }

    fn latest_in_foreground(&self) -> Option<RunId> {
        self.foreground().next_back().map(|run| run.id)
    }

    /// The run that was replied to, else the latest to ask.
    fn listener(&self, queued: &QueuedMessage) -> Option<RunId> {
        let replied_to = queued.message.replied_to.as_ref().and_then(|replied_to| replied_to.seq);
        let listeners = self.active_runs().filter_map(|run| match run.memory.waiting {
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
        rejoined(&taken).into_iter().for_each(|queued| self.file(queued.message, queued.at));
        self.report_missing_files(&together, world);
        together
    }

    /// Files the waiting messages, which nobody takes, so that they take up little room. Says whether any was
    /// addressed to the bot.
    pub(super) fn refuse_queued(&mut self) -> bool {
        let mut addressed = false;
        for QueuedMessage { at, mut message, .. } in std::mem::take(&mut self.record.memory.queued) {
            addressed |= message.addressed;
            self.forget_version(&message);
            self.delete_files(&mut message.attachments);
            let text = baton_text::shorten(&message.text, REFUSED_CHARACTERS);
            self.file(UserMessage { text, replied_to: None, ..message }, at);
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
        let lines = message.attachments.iter().filter_map(|file| {
            // As code, so that no name can pass for the bot's own words or links.
            let name = format!("`{}`", file.name.replace(['`', '\n', '\r'], " "));
            let values = [("name", name.as_str()), ("reason", file.missing.as_deref()?)];
            Some(Phrases::fill(&world.settings.phrases.file_missing, &values))
        });
        let lines = lines.collect::<Vec<_>>().join("\n");
        self.notify(&lines, None, world);
    }
}

impl Reserved {
    /// Keeps what `context_info` tells of the message that became `input`.
    pub(super) fn note(&mut self, joined: &UserMessage) {
        self.attachments = joined.attachments.clone();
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
        replied_to: contents().rev().find_map(|it| it.replied_to.clone()),
        attachments: contents().flat_map(|it| it.attachments.clone()).collect(),
        ..UserMessage::default()
    }
}

/// Puts a text that was split within a line together again.
fn rejoined(messages: &[QueuedMessage]) -> Vec<QueuedMessage> {
    let is_one = |a: &QueuedMessage, b: &QueuedMessage| a.message.ends_mid_line && b.at <= a.at + PART_GAP;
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
