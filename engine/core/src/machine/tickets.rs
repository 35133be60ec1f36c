//! Tickets: opening one, closing it with a transcript, and reopening it. A ticket outlasts the run that opened it.

use std::time::Duration;

use baton_text::markdown::Markdown;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Command, CommandInfo, Conversation, ConversationMemory, Halt, Reply, Run, Target, World};
use crate::{
    Phrases, Refusal, RunStatus,
    audit::NewAuditEntry,
    chat::{Author, Destination, Inbound, Outbound, OutboundMessage, Surface, ThreadChange},
    ids::{ConversationId, RunId},
    people::{Actor, Identity, Who},
    pipeline::Trigger,
    task::{Task, TaskKind, TaskTicket},
};

/// Of each of the two parts of a thread's name. Discord allows 100 in all.
const NAME_CHARACTERS: usize = 40;

/// Stored as JSON, so its names are fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub pipeline: String,
    pub run: RunId,
    /// Its messages are those after this one.
    pub after_seq: i64,
    /// What its form was filled in with. The runs that later messages start have these inputs too.
    pub inputs: Map<String, Value>,
    /// Whom its owner's messages call when no run takes them.
    pub role: Option<String>,
    /// Whoever one of its tasks has excluded stays out of it.
    pub excluded: Vec<String>,
    /// The server or group where it was opened.
    pub server: Option<String>,
    pub close_after: Duration,
    /// None while it waits for staff or for the bot.
    pub closes_at: Option<DateTime<Utc>>,
    /// Staff have answered since the user last wrote.
    pub is_answered: bool,
    /// Its runs are being cancelled.
    pub is_closing: bool,
}

pub struct CloseTicket {
    pub conversation: ConversationId,
    pub by: Closer,
}

pub enum Closer {
    /// Its owner, or staff.
    Person(Actor),
    /// Its owner has left this server.
    Departure(String),
}

impl Command for CloseTicket {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.conversation))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        Ok(Reply::Ready(conversation.close_ticket(&self.by, world)?))
    }
}

impl ConversationMemory {
    pub fn ticket_for(&self, pipeline: &str) -> Option<&Ticket> {
        self.tickets.iter().find(|ticket| ticket.pipeline == pipeline)
    }
}

impl super::Record {
    /// What a user is told who asks for a second ticket of `pipeline`.
    pub fn pointer_to_ticket(&self, pipeline: &str, phrases: &Phrases) -> Option<String> {
        let link = self.link_to(self.memory.ticket_for(pipeline)?).unwrap_or_default();
        Some(Phrases::fill(&phrases.ticket_exists, &[("link", &link)]).trim().to_owned())
    }

    pub fn link_to(&self, ticket: &Ticket) -> Option<String> {
        let (chat, place) = (&self.speaker.as_ref()?.chat, &self.memory.place);
        chat.link(ticket.server.as_deref()).filter(|_| chat.thread.is_some() && !place.is_diverted)
    }
}

impl Conversation {
    /// A ticket's thread in which nothing starts any more.
    pub(super) fn is_closed(&self) -> bool {
        self.record.memory.place.is_ticket() && self.record.memory.tickets.is_empty()
    }

    pub(super) fn ticket_for_task(&self) -> Option<TaskTicket> {
        Some(TaskTicket { link: self.record.link_to(self.record.memory.tickets.last()?), is_closed: false })
    }

    /// Does nothing unless `trigger` opens one. Call it before `run` is launched. `answers` are those of its form, which a thread shows to staff.
    pub(super) fn open_ticket(
        &mut self,
        run: &Run,
        inbound: &Inbound,
        trigger: &Trigger,
        answers: &str,
        world: &World,
    ) {
        let Some(close_after) = trigger.ticket_life() else { return };
        let (owner, server) = (inbound.speaker.account(), inbound.chat_info.server.clone());
        let mut opening = Markdown::from(&self.phrases(world).ticket_opened);
        if self.record.memory.place.is_ticket_thread() {
            let [title, user] =
                [&trigger.title(), &inbound.speaker.user_name].map(|it| baton_text::shorten(it, NAME_CHARACTERS));
            let name = format!("{title} · {user} · {:08x}", run.id.0.as_u128() as u32);
            let open = ThreadChange::Open { name, owner, server: server.clone() };
            self.post(Destination::Chat(inbound.speaker.chat.clone()), Outbound::Thread(open));
            opening = opening.markdown("\n\n").then(&Markdown::plain(answers));
        }
        let (pipeline, after_seq) = (run.pipeline.name.clone(), run.memory.reserved.history_end);
        let (closes_at, is_answered, is_closing, excluded) = Default::default();
        let named = run.pipeline.nodes.values().flat_map(|node| &node.outline.roles).map(|(_, role)| role);
        let support = world.settings.support_role.as_ref();
        let role = named.clone().find(|role| Some(*role) == support).or(named.clone().next()).or(support).cloned();
        let inputs =
            trigger.form().iter().filter_map(|name| Some((name.clone(), run.state.get(name)?.clone()))).collect();
        let ticket = Ticket {
            pipeline,
            run: run.id,
            after_seq,
            inputs,
            role,
            excluded,
            server,
            close_after,
            closes_at,
            is_answered,
            is_closing,
        };
        self.log_ticket(
            "ticket_opened",
            &ticket,
            run.memory.reserved.requester.clone().zip(Some(self.surface())),
            world,
        );
        self.record.memory.tickets.push(ticket);
        self.follow_direct_chat();
        self.notify_when_free(opening, Some(run.id), world);
    }

    pub(super) fn close_ticket(&mut self, closer: &Closer, world: &World) -> Result<(), Refusal> {
        let tickets = &self.record.memory.tickets;
        let (closing, by): (Vec<_>, _) = match closer {
            Closer::Departure(server) => {
                (tickets.iter().filter(|it| it.server.as_ref() == Some(server)).map(|it| it.run).collect(), None)
            }
            Closer::Person(actor) => {
                let principal = world.directory.principal(actor);
                if !self.record.speaker.as_ref().is_some_and(|it| principal.is(&Identity::Account(it.account()))) {
                    self.staff_role(&principal, world)?;
                }
                let latest = tickets.last().ok_or_else(|| Refusal::Conflict(self.phrases(world).no_ticket.clone()))?;
                (vec![latest.run], Some((principal.who, actor.surface)))
            }
        };
        closing.into_iter().for_each(|run| self.begin_closing(run, by.clone(), None, world));
        Ok(())
    }

    /// The run that closes it goes on.
    pub(super) fn close_ticket_for(&mut self, run: &Run, world: &World) {
        if let Some(ticket) = self.record.memory.tickets.last() {
            self.begin_closing(ticket.run, None, self.lineage(run).last().map(|root| root.id), world);
        }
    }

    pub(super) fn close_silent_tickets(&mut self, world: &World) {
        let due = self.record.memory.tickets.iter().filter(|it| it.closes_at.is_some_and(|at| at <= world.now));
        Vec::from_iter(due.map(|ticket| ticket.run))
            .into_iter()
            .for_each(|run| self.begin_closing(run, None, None, world));
    }

    /// A test chat may have requests that are no part of the ticket, and those go on.
    fn begin_closing(&mut self, run: RunId, by: Option<(Who, Surface)>, spared: Option<RunId>, world: &World) {
        let Some(ticket) = self.record.memory.tickets.iter_mut().find(|it| it.run == run && !it.is_closing) else {
            return;
        };
        ticket.is_closing = true;

        let ticket = ticket.clone();
        self.log_ticket("ticket_closed", &ticket, by.clone(), world);
        self.take_queued(self.record.memory.queued.len(), world);

        let live_chat =
            self.takeover().and_then(|task| self.lineage(self.runs.get(&task.run_id)?).last()).map(|it| it.id);
        let is_part = |root: &&Run| {
            let is_follow_up = root.memory.reserved.trigger == "message" && root.id > run;
            self.record.memory.place.is_ticket() || root.id == run || is_follow_up || Some(root.id) == live_chat
        };
        let roots = self.active_runs().filter(|it| it.parent.is_none() && Some(it.id) != spared).filter(is_part);
        for (root, task) in Vec::from_iter(roots.map(|root| (root.id, root.task_id))) {
            if let Some(ticket) = task.and_then(|task| self.tasks.get_mut(&task)?.ticket.as_mut()) {
                ticket.is_closed = true;
            }
            self.cancel_as(root, by.clone());
        }
    }

    /// Once its runs have had their last word. Says whether a ticket was closing.
    pub(super) fn finish_closing(&mut self, world: &World) -> bool {
        let closing = self.record.memory.tickets.extract_if(.., |ticket| ticket.is_closing).next();
        let (Some(ticket), Some(owner)) = (closing, self.record.speaker.clone()) else { return false };
        let (phrases, transcript) = (self.phrases(world), Some((ticket.after_seq, self.record.last_seq)));
        let has_thread = self.record.memory.place.is_ticket_thread();
        if has_thread && !self.record.memory.place.is_diverted {
            self.notify(&phrases.ticket_closed, None, world);
        }
        if let Some(message) = self.notice(Markdown::from(&phrases.ticket_transcript), None, true, world) {
            let outbound = Outbound::Message(OutboundMessage { transcript, ..message });
            if has_thread {
                self.post(Destination::Direct(owner.account()), outbound)
            } else {
                self.post_to_user(outbound)
            }
        }
        self.change_thread(ThreadChange::Lock);
        self.follow_direct_chat();
        self.record.memory.closed_ticket = Some(Ticket { is_closing: false, ..ticket });
        self.record.changed = true;
        true
    }

    /// Says whether there was one to reopen.
    pub(super) fn reopen_ticket(&mut self, by: (Who, Surface), world: &World) -> bool {
        let Some(ticket) = self.record.memory.closed_ticket.take() else { return false };
        self.log_ticket("ticket_reopened", &ticket, Some(by), world);
        self.record.memory.tickets.push(Ticket { closes_at: None, ..ticket });
        self.change_thread(ThreadChange::Unlock);
        self.follow_direct_chat();
        let notice = self.notice((&self.phrases(world).ticket_reopened).into(), None, false, world);
        match (notice.map(Outbound::Message), &self.record.speaker) {
            // An adapter that sends to this address looks for the user's other conversations from then on.
            (Some(notice), Some(owner)) if self.record.memory.place.shares_direct_chat() => {
                self.post(Destination::Direct(owner.account()), notice)
            }
            (notice, _) => notice.into_iter().for_each(|notice| self.post_to_user(notice)),
        }
        true
    }

    /// Its owner has written in a closed ticket: before the lock, or while Baton was down.
    pub(super) fn reopen_for_owner(&mut self, world: &World) {
        if let Some(owner) = self.speaker_principal(&[], world).filter(|_| self.is_closed()) {
            self.reopen_ticket((owner.who, self.surface()), world);
        }
    }

    fn follow_direct_chat(&mut self) {
        if self.record.memory.place.shares_direct_chat() {
            self.route_direct_messages(!self.is_closed());
        }
    }

    /// A new task of a ticket excludes whom its earlier ones did, and a live chat's role gets what follows.
    pub(super) fn note_task_in_tickets(&mut self, task: &mut Task) {
        for ticket in &mut self.record.memory.tickets {
            task.exclude(ticket.excluded.clone());
            ticket.excluded.clone_from(&task.excluded);
            if task.kind == TaskKind::Takeover {
                (ticket.role, ticket.is_answered) = (task.roles.first().cloned(), false);
            }
        }
    }

    /// Any message ends a silence.
    pub(super) fn note_in_tickets(&mut self, author: Author) {
        for ticket in &mut self.record.memory.tickets {
            ticket.closes_at = None;
            ticket.is_answered = author == Author::Staff || (ticket.is_answered && author != Author::User);
        }
    }

    /// Silence counts only while neither staff nor a run owe the user an answer.
    pub(super) fn plan_closing(&mut self, world: &World) {
        if self.record.memory.tickets.is_empty() {
            return;
        }
        let is_busy = self.active_runs().any(|run| run.status == RunStatus::Running)
            || self.tasks.values().any(|task| task.is_open() && task.kind != TaskKind::Takeover);
        let is_live = self.takeover().is_some();
        for ticket in &mut self.record.memory.tickets {
            let is_owed = is_busy || (is_live && !ticket.is_answered);
            ticket.closes_at = (!is_owed).then(|| ticket.closes_at.unwrap_or(world.now + ticket.close_after));
            self.record.wake_at = self.record.wake_at.into_iter().chain(ticket.closes_at).min();
        }
        self.record.changed = true;
    }

    fn log_ticket(&mut self, action: &'static str, ticket: &Ticket, by: Option<(Who, Surface)>, world: &World) {
        let (conversation, detail) = (Some(self.id), json!({ "pipeline": ticket.pipeline }));
        self.effects.activity.push(NewAuditEntry { conversation, detail, ..NewAuditEntry::new(world.now, action, by) });
    }
}
