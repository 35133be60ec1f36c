//! Where a user's message goes: to staff, to the run that listens, to a new run, or into the queue.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{
    Conversation, Halt, Need, Run, Waiting, World,
    conversation::{Signal, Unheard},
};
use crate::{
    chat::{Attachment, Content, Incoming, Received, Speaker, UserCommand, Utterance},
    ids::RunId,
    people::{Identity, Standing},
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
/// Somebody who never pauses is heard all the same, after this many messages.
pub(super) const MOST_GATHERED: usize = 50;

impl Conversation {
    pub(super) fn receive(&mut self, incoming: &Incoming, world: &mut World) -> Result<Received, Halt> {
        self.meet(&incoming.speaker);
        match &incoming.content {
            Content::Message(utterance) if utterance.is_edit => Ok(self.receive_edit(utterance, world)),
            Content::Message(utterance) => {
                self.remember_version(utterance);
                let platform_roles = incoming.platform_roles.clone();
                self.record.memory.unheard.push(Unheard {
                    at: world.now,
                    utterance: utterance.clone(),
                    platform_roles,
                });
                self.record.changed = true;
                Ok(Received::Stored)
            }
            Content::Command { command, private } => {
                let answer = self.obey(command, &incoming.platform_roles, world)?;
                match (&answer, private) {
                    (Some(answer), false) => self.notify(answer, None, world),
                    (None, false) => return Ok(Received::Stored),
                    (_, true) => {}
                }
                Ok(Received::Answered(answer.unwrap_or_else(|| world.settings.phrases.command_started.clone())))
            }
            Content::TypedCommand { command, line } => {
                let before = self.record.last_seq;
                let answer = self.obey(command, &incoming.platform_roles, world)?;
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

    pub(super) fn meet(&mut self, speaker: &Speaker) {
        if self.record.speaker.as_ref() != Some(speaker) {
            self.record.speaker = Some(speaker.clone());
            self.record.changed = true;
        }
    }

    pub(super) fn speaker_standing(&self, platform_roles: &[String], world: &World) -> Option<Standing> {
        let speaker = self.record.speaker.as_ref()?;
        Some(world.directory.standing_of(&Identity::Account(speaker.account()), &speaker.user_name, platform_roles))
    }

    fn choose(&mut self, run: RunId, question: i64, index: usize, world: &World) -> Received {
        let label = match self.runs.get(&run).and_then(|run| run.memory.waiting.as_ref()) {
            Some(Waiting::Answer { seq, options }) if *seq == question => options.get(index).cloned(),
            _ => None,
        };
        let Some(text) = label else { return Received::Answered(world.settings.phrases.stale_button.clone()) };
        self.file(Utterance { text: text.clone(), ..Utterance::default() }, world.now);
        self.signal(run, Signal::Wake(Wake::Heard(text)));
        Received::Stored
    }

    /// Passes on the messages that are waiting, if somebody is ready for them, and says whether it did.
    pub(super) fn hear(&mut self, world: &mut World) -> Result<bool, Need> {
        self.record.changed |= self.record.wake_at.take().is_some();
        let unheard = &self.record.memory.unheard;
        let Some((first, last)) = unheard.first().zip(unheard.last()) else { return Ok(false) };
        let count = unheard.len();
        if self.takeover().is_some() {
            self.take_unheard(count, world);
        } else if last.utterance.is_partial && last.at + PART_GAP > world.now && count < MOST_GATHERED {
            return Ok(self.gather_until(last.at + PART_GAP));
        } else if let Some(listener) = self.listener(first) {
            let count = unheard.iter().take_while(|message| self.listener(message) == Some(listener)).count();
            let heard = self.take_unheard(count, world);
            self.with_run(listener, |_, run| run.memory.reserved.note(&heard));
            self.signal(listener, Signal::Wake(Wake::Heard(heard.text)));
        } else if self.foreground().any(|run| run.status == RunStatus::Running) {
            return Ok(false);
        } else if let Some(run) = self.latest_in_foreground() {
            let phrase = self.status_phrase(world);
            if self.take_unheard(count, world).addressed {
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
    pub(super) fn would_take(&mut self, incoming: &Incoming, world: &World) -> Result<bool, Need> {
        let Content::Message(utterance) = &incoming.content else { return Ok(false) };
        if utterance.is_edit && self.unheard_original(utterance).is_none() {
            return Ok(self.is_new_version(utterance));
        }
        let platform_roles = incoming.platform_roles.clone();
        let message = Unheard { at: world.now, utterance: utterance.clone(), platform_roles };
        if self.takeover().is_some() || self.listener(&message).is_some() || self.latest_in_foreground().is_some() {
            return Ok(true);
        }
        let known = self.record.speaker.replace(incoming.speaker.clone());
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
    fn listener(&self, message: &Unheard) -> Option<RunId> {
        let replied_to = message.utterance.replied_to.as_ref().and_then(|replied_to| replied_to.seq);
        let listeners = self.active_runs().filter_map(|run| match run.memory.waiting {
            Some(Waiting::Answer { seq, .. }) if Some(seq) == replied_to => Some((i64::MAX, run.id)),
            _ if run.memory.detached => None,
            Some(Waiting::Answer { seq, .. } | Waiting::Sleep { hears_after: Some(seq), .. }) => Some((seq, run.id)),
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
    pub(super) fn take_unheard(&mut self, count: usize, world: &World) -> Utterance {
        let taken: Vec<_> = self.record.memory.unheard.drain(..count).collect();
        let together = together(&taken);
        rejoined(&taken).into_iter().for_each(|message| self.file(message.utterance, message.at));
        self.report_missing_files(&together, world);
        together
    }

    /// Files the waiting messages, which nobody takes, so that they take up little room. Says whether any was
    /// addressed to the bot.
    pub(super) fn refuse_unheard(&mut self) -> bool {
        let mut addressed = false;
        for Unheard { at, mut utterance, .. } in std::mem::take(&mut self.record.memory.unheard) {
            addressed |= utterance.addressed;
            self.forget_version(&utterance);
            self.delete_files(&mut utterance.attachments);
            let text = baton_text::shorten(&utterance.text, REFUSED_CHARACTERS);
            self.file(Utterance { text, replied_to: None, ..utterance }, at);
        }
        addressed
    }

    pub(super) fn delete_files(&mut self, attachments: &mut [Attachment]) {
        for file in attachments.iter_mut().filter(|file| file.missing.is_none()) {
            self.effects.deleted_attachments.push(file.id);
            file.missing = Some(Attachment::NOT_TAKEN.into());
        }
    }

    pub(super) fn report_missing_files(&mut self, utterance: &Utterance, world: &World) {
        let lines = utterance.attachments.iter().filter_map(|file| {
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
    pub(super) fn note(&mut self, heard: &Utterance) {
        self.attachments = heard.attachments.clone();
        self.reply_to = heard.replied_to.as_ref().map(|replied_to| replied_to.text.clone());
    }
}

/// Messages that were kept together become one, a line each.
pub(super) fn together(messages: &[Unheard]) -> Utterance {
    let messages = rejoined(messages);
    let utterances = || messages.iter().map(|message| &message.utterance);
    Utterance {
        text: utterances().map(|it| &*it.text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"),
        addressed: utterances().any(|it| it.addressed),
        replied_to: utterances().rev().find_map(|it| it.replied_to.clone()),
        attachments: utterances().flat_map(|it| it.attachments.clone()).collect(),
        ..Utterance::default()
    }
}

/// Puts a text that was split within a line together again.
fn rejoined(messages: &[Unheard]) -> Vec<Unheard> {
    let is_one = |a: &Unheard, b: &Unheard| a.utterance.ends_mid_line && b.at <= a.at + PART_GAP;
    let join = |parts: &[Unheard]| {
        let mut whole = parts[0].clone();
        for Unheard { utterance, .. } in &parts[1..] {
            whole.utterance.text.push_str(&utterance.text);
            whole.utterance.addressed |= utterance.addressed;
            whole.utterance.attachments.extend_from_slice(&utterance.attachments);
        }
        whole
    };
    messages.chunk_by(is_one).map(join).collect()
}
