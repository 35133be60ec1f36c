//! The slash commands that a user gives in a conversation.

use serde_json::Map;

use super::{Closer, Conversation, Need, Run, Waiting, World, starting::Admission, takeover_bundle};
use crate::{
    chat::{Inbound, Speaker, Surface, TargetMessage, UserCommand, UserMessage},
    field::{Entries, Entry, Field},
    ids::RunId,
    people::{Actor, Principal},
    pipeline::{Trigger, admit},
    refusal::Refusal,
    run_status::RunStatus,
};

impl Conversation {
    /// Gives the answer to the command, unless the run that it started will speak for itself.
    pub(super) fn run_command(
        &mut self,
        command: &UserCommand,
        inbound: &Inbound,
        world: &mut World,
    ) -> Result<Option<String>, Need> {
        let phrases = self.phrases(world);
        let Some(user) = self.speaker_principal(&inbound.platform_roles, world) else { return Ok(None) };
        let phrase = match command {
            UserCommand::Pipeline { .. } | UserCommand::Human if self.is_closed() && self.record.last_seq > 0 => {
                &phrases.ticket_closed
            }
            UserCommand::Pipeline { name, entries, target } => {
                return self.start_on_command(name, (entries, target.as_deref()), (inbound, &user), world);
            }
            UserCommand::Close => {
                let owner = Actor::account(inbound.speaker.account(), inbound.speaker.user_name.clone(), None);
                return Ok(self.close_ticket(&Closer::Person(owner), world).err().map(|refusal| refusal.say(phrases)));
            }
            UserCommand::Status => self.status_phrase(None, world),
            UserCommand::Cancel if self.cancel_latest(&user, None, world) => &phrases.cancelled,
            UserCommand::Cancel => &phrases.nothing_to_cancel,
            UserCommand::New => {
                self.start_afresh();
                &phrases.started_afresh
            }
            UserCommand::Human => match &world.settings.support_role {
                None => &phrases.no_support,
                Some(_) if self.takeover().is_some() => &phrases.status_takeover,
                Some(_) if self.has_too_many_tasks(takeover_bundle(), &user, world)? => &phrases.too_many_tasks,
                Some(role) => {
                    self.begin_request(world);
                    self.start_takeover(role, "command", world);
                    return Ok(None);
                }
            },
        };
        Ok(Some(phrase.to_owned()))
    }

    pub(super) fn surface(&self) -> Surface {
        self.record.speaker.as_ref().map_or(Surface::Api, |speaker| speaker.chat.platform.into())
    }

    pub(super) fn status_phrase<'w>(&self, writer: Option<&Speaker>, world: &World<'w>) -> &'w str {
        let phrases = self.phrases(world);
        let any = |test: fn(&Run) -> bool| self.runs_of(writer).any(test);
        if self.takeover().is_some() {
            &phrases.status_takeover
        } else if any(|run| !run.memory.detached && matches!(run.memory.waiting, Some(Waiting::Answer { .. }))) {
            &phrases.status_asking
        } else if any(|run| run.task_id.is_some()) {
            &phrases.status_task
        } else if any(|run| run.status == RunStatus::Running) || !self.record.memory.queued.is_empty() {
            &phrases.status_working
        } else if any(|_| true) {
            &phrases.status_waiting
        } else {
            &phrases.status_idle
        }
    }

    /// Ends a live chat if there is one; else what is in the foreground; else the latest that `/new` left behind.
    pub(super) fn cancel_latest(&mut self, user: &Principal, guest: Option<&Speaker>, world: &World) -> bool {
        let cancellable =
            |run: &&Run| run.parent.is_none() && run.memory.ending.is_none() && run.memory.reserved.can_be_withdrawn();
        let mut runs: Vec<_> =
            self.takeover().filter(|_| guest.is_none()).map(|task| task.run_id).into_iter().collect();
        if runs.is_empty() {
            runs.extend(self.foreground(guest).filter(cancellable).map(|run| run.id));
        }
        let queued = if guest.is_none() { self.record.memory.queued.len() } else { 0 };
        if runs.is_empty() && queued == 0 {
            runs.extend(self.runs_of(guest).rfind(cancellable).map(|run| run.id));
        }
        self.take_queued(queued, world);
        runs.iter().for_each(|run| self.cancel_as(*run, Some((user.who.clone(), self.surface()))));
        !runs.is_empty() || queued > 0
    }

    pub(super) fn start_afresh(&mut self) {
        for run in self.runs.values_mut().filter(|run| run.status.is_active()) {
            run.memory.detached = true;
            run.unsaved.row = true;
        }
        self.record.history_start = self.record.last_seq;
        self.record.memory.kept.clear();
        self.record.changed = true;
        self.transcript = None;
    }

    fn start_on_command(
        &mut self,
        name: &str,
        (entries, target): (&Entries, Option<&TargetMessage>),
        (inbound, user): (&Inbound, &Principal),
        world: &mut World,
    ) -> Result<Option<String>, Need> {
        let phrases = self.phrases(world);
        let Some((bundle, trigger)) = world.catalog.invoked_by(name) else {
            return Ok(Some(phrases.unknown_command.clone()));
        };
        if !trigger.allows(user) {
            return Ok(Some(phrases.not_allowed.clone()));
        }
        if matches!(trigger, Trigger::MessageCommand(_)) && target.is_none() {
            return Ok(Some(phrases.needs_target.clone()));
        }
        if let Some(pointer) = trigger.ticket_life().and(self.record.pointer_to_ticket(&bundle.root().name, phrases)) {
            return Ok(Some(pointer));
        }
        if self.has_too_many_tasks(bundle, user, world)? {
            return Ok(Some(phrases.too_many_tasks.clone()));
        }
        let header = &bundle.root().header;
        let mut run = self.make_root(RunId(world.new_id()), bundle, trigger.kind(), Some(user), Map::new(), world);
        let reserved = &mut run.memory.reserved;
        (reserved.began_by, reserved.chat_info) = (self.other_origin(inbound), self.with_language(&inbound.chat_info));
        reserved.target = target.cloned().map(Box::new);
        let inputs = trigger.form().iter().filter_map(|name| header.inputs.get_key_value(name));
        let form: Vec<_> = inputs.map(|(name, input)| Field::of(name, input, &run.state)).collect();
        let values = match Field::fill(&form, &Field::understand_all(&form, entries, phrases), true) {
            Ok(values) => values,
            Err(faults) => return Ok(Some(Refusal::Fields(faults).say(phrases))),
        };
        let typed = entries.values().map(|entry| match entry {
            Entry::Text(text) => text.clone(),
            Entry::Value(value) => baton_text::plain(value),
        });
        let answered =
            form.iter().filter_map(|field| Some((&field.label, baton_text::plain(values.get(&field.name)?))));
        let answers = answered.filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("{label}: {value}"));
        let (title, answers) = (trigger.title(), baton_text::clean(answers.collect::<Vec<_>>().join("\n")));
        let line = match trigger {
            Trigger::Button(_) => format!("{title}\n{answers}").trim().to_owned(),
            Trigger::MemberJoined(_) | Trigger::JoinRequest(_) => String::new(),
            _ => baton_text::clean(typed.fold(title, |line, word| format!("{line} {word}"))),
        };
        for (key, value) in values.into_iter().chain([("input".to_owned(), line.clone().into())]) {
            match admit(header, &key, value) {
                Ok(value) => run.state.insert(key, value),
                Err(reason) => return Ok(Some(reason)),
            };
        }
        // Whoever reports themselves must neither get the others' reports into their own chat, nor learn of them.
        let is_accused = target.is_some_and(|it| it.user_id.as_ref() == Some(&inbound.speaker.user_id));
        let admission = self.admission(&mut run, trigger.key().filter(|_| !is_accused), world)?;
        let answer = matches!(admission, Admission::Joins(_)).then(|| phrases.already_in_progress.clone());
        if trigger.join().is_some() && answer.is_none() {
            // What their earlier join still waits for, such as a deadline that removes them, is void now.
            let is_earlier = |it: &&Run| {
                it.memory.reserved.trigger == trigger.kind()
                    && it.pipeline.name == run.pipeline.name
                    && it.memory.reserved.chat_info.server == inbound.chat_info.server
                    && it.memory.ending.is_none()
            };
            Vec::from_iter(self.runs_of(None).filter(is_earlier).map(|it| it.id))
                .into_iter()
                .for_each(|id| self.cancel_as(id, None));
        }
        match target {
            // The run that it joins has the report, and staff read it there.
            Some(target) if answer.is_some() => {
                self.effects.deleted_attachments.extend(target.attachments.iter().map(|it| it.id))
            }
            Some(target) => self.file_command_on(&line, target, inbound.speaker.chat.platform, world.now),
            None if line.is_empty() => {}
            None => self.file(UserMessage { text: line, ..UserMessage::default() }, None, world.now),
        }
        self.begin_request(world);
        if answer.is_none() {
            self.open_ticket(&run, inbound, trigger, &answers, world);
        }
        self.record_beginning(&mut run, false);
        self.launch(run, admission, self.surface(), world);
        Ok(answer)
    }
}
