//! A press on a button, and the form that it may open. The engine judges each one afresh.

use std::sync::Arc;

use baton_core::{
    Phrases, Refusal,
    chat::{Content, Received},
    field::{Entries, Entry, Field, Kind},
    ids::TaskId,
    task::{Ballot, Task, TaskAction},
};
use baton_engine::{Error, inbound::Origin, outbox::SentMessage, retry_during_outage};
use serde_json::Value;

use super::InboundHandler;
use crate::{
    button::{ButtonData, TaskButton},
    card::{CardRenderer, label, reply_label},
    document::Document,
};

/// The one field of a comment, a reply or an answer.
const TEXT: &str = "text";

/// What the presser alone gets to see.
pub enum Reaction {
    Nothing,
    Told(String),
    Answered(Document),
    Refused(String),
    Form(Box<Form>),
    /// It goes on in the direct chat, to which they are taken.
    Moved,
}

pub struct Form {
    pub title: String,
    pub fields: Vec<Field>,
    pub task: Option<TaskId>,
    /// What is done with the answers.
    pub action: ButtonData,
}

impl Reaction {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Told(text) | Self::Refused(text) => Some(text.as_str()).filter(|text| !text.trim().is_empty()),
            Self::Nothing | Self::Answered(_) | Self::Form(_) | Self::Moved => None,
        }
    }
}

impl InboundHandler {
    pub async fn press(self: &Arc<Self>, origin: &Origin, data: &str) -> Reaction {
        self.sender.active_chats.note(&origin.speaker.chat);
        if self.is_blocked(origin) {
            return Reaction::Refused(self.phrases(origin).not_allowed.clone());
        }
        // A press that opens a form leaves no way to show anything else.
        if !data.parse().is_ok_and(ButtonData::opens_form) {
            self.reach_again(origin).await;
        }
        let reaction = match data.parse() {
            Ok(ButtonData::Start { button, with_form }) => {
                self.press_panel(origin, button, (!with_form).then(Entries::new)).await
            }
            Ok(action @ ButtonData::Answer(..)) => {
                let title = self.phrases(origin).your_answer.clone();
                Ok(Reaction::Form(Box::new(Form { fields: vec![text_field(&title)], title, task: None, action })))
            }
            Ok(ButtonData::Rate { conversation, seq, is_good }) => {
                let mut origin = origin.clone();
                origin.routing.conversation = Some(conversation);
                self.router.choice(&origin, Content::Rating { seq, is_good }).await.map(|received| match received {
                    Received::Answered(words) => Reaction::Told(words),
                    _ => Reaction::Nothing,
                })
            }
            Ok(ButtonData::Choose { run, seq, index }) => {
                self.choose(origin, Content::Choice { run, seq, index }).await
            }
            Ok(ButtonData::Form { prompt, step }) => Ok(self.take_step(origin, prompt, step).await),
            Ok(action @ ButtonData::Task(task, button)) if action.opens_form() => {
                self.form(origin, task, button).await.map(|form| Reaction::Form(Box::new(form)))
            }
            Ok(ButtonData::Task(task, button)) => self.act(origin, task, button, Entries::new()).await,
            Ok(ButtonData::About(_)) | Err(()) => Ok(Reaction::Refused(self.phrases(origin).stale_button.clone())),
        };
        reaction.unwrap_or_else(|error| Reaction::Refused(self.explain(origin, error)))
    }

    /// Does what the press that opened a form set out to do.
    pub async fn submit(self: &Arc<Self>, origin: &Origin, data: &str, entries: Entries) -> Reaction {
        // They may have been blocked while the form was open.
        if self.is_blocked(origin) {
            return Reaction::Refused(self.phrases(origin).not_allowed.clone());
        }
        self.reach_again(origin).await;
        let reaction = match data.parse() {
            Ok(ButtonData::Task(task, button)) => self.act(origin, task, button, entries).await,
            Ok(ButtonData::Start { button, .. }) => self.press_panel(origin, button, Some(entries)).await,
            Ok(ButtonData::About(number)) => self.submit_about(origin, number, entries).await,
            Ok(ButtonData::Answer(conversation, seq)) => {
                self.answer_in_private(origin, (conversation, seq), text_of(&entries)).await.map(Reaction::Told)
            }
            _ => Ok(Reaction::Refused(self.phrases(origin).stale_button.clone())),
        };
        reaction.unwrap_or_else(|error| Reaction::Refused(self.explain(origin, error)))
    }

    /// Where a repeated send makes a second card, the first is unknown and never redrawn. A press on it closes it.
    pub async fn close_stray_card(&self, origin: &Origin, pressed: SentMessage, data: &str) -> Option<()> {
        let Ok(ButtonData::Task(id, _)) = data.parse() else { return None };
        let task = self.client_of(origin).task(id).await.ok().filter(|task| !task.is_open())?;
        let is_known = self.client().subject_of(&pressed.chat, &pressed.id).await.ok()?.is_some();
        if is_known {
            return None;
        }
        let (platform, phrases) = (&*self.sender.platform, self.phrases_in(None));
        let card = CardRenderer { platform, phrases: &phrases, task: &task, link: self.sender.task_link(id) }.card();
        platform.edit(&pressed, &card).await.ok()
    }

    pub fn form_in_inbox(&self, origin: &Origin, form: &Form) -> String {
        let Some(task) = form.task else { return self.phrases(origin).failed.clone() };
        Phrases::fill(&self.phrases(origin).form_in_inbox, &[("link", &self.sender.task_link(task))])
    }

    async fn choose(&self, origin: &Origin, choice: Content) -> baton_engine::Result<Reaction> {
        Ok(match self.router.choice(origin, choice).await? {
            Received::Answered(why) => Reaction::Refused(why),
            _ => Reaction::Nothing,
        })
    }

    /// A form shows the task's values, so it is only for somebody who could send it in.
    async fn form(&self, origin: &Origin, id: TaskId, button: TaskButton) -> baton_engine::Result<Form> {
        let (client, phrases) = (self.client_of(origin), self.phrases(origin));
        let task = retry_during_outage(|| client.task_to_act_on(id)).await?;
        if button != TaskButton::Comment {
            task.check_decider(&client.principal().await)?;
        }
        let written = |label: &String| (label.clone(), vec![text_field(label)]);
        let (verb, fields) = match button {
            TaskButton::Vote { revision, .. } if revision != task.revision => return Err(Refusal::Changed.into()),
            TaskButton::Vote { outcome, .. } => {
                let outcome = outcome_of(&task, outcome)?;
                (label(outcome, &task, &phrases), task.form_for(outcome))
            }
            TaskButton::Reply => written(reply_label(&task, &phrases)),
            _ => written(&phrases.button_comment),
        };
        Ok(Form {
            title: format!("{verb}: {}", task.title),
            fields,
            task: Some(id),
            action: ButtonData::Task(id, button),
        })
    }

    async fn act(
        &self,
        origin: &Origin,
        id: TaskId,
        button: TaskButton,
        entries: Entries,
    ) -> baton_engine::Result<Reaction> {
        let (client, phrases) = (self.client_of(origin), self.phrases(origin));
        let action = match button {
            TaskButton::Claim => TaskAction::Claim,
            TaskButton::Release => TaskAction::Release,
            TaskButton::Comment => TaskAction::Comment(text_of(&entries)),
            TaskButton::Reply => TaskAction::Reply(text_of(&entries).as_str().into()),
            TaskButton::CloseTicket => TaskAction::CloseTicket,
            TaskButton::Vote { revision, outcome, .. } => {
                let outcome =
                    outcome_of(&*retry_during_outage(|| client.task_to_act_on(id)).await?, outcome)?.to_owned();
                TaskAction::Decide(Ballot { fields: entries, revision: Some(revision), ..Ballot::of(outcome) })
            }
        };
        let task = retry_during_outage(|| client.act_once(id, action.clone(), Some(origin.once()))).await?.task;
        Ok(Reaction::Told(match &action {
            TaskAction::Decide(ballot) => {
                let phrase = if task.is_open() { &phrases.voted } else { &phrases.decided };
                Phrases::fill(phrase, &[("outcome", &label(&ballot.outcome, &task, &phrases))])
            }
            TaskAction::Claim => phrases.claimed.clone(),
            TaskAction::Release => phrases.released.clone(),
            TaskAction::CloseTicket => phrases.ticket_closed.clone(),
            TaskAction::Reply(_) => phrases.replied.clone(),
            _ => phrases.commented.clone(),
        }))
    }
}

fn text_field(label: &str) -> Field {
    Field { label: label.to_owned(), required: true, multiline: true, ..Field::plain(TEXT, Kind::String, Value::Null) }
}

fn text_of(entries: &Entries) -> String {
    if let Some(Entry::Text(text)) = entries.get(TEXT) { text.clone() } else { String::new() }
}

fn outcome_of(task: &Task, index: usize) -> Result<&str, Error> {
    Ok(task.outcomes.get(index).ok_or(Refusal::NotAllowed)?)
}
