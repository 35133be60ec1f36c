//! What staff can do to a task, short of deciding it: claim it, hand it on, discuss it, or take its chat over.

use serde_json::json;

use super::{Conversation, Halt, Ticket, World};
use crate::{
    error::Refusal,
    ids::{PersonId, TaskId},
    limits,
    outbox::TaskNotice,
    people::{ADMINS, Actor, Identity, Person, Standing, Who},
    task::{Task, TaskAction, direct_destination},
    text,
};

impl Conversation {
    pub(super) fn act(&mut self, id: TaskId, actor: &Actor, action: &TaskAction, world: &World) -> Result<(), Halt> {
        let mut task = self.task(id)?.clone();
        let standing = world.directory.standing(actor);
        let by = Some((standing.who.clone(), actor.surface));
        let holds = task.holder().is_some_and(|holder| standing.is(holder));
        match action {
            TaskAction::Decide(ballot) => return self.decide(task, &standing, actor.surface, ballot, world),
            _ if !task.is_visible_to(&standing) => return Err(Refusal::NotAllowed.into()),
            TaskAction::Comment(comment) => {
                let comment = written(comment, limits::COMMENT_BYTES)?;
                let mentioned = self.notify_mentioned(&mut task, &standing, &comment, world);
                let entry = self.log(&task, "commented", by, world);
                (entry.text, entry.detail) = (Some(comment), json!({ "mentioned": mentioned }));
                self.save_quietly(task);
                return Ok(());
            }
            TaskAction::Reply(reply) => {
                task.check_decider(&standing)?;
                self.record.speaker.as_ref().ok_or_else(|| Refusal::Conflict("No chat is behind this task.".into()))?;
                self.reply_as_staff(&standing.who.name, written(reply, limits::MESSAGE_BYTES)?, world);
                self.log(&task, "replied", by, world).detail = json!({ "seq": self.record.last_seq });
                return Ok(());
            }
            TaskAction::Claim => {
                task.check_decider(&standing)?;
                match task.claimed_by.replace(standing.who) {
                    Some(_) if holds => return Ok(()),
                    Some(holder) => return Err(Refusal::Claimed(holder).into()),
                    None => self.log(&task, "claimed", by, world),
                };
            }
            TaskAction::Release => {
                task.check_open()?;
                match task.claimed_by.take() {
                    None => return Ok(()),
                    Some(holder) if !holds && !standing.admin => return Err(Refusal::Claimed(holder).into()),
                    Some(_) => self.log(&task, "released", by, world),
                };
            }
            // Otherwise whoever asked could pick who approves.
            _ if task.is_own_request(&standing) && !standing.admin => return Err(Refusal::OwnRequest.into()),
            TaskAction::AssignToPerson(person) => {
                let to = self.assign_to_person(&mut task, *person, &standing, world)?;
                self.log(&task, "reassigned", by, world).detail = json!({ "person": to });
            }
            TaskAction::AssignToRole(role) => {
                task.check_open()?;
                if !world.directory.role_names().contains(role.as_str()) {
                    return Err(Refusal::Invalid(format!("There is no role `{role}`.")).into());
                }
                check_handover(&task, &standing, task.roles.contains(role))?;
                let from = std::mem::replace(&mut task.roles, vec![role.clone()]);
                (task.assigned_to, task.claimed_by) = (None, None);
                task.votes.retain(|_| from.contains(role));
                self.log(&task, "reassigned", by, world).detail = json!({ "role": role, "from": from });
                self.announce(&mut task, std::slice::from_ref(role), world);
            }
        }
        self.save(task);
        Ok(())
    }

    fn assign_to_person(
        &mut self,
        task: &mut Task,
        id: PersonId,
        by: &Standing,
        world: &World,
    ) -> Result<Who, Refusal> {
        task.check_open()?;
        let identity = Identity::Person(id);
        world.directory.person(&identity).ok_or_else(|| Refusal::Invalid("There is no such person.".into()))?;
        let person = world.directory.standing_of(&identity, "", &[]);
        check_handover(task, by, person.holds_any(&task.roles))?;
        (task.assigned_to, task.claimed_by) = (Some(person.who.clone()), Some(person.who.clone()));
        if task.check_decider(&person).is_err() {
            let reasons = "they asked for it, are excluded or disabled, or have no role";
            return Err(Refusal::Invalid(format!("{} cannot decide this task: {reasons}.", person.who.name)));
        }
        let direct = direct_destination(world.directory, &identity).filter(|_| !by.is(&identity));
        self.tell_staff(task, direct.clone(), &TaskNotice::Assigned { by: by.who.name.clone() });
        task.add_cards(direct);
        self.watch_for_stranding(task, world);
        Ok(person.who)
    }

    /// Tells those who are named with `@` and may see the task, and gives their ids.
    fn notify_mentioned(&mut self, task: &mut Task, by: &Standing, comment: &str, world: &World) -> Vec<PersonId> {
        let lowered = comment.to_lowercase();
        let is_named = |person: &&Person| {
            let mention = format!("@{}", person.name.to_lowercase());
            lowered.match_indices(&mention).any(|(at, _)| {
                let (before, after) = (&lowered[..at], &lowered[at + mention.len()..]);
                !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
            })
        };
        let notice = TaskNotice::Mentioned { by: by.who.name.clone(), comment: comment.to_owned() };
        let mut mentioned = Vec::new();
        for person in world.directory.people().filter(is_named) {
            let identity = Identity::Person(person.id);
            if !by.is(&identity) && task.is_visible_to(&world.directory.standing_of(&identity, "", &[])) {
                self.tell_staff(task, direct_destination(world.directory, &identity), &notice);
                task.mentioned.retain(|known| *known != person.id);
                task.mentioned.push(person.id);
                mentioned.push(person.id);
            }
        }
        mentioned
    }

    /// Support staff and admins may take any conversation, and others one whose open task is theirs.
    pub(super) fn take_over(&mut self, actor: &Actor, world: &mut World) -> Result<Ticket, Halt> {
        let standing = world.directory.standing(actor);
        let theirs =
            self.tasks.values().filter(|task| task.check_decider(&standing).is_ok()).flat_map(|task| &task.roles);
        let roles: Vec<_> = world.settings.support_role.iter().chain(theirs).cloned().chain([ADMINS.into()]).collect();
        let role = roles.into_iter().find(|role| standing.roles.contains(role)).ok_or(Refusal::NotAllowed)?;
        self.record.speaker.as_ref().ok_or_else(|| Refusal::no_such("chat"))?;
        let run = match self.takeover() {
            Some(task) if task.is_visible_to(&standing) => task.run_id,
            Some(_) => return Err(Refusal::Conflict("Another team has this conversation.".into()).into()),
            None => self.start_takeover(&role, world),
        };
        Ok(Ticket::TakenOver(run, actor.clone()))
    }
}

/// One assignee must not be able to have a quorum made up by outsiders.
fn check_handover(task: &Task, by: &Standing, stays_in_its_roles: bool) -> Result<(), Refusal> {
    if task.quorum > 1 && !by.admin && !stays_in_its_roles {
        let message = "This task needs several votes, so only an admin can hand it outside its roles.";
        return Err(Refusal::Invalid(message.into()));
    }
    Ok(())
}

/// What somebody wrote, if it is neither blank nor too long.
pub(super) fn written(text: &str, most_bytes: usize) -> Result<String, Refusal> {
    match text.trim() {
        "" => Err(Refusal::Invalid("The text is empty.".into())),
        text if text.len() > most_bytes => {
            Err(Refusal::Invalid(format!("The text is longer than {} KiB.", most_bytes >> 10)))
        }
        text => Ok(text::clean(text.replace("\r\n", "\n"))),
    }
}
