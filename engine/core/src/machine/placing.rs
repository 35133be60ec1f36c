//! Where what is said to the user goes: their chat, a ticket's thread, or their direct messages. What was to be private
//! never falls back to a place that others can read.

use super::{Command, CommandInfo, Conversation, Halt, Reply, Target, World};
use crate::{
    chat::{
        Chat, ChatInfo, Content, Destination, Inbound, Outbound, Place, Readers, SharedThread, Speaker, TaskNotice,
        ThreadChange,
    },
    ids::ConversationId,
};

/// Asks where the run that a message would start is to talk. It changes nothing.
pub struct FindPlace(pub Inbound);

/// The platform has opened the ticket's thread.
pub struct ThreadOpened {
    pub conversation: ConversationId,
    pub thread: Chat,
    /// Until its owner has been let in, it is only listened to. So nothing that they write is missed, and nothing is
    /// said where they cannot read it.
    pub has_owner: bool,
}

/// The ticket's thread could not be opened, or has been deleted.
pub struct ThreadLost {
    pub conversation: ConversationId,
    /// The messages that are queued for the thread, with their entries' ids, oldest first.
    pub unsent: Vec<(i64, Outbound)>,
}

/// The owner of a ticket is looking for it. They may have left its thread, or that may be gone.
pub struct ReadmitOwner(pub ConversationId);

/// The platform has refused a reply from staff.
pub struct ReplyRefused(pub ConversationId);

impl Command for ReadmitOwner {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.0))
    }

    fn apply(&self, conversation: &mut Conversation, _: &mut World) -> Result<Reply<()>, Halt> {
        conversation.readmit_owner();
        Ok(Reply::Ready(()))
    }
}

impl Command for ReplyRefused {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.0))
    }

    fn apply(&self, conversation: &mut Conversation, _: &mut World) -> Result<Reply<()>, Halt> {
        if let Some(task) = conversation.takeover().cloned() {
            conversation.tell_staff(&task, task.cards.clone(), &TaskNotice::Undelivered);
        }
        Ok(Reply::Ready(()))
    }
}

impl Command for FindPlace {
    type Reply = Place;

    fn info(&self) -> CommandInfo {
        self.0.info()
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Place>, Halt> {
        let Content::Message(message) = &self.0.content else { return Ok(Reply::Ready(Place::Here)) };
        let queued = conversation.queued(&self.0, message, world);
        let is_repeat = conversation.earlier(self.info().receipt(conversation.id)).is_some();
        if is_repeat || conversation.is_awaited(&queued) || conversation.record.memory.place.is_ticket() {
            return Ok(Reply::Ready(Place::Here));
        }
        Ok(Reply::Ready(conversation.as_if_from(&self.0.speaker, |it| it.place_for(&queued, world))?))
    }
}

impl Command for ThreadOpened {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.conversation))
    }

    fn apply(&self, conversation: &mut Conversation, _: &mut World) -> Result<Reply<()>, Halt> {
        conversation.effects.routes.insert(self.thread.to_string(), true);
        if self.has_owner {
            conversation.enter_thread(&self.thread);
        }
        Ok(Reply::Ready(()))
    }
}

impl Command for ThreadLost {
    type Reply = bool;

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.conversation))
    }

    /// Says whether the conversation is a ticket, and so goes on by direct message.
    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<bool>, Halt> {
        let place = conversation.record.memory.place.clone();
        if place.is_ticket_thread() {
            if !place.is_diverted {
                conversation.set_diverted(true);
                if !conversation.is_closed() {
                    conversation.notify(&conversation.phrases(world).no_thread, None, world);
                }
            }
            let memory = &mut conversation.record.memory;
            let mut unsent = std::mem::take(&mut memory.for_thread);
            for (entry, outbound) in &self.unsent {
                if *entry > memory.last_diverted_entry {
                    memory.last_diverted_entry = *entry;
                    unsent.push(outbound.clone());
                }
            }
            conversation.record.changed |= !unsent.is_empty();
            unsent.into_iter().for_each(|outbound| conversation.post_to_user(outbound));
        }
        Ok(Reply::Ready(place.is_ticket_thread()))
    }
}

impl Conversation {
    /// Takes in what its own user's message or command tells of them and of the chat.
    pub(super) fn note_whereabouts(&mut self, inbound: &Inbound) {
        let chat = self.record.speaker.as_ref().unwrap_or(&inbound.speaker).chat.clone();
        let mut place = self.record.memory.place.clone();
        if chat == inbound.speaker.chat {
            place.is_direct |= inbound.chat_info.is_direct;
            place.name = inbound.chat_info.name.clone().filter(|_| !place.is_direct).or(place.name);
        }
        if let (None, Some(thread)) = (place.thread, inbound.routing.opens) {
            place.thread = Some(thread);
            self.effects.routes.extend((thread == SharedThread::Public).then(|| (chat.to_string(), true)));
        }
        if inbound.chat_info.language.is_some() {
            self.record.memory.language.clone_from(&inbound.chat_info.language);
        }
        self.record.changed |= place != self.record.memory.place;
        self.record.memory.place = place;
        self.set_speaker(&Speaker { chat, ..inbound.speaker.clone() });
    }

    /// Discord tells a user's language only with a command or a press.
    pub(super) fn with_language(&self, info: &ChatInfo) -> ChatInfo {
        ChatInfo { language: info.language.clone().or_else(|| self.record.memory.language.clone()), ..info.clone() }
    }

    pub(super) fn readers(&self) -> Readers {
        self.record.speaker.as_ref().map_or(Readers::User, |user| self.record.memory.place.readers(user))
    }

    /// The conversation's chat, if that is where its user is written to now.
    pub(super) fn user_chat(&self) -> Option<&Chat> {
        let (chat, place) = (&self.record.speaker.as_ref()?.chat, &self.record.memory.place);
        (!place.is_diverted && (!place.is_ticket_thread() || chat.thread.is_some())).then_some(chat)
    }

    pub(super) fn post_to_user(&mut self, outbound: Outbound) {
        let Some(user) = &self.record.speaker else { return };
        match (self.user_chat(), &outbound) {
            (Some(chat), _) => self.post(Destination::Chat(chat.clone()), outbound),
            (None, _) if !self.record.memory.place.is_diverted => {
                self.record.memory.for_thread.push(outbound);
                self.record.changed = true;
            }
            (None, Outbound::Thread(_)) => {}
            (None, _) => self.post(Destination::Direct(user.account()), outbound),
        }
    }

    pub(super) fn change_thread(&mut self, change: ThreadChange) {
        if self.record.memory.place.is_ticket_thread() {
            self.post_to_user(Outbound::Thread(change));
        }
    }

    pub(super) fn readmit_owner(&mut self) {
        if let Some(owner) = self.record.speaker.as_ref().filter(|_| !self.is_closed()) {
            self.change_thread(ThreadChange::Add(owner.account()));
        }
    }

    fn enter_thread(&mut self, thread: &Chat) {
        let Some(user) = self.record.speaker.as_mut().filter(|user| user.chat.thread.is_none()) else { return };
        user.chat = thread.clone();
        self.set_diverted(false);
        for outbound in std::mem::take(&mut self.record.memory.for_thread) {
            self.post_to_user(outbound);
        }
        for mut task in Vec::from_iter(self.tasks.values().filter(|task| task.is_open()).cloned()) {
            task.ticket = self.ticket_for_task();
            self.save(task);
        }
    }

    pub(super) fn divert_if_public(&mut self) {
        if self.readers() == Readers::Everybody {
            self.set_diverted(true);
        }
    }

    fn set_diverted(&mut self, is_diverted: bool) {
        self.record.memory.place.is_diverted = is_diverted;
        // A relay may begin now, with the earlier messages.
        self.record.memory.relayed_seq = 0;
        self.record.changed = true;
        self.route_direct_messages(is_diverted && !self.is_closed());
        let is_public = self.readers() == Readers::Everybody;
        if let Some(task) = self.takeover().filter(|task| task.is_public != is_public) {
            self.save(crate::task::Task { is_public, ..task.clone() });
        }
    }

    pub(super) fn route_direct_messages(&mut self, to_here: bool) {
        self.effects
            .routes
            .extend(self.record.speaker.iter().map(|it| (format!("@{} {}", it.account(), self.id), to_here)));
    }

    /// A public chat that went private goes back once nothing is in progress. The bot forgets what was said, as after
    /// `/new`, or a model could repeat it in public.
    pub(super) fn end_diversion_when_idle(&mut self) {
        let place = &self.record.memory.place;
        if place.is_diverted && !place.is_ticket_thread() && self.active_runs().next().is_none() {
            self.set_diverted(false);
            self.start_afresh();
        }
    }
}
