//! A task as a card, the same on every platform.
//!
//! The first and last lines are always the card's own. Whatever a user may have written is in a quote or in code.

use baton_core::{
    Phrases,
    chat::{Surface, TaskNotice},
    field::Field,
    is_rejection,
    task::{Priority, Task, TaskKind, TaskStatus, Vote},
};
use baton_text::{markdown::Markdown, shorten};
use url::Url;

use crate::{
    button::{ButtonData, TaskButton},
    document::Document,
    platform::{Button, Look, PlatformApi, Post, Tone},
};

const NAME_CHARACTERS: usize = 64;

pub struct CardRenderer<'a> {
    pub platform: &'a dyn PlatformApi,
    pub phrases: &'a Phrases,
    pub task: &'a Task,
    /// The task's page in the inbox.
    pub link: String,
}

/// The words on an outcome's button.
pub fn label(outcome: &str, task: &Task, phrases: &Phrases) -> String {
    match outcome {
        "approve" => phrases.button_approve.clone(),
        "reject" => phrases.button_reject.clone(),
        "done" if task.kind == TaskKind::Takeover => phrases.button_hand_back.clone(),
        _ => Some(baton_text::label(outcome)).filter(|label| !label.is_empty()).unwrap_or_else(|| "…".into()),
    }
}

pub fn reply_label<'a>(task: &Task, phrases: &'a Phrases) -> &'a String {
    if task.is_public { &phrases.button_reply_in_public } else { &phrases.button_reply }
}

fn one_line(text: &str, limit: usize) -> String {
    shorten(&baton_text::one_line(text), limit)
}

fn tone(outcome: &str) -> Tone {
    match outcome {
        "approve" => Tone::Good,
        _ if is_rejection(outcome) => Tone::Bad,
        _ => Tone::Open,
    }
}

impl CardRenderer<'_> {
    pub fn card(&self) -> Post {
        let look = Look::Card(match self.task.decision() {
            _ if self.task.is_open() => Tone::Open,
            Some(vote) if tone(&vote.outcome) != Tone::Open => tone(&vote.outcome),
            _ => Tone::Neutral,
        });
        Post { body: self.fitted(look, |room| self.body(room)), look, buttons: self.buttons(), ..Post::default() }
    }

    /// In place of the card, for readers who may no longer see the task.
    pub fn withdrawn(&self) -> Post {
        let look = Look::Card(Tone::Neutral);
        let body = |_| Document::plain(&self.phrases.card_withdrawn).text("\n").then(&Document::markdown(&self.link));
        Post { body: self.fitted(look, body), look, ..Post::default() }
    }

    pub fn notice(&self, notice: &TaskNotice) -> Post {
        let phrases = self.phrases;
        let (words, shows_title) = match notice {
            TaskNotice::Reminder => (phrases.notice_reminder.clone(), true),
            TaskNotice::Escalated => (phrases.notice_escalated.clone(), true),
            TaskNotice::Mentioned { by, .. } => (Phrases::fill(&phrases.notice_mentioned, &[("name", by)]), true),
            TaskNotice::Assigned { by } => (Phrases::fill(&phrases.notice_assigned, &[("name", by)]), true),
            TaskNotice::Stranded { roles } => {
                (Phrases::fill(&phrases.notice_stranded, &[("roles", &roles.join(", "))]), false)
            }
            TaskNotice::Undelivered => (phrases.notice_undelivered.clone(), false),
            TaskNotice::Edited => (phrases.notice_edited.clone(), false),
            TaskNotice::Private => (phrases.notice_private.clone(), false),
        };
        let body = |room: usize| {
            let mut body = Document::plain(&one_line(&words, 400));
            if shows_title {
                body = body.text("\n").bold(&one_line(&self.task.title, 200));
            }
            if let TaskNotice::Mentioned { comment, .. } = notice {
                let comment = Document::quoted(Markdown::plain(comment));
                body = body.text("\n").then(&comment.shortened(room.min(600)).unwrap_or(comment));
            }
            body.text("\n").then(&Document::markdown(&self.link))
        };
        Post { body: self.fitted(Look::Notice, body), look: Look::Notice, ..Post::default() }
    }

    /// Draws with less and less room for the task's own texts, until it fits one message.
    fn fitted(&self, look: Look, draw: impl Fn(usize) -> Document) -> Document {
        let markup = self.platform.markup(look);
        let rooms = std::iter::successors(Some(markup.limit()), |room| (*room > 1).then(|| room * 3 / 4));
        let fitting = rooms.map(&draw).find(|body| body.fits(markup));
        fitting.or_else(|| draw(0).split(markup).into_iter().next()).unwrap_or_default()
    }

    fn body(&self, room: usize) -> Document {
        let task = self.task;
        let mut body = Document::plain(&self.status()).text("\n").bold(&one_line(&task.title, 256));
        let is_shown = |field: &&Field| {
            task.form.contains(field)
                || (!field.value.is_null() && task.votes.iter().any(|it| task.own_form(&it.outcome).contains(field)))
        };
        let fields = task
            .all_fields()
            .iter()
            .filter(is_shown)
            .fold(Document::default(), |lines, field| lines.then(&field_line(field)));
        let comment = task.decision().and_then(|vote| vote.comment.as_deref()).map(|comment| shorten(comment, 300));
        let instructions = Document::quoted(task.markdown());
        let mut is_shortened = false;
        for (gap, text) in [("\n", instructions), ("", fields)].into_iter().filter(|(_, text)| !text.is_blank()) {
            let shortened = text.shortened(room);
            is_shortened |= shortened.is_some();
            body = body.text(gap).then(&shortened.unwrap_or(text));
        }
        if is_shortened {
            body = body.text("\n").italic(&self.phrases.card_shortened).text(" ").then(&Document::markdown(&self.link));
        }
        if let Some(comment) = comment {
            body = body.text(&format!("\n{}: ", self.phrases.button_comment)).code(&one_line(&comment, 300));
        }
        if task.is_public && task.is_open() {
            body = body.text(&format!("\n{} ", self.phrases.card_public)).then(&Document::markdown(&self.link));
        }
        body = body.text("\n\n").then(&self.particulars());
        match task.ticket.as_ref().and_then(|ticket| ticket.link.as_ref()) {
            Some(link) => body.text(&format!(" · {} ", self.phrases.card_ticket)).then(&Document::markdown(link)),
            None => body,
        }
    }

    fn status(&self) -> String {
        let (task, phrases) = (self.task, self.phrases);
        let time = task.closed_at.map(|at| self.platform.time(at)).unwrap_or_default();
        let Some(Vote { by, outcome, surface, .. }) = task.decision() else {
            let named = task.assigned_to.as_ref().map(|person| one_line(&person.name, NAME_CHARACTERS));
            let values = [("time", &*time), ("roles", &named.unwrap_or_else(|| one_line(&task.roles.join(", "), 200)))];
            return match task.status {
                TaskStatus::Open => Phrases::fill(&phrases.card_open, &values),
                TaskStatus::Expired => Phrases::fill(&phrases.card_expired, &values),
                _ if task.ended_with_ticket() => Phrases::fill(&phrases.card_ticket_closed, &values),
                TaskStatus::Cancelled | TaskStatus::Decided => Phrases::fill(&phrases.card_cancelled, &values),
            };
        };
        let phrase = match outcome.as_str() {
            "approve" => &phrases.card_approved,
            "reject" => &phrases.card_rejected,
            "done" if task.kind == TaskKind::Takeover => &phrases.card_handed_back,
            _ => &phrases.card_decided,
        };
        let surface = match surface {
            Surface::Api => "the API",
            Surface::CommandLine => "the command line",
            other => other.platform().map_or("the web", |platform| platform.title()),
        };
        let (name, outcome) = (one_line(&by.name, NAME_CHARACTERS), label(outcome, task, phrases));
        Phrases::fill(phrase, &[("name", &name), ("outcome", &outcome), ("surface", surface), ("time", &time)])
    }

    fn particulars(&self) -> Document {
        let (task, phrases) = (self.task, self.phrases);
        let mut facts = Vec::new();
        if task.is_open() {
            facts.extend(
                (task.priority > Priority::Normal)
                    .then(|| Phrases::fill(&phrases.card_priority, &[("priority", task.priority.as_str())])),
            );
            facts.extend(task.due_at.map(|at| Phrases::fill(&phrases.card_due, &[("time", &self.platform.time(at))])));
            let holder = task.claimed_by.as_ref().map(|holder| one_line(&holder.name, NAME_CHARACTERS));
            facts.extend(holder.map(|name| Phrases::fill(&phrases.card_claimed, &[("name", &name)])));
        }
        for outcome in task.outcomes.iter().filter(|it| task.quorum > 1 && *it != "reject") {
            let voters: Vec<_> =
                task.votes.iter().filter(|vote| vote.outcome == *outcome).map(|vote| &*vote.by.name).collect();
            if !voters.is_empty() || (task.is_open() && task.outcomes.first() == Some(outcome)) {
                let by_role = task.tally_by_role(outcome);
                let counted =
                    if by_role.is_empty() { voters.len() } else { by_role.iter().map(|(_, count, _)| count).sum() };
                let (count, quorum) = (counted.to_string(), task.quorum.to_string());
                let tally = Phrases::fill(
                    &phrases.card_votes,
                    &[("outcome", &label(outcome, task, phrases)), ("count", &count), ("quorum", &quorum)],
                );
                facts.push(if voters.is_empty() {
                    tally
                } else {
                    format!("{tally} ({})", one_line(&voters.join(", "), 200))
                });
                facts.extend(by_role.into_iter().filter(|_| task.is_open()).map(|(role, count, quorum)| {
                    Phrases::fill(
                        &phrases.card_role_votes,
                        &[("role", role), ("count", &count.to_string()), ("quorum", &quorum.to_string())],
                    )
                }));
            }
        }
        let source = match &task.requester {
            Some(requester) => {
                Document::plain(&phrases.card_asked_by).text(" ").code(&one_line(&requester.name, NAME_CHARACTERS))
            }
            None => Document::plain(&task.pipeline),
        };
        facts.iter().fold(source, |line, fact| line.text(" · ").text(fact))
    }

    fn buttons(&self) -> Vec<Vec<Button>> {
        let (task, phrases) = (self.task, self.phrases);
        // Neither platform takes a button that leads to `localhost`.
        let url = Url::parse(&self.link).ok().filter(|url| url.host_str().is_some_and(|host| host.contains('.')));
        let link = url.map(|url| Button::Link { label: phrases.button_open.clone(), url });
        if !task.is_open() {
            return Vec::new();
        }
        let press = |label: &str, button, tone| Button::Press {
            label: label.to_owned(),
            data: ButtonData::Task(task.id, button).to_string(),
            tone,
        };
        let votes = task.outcomes.iter().enumerate().map(|(index, outcome)| {
            let with_form = !task.form_for(outcome).is_empty();
            press(
                &label(outcome, task, phrases),
                TaskButton::Vote { revision: task.revision, outcome: index, with_form },
                tone(outcome),
            )
        });
        let reply = (task.kind == TaskKind::Takeover)
            .then(|| press(reply_label(task, phrases), TaskButton::Reply, Tone::Neutral));
        let hold = match task.claimed_by {
            Some(_) => press(&phrases.button_release, TaskButton::Release, Tone::Neutral),
            None => press(&phrases.button_claim, TaskButton::Claim, Tone::Neutral),
        };
        let comment = press(&phrases.button_comment, TaskButton::Comment, Tone::Neutral);
        let close = task.ticket.iter().map(|_| press(&phrases.button_close, TaskButton::CloseTicket, Tone::Neutral));
        vec![votes.collect(), reply.into_iter().chain([hold, comment]).chain(close).chain(link).collect()]
    }
}

fn field_line(field: &Field) -> Document {
    let (line, value) = (Document::plain(&format!("\n{}: ", one_line(&field.label, 100))), field.text());
    if value.trim().is_empty() { line.text("—") } else { line.code(&one_line(&value, usize::MAX)) }
}
