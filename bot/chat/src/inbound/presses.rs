//! A press on a button, and the form that it may open. The engine judges each one afresh.

use std::sync::Arc;

use baton_core::{
    Phrases, Refusal,
    chat::{Content, Received},
    field::{Entries, Entry, Field, Kind},
    ids::TaskId,
    task::{Ballot, Task, TaskAction},
};
use baton_engine::{Error, outbox::Shown};
use serde_json::Value;

use super::{Desk, Origin};
use crate::{
    button::{Action, Deed},
    card::{Artist, label},
    retry::insist,
};

/// The one field of a comment or a reply.
const TEXT: &str = "text";

/// What the presser alone gets to see.
pub enum Reaction {
    Nothing,
    Told(String),
    Refused(String),
    Form(Box<Form>),
}

pub struct Form {
    pub title: String,
    pub fields: Vec<Field>,
    pub task: TaskId,
    /// What is done with the answers.
    pub action: Action,
}

impl Reaction {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Told(text) | Self::Refused(text) => Some(text.as_str()).filter(|text| !text.trim().is_empty()),
            Self::Nothing | Self::Form(_) => None,
        }
    }
}

impl Desk {
    pub async fn press(self: &Arc<Self>, origin: &Origin, data: &str) -> Reaction {
        let reaction = match data.parse() {
            Ok(Action::Choose { run, seq, index }) => self.choose(origin, Content::Choice { run, seq, index }).await,
            Ok(Action::Step { prompt, step }) => Ok(self.take_step(origin, prompt, step).await),
            Ok(action @ Action::Task(task, deed)) if action.opens_form() => {
                self.form(origin, task, deed).await.map(|form| Reaction::Form(Box::new(form)))
            }
            Ok(Action::Task(task, deed)) => self.act(origin, task, deed, Entries::new()).await,
            Err(()) => Ok(Reaction::Refused(self.phrases().stale_button.clone())),
        };
        reaction.unwrap_or_else(|error| Reaction::Refused(self.explain(error)))
    }

    /// Does what the press that opened a form set out to do.
    pub async fn submit(&self, origin: &Origin, data: &str, entries: Entries) -> Reaction {
        let Ok(Action::Task(task, deed)) = data.parse() else {
            return Reaction::Refused(self.phrases().stale_button.clone());
        };
        self.act(origin, task, deed, entries).await.unwrap_or_else(|error| Reaction::Refused(self.explain(error)))
    }

    /// Where a repeated send makes a second card, the first is unknown and never redrawn. A press on it closes it.
    pub async fn close_stray_card(&self, origin: &Origin, pressed: Shown, data: &str) -> Option<()> {
        let Ok(Action::Task(id, _)) = data.parse() else { return None };
        let task = self.engine().task(id).await.ok().filter(|task| !task.is_open())?;
        let is_known = self.delivery().subject_of(&pressed.chat, &pressed.id).await.ok()?.is_some();
        if is_known || !task.is_visible_to(&self.engine().standing(&origin.actor()).await) {
            return None;
        }
        let (platform, phrases) = (&*self.outlet.platform, self.phrases());
        let card = Artist { platform, phrases: &phrases, task: &task, link: self.outlet.task_link(id) }.card();
        platform.edit(&pressed, &card).await.ok()
    }

    pub fn form_in_inbox(&self, form: &Form) -> String {
        Phrases::fill(&self.phrases().form_in_inbox, &[("link", &self.outlet.task_link(form.task))])
    }

    async fn choose(&self, origin: &Origin, choice: Content) -> baton_engine::Result<Reaction> {
        let incoming = self.incoming(origin, choice);
        Ok(match insist(|| self.engine().receive(incoming.clone())).await? {
            Received::Answered(why) => Reaction::Refused(why),
            _ => Reaction::Nothing,
        })
    }

    /// A form shows the task's values, so it is only for somebody who could send it in.
    async fn form(&self, origin: &Origin, id: TaskId, deed: Deed) -> baton_engine::Result<Form> {
        let task = insist(|| self.engine().task(id)).await?;
        let (standing, phrases) = (self.engine().standing(&origin.actor()).await, self.phrases());
        match deed {
            Deed::Comment if task.is_visible_to(&standing) => {}
            Deed::Comment => return Err(Refusal::NotAllowed.into()),
            _ => task.check_decider(&standing)?,
        }
        let written = |label: &String| {
            let field = Field {
                label: label.clone(),
                required: true,
                multiline: true,
                ..Field::plain(TEXT, Kind::String, Value::Null)
            };
            (label.clone(), vec![field])
        };
        let (verb, fields) = match deed {
            Deed::Vote { revision, .. } if revision != task.revision => return Err(Refusal::Changed.into()),
            Deed::Vote { outcome, .. } => (label(outcome_of(&task, outcome)?, &task, &phrases), task.form.clone()),
            Deed::Reply => written(&phrases.button_reply),
            _ => written(&phrases.button_comment),
        };
        Ok(Form { title: format!("{verb}: {}", task.title), fields, task: id, action: Action::Task(id, deed) })
    }

    async fn act(&self, origin: &Origin, id: TaskId, deed: Deed, entries: Entries) -> baton_engine::Result<Reaction> {
        let phrases = self.phrases();
        let text = || if let Some(Entry::Text(text)) = entries.get(TEXT) { text.clone() } else { String::new() };
        let action = match deed {
            Deed::Claim => TaskAction::Claim,
            Deed::Release => TaskAction::Release,
            Deed::Comment => TaskAction::Comment(text()),
            Deed::Reply => TaskAction::Reply(text()),
            Deed::Vote { revision, outcome, .. } => {
                let outcome = outcome_of(&insist(|| self.engine().task(id)).await?, outcome)?.to_owned();
                TaskAction::Decide(Ballot { fields: entries, revision: Some(revision), ..Ballot::of(outcome) })
            }
        };
        let task =
            insist(|| self.engine().act_once(id, origin.actor(), action.clone(), Some(origin.once()))).await?.task;
        Ok(Reaction::Told(match &action {
            TaskAction::Decide(ballot) => {
                let phrase = if task.is_open() { &phrases.voted } else { &phrases.decided };
                Phrases::fill(phrase, &[("outcome", &label(&ballot.outcome, &task, &phrases))])
            }
            TaskAction::Claim => phrases.claimed.clone(),
            TaskAction::Release => phrases.released.clone(),
            TaskAction::Reply(_) => phrases.replied.clone(),
            _ => phrases.commented.clone(),
        }))
    }
}

fn outcome_of(task: &Task, index: usize) -> Result<&str, Error> {
    Ok(task.outcomes.get(index).ok_or(Refusal::NotAllowed)?)
}
