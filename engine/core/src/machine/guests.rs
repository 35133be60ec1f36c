//! A thread that is one conversation: what people other than its own user write there.

use super::{Conversation, Reply, Run, World, conversation::QueuedMessage, message_edits::HEADING, tickets::Closer};
use crate::{
    chat::{Content, Inbound, Received, Speaker, UserCommand, UserMessage},
    people::{Actor, Identity, Principal},
    task::TaskAction,
};

impl Conversation {
    pub(super) fn is_guest(&self, speaker: &Speaker) -> bool {
        self.record.speaker.as_ref().is_some_and(|own| own.account() != speaker.account())
    }

    /// Who did this and where, if that is not the conversation's own user in its own chat.
    pub(super) fn other_origin(&self, inbound: &Inbound) -> Option<Speaker> {
        match inbound.routing.began_in.clone() {
            Some(chat) => Some(Speaker { chat, ..inbound.speaker.clone() }),
            None => self.is_guest(&inbound.speaker).then(|| inbound.speaker.clone()),
        }
    }

    fn guest_id<'a>(&self, speaker: Option<&'a Speaker>) -> Option<&'a str> {
        speaker.filter(|speaker| self.is_guest(speaker)).map(|guest| &*guest.user_id)
    }

    /// A run takes answers only from whoever began it. `None` is the conversation's own user.
    pub(super) fn is_talking_to(&self, run: &Run, speaker: Option<&Speaker>) -> bool {
        self.guest_id(run.memory.reserved.began_by.as_ref()) == self.guest_id(speaker)
    }

    pub(super) fn runs_of<'a>(&'a self, writer: Option<&'a Speaker>) -> impl DoubleEndedIterator<Item = &'a Run> {
        self.active_runs().filter(move |run| self.is_talking_to(run, writer))
    }

    /// Two people's messages never become one `input`.
    pub(super) fn of_first_writer<'a>(&self, queued: &'a [QueuedMessage]) -> &'a [QueuedMessage] {
        let by_writer = |a: &QueuedMessage, b: &QueuedMessage| {
            self.guest_id(a.written_by.as_ref()) == self.guest_id(b.written_by.as_ref())
        };
        queued.chunk_by(by_writer).next().unwrap_or_default()
    }

    pub(super) fn writer_of(&self, queued: &QueuedMessage, world: &World) -> Option<(Speaker, Principal)> {
        let writer = queued.written_by.as_ref().or(self.record.speaker.as_ref())?;
        let identity = Identity::Account(writer.account());
        Some((writer.clone(), world.directory.principal_of(&identity, &writer.user_name, &queued.platform_roles)))
    }

    pub(super) fn receive_from_guest(&mut self, inbound: &Inbound, world: &mut World) -> Reply<Received> {
        let (guest, phrases) = (&inbound.speaker, self.phrases(world));
        let actor = Actor::account(guest.account(), guest.user_name.clone(), Some(inbound.platform_roles.clone()));
        Reply::Ready(match &inbound.content {
            Content::Message(message) => return self.receive_guest_message(inbound, message, actor, world),
            Content::Choice { run, seq, index } => self.choose(guest, *run, *seq, *index, world),
            Content::Command { command, private } => {
                let answer = self.run_guest_command(command, guest, actor, world);
                answer.iter().filter(|_| !private).for_each(|answer| self.notify(answer, None, world));
                Received::Answered(answer.unwrap_or_else(|| phrases.command_started.clone()))
            }
            _ => Received::Answered(phrases.stale_button.clone()),
        })
    }

    /// `/status` and `/cancel` are about the runs that they began here.
    fn run_guest_command(
        &mut self,
        command: &UserCommand,
        guest: &Speaker,
        actor: Actor,
        world: &mut World,
    ) -> Option<String> {
        let (phrases, principal) = (self.phrases(world), world.directory.principal(&actor));
        let phrase = match (command, &world.settings.support_role) {
            (UserCommand::Close, _) => {
                return self.close_ticket(&Closer::Person(actor), world).err().map(|it| it.say(phrases));
            }
            (UserCommand::Cancel, _) if self.cancel_latest(&principal, Some(guest), world) => &phrases.cancelled,
            (UserCommand::Cancel, _) => &phrases.nothing_to_cancel,
            (UserCommand::Human, Some(role)) if self.takeover().is_none() && !self.is_closed() => {
                self.start_takeover(role, "command", world);
                return None;
            }
            _ => self.status_phrase(Some(guest), world),
        };
        Some(phrase.to_owned())
    }

    fn receive_guest_message(
        &mut self,
        inbound: &Inbound,
        message: &UserMessage,
        actor: Actor,
        world: &mut World,
    ) -> Reply<Received> {
        if message.is_edit && !self.is_new_version(message) {
            return Reply::Ready(Received::Ignored);
        }
        let text = if message.is_edit { format!("{HEADING}\n{}", message.text) } else { message.text.clone() };
        let (said, principal) = (UserMessage { text, ..message.clone() }, world.directory.principal(&actor));
        let is_for_bot = message.addressed || self.listener(&self.queued(inbound, message, world)).is_some();
        let role = self.staff_role(&principal, world).ok().filter(|_| !message.calls_bot);
        if role.is_none() && is_for_bot && !message.is_edit {
            self.enqueue(inbound, message, world);
            return Reply::Ready(Received::Stored);
        }
        self.remember_version(message);
        let Some(role) = role else {
            self.file(said, Some(&inbound.speaker), world.now);
            return Reply::Ready(Received::Stored);
        };
        let seq = self.file_from_staff(&principal.who.name, said.text, said.attachments, Some(&inbound.speaker), world);
        let run = match self.takeover() {
            Some(task) => task.run_id,
            None if self.is_closed() || message.is_edit => return Reply::Ready(Received::Stored),
            None => self.start_takeover(&role, Self::UNANNOUNCED, world),
        };
        Reply::after_steps(move |conversation, world| {
            if let Some(id) = conversation.run(run)?.own_task() {
                // Somebody else may hold it already.
                let _ = conversation.act(id, &actor, &TaskAction::Claim, world);
                let task = conversation.task(id)?.clone();
                conversation.log_reply(&task, (principal.who, actor.surface), seq, world);
            }
            Ok(Received::Stored)
        })
    }
}
