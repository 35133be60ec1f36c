//! Which pipeline a message starts, and whether its sender may start it.

use std::{sync::Arc, time::Duration};

use super::{
    Conversation, Need, Run, World,
    conversation::QueuedMessage,
    inbound::{MOST_GATHERED, together},
    starting::Admission,
};
use crate::{
    chat::{Chat, ChatInfo, Place, Speaker, UserMessage},
    field::Field,
    ids::RunId,
    limits,
    people::Principal,
    pipeline::{Bundle, MessageTrigger, Trigger},
    task::TaskStatus,
};

/// Once a user has withdrawn this many tasks lately, a new one of theirs notifies nobody at first.
const WITHDRAWALS_ALLOWED: usize = 2;
/// If it is still open after this long, staff are reminded of it.
const QUIET_PERIOD: Duration = Duration::from_secs(300);

/// A user's tasks, as they are stored.
#[derive(Clone, Copy)]
pub struct TaskCounts {
    pub open_elsewhere: usize,
    /// In any conversation, within [`Self::LATELY`].
    pub withdrawn: usize,
}

impl TaskCounts {
    pub const LATELY: Duration = Duration::from_secs(3600);
}

enum Match<'a> {
    Found(&'a Arc<Bundle>, &'a MessageTrigger, Box<Run>),
    Forbidden,
    Nothing,
}

impl Conversation {
    pub(super) fn start_on_message(&mut self, world: &mut World) -> Result<bool, Need> {
        let queued = self.of_first_writer(&self.record.memory.queued);
        let (count, joined) = (queued.len(), together(queued));
        let Some(last) = queued.last() else { return Ok(false) };
        let Some((writer, principal)) = self.writer_of(last, world) else { return Ok(false) };
        let chat_info = last.chat_info.clone();
        let phrases = self.phrases(world);
        let refusal = match self.matching_trigger((&joined, &chat_info), &writer, &principal, world)? {
            // Whoever writes in a ticket expects it to be read.
            Match::Nothing | Match::Forbidden if !self.record.memory.tickets.is_empty() => {
                self.take_queued(count, world);
                if let Some(role) = self.record.memory.tickets.last().and_then(|ticket| ticket.role.clone()) {
                    self.start_takeover(&role, "message", world);
                }
                return Ok(true);
            }
            Match::Nothing => &phrases.nothing_listens,
            Match::Forbidden => &phrases.not_allowed,
            Match::Found(bundle, trigger, mut run) => {
                let quiet_at = trigger.debounce.map(|debounce| last.at + debounce.0);
                if let Some(time) = quiet_at.filter(|time| *time > world.now && count < MOST_GATHERED) {
                    return Ok(self.gather_until(time));
                }
                if !self.has_too_many_tasks(bundle, &principal, world)? {
                    let admission = self.admission(&mut run, trigger.key.as_ref(), world)?;
                    self.take_queued(count, world);
                    self.begin_request(world);
                    if trigger.place() == Place::Private {
                        self.divert_if_public();
                    }
                    if matches!(admission, Admission::Joins(_)) && joined.addressed {
                        self.notify(&phrases.already_in_progress, None, world);
                    }
                    self.record_beginning(&mut run, !joined.addressed);
                    self.launch(*run, admission, self.surface(), world);
                    return Ok(true);
                }
                &phrases.too_many_tasks
            }
        };
        if self.refuse_queued(count) {
            self.warn(refusal, world);
        }
        Ok(true)
    }

    /// Whether the waiting messages, with this one, would start a run.
    pub(super) fn would_start(&self, queued: QueuedMessage, world: &World) -> Result<bool, Need> {
        let Some((writer, principal)) = self.writer_of(&queued, world) else { return Ok(false) };
        let (is_partial, chat_info) = (queued.message.is_partial, queued.chat_info.clone());
        let joined = together(&[&self.record.memory.queued[..], &[queued]].concat());
        if is_partial {
            // A `when` cannot be judged before the rest has come.
            return Ok(self
                .triggers_here(&joined, &writer.chat, world)
                .iter()
                .any(|(_, trigger)| allows(trigger, &principal)));
        }
        match self.matching_trigger((&joined, &chat_info), &writer, &principal, world)? {
            Match::Found(bundle, ..) => Ok(!self.has_too_many_tasks(bundle, &principal, world)?),
            Match::Forbidden | Match::Nothing => Ok(false),
        }
    }

    /// Where the run that this message would start is to talk.
    pub(super) fn place_for(&self, queued: &QueuedMessage, world: &World) -> Result<Place, Need> {
        let Some((writer, principal)) = self.writer_of(queued, world) else { return Ok(Place::Here) };
        Ok(match self.matching_trigger((&queued.message, &queued.chat_info), &writer, &principal, world)? {
            Match::Found(_, trigger, _) => trigger.place(),
            Match::Forbidden | Match::Nothing => Place::Here,
        })
    }

    /// Asking and withdrawing in a loop must not keep notifying staff. Call it after [`Self::has_too_many_tasks`].
    pub(super) fn begin_request(&mut self, world: &World) {
        // Only open tasks are loaded, so these were closed by this batch.
        let unsaved = self.tasks.values().filter(|task| task.status == TaskStatus::Cancelled).count();
        if self.task_counts.is_some_and(|counts| counts.withdrawn + unsaved >= WITHDRAWALS_ALLOWED) {
            self.record.memory.quiet_until = Some(world.now + QUIET_PERIOD);
        }
        self.record.memory.edit_notices = 0;
        self.record.memory.closed_ticket = None;
        self.record.changed = true;
    }

    /// An open ticket's pipeline comes first. A trigger with `chats` or `when` beats one without, and a tie goes by name.
    pub(super) fn triggers_here<'w>(
        &self,
        joined: &UserMessage,
        chat: &Chat,
        world: &World<'w>,
    ) -> Vec<(&'w Arc<Bundle>, &'w MessageTrigger)> {
        let triggers = world.catalog.triggers().filter_map(|(bundle, trigger)| match trigger {
            Trigger::Message(trigger) => Some((bundle, trigger)),
            _ => None,
        });
        let in_place = |trigger: &MessageTrigger| {
            let listed = trigger.chats.iter().any(|listed| listed.covers(chat));
            (trigger.platforms.is_empty() || trigger.platforms.contains(&chat.platform))
                && (listed || (trigger.chats.is_empty() && joined.addressed))
        };
        let mut candidates: Vec<_> = triggers.filter(|(_, trigger)| in_place(trigger)).collect();
        candidates.sort_by_key(|(bundle, trigger)| {
            (
                self.record.memory.ticket_for(&bundle.root().name).is_none(),
                trigger.chats.is_empty() && trigger.when.is_none(),
            )
        });
        candidates
    }

    fn matching_trigger<'w>(
        &self,
        (joined, chat_info): (&UserMessage, &ChatInfo),
        writer: &Speaker,
        principal: &Principal,
        world: &World<'w>,
    ) -> Result<Match<'w>, Need> {
        let mut best = Match::Nothing;
        for (bundle, trigger) in self.triggers_here(joined, &writer.chat, world) {
            trigger.when.iter().try_for_each(|when| self.ready_to_read(when.reads()))?;
            let (pipeline, ticket) = (bundle.root(), self.record.memory.ticket_for(&bundle.root().name));
            let mut input = ticket.map(|ticket| ticket.inputs.clone()).unwrap_or_default();
            input.insert("input".to_owned(), joined.text.clone().into());
            let mut run = self.make_root(RunId(world.new_id()), bundle, "message", Some(principal), input, world);
            let is_for_tickets = |input: &Field| pipeline.ticket_brings(&input.name);
            if ticket.is_none() && pipeline.missing_inputs(&run.state, "message").iter().any(is_for_tickets) {
                continue;
            }
            run.memory.reserved.note(joined);
            run.memory.reserved.chat_info = self.with_language(chat_info);
            run.memory.reserved.began_by = Some(writer.clone()).filter(|it| self.record.speaker.as_ref() != Some(it));
            match trigger.when.as_ref().map_or(Ok(true), |when| when.holds(&self.view_of(&run, world))) {
                Ok(false) => {}
                Err(error) => tracing::warn!(pipeline = bundle.root().name, %error, "a trigger's `when` failed"),
                Ok(true) if allows(trigger, principal) => {
                    return Ok(Match::Found(bundle, trigger, Box::new(run)));
                }
                Ok(true) => best = Match::Forbidden,
            }
        }
        Ok(best)
    }

    pub(super) fn has_too_many_tasks(&self, bundle: &Bundle, user: &Principal, world: &World) -> Result<bool, Need> {
        let is_full = self.active_runs().count() >= limits::ACTIVE_RUNS_PER_CONVERSATION;
        if is_full || !bundle.opens_tasks() {
            return Ok(is_full);
        }
        let elsewhere = self.task_counts.ok_or_else(|| Need::OpenTasks(user.identities.clone()))?.open_elsewhere;
        let is_on_its_way = |run: &Run| run.bundle.opens_tasks() && run.memory.reserved.hitl_decisions.is_empty();
        let counts = |run: &&Run| run.task_id.is_some() || is_on_its_way(run);
        let here = self.active_runs().filter(|run| run.parent.is_none()).filter(counts).count();
        Ok(elsewhere + here >= world.settings.limits.open_tasks_per_user as usize)
    }
}

fn allows(trigger: &MessageTrigger, user: &Principal) -> bool {
    trigger.allow.is_empty() || user.holds_any(&trigger.allow)
}
