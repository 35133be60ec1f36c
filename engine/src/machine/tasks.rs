//! A task's life apart from its votes: opening, announcing, handing on, comments and closing.

use serde_json::{Value, json};

use super::{Conversation, Halt, Run, Ticket, World};
use crate::{
    activity::Activity,
    chat::Destination,
    error::Refusal,
    ids::{PersonId, TaskId},
    limits,
    nodes::{Notice, RunStatus, TaskOrder},
    outbox::{Parcel, TaskNotice},
    people::{ADMINS, Actor, Directory, Identity, Person, Standing, Surface, Who},
    task::{Escalation, Reminder, Task, TaskAction, TaskKind, TaskStatus, direct_destination},
    text,
};

impl Conversation {
    /// The open task by which staff hold the conversation.
    pub(super) fn takeover(&self) -> Option<&Task> {
        self.tasks.values().find(|task| task.kind == TaskKind::Takeover && task.is_open())
    }

    pub(super) fn open_task(&mut self, run: &mut Run, order: TaskOrder, world: &World) -> TaskId {
        let now = world.now;
        let mut task = Task {
            id: TaskId::fresh(),
            run_id: run.id,
            conversation_id: self.id,
            pipeline: run.pipeline.name.clone(),
            node: run.node.clone(),
            kind: order.kind,
            status: TaskStatus::Open,
            title: order.card.title,
            instructions: order.card.instructions,
            priority: order.card.priority,
            roles: order.roles,
            outcomes: order.outcomes,
            quorum: order.card.quorum,
            revision: 1,
            opened_at: now,
            form: order.form,
            votes: Vec::new(),
            requester: run.memory.reserved.requester.clone(),
            allow_self: order.allow_self,
            excluded: exclusions(&order.excluded, &run.memory.reserved.hitl_decisions, world.directory),
            assigned_to: None,
            claimed_by: None,
            mentioned: Vec::new(),
            stranded: false,
            due_at: order.deadline,
            closed_at: None,
            reminder: order.remind.map(|every| Reminder::first(every, now)),
            escalation: order.escalation.map(|(after, to)| Escalation { at: now + after, to }),
            overdue_since: None,
            cards: Vec::new(),
        };
        self.stop_waiting(run, world);
        let phrases = &world.settings.phrases;
        match (&order.notice, task.kind) {
            (Notice::Nothing, _) => {}
            (Notice::Text(text), _) => self.notify_when_free(text, Some(run.id), world),
            (Notice::Usual, TaskKind::Takeover) => self.notify(&phrases.takeover_began, Some(run.id), world),
            (Notice::Usual, _) => self.notify_when_free(&phrases.task_opened, Some(run.id), world),
        }
        if task.kind == TaskKind::Takeover {
            self.silence_others(run);
        }
        run.memory.reserved.hitl_interrupt = json!({ "id": task.id, "node": task.node, "title": task.title });
        let (id, roles) = (task.id, task.roles.clone());
        self.new_tasks.insert(id);
        self.announce(&mut task, &roles, world);
        self.save(task);
        id
    }

    fn silence_others(&mut self, taker: &Run) {
        self.effects.silenced = true;
        let lineage: Vec<_> = std::iter::successors(taker.parent, |id| self.runs.get(id)?.parent).collect();
        for run in self.runs.values_mut().filter(|run| run.status == RunStatus::Running && !lineage.contains(&run.id)) {
            run.memory.overtaken = true;
            run.unsaved.row = true;
        }
    }

    /// Adds cards for `roles`, and alerts admins if too few people can decide.
    pub(super) fn announce(&mut self, task: &mut Task, roles: &[String], world: &World) {
        let audience = task.audience(world.directory, roles, |member| task.check_decider(member).is_ok());
        task.add_cards(audience.cards);
        self.tell_staff(task, audience.links, &TaskNotice::Private);
        self.watch_for_stranding(task, world);
    }

    pub(super) fn watch_for_stranding(&mut self, task: &mut Task, world: &World) {
        let stranded = task.lacks_deciders(world.directory);
        if stranded && !task.stranded {
            let admins = task.audience(world.directory, &[ADMINS.into()], |_| true);
            let notice = TaskNotice::Stranded { roles: task.roles.clone() };
            self.tell_staff(task, admins.cards.into_iter().chain(admins.links), &notice);
            self.log(task, "stranded", None, world).detail = json!({ "roles": task.roles });
        }
        task.stranded = stranded;
    }

    pub(super) fn tell_staff(&mut self, task: &Task, to: impl IntoIterator<Item = Destination>, notice: &TaskNotice) {
        for destination in to {
            self.post(destination, Parcel::TaskNotice { task: task.id, notice: notice.clone() });
        }
    }

    /// Keeps the changed task, and has every card redrawn.
    pub(super) fn save(&mut self, task: Task) {
        for destination in &task.cards {
            self.post(destination.clone(), Parcel::Card { task: task.id });
        }
        self.save_quietly(task);
    }

    pub(super) fn save_quietly(&mut self, task: Task) {
        self.changed_tasks.insert(task.id);
        self.tasks.insert(task.id, task);
    }

    /// Does nothing to a task that is closed already.
    pub(super) fn close_task(&mut self, id: TaskId, status: TaskStatus, world: &World) {
        if let Some(task) = self.tasks.get(&id).filter(|task| task.is_open()).cloned() {
            self.log(&task, status.as_str(), None, world);
            self.close(Task { status, ..task }, world);
        }
    }

    /// Keeps a task that has been given its final status.
    pub(super) fn close(&mut self, mut task: Task, world: &World) {
        (task.closed_at, task.stranded) = (Some(world.now), false);
        (task.reminder, task.escalation) = (None, None);
        let (kind, run, status) = (task.kind, task.run_id, task.status);
        self.save(task);
        if kind == TaskKind::Takeover && self.takeover().is_none() {
            if status == TaskStatus::Decided {
                self.notify(&world.settings.phrases.takeover_ended, Some(run), world);
            }
            self.release_held();
        }
    }

    pub(super) fn log(
        &mut self,
        task: &Task,
        action: &'static str,
        by: Option<(Who, Surface)>,
        world: &World,
    ) -> &mut Activity {
        let (conversation, run) = (Some(self.id), Some(task.run_id));
        self.effects.activity.push_mut(Activity {
            conversation,
            run,
            task: Some(task.id),
            ..Activity::new(world.now, action, by)
        })
    }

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
        // Otherwise one assignee could pass it round outsiders until the quorum was made.
        if task.quorum > 1 && !by.admin && !person.holds_any(&task.roles) {
            let message = "This task needs several votes, so only an admin can hand it to somebody outside its roles.";
            return Err(Refusal::Invalid(message.into()));
        }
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

impl Task {
    fn add_cards(&mut self, destinations: impl IntoIterator<Item = Destination>) {
        self.cards.extend(destinations);
        self.cards.sort();
        self.cards.dedup();
    }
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

/// The names, and the identities behind them now, so that a change of name does not lift an exclusion.
fn exclusions(names: &[String], decisions: &[Value], directory: &Directory) -> Vec<String> {
    let voters = || decisions.iter().filter_map(|decision| decision["votes"].as_array()).flatten();
    let mut excluded = Vec::new();
    for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        let voted = voters().filter(|vote| vote["by"] == name).map(|vote| text::plain(&vote["by_id"]));
        let known = directory.named(name).map(|person| Identity::Person(person.id).to_string());
        excluded.extend(voted.chain(known).chain([name.to_lowercase()]));
    }
    excluded.sort();
    excluded.dedup();
    excluded
}
