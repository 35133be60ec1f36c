//! A task's life: opening, announcing and closing.

use chrono::Datelike;
use serde_json::json;

use super::{Conversation, Run, World};
use crate::{
    Phrases,
    audit::NewAuditEntry,
    chat::{Destination, Outbound, Surface, TaskNotice},
    ids::TaskId,
    people,
    people::{ADMINS, Who},
    pipeline::{Notice, TaskOrder},
    task::{Escalation, Reminder, Task, TaskKind, TaskStatus},
};

impl Conversation {
    pub(super) fn open_task(&mut self, run: &mut Run, order: TaskOrder, world: &World) -> TaskId {
        let now = world.now;
        let (instructions, layout) = order.card.instructions.into_parts();
        let is_report = self.lineage(run).any(|it| it.memory.reserved.trigger == "message_command");
        let target = run.memory.reserved.target.as_ref().filter(|_| is_report);
        let mut task = Task {
            id: TaskId(world.new_id()),
            run_id: run.id,
            conversation_id: self.id,
            pipeline: run.pipeline.name.clone(),
            node: run.node.clone(),
            kind: order.kind,
            status: TaskStatus::Open,
            title: order.card.title,
            instructions,
            layout,
            priority: order.card.priority,
            roles: order.roles,
            outcomes: order.outcomes,
            quorum: order.card.quorum,
            role_quorum: order.card.role_quorum,
            revision: 1,
            earlier_titles: Default::default(),
            opened_at: now,
            form: order.form,
            forms: order.forms,
            votes: Vec::new(),
            requester: run.memory.reserved.requester.clone(),
            later_requesters: run.later_requesters(),
            reported_files: target.map(|it| it.attachments.iter().map(|file| file.id).collect()),
            allow_self: order.allow_self,
            excluded: order.excluded,
            assigned_to: None,
            former_assignees: Vec::new(),
            claimed_by: None,
            mentioned: Vec::new(),
            stranded: false,
            due_at: order.deadline,
            closed_at: None,
            reminder: order.remind.map(|every| Reminder::first(every, now)),
            escalation: order.escalation.map(|(after, to)| Escalation { at: now + after, to }),
            overdue_since: None,
            quiet_until: self.record.memory.quiet_until.filter(|until| *until > now),
            snoozed_until: None,
            ticket: self.ticket_for_task(),
            feedback: run.current_node().is_some_and(|node| node.outline.feedback && node.outline.opens_tasks),
            is_public: false,
            cards: Vec::new(),
            withheld_from: Vec::new(),
        };
        self.stop_waiting(run, world);
        if task.kind == TaskKind::Takeover {
            task.exclude(self.excluded_now());
            task.is_public = self.readers() == crate::chat::Readers::Everybody;
        }
        self.note_task_in_tickets(&mut task);
        let phrases = self.phrases(world);
        let is_announced = !matches!(order.notice, Notice::Nothing) && run.memory.reserved.trigger != Self::UNANNOUNCED;
        match (&order.notice, task.kind) {
            _ if !is_announced => {}
            (Notice::Text(text), _) => self.notify_when_free(text.clone(), Some(run.id), world),
            (Notice::Usual, TaskKind::Takeover) => self.notify(&phrases.takeover_began, Some(run.id), world),
            _ => self.notify_when_free(&phrases.task_opened, Some(run.id), world),
        }
        if let Some(back_at) = people::back_at(&world.settings.roles, &task.roles, now).filter(|_| is_announced) {
            let time = format!("{} ({})", back_at.format("%H:%M"), back_at.timezone());
            let day = phrases.weekdays.split(',').nth(back_at.weekday() as usize).unwrap_or_default().trim();
            self.notify_when_free(
                &Phrases::fill(&phrases.team_away, &[("day", day), ("time", &time)]),
                Some(run.id),
                world,
            );
        }
        if task.kind == TaskKind::Takeover {
            self.record.memory.relayed_seq = 0;

            self.silence_others(run);
        }
        run.memory.reserved.hitl_interrupt = json!({ "id": task.id, "node": task.node, "title": task.title });
        let (id, roles) = (task.id, task.roles.clone());
        self.new_tasks.insert(id);
        self.announce(&mut task, &roles, world);
        self.save(task);
        id
    }

    /// Adds cards for `roles`, and alerts admins if too few people can decide.
    pub(super) fn announce(&mut self, task: &mut Task, roles: &[String], world: &World) {
        let audience = task.audience(world.directory, roles, |member| task.check_decider(member).is_ok());
        task.add_cards(audience.cards);
        self.tell_staff(task, audience.links, &TaskNotice::Private);
        self.watch_for_stranding(task, world);
    }

    pub(super) fn watch_for_stranding(&mut self, task: &mut Task, world: &World) {
        if self.note_stranding(task, world) {
            let admins = task.audience(world.directory, &[ADMINS.into()], |_| true);
            let notice = TaskNotice::Stranded { roles: task.roles.clone() };
            self.tell_staff(task, admins.cards.into_iter().chain(admins.links), &notice);
        }
    }

    /// Says whether the task has only now been left with too few people to decide it.
    pub(super) fn note_stranding(&mut self, task: &mut Task, world: &World) -> bool {
        let is_new = !task.stranded;
        task.stranded = task.lacks_deciders(world.directory);
        if task.stranded && is_new {
            self.log(task, "stranded", None, world).detail = json!({ "roles": task.roles });
        }
        task.stranded && is_new
    }

    pub(super) fn tell_staff(&mut self, task: &Task, to: impl IntoIterator<Item = Destination>, notice: &TaskNotice) {
        for destination in to {
            self.post(destination, Outbound::TaskNotice { task: task.id, notice: notice.clone() });
        }
    }

    /// Keeps the changed task, and has every card redrawn.
    pub(super) fn save(&mut self, task: Task) {
        for destination in &task.cards {
            self.post(destination.clone(), Outbound::Card { task: task.id });
        }
        self.save_quietly(task);
    }

    pub(super) fn save_quietly(&mut self, task: Task) {
        self.changed_tasks.insert(task.id);
        self.tasks.insert(task.id, task);
    }

    /// Does nothing to a task that is closed already.
    pub(super) fn close_task(&mut self, id: TaskId, status: TaskStatus, world: &World) {
        self.close_task_as(id, status, None, world);
    }

    pub(super) fn close_task_as(&mut self, id: TaskId, status: TaskStatus, by: Option<(Who, Surface)>, world: &World) {
        if let Some(task) = self.tasks.get(&id).filter(|task| task.is_open()).cloned() {
            self.log(&task, status.as_str(), by, world);
            self.close(Task { status, ..task }, world);
        }
    }

    /// Keeps a task that has been given its final status.
    pub(super) fn close(&mut self, mut task: Task, world: &World) {
        (task.closed_at, task.stranded) = (Some(world.now), false);
        (task.reminder, task.escalation, task.snoozed_until) = (None, None, None);
        let (kind, run, status, feedback) = (task.kind, task.run_id, task.status, task.feedback);
        self.save(task);
        if kind == TaskKind::Takeover && self.takeover().is_none() {
            if status == TaskStatus::Decided
                && let Some(message) =
                    self.notice((&self.phrases(world).takeover_ended).into(), Some(run), feedback, world)
            {
                self.post_to_user(Outbound::Message(message));
            }
            self.record.changed |= self.record.memory.told_at.take().is_some();
            self.release_held();
        }
    }

    pub(super) fn log(
        &mut self,
        task: &Task,
        action: &'static str,
        by: Option<(Who, Surface)>,
        world: &World,
    ) -> &mut NewAuditEntry {
        let (conversation, run) = (Some(self.id), Some(task.run_id));
        self.effects.activity.push_mut(NewAuditEntry {
            conversation,
            run,
            task: Some(task.id),
            revision: Some(task.revision),
            ..NewAuditEntry::new(world.now, action, by)
        })
    }
}

impl Task {
    pub(super) fn add_cards(&mut self, destinations: impl IntoIterator<Item = Destination>) {
        self.cards.extend(destinations);
        self.cards.sort();
        self.cards.dedup();
    }
}
