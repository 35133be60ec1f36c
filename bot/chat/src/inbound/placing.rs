//! Starting a pipeline from a command or a panel's button, in the `place` that its trigger names.

use std::{collections::HashMap, sync::Arc, time::Instant};

use baton_core::{
    Refusal,
    chat::{Account, Place, Received, SharedThread, UserCommand},
    field::{Entries, Entry, GuidedForm},
    pipeline::{ButtonTrigger, Trigger},
};
use baton_engine::{Result, inbound::Origin, retry_during_outage};
use parking_lot::Mutex;

use super::{Form, InboundHandler, Reaction};
use crate::{button::ButtonData, platform::Failure, pruning::make_room, retry::retry_request};

const TRIES: u32 = 3;

/// What was typed into a panel's form that was refused. The next press brings it back.
pub(super) type RefusedAnswers = Mutex<HashMap<(Account, u64), (Instant, Entries)>>;

impl InboundHandler {
    /// The origin for the run that the command or button `name` starts. A failure is never made up for in public.
    pub(super) async fn place(&self, origin: &Origin, name: &str) -> Result<Origin> {
        let catalog = self.client().catalog();
        let Some((bundle, trigger)) = catalog.invoked_by(name).filter(|(_, it)| it.place() != Place::Here) else {
            return Ok(origin.clone());
        };
        let unavailable = |failure: Failure| {
            tracing::warn!(chat = %origin.speaker.chat, "cannot find a private place for a request: {failure}");
            Refusal::Conflict(self.phrases(origin).try_again.clone())
        };
        let threads =
            self.sender.platform.threads().filter(|_| trigger.place() == Place::Thread && !origin.is_direct());
        let has_thread = match threads {
            Some(threads) => {
                retry_request(TRIES, || threads.can_be_private_in(&origin.speaker.chat)).await.map_err(unavailable)?
            }
            None => false,
        };
        let mut placed =
            if has_thread { origin.clone() } else { self.sender.in_private(origin).await.map_err(unavailable)? };
        // A raid must not go ahead of replies, and whoever reports a message must not be named where its author reads.
        if placed.routing.began_in.is_some() && !origin.is_direct() && trigger.join().is_none() {
            let mut invited = origin.clone();
            if matches!(trigger, Trigger::MessageCommand(_)) {
                invited.speaker.user_name.clear();
            }
            self.sender.expect(&placed, Some(&invited));
        }
        if trigger.ticket_life().is_some() {
            let ticket = self.router.next_ticket(&origin.speaker.account(), &bundle.root().name).await?;
            placed.routing.conversation = Some(ticket.map_err(Refusal::Conflict)?);
            placed.routing.opens = Some(SharedThread::Ticket);
        }
        Ok(placed)
    }

    /// Saves the user filling in a form that would be refused. The machine judges the request again.
    pub(super) async fn check_start(&self, origin: &Origin, name: &str) -> Result<()> {
        let catalog = self.client().catalog();
        let Some((bundle, trigger)) = catalog.invoked_by(name) else { return Ok(()) };
        if !trigger.allow().is_empty() && !trigger.allows(&self.client_of(origin).principal().await) {
            return Err(Refusal::Conflict(self.phrases(origin).not_allowed.clone()).into());
        }
        if trigger.ticket_life().is_some() {
            self.router
                .next_ticket(&origin.speaker.account(), &bundle.root().name)
                .await?
                .map_err(Refusal::Conflict)?;
        }
        Ok(())
    }

    /// A press on a panel, or with `entries` the form that one has opened.
    pub(super) async fn press_panel(&self, origin: &Origin, button: u64, entries: Option<Entries>) -> Result<Reaction> {
        let (name, catalog, phrases) = (ButtonTrigger::id(button), self.client().catalog(), self.phrases(origin));
        let here = self.client().current(&origin.speaker.chat);
        let is_here = |it: &ButtonTrigger| it.chats.iter().any(|chat| self.client().current(chat).covers(&here));
        let found = catalog.invoked_by(&name).filter(|(_, it)| matches!(it, Trigger::Button(it) if is_here(it)));
        let Some((bundle, trigger)) = found else { return Ok(Reaction::Refused(phrases.stale_button.clone())) };
        self.check_start(origin, &name).await?;
        let (mut fields, key) = (bundle.root().form_of(trigger), (origin.speaker.account(), button));
        let earlier = self.refused_answers.lock().remove(&key).map(|(_, entries)| entries).unwrap_or_default();
        let Some(entries) = entries else {
            for field in &mut fields {
                if let Some(Entry::Text(typed)) = earlier.get(&field.name) {
                    field.value = typed.clone().into();
                }
            }
            let action = ButtonData::Start { button, with_form: true };
            return Ok(Reaction::Form(Box::new(Form { title: trigger.title(), fields, task: None, action })));
        };
        let (placed, must_be_invited) = (self.place(origin, &name).await?, self.sender.platform.invitation().is_some());
        let command = UserCommand::Pipeline { name, entries: entries.clone(), target: None };
        let moves_away = must_be_invited && placed.routing.began_in.is_some();
        let Received::Answered(answer) = self.router.command(&placed, command, !moves_away).await? else {
            return Ok(if moves_away { Reaction::Moved } else { Reaction::Nothing });
        };
        if ![&phrases.ticket_opening, &phrases.command_started].contains(&&answer) {
            let mut refused = self.refused_answers.lock();
            make_room(&mut refused, &key, |(at, _)| at.elapsed() < GuidedForm::LIFE);
            refused.insert(key, (Instant::now(), entries));
        }
        Ok(Reaction::Told(answer))
    }

    /// The user has been heard from, so what could not be said to them in private is tried again.
    pub(super) async fn reach_again(&self, origin: &Origin) -> bool {
        let account = origin.speaker.account();
        self.client().may_be_unreached(&account)
            && self.sender.in_private(origin).await.is_ok()
            && retry_during_outage(|| self.client().send_again(&account)).await.unwrap_or(false)
    }

    /// The user has followed an invitation to the direct chat. Says whether anything was waiting for that.
    pub(super) async fn accept_invitation(self: &Arc<Self>, origin: &Origin) -> bool {
        let was_invited = self.sender.moved.lock().remove(&origin.speaker.chat).is_some();
        let (handler, again) = (self.clone(), origin.clone());
        // A refusal from a moment ago may still be on its way to the database.
        tokio::spawn(async move {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            handler.reach_again(&again).await
        });
        self.resume_form(origin).await || was_invited
    }
}
