//! The forms on a task. One that is refused comes back as the task's page, with what was typed.

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    response::Response,
};
use baton_core::{
    ids::TaskId,
    task::{Ballot, StaffReply, Task, TaskAction},
};
use baton_engine::tasks::{View, queue_position};
use chrono::{Datelike, TimeDelta};

use super::{page, queue::Listing};
use crate::{
    App,
    extract::{Form, Path, Query},
    pages::{
        flash::{done, warn},
        paging::Pager,
        visitor::Visitor,
    },
    present::{form::Posted, task as words},
    problem::{Answer, Problem},
};

pub struct Submission {
    app: App,
    visitor: Visitor,
    id: TaskId,
    listing: Listing,
    posted: Posted,
}

impl FromRequest<App> for Submission {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Answer<Self> {
        let (mut parts, body) = request.into_parts();
        Ok(Self {
            app: app.clone(),
            visitor: Visitor::from_request_parts(&mut parts, app).await?,
            id: Path::from_request_parts(&mut parts, app).await?.0,
            listing: Query::from_request_parts(&mut parts, app).await?.0,
            posted: Form::from_request(Request::from_parts(parts, body), app).await?.0,
        })
    }
}

impl Submission {
    fn field(&self, name: &str) -> String {
        self.posted.get(name).unwrap_or_default().to_owned()
    }

    /// The page of the list that was showing.
    fn pager(&self) -> Pager {
        Pager::of(&self.visitor.uri)
    }

    async fn act(&self, action: TaskAction) -> Answer<Task> {
        let (person, task, kind, text) = (self.visitor.id, self.id, self.field("kind"), self.field("text"));
        // A page's forms share one `once`, and only what is written would be done twice by a repeat.
        let once = self.posted.get("once").filter(|_| matches!(action, TaskAction::Comment(_) | TaskAction::Reply(_)));
        // With the words in it, since a form that is sent again may have been edited first.
        let once = once.map(|once| {
            format!("web {person} {task} {once} {kind} {text}{}", self.posted.all("file").collect::<String>())
        });
        Ok(self.visitor.client.act_once(task, action, once).await?.task)
    }

    async fn refused(self, problem: Problem) -> Answer {
        page(&self.app, &self.visitor, self.listing, Some(self.id), &self.posted, Some(&problem)).await
    }

    /// `words` says what was done, unless the page shows it plainly.
    async fn act_and_stay(self, action: TaskAction, words: fn(&Task) -> String) -> Answer {
        match self.act(action).await {
            Ok(task) => {
                let open = task.is_visible_to(&self.visitor.principal).then_some(task.id);
                Ok(done(&address(open, &self.pager()), &words(&task)))
            }
            Err(problem) => self.refused(problem).await,
        }
    }

    /// The address of the task after `decided` that still needs the visitor, or else of the first that does.
    async fn next_task(&self, decided: &Task) -> Answer<Option<String>> {
        let (viewer, pager) = (&self.visitor.principal, self.pager());
        if self.listing.q.is_some() || self.listing.view() == View::Mentions {
            return Ok(None);
        }
        let needs_them = |task: &&Task| {
            task.check_decider(viewer).is_ok()
                && !task.votes.iter().any(|vote| viewer.is(&vote.by.identity))
                && task.claimed_by.as_ref().is_none_or(|holder| viewer.is(&holder.identity))
        };
        let first = pager.after().map(|_| pager.first());
        for pager in std::iter::once(pager).chain(first) {
            let listed = self.visitor.client.tasks(&self.listing.query(&pager)).await?.items;
            let waiting = listed.iter().map(|found| &found.task).filter(needs_them);
            let next =
                waiting.min_by_key(|task| (queue_position(task) < queue_position(decided), queue_position(task)));
            if let Some(next) = next {
                return Ok(Some(address(Some(next.id), &pager)));
            }
        }
        Ok(None)
    }
}

/// A task's address, or the bare list's, at this page of the list.
fn address(task: Option<TaskId>, pager: &Pager) -> String {
    format!("/tasks{}{}", task.map(|id| format!("/{id}")).unwrap_or_default(), pager.query())
}

fn silently(_: &Task) -> String {
    String::new()
}

fn handed_on(task: &Task) -> String {
    let to = task.assigned_to.as_ref().map_or_else(|| task.roles.join(", "), |person| person.name.clone());
    format!("Reassigned to {to}")
}

pub async fn decide(form: Submission) -> Answer {
    let task = form.visitor.client.task(form.id).await?;
    let Ok(revision) = form.field("revision").parse() else {
        return form.refused(Problem::invalid("The form is incomplete. Please look again.")).await;
    };
    let ballot = Ballot {
        outcome: form.field("outcome"),
        fields: form.posted.entries(&[&task.form, task.own_form(&form.field("outcome"))].concat()),
        comment: Some(form.field("comment")),
        revision: Some(revision),
    };
    let task = match form.act(TaskAction::Decide(ballot)).await {
        Ok(task) => task,
        Err(problem) => return form.refused(problem).await,
    };
    let what = words::votes(&task).map_or_else(|| words::state(&task), |votes| format!("Vote counted, {votes}"));
    // With nothing else to do, they stay and see the result.
    let next = form.next_task(&task).await.ok().flatten().unwrap_or_else(|| address(Some(task.id), &form.pager()));
    Ok(done(&next, &format!("{what}: {}", baton_text::shorten(&task.title, 60))))
}

pub async fn claim(form: Submission) -> Answer {
    form.act_and_stay(TaskAction::Claim, silently).await
}

pub async fn release(form: Submission) -> Answer {
    form.act_and_stay(TaskAction::Release, silently).await
}

/// Reads `role:NAME` or `person:ID`.
pub fn reassignment(to: &str) -> Option<TaskAction> {
    match to.split_once(':')? {
        ("role", role) => Some(TaskAction::AssignToRole(role.to_owned())),
        (_, id) => id.parse().ok().map(TaskAction::AssignToPerson),
    }
}

pub async fn reassign(form: Submission) -> Answer {
    match reassignment(&form.field("to")) {
        Some(action) => form.act_and_stay(action, handed_on).await,
        None => form.refused(Problem::invalid("Choose a person or a role.")).await,
    }
}

pub async fn snooze(form: Submission) -> Answer {
    let clock = form.visitor.clock;
    let today = clock.day(&clock.now);
    let morning = |days: u32| clock.midnight(today, days.into()).map(|midnight| midnight + TimeDelta::hours(9));
    let until = match &*form.field("until") {
        "tomorrow" => morning(1),
        "monday" => morning(7 - today.weekday().num_days_from_monday()),
        hours => hours.parse::<u8>().ok().map(|hours| clock.now + TimeDelta::hours(hours.into())),
    };
    let words = |task: &Task| if task.snoozed_until.is_some() { "Snoozed" } else { "" }.to_owned();
    form.act_and_stay(TaskAction::Snooze(until), words).await
}

pub async fn close_ticket(form: Submission) -> Answer {
    form.act_and_stay(TaskAction::CloseTicket, |_| "Ticket closed".into()).await
}

/// Whatever is not plainly a reply stays private.
pub async fn write(form: Submission) -> Answer {
    let (text, files) = (form.field("text"), Vec::from_iter(form.posted.all("file").filter_map(|id| id.parse().ok())));
    let action = match (form.field("kind") == "reply", form.visitor.client.uploads(form.id, &files).await) {
        (_, Err(error)) => return form.refused(error.into()).await,
        (true, Ok(files)) => {
            TaskAction::Reply(StaffReply { text, files, privately: form.posted.get("privately").is_some() })
        }
        (false, Ok(files)) if files.is_empty() => TaskAction::Comment(text),
        (false, Ok(_)) => {
            return form.refused(Problem::invalid("A note cannot have files. Remove them, or send a reply.")).await;
        }
    };
    form.act_and_stay(action, silently).await
}

pub async fn take_over(form: Submission) -> Answer {
    let task = form.visitor.client.task(form.id).await?;
    match form.visitor.client.take_over(task.conversation_id).await {
        Ok(acted) => Ok(to_live_chat(&form.visitor, acted.task)),
        Err(error) => form.refused(error.into()).await,
    }
}

pub fn to_live_chat(visitor: &Visitor, chat: Task) -> Response {
    let address = format!("/tasks/{}?view=live", chat.id);
    match chat.claimed_by.filter(|holder| !visitor.principal.is(&holder.identity)) {
        Some(holder) => warn(&address, &format!("{} has this chat already.", holder.name)),
        None => done(&address, "The bot is silent until you hand the chat back"),
    }
}
