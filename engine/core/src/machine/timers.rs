//! What happens because time has passed: deadlines, escalations and reminders.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;

use super::{Abort, Command, CommandInfo, Conversation, Halt, Reply, Target, Waiting, World, conversation::Signal};
use crate::{
    chat::TaskNotice,
    ids::{ConversationId, RunId},
    people,
    pipeline::{Cause, Wake},
    task::{Reminder, Task, TaskStatus, direct_destination},
};

/// `remind: 0s` must not become a busy loop.
const SHORTEST_REMINDER: Duration = Duration::from_secs(1);

/// Something in the conversation may be due.
pub struct FireTimers(pub ConversationId);

impl Command for FireTimers {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo { is_wake: true, ..CommandInfo::new(Target::Conversation(self.0)) }
    }

    fn apply(&self, _: &mut Conversation, _: &mut World) -> Result<Reply<()>, Halt> {
        Ok(Reply::Ready(()))
    }

    fn fallback(&self, reason: String) -> Option<Box<dyn Command<Reply = ()>>> {
        Some(Box::new(Abort { conversation: self.0, run: None, reason }))
    }
}

impl Reminder {
    pub(super) fn first(every: Duration, now: DateTime<Utc>) -> Self {
        let every = every.max(SHORTEST_REMINDER);
        Self { every, next_at: now + every }
    }
}

impl Task {
    pub(super) fn next_timer(&self) -> Option<DateTime<Utc>> {
        let reminder = self.reminder.as_ref().map(|reminder| reminder.next_at);
        reminder
            .into_iter()
            .chain(self.escalation.as_ref().map(|escalation| escalation.at))
            .chain(self.quiet_until)
            .chain(self.snoozed_until)
            .min()
    }
}

impl Conversation {
    /// Acts on all that is due. It comes before each command, so that a press after the deadline finds the
    /// task expired whether or not a timer has noticed.
    pub fn fire_timers(&mut self, world: &World) {
        self.close_silent_tickets(world);
        let due = self.active_runs().filter(|run| run.wake_at.is_some_and(|at| at <= world.now));
        let due: Vec<_> = due
            .map(|run| {
                let has_turn = matches!(run.memory.waiting, Some(Waiting::Turn));
                (run.id, run.own_task(), has_turn, run.memory.deadline.is_some_and(|at| at <= world.now))
            })
            .collect();
        for (run, task, has_turn, expired) in due {
            if has_turn {
                self.signal(run, Signal::Enter);
            } else if expired {
                self.expire(run, world);
            } else if let Some(task) = task.and_then(|task| self.tasks.get(&task)).cloned() {
                self.remind_or_escalate(task, world);
            }
        }
    }

    pub(super) fn expire(&mut self, run: RunId, world: &World) {
        if let Some(task) = self.runs.get(&run).and_then(|run| run.own_task()) {
            self.close_task(task, TaskStatus::Expired, world);
        }
        self.record_input(run, Cause::Deadline);
        self.signal(run, Signal::Wake(Wake::Deadline));
    }

    fn remind_or_escalate(&mut self, mut task: Task, world: &World) {
        let escalates = task.escalation.as_ref().is_some_and(|escalation| escalation.at <= world.now);
        if escalates || task.snoozed_until.is_some_and(|until| until <= world.now) {
            self.end_snooze(&mut task, world);
        }
        let back_at = people::back_at(&world.settings.roles, &task.roles, world.now).map(|at| at.to_utc());
        if let Some(later) = back_at.max(task.snoozed_until) {
            let reminders = task.reminder.iter_mut().map(|reminder| &mut reminder.next_at).chain(&mut task.quiet_until);
            reminders.filter(|at| **at <= world.now).for_each(|at| *at = later);
        }
        // Reminders that an outage swallowed are not made up for.
        let reminder = task.reminder.as_mut().filter(|reminder| reminder.next_at <= world.now);
        let reminds = reminder.map(|reminder| *reminder = Reminder::first(reminder.every, world.now)).is_some();
        let reminds = task.quiet_until.take_if(|until| *until <= world.now).is_some() || reminds;

        if let Some(escalation) = task.escalation.take_if(|escalation| escalation.at <= world.now) {
            let added: Vec<_> = escalation.to.iter().filter(|role| !task.roles.contains(role)).cloned().collect();
            task.roles.extend(added);
            task.overdue_since = Some(escalation.at);
            self.log(&task, "escalated", None, world).detail = json!({ "to": escalation.to });
            self.announce(&mut task, &escalation.to, world);
            self.save(task.clone());
            let told = task.audience(world.directory, &escalation.to, |member| task.check_decider(member).is_ok());
            return self.tell_staff(&task, told.cards, &TaskNotice::Escalated);
        }
        if reminds {
            let holder = task.holder().and_then(|holder| direct_destination(world.directory, holder));
            let has_voted =
                |member: &crate::people::Principal| task.votes.iter().any(|vote| member.is(&vote.by.identity));
            let everyone =
                task.audience(world.directory, &task.roles, |it| task.check_decider(it).is_ok() && !has_voted(it));
            let told = holder.filter(|_| task.quorum == 1).map_or(everyone.cards, |holder| vec![holder]);
            self.tell_staff(&task, told, &TaskNotice::Reminder);
            self.watch_for_stranding(&mut task, world);
        }
        self.save_quietly(task);
    }
}
