//! What staff can do to a task, short of deciding it: claim it, hand it on, or discuss it.

use serde_json::{Value, json};

use super::{Closer, Command, CommandInfo, Conversation, Halt, Reply, RunProgress, Target, World};
use crate::{
    chat::TaskNotice,
    ids::{PersonId, TaskId},
    limits,
    people::{Actor, Identity, Principal, Who},
    refusal::Refusal,
    task::{FetchedRoles, Reassignment, Task, TaskAction, direct_destination},
};

pub struct ActOnTask {
    pub task: TaskId,
    pub actor: Actor,
    pub action: TaskAction,
    /// The platforms' roles of those who have voted, where their right rests on one.
    pub voters: FetchedRoles,
    /// Repeating an action with the same value changes nothing.
    pub once: Option<String>,
}

/// A task after something was done to it.
#[derive(Clone, Debug)]
pub struct Acted {
    pub task: Task,
    /// Its run at that commit, unless the run had ended before.
    pub run: Option<RunProgress>,
}

impl Command for ActOnTask {
    type Reply = Acted;

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Task(self.task)).once("act", self.once.as_ref())
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Acted>, Halt> {
        let (id, receipt) = (self.task, self.info().receipt(conversation.id));
        if conversation.earlier(receipt).is_none() {
            if matches!(self.action, TaskAction::Decide(_)) && !conversation.task(id)?.votes.is_empty() {
                conversation.review(id, &self.voters, true, world);
            }
            conversation.act(id, &self.actor, &self.action, world)?;
            conversation.keep_receipt(receipt, None);
        } else {
            // The answer to a repeat shows the task as it is now.
            conversation.task(id)?.check_visible_to(&world.directory.principal(&self.actor))?;
        }
        Ok(Reply::after_steps(move |conversation, _| conversation.acted(id)))
    }
}

impl Conversation {
    pub(super) fn acted(&self, id: TaskId) -> Result<Acted, Refusal> {
        let task = self.task(id)?.clone();
        Ok(Acted { run: self.runs.get(&task.run_id).map(|run| run.progress()), task })
    }

    pub(super) fn act(&mut self, id: TaskId, actor: &Actor, action: &TaskAction, world: &World) -> Result<(), Halt> {
        let mut task = self.task(id)?.clone();
        let principal = world.directory.principal(actor);
        let by = Some((principal.who.clone(), actor.surface));
        let holds = task.holder().is_some_and(|holder| principal.is(holder));
        match action {
            TaskAction::Decide(ballot) => return self.decide(task, &principal, actor.surface, ballot, world),
            _ if !task.is_visible_to(&principal) => return Err(Refusal::NotAllowed.into()),
            TaskAction::Comment(comment) => {
                let comment = written(comment, limits::COMMENT_BYTES)?;
                let detail = self.notify_mentioned(&mut task, &principal, &comment, world);
                let entry = self.log(&task, "commented", by, world);
                (entry.text, entry.detail) = (Some(comment), detail);
                self.save_quietly(task);
                return Ok(());
            }
            TaskAction::Reply(reply) => return Ok(self.reply(&task, (&principal, actor.surface), reply, world)?),
            TaskAction::CloseTicket => {
                task.check_decider(&principal)?;
                return Ok(self.close_ticket(&Closer::Person(actor.clone()), world)?);
            }
            TaskAction::Snooze(until) => {
                task.check_decider(&principal)?;
                if until.is_some_and(|until| until <= world.now) {
                    return Err(Refusal::Invalid("A snooze must end in the future.".into()).into());
                }
                if std::mem::replace(&mut task.snoozed_until, *until) != *until {
                    let action = if until.is_some() { "snoozed" } else { "snooze_ended" };
                    self.log(&task, action, by, world).detail = json!({ "until": until });
                    self.save_quietly(task);
                }
                return Ok(());
            }
            TaskAction::Claim => {
                task.check_decider(&principal)?;
                match task.claimed_by.replace(principal.who) {
                    Some(_) if holds => return Ok(()),
                    Some(holder) => return Err(Refusal::Claimed(holder.name).into()),
                    None => self.log(&task, "claimed", by, world),
                };
            }
            TaskAction::Release => {
                task.check_open()?;
                match task.claimed_by.take() {
                    None => return Ok(()),
                    Some(holder) if !holds && !principal.admin => return Err(Refusal::Claimed(holder.name).into()),
                    Some(_) => self.log(&task, "released", by, world),
                };
            }
            TaskAction::AssignToPerson(person) => {
                task.check_reassignment(&Reassignment::Person(*person), &principal, world.directory)?;
                let to = self.assign_to_person(&mut task, *person, &principal, world);
                self.log(&task, "reassigned", by, world).detail = json!({ "person": to });
            }
            TaskAction::AssignToRole(role) => {
                task.check_reassignment(&Reassignment::Role(role.clone()), &principal, world.directory)?;
                let from = std::mem::replace(&mut task.roles, vec![role.clone()]);
                (task.assigned_to, task.claimed_by) = (None, None);
                task.votes.retain(|_| from.contains(role) && task.role_quorum.is_empty());
                task.role_quorum.clear();
                self.note_task_in_tickets(&mut task);
                // The new cards get the earlier messages too.
                self.record.memory.relayed_seq = 0;
                self.log(&task, "reassigned", by, world).detail = json!({ "role": role, "from": from });
                self.announce(&mut task, std::slice::from_ref(role), world);
            }
        }
        if let Some(holder) = task.holder() {
            self.admit_to_thread(&task, holder, world);
        }
        // Whoever has it next must find it in their queue.
        task.snoozed_until.take_if(|_| !matches!(action, TaskAction::Claim));
        self.save(task);
        Ok(())
    }

    pub(super) fn end_snoozes(&mut self, world: &World) {
        for mut task in Vec::from_iter(self.tasks.values().filter(|task| task.snoozed_until.is_some()).cloned()) {
            self.end_snooze(&mut task, world);
            self.save_quietly(task);
        }
    }

    pub(super) fn end_snooze(&mut self, task: &mut Task, world: &World) {
        if task.snoozed_until.take().is_some() {
            self.log(task, "snooze_ended", None, world);
        }
    }

    fn assign_to_person(&mut self, task: &mut Task, id: PersonId, by: &Principal, world: &World) -> Who {
        let to = world.directory.principal_of(&Identity::Person(id), "", &[]).who;
        (task.assigned_to, task.claimed_by) = (Some(to.clone()), Some(to.clone()));
        let direct = direct_destination(world.directory, &to.identity).filter(|_| !by.is(&to.identity));
        self.tell_staff(task, direct.clone(), &TaskNotice::Assigned { by: by.who.name.clone() });
        task.add_cards(direct);
        self.watch_for_stranding(task, world);
        to
    }

    /// Tells those who are named with `@` and may see the task. The others find it under Mentions once they may.
    /// Gives the note's detail, from which its writer learns who was not told.
    fn notify_mentioned(&mut self, task: &mut Task, by: &Principal, comment: &str, world: &World) -> Value {
        let mentions = world.directory.mentions(comment);
        let notice = TaskNotice::Mentioned { by: by.who.name.clone(), comment: comment.to_owned() };
        let (mut told, mut untold) = (Vec::new(), Vec::new());
        for person in mentions.people {
            let identity = Identity::Person(person.id);
            if by.is(&identity) {
                continue;
            }
            task.mentioned.retain(|known| *known != person.id);
            task.mentioned.push(person.id);
            if task.is_visible_to(&world.directory.principal_of(&identity, "", &[])) {
                self.tell_staff(task, direct_destination(world.directory, &identity), &notice);
                told.push(person.id);
            } else {
                untold.push(person.id);
            }
        }
        json!({ "mentioned": told, "untold": untold, "unknown": mentions.unknown })
    }
}

/// What somebody wrote, if it is neither blank nor too long.
pub fn written(text: &str, most_bytes: usize) -> Result<String, Refusal> {
    match text.trim() {
        "" => Err(Refusal::Invalid("The text is empty.".into())),
        text if text.len() > most_bytes => Err(Refusal::too_long("text", most_bytes)),
        text => Ok(baton_text::clean(text.replace("\r\n", "\n"))),
    }
}
