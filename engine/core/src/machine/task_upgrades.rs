//! Bringing the open task of a run that is being upgraded into line with its edited node.

use serde_json::{Map, Value, json};

use super::{Conversation, Halt, Run, Waiting, World, excluding, run_actions::conflict};
use crate::{
    chat::Surface,
    field::{Entry, Field},
    people::Who,
    pipeline::{Fault, NodeEdit, Notice, TaskOrder},
    task::{Escalation, Reminder, Task},
};

pub(super) enum TaskUpgrade {
    Changed {
        task: Box<Task>,
        has_new_roles: bool,
        cleared_votes: usize,
    },
    /// Its cards may be where somebody who is now excluded can read them, so they must not be redrawn.
    Replaced(Box<TaskOrder>),
}

impl Conversation {
    /// `order` is what the new node would ask. What staff have done to the task stays, unless the edit is about that.
    pub(super) fn plan_task(
        &mut self,
        run: &mut Run,
        mut order: TaskOrder,
        edit: &NodeEdit,
        world: &World,
        notes: &mut Vec<String>,
    ) -> Result<TaskUpgrade, Halt> {
        let old = self.task(run.own_task().ok_or_else(|| conflict("Its task is gone."))?)?.clone();
        let misfit = |Fault(reason)| conflict(format!("Its task cannot be asked anew: {reason}."));
        let mut edited = Map::new();
        for field in order.form.iter_mut().chain(order.forms.values_mut().flatten()) {
            let earlier = old.all_fields().into_iter().find(|it| it.name == field.name && it.value != field.value);
            if let Some(Field { value, .. }) = earlier.filter(|it| old.revision > 1 && !it.value.is_null()) {
                field.value = field.accept(&Entry::Value(value)).map_err(|fault| misfit(Fault(fault.message)))?;
                edited.insert(field.name.clone(), field.value.clone());
            }
        }
        let asked = Vec::from_iter(order.form.iter().chain(order.forms.values().flatten()).map(|field| &field.name));
        let is_edited =
            |field: &Field| old.revision > 1 && run.state.get(&field.name).unwrap_or(&Value::Null) != &field.value;
        if let Some(lost) =
            old.all_fields().into_iter().find(|it| !asked.contains(&&it.name) && !it.value.is_null() && is_edited(it))
        {
            return Err(conflict(format!("Staff have edited `{}`, which its task's form no longer has.", lost.name)));
        }
        let card = self.visit(run, None, world, |visit, _| visit.node.behaviour.reword(visit, &edited));
        order.card = card.map_err(misfit)?.unwrap_or(order.card);
        if edit.changes("/exclude") {
            order.excluded = excluding::resolve(&order.excluded, run, world.directory).map_err(misfit)?;
            if order.excluded != old.excluded {
                notes.push("Its task excludes other people now, so it is replaced, and votes are lost.".into());
                return Ok(TaskUpgrade::Replaced(Box::new(TaskOrder { notice: Notice::Nothing, ..order })));
            }
        }

        let mut task = old.clone();
        let has_new_roles = edit.changes("/assignee") && order.roles != task.roles;
        if has_new_roles {
            (task.roles, task.assigned_to, task.claimed_by) = (order.roles, None, None);
            task.former_assignees.clear();
        }
        (task.title, (task.instructions, task.layout)) = (order.card.title, order.card.instructions.into_parts());
        (task.priority, task.quorum, task.role_quorum) =
            (order.card.priority, order.card.quorum, order.card.role_quorum);
        if !task.role_quorum.keys().all(|role| task.roles.contains(role)) {
            task.role_quorum.clear();
        }
        (task.outcomes, task.form, task.forms) = (order.outcomes, order.form, order.forms);
        (task.allow_self, task.due_at) = (order.allow_self, run.memory.deadline);
        task.feedback = run.current_node().is_some_and(|node| node.outline.feedback);
        if edit.changes("/remind") {
            task.reminder = order.remind.map(|every| Reminder::first(every, world.now));
        }
        if edit.changes("/escalate") {
            task.escalation = order.escalation.map(|(after, to)| Escalation { at: world.now + after, to });
        }
        // An upgrade never decides, so votes that would now make a quorum must be cast again too.
        let is_another_question = task.asks_otherwise_than(&old)
            || task.outcomes.iter().any(|outcome| task.is_settled(outcome, world.directory));
        let mut cleared_votes = 0;
        if is_another_question {
            task.earlier_titles.insert(old.revision, old.title);
            task.revision += 1;
            cleared_votes = std::mem::take(&mut task.votes).len();
            notes.push(match cleared_votes {
                0 => "Its task changes.".into(),
                _ => "Its task changes, so the votes on it are cleared.".into(),
            });
        }
        Ok(TaskUpgrade::Changed { task: Box::new(task), has_new_roles, cleared_votes })
    }

    pub(super) fn upgrade_task(
        &mut self,
        run: &mut Run,
        upgrade: TaskUpgrade,
        by: Option<(Who, Surface)>,
        world: &World,
    ) {
        match upgrade {
            TaskUpgrade::Replaced(order) => {
                let deadline = run.memory.deadline;
                let revision = run.own_task().and_then(|old| self.tasks.get(&old)).map_or(1, |old| old.revision);
                let task = self.open_task(run, TaskOrder { deadline, ..*order }, world);
                // Its form has staff's edits, which only a later revision shows.
                self.tasks.entry(task).and_modify(|task| task.revision = revision);
                // Nothing else is left to withdraw.
                (run.memory.waiting, run.memory.deadline) = (Some(Waiting::Task(task)), deadline);
            }
            TaskUpgrade::Changed { task, .. } if self.tasks.get(&task.id) == Some(&task) => {}
            TaskUpgrade::Changed { mut task, has_new_roles, cleared_votes } => {
                self.log(&task, "task_upgraded", by, world).detail = json!({ "cleared_votes": cleared_votes });
                run.memory.reserved.hitl_interrupt["title"] = task.title.clone().into();
                if has_new_roles {
                    self.note_task_in_tickets(&mut task);
                    let roles = task.roles.clone();
                    self.announce(&mut task, &roles, world);
                }
                self.watch_for_stranding(&mut task, world);
                self.save(*task);
            }
        }
    }

    pub(super) fn rename_task(&mut self, run: &Run) {
        if let Some(task) = run.own_task().and_then(|id| self.tasks.get(&id)).filter(|task| task.node != run.node) {
            self.save_quietly(Task { node: run.node.clone(), ..task.clone() });
        }
    }
}

impl Task {
    /// Whether a vote on `other` would not have been given for this.
    fn asks_otherwise_than(&self, other: &Self) -> bool {
        (&self.title, &self.instructions, &self.form, &self.forms)
            != (&other.title, &other.instructions, &other.form, &other.forms)
            || (&self.roles, &self.role_quorum, self.allow_self) != (&other.roles, &other.role_quorum, other.allow_self)
            || other.outcomes.iter().any(|outcome| !self.outcomes.contains(outcome))
    }
}
