//! Where a user's message goes: to staff, to the run that listens, to a new run, or into the queue.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use serde_json::Map;

use super::{Conversation, Halt, Need, Run, Signal, Unheard, Waiting, World, starting::Admission};
use crate::{
    chat::{Content, Incoming, Received, Speaker, Utterance},
    ids::RunId,
    nodes::{Reserved, RunStatus, Wake},
    people::{Identity, Standing},
    pipeline::{Bundle, MessageTrigger, Trigger},
};

/// An album's parts come as separate messages, with nothing to mark the last.
const ALBUM_GAP: Duration = Duration::from_secs(1);
/// Somebody who never pauses is heard all the same, after this many messages.
const MOST_GATHERED: usize = 50;

enum Match<'a> {
    Found(&'a Arc<Bundle>, &'a MessageTrigger, Box<Run>),
    Forbidden,
    Nothing,
}

impl Conversation {
    pub(super) fn receive(&mut self, incoming: &Incoming, world: &mut World) -> Result<Received, Halt> {
        self.meet(&incoming.speaker);
        match &incoming.content {
            Content::Message(utterance) => {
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
            self.take_unheard(count);
        } else if last.utterance.in_album && last.at + ALBUM_GAP > world.now && count < MOST_GATHERED {
            return Ok(self.gather_until(last.at + ALBUM_GAP));
        } else if let Some(listener) = self.listener(first) {
            let count = unheard.iter().take_while(|message| self.listener(message) == Some(listener)).count();
            let heard = self.take_unheard(count);
            self.with_run(listener, |_, run| run.memory.reserved.note(&heard));
            self.signal(listener, Signal::Wake(Wake::Heard(heard.text)));
        } else if self.foreground().any(|run| run.status == RunStatus::Running) {
            return Ok(false);
        } else if let Some(run) = self.latest_in_foreground() {
            let phrase = self.status_phrase(world);
            let addressed = self.take_unheard(count).addressed;
            if addressed && self.with_run(run, |_, run| std::mem::replace(&mut run.memory.told, true)) == Some(false) {
                self.notify(phrase, Some(run), world);
            }
        } else {
            return self.start_on_message(world);
        }
        Ok(true)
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

    fn gather_until(&mut self, time: DateTime<Utc>) -> bool {
        self.record.wake_at = Some(time);
        self.record.changed = true;
        false
    }

    /// Moves the first `count` waiting messages to the transcript, and gives them as one.
    pub(super) fn take_unheard(&mut self, count: usize) -> Utterance {
        let taken: Vec<_> = self.record.memory.unheard.drain(..count).collect();
        let together = together(&taken);
        taken.into_iter().for_each(|message| self.file(message.utterance, message.at));
        together
    }

    fn start_on_message(&mut self, world: &mut World) -> Result<bool, Need> {
        let unheard = &self.record.memory.unheard;
        let (count, heard) = (unheard.len(), together(unheard));
        let Some(last) = unheard.last() else { return Ok(false) };
        let Some(standing) = self.speaker_standing(&last.platform_roles, world) else { return Ok(false) };
        let phrases = &world.settings.phrases;
        let refusal = match self.matching_trigger(&heard, &standing, world)? {
            Match::Nothing => &phrases.nothing_listens,
            Match::Forbidden => &phrases.not_allowed,
            Match::Found(bundle, trigger, mut run) => {
                let quiet_at = trigger.debounce.map(|debounce| last.at + debounce.0);
                if let Some(time) = quiet_at.filter(|time| *time > world.now && count < MOST_GATHERED) {
                    return Ok(self.gather_until(time));
                }
                if !self.has_too_many_tasks(bundle, &standing, world)? {
                    let admission = self.admission(&mut run, trigger.key.as_ref(), world)?;
                    self.take_unheard(count);
                    if matches!(admission, Admission::Joins(_)) && heard.addressed {
                        self.notify(&phrases.already_in_progress, None, world);
                    }
                    self.launch(*run, admission, self.surface(), world);
                    return Ok(true);
                }
                &phrases.too_many_tasks
            }
        };
        if self.take_unheard(count).addressed {
            self.warn(refusal, world);
        }
        Ok(true)
    }

    /// A trigger with `chats` or `when` beats one without, and a tie goes by name.
    fn matching_trigger<'w>(
        &self,
        heard: &Utterance,
        standing: &Standing,
        world: &World<'w>,
    ) -> Result<Match<'w>, Need> {
        let Some(chat) = self.record.speaker.as_ref().map(|speaker| &speaker.chat) else { return Ok(Match::Nothing) };
        let triggers = world.catalog.triggers().filter_map(|(bundle, trigger)| match trigger {
            Trigger::Message(trigger) => Some((bundle, trigger)),
            _ => None,
        });
        let in_place = |trigger: &MessageTrigger| {
            let listed = trigger.chats.iter().any(|listed| listed.covers(chat));
            (trigger.platforms.is_empty() || trigger.platforms.contains(&chat.platform))
                && (listed || (trigger.chats.is_empty() && heard.addressed))
        };
        let mut candidates: Vec<_> = triggers.filter(|(_, trigger)| in_place(trigger)).collect();
        candidates.sort_by_key(|(_, trigger)| trigger.chats.is_empty() && trigger.when.is_none());
        let mut best = Match::Nothing;
        for (bundle, trigger) in candidates {
            trigger.when.iter().try_for_each(|when| self.ready_to_read(when.reads()))?;
            let input = Map::from_iter([("input".to_owned(), heard.text.clone().into())]);
            let mut run = self.make_root(RunId::fresh(), bundle, "message", Some(standing), input, world);
            run.memory.reserved.note(heard);
            match trigger.when.as_ref().map_or(Ok(true), |when| when.holds(&self.view_before_launch(&run, world))) {
                Ok(false) => {}
                Err(error) => tracing::warn!(pipeline = bundle.root().name, %error, "a trigger's `when` failed"),
                Ok(true) if trigger.allow.is_empty() || standing.holds_any(&trigger.allow) => {
                    return Ok(Match::Found(bundle, trigger, Box::new(run)));
                }
                Ok(true) => best = Match::Forbidden,
            }
        }
        Ok(best)
    }

    pub(super) fn has_too_many_tasks(&self, bundle: &Bundle, user: &Standing, world: &World) -> Result<bool, Need> {
        let is_full = self.active_runs().count() >= crate::limits::ACTIVE_RUNS_PER_CONVERSATION;
        if is_full || !bundle.opens_tasks() {
            return Ok(is_full);
        }
        let elsewhere = self.open_tasks_elsewhere.ok_or_else(|| Need::OpenTasks(user.identities.clone()))?;
        let is_on_its_way = |run: &Run| run.bundle.opens_tasks() && run.memory.reserved.hitl_decisions.is_empty();
        let counts = |run: &&Run| run.task_id.is_some() || is_on_its_way(run);
        let here = self.active_runs().filter(|run| run.parent.is_none()).filter(counts).count();
        Ok(elsewhere + here >= world.settings.limits.open_tasks_per_user as usize)
    }
}

impl Reserved {
    /// Keeps what `context_info` tells of the message that became `input`.
    fn note(&mut self, heard: &Utterance) {
        self.attachments = heard.attachments.clone();
        self.reply_to = heard.replied_to.as_ref().map(|replied_to| replied_to.text.clone());
    }
}

/// Messages that were kept together become one, a line each.
fn together(messages: &[Unheard]) -> Utterance {
    let utterances = || messages.iter().map(|message| &message.utterance);
    Utterance {
        text: utterances().map(|it| &*it.text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"),
        addressed: utterances().any(|it| it.addressed),
        replied_to: utterances().rev().find_map(|it| it.replied_to.clone()),
        attachments: utterances().flat_map(|it| it.attachments.clone()).collect(),
        in_album: false,
    }
}
