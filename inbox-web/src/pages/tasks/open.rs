//! Everything about the task that is open.

use std::collections::BTreeSet;

use askama::filters::Safe;
use baton_core::{
    Refusal,
    chat::Platform,
    ids::{PersonId, TaskId},
    is_rejection,
    task::Task,
};
use baton_engine::{tasks::Colleagues, timeline::Customer};

use crate::{
    App,
    pages::visitor::Visitor,
    present::{
        self,
        form::{self, Control, Posted},
        task::is_live_chat,
        timeline::{File, Shown, What},
    },
    problem::{Answer, Problem},
};

/// The newest files are shown with the request, and all of them in the timeline.
const EVIDENCE: usize = 6;

pub struct OpenTask {
    pub task: Task,
    pub controls: Vec<Control>,
    pub timeline: Shown,
    pub customer: Option<Customer>,
    pub related: Vec<Task>,
    /// Staff hold its chat, by this task or another.
    pub taken_over: bool,
    pub cancelled_by: Option<String>,
    pub drawing: Option<Safe<String>>,
    /// Those that its run will still do the old way.
    pub edited_steps: Vec<String>,
    /// For admins only, as runs are.
    pub raw_state: Option<String>,
    /// Why the visitor cannot decide it, if it is open and they cannot.
    pub blocker: Option<String>,
    pub own_vote: Option<String>,
    pub holds: bool,
    /// Others who have it open.
    pub viewers: BTreeSet<String>,
    /// The people and the roles to whom the visitor may hand it.
    pub candidates: Vec<(PersonId, String)>,
    pub roles: Vec<String>,
    /// Those who can be mentioned, as JSON.
    pub colleagues: String,
    /// Each saved reply's name and its text for this user, as JSON.
    pub saved_replies: String,
}

impl OpenTask {
    pub async fn read(
        app: &App,
        visitor: &Visitor,
        id: TaskId,
        before: Option<i64>,
        posted: &Posted,
        problem: Option<&Problem>,
    ) -> Answer<Self> {
        let (client, viewer) = (&visitor.client, &visitor.principal);
        let task = client.task(id).await?;
        let (timeline, related) = tokio::try_join!(client.timeline(&task, before), client.related_tasks(&task))?;
        // A task can be decided without these, so a run that cannot be read does not hide it.
        let run = client.run(task.run_id).await.ok();
        let drawing = if is_live_chat(&task) { None } else { present::drawing(client.task_graph(&task).await).await };

        let Colleagues { people, roles } = client.colleagues(&task).await;
        let others = || people.iter().filter(|person| person.id != visitor.id);
        let colleagues: Vec<_> = others().filter(|it| it.sees_task).map(|it| &it.name).collect();
        let present = app.presence.viewers(id);

        let check = task.check_decider(viewer);
        // After somebody else's edit, the fields that this form sent back unchanged would undo it.
        let typed = if problem.is_some_and(|problem| problem.status == 409) { &Posted::default() } else { posted };
        let fields = task.all_fields();
        let mut controls = form::controls(&fields, typed, problem.map_or(&[], |problem| &problem.errors));
        for (control, field) in controls.iter_mut().zip(&fields) {
            let asking = task.forms.iter().filter(|(_, form)| form.iter().any(|it| it.name == field.name));
            let outcomes: Vec<_> = asking.map(|(outcome, _)| present::label(outcome)).collect();
            if !outcomes.is_empty() {
                control.label += &format!(" (for {})", outcomes.join(" or "));
            }
            control.last_edit = timeline.activity.iter().rev().find_map(|entry| {
                Some((entry.actor_name.clone()?, form::shown(&entry.detail["edits"].get(&field.name)?["from"])))
            });
        }
        let (path, tasks) = (format!("/tasks/{id}"), std::slice::from_ref(&*task));
        let shown =
            crate::pages::timeline::show(visitor, (&path, before), task.conversation_id, (&timeline, tasks), &people)
                .await;
        let saved_replies: Vec<_> = match timeline.customer.as_ref().filter(|_| check.is_ok()) {
            Some(user) => {
                client.saved_replies().await?.iter().map(|it| (it.name.clone(), it.text_for(&user.name))).collect()
            }
            None => Vec::new(),
        };
        Ok(Self {
            controls,
            timeline: Shown { shows_pictures: is_live_chat(&task), ..shown },
            saved_replies: serde_json::json!(saved_replies).to_string(),
            taken_over: timeline.taken_over,
            cancelled_by: timeline
                .activity
                .iter()
                .rfind(|it| it.action == "cancelled")
                .and_then(|it| it.actor_name.clone()),
            customer: timeline.customer,
            related,
            drawing,
            edited_steps: client.edited_steps(&task).await.unwrap_or_default(),
            raw_state: run.filter(|it| !it.withheld).map(|it| present::json(&it.run.state)),
            blocker: check.err().filter(|_| task.is_open()).map(|refusal| match refusal {
                Refusal::NotAllowed => format!("Only {} can decide this.", task.roles.join(" or ")),
                other => other.to_string(),
            }),
            own_vote: task.votes.iter().find(|vote| viewer.is(&vote.by.identity)).map(|vote| vote.outcome.clone()),
            holds: task.claimed_by.as_ref().is_some_and(|holder| viewer.is(&holder.identity)),
            viewers: others().filter(|it| present.contains(&it.id)).map(|it| it.name.clone()).collect(),
            candidates: others().filter(|it| it.is_candidate).map(|it| (it.id, it.name.clone())).collect(),
            roles,
            colleagues: serde_json::json!(colleagues).to_string(),
            task: task.into_inner(),
        })
    }

    pub fn may_decide(&self) -> bool {
        self.task.is_open() && self.blocker.is_none()
    }

    pub fn may_reassign(&self) -> bool {
        !self.candidates.is_empty() || !self.roles.is_empty()
    }

    pub fn may_reply(&self) -> bool {
        self.may_decide() && self.customer.is_some()
    }

    pub fn is_live(&self) -> bool {
        is_live_chat(&self.task)
    }

    /// The other task by which staff hold its chat, if the visitor may see that.
    pub fn live_chat(&self) -> Option<&Task> {
        self.related.iter().find(|other| is_live_chat(other) && other.is_open())
    }

    /// What was sent before an earlier request closed belongs to that request.
    pub fn evidence(&self) -> Vec<File> {
        let other_requests = self.related.iter().filter(|other| other.run_id != self.task.run_id);
        let since = other_requests.filter_map(|other| other.closed_at).filter(|at| *at < self.task.opened_at).max();
        let recent =
            self.timeline.items.iter().rev().filter(|item| !self.is_live() && since.is_none_or(|at| item.at > at));
        let files = recent.filter(|item| matches!(item.what, What::User(_))).flat_map(|item| &item.files);
        match &self.task.reported_files {
            Some(reported) => files.filter(|file| reported.contains(&file.id)).cloned().collect(),
            None => files.filter(|file| !file.is_quoted).take(EVIDENCE).cloned().collect(),
        }
    }

    /// The main button is Approve, or else the first. Repeating a call that may have worked is never suggested.
    pub fn button_class(&self, outcome: &str) -> &'static str {
        match outcome {
            _ if is_rejection(outcome) => "danger",
            "approve" => "primary",
            "retry" => "",
            _ if self.task.outcomes.iter().any(|it| it == "approve") => "",
            _ if self.task.outcomes.first().is_some_and(|first| first == outcome) => "primary",
            _ => "",
        }
    }

    pub fn is_test(&self) -> bool {
        self.customer.as_ref().is_some_and(|customer| customer.chat.platform == Platform::Web)
    }

    /// "Telegram"
    pub fn platform(&self) -> Option<&'static str> {
        self.customer.as_ref().map(|customer| present::platform(&customer.chat.platform))
    }
}
