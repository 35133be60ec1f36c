//! The list of tasks.

use std::collections::HashSet;

use baton_core::{
    ids::{ConversationId, PersonId},
    task::{Priority, Task},
};
use baton_engine::{
    db::Page,
    tasks::{Found, TaskQuery, View},
};
use serde::Deserialize;

use crate::{
    pages::{
        paging::{Pager, query_with},
        visitor::Visitor,
    },
    problem::Answer,
};

/// What the address says about the list. It stays in the address as tasks are opened and decided.
#[derive(Clone, Deserialize)]
pub struct Listing {
    view: Option<View>,
    pub q: Option<String>,
    pub role: Option<String>,
    pub pipeline: Option<String>,
    pub priority: Option<Priority>,
    /// Shows the open task's messages before this one.
    pub before: Option<i64>,
}

impl Listing {
    pub fn view(&self) -> View {
        self.view.unwrap_or(if self.q.is_some() { View::All } else { View::Roles })
    }

    pub fn query(&self, pager: &Pager) -> TaskQuery {
        let Self { q, role, pipeline, priority, .. } = self.clone();
        let after = pager.after().map(str::to_owned);
        TaskQuery { q, role, pipeline, priority, after, ..TaskQuery::of(self.view()) }
    }

    pub fn is_filtered(&self) -> bool {
        self.role.is_some() || self.pipeline.is_some() || self.priority.is_some()
    }
}

pub struct Queue {
    pub listing: Listing,
    pub page: Page<Found>,
    pub pager: Pager,
    /// The query for links that keep the list as it is.
    pub query: String,
    pub roles: Vec<String>,
    pub pipelines: Vec<String>,
    pub has_no_role: bool,
    unread: HashSet<ConversationId>,
    /// The people and the roles to whom several tasks can be handed.
    pub assignees: (Vec<(PersonId, String)>, Vec<String>),
}

impl Queue {
    pub async fn read(visitor: &Visitor, listing: Listing) -> Answer<Self> {
        let principal = &visitor.principal;
        let roles = match principal.admin {
            true => visitor.client.role_names()?,
            false => principal.roles.iter().cloned().collect(),
        };
        let mut pager = Pager::of(&visitor.uri);
        let page = loop {
            let page = visitor.client.tasks(&listing.query(&pager)).await?;
            // That the last page has been worked off does not make the list empty.
            match pager.previous().filter(|_| page.items.is_empty() && page.next.is_none()) {
                Some(previous) => pager = previous,
                None => break page,
            }
        };
        Ok(Self {
            unread: visitor.client.unread_among(page.items.iter().map(|found| &found.task)).await?,
            assignees: visitor.client.assignees(),
            page,
            query: pager.query(),
            pager,
            pipelines: visitor.client.pipeline_names(),
            has_no_role: principal.roles.is_empty(),
            roles,
            listing,
        })
    }

    /// The query of the same view and search, with no filter.
    pub fn unfiltered(&self) -> String {
        let view = query_with("", "view", self.listing.view().as_str());
        self.listing.q.as_ref().map(|q| query_with(&view, "q", q)).unwrap_or(view)
    }

    pub fn is_unread(&self, task: &Task) -> bool {
        task.is_open() && self.unread.contains(&task.conversation_id)
    }

    pub fn place(&self) -> &'static str {
        if self.listing.q.is_some() { "search" } else { self.listing.view().as_str() }
    }

    pub fn title(&self) -> &'static str {
        match self.listing.view() {
            _ if self.listing.q.is_some() => "Search",
            View::All => "All tasks",
            View::Mine => "Mine",
            View::Roles => "My roles",
            View::Mentions => "Mentions",
            View::Live => "Live chats",
            View::Problems => "Problems",
            View::Snoozed => "Snoozed",
            View::Done => "Done",
        }
    }

    /// An empty list's icon, heading and advice.
    pub fn emptiness(&self) -> (&'static str, &'static str, &'static str) {
        match self.listing.view() {
            _ if self.has_no_role => {
                ("people", "You have no role yet", "Ask an admin for one, and its tasks will appear here.")
            }
            _ if self.listing.q.is_some() && self.listing.is_filtered() => {
                ("search", "Nothing found", "Clear the filters to search the rest.")
            }
            _ if self.listing.q.is_some() => {
                ("search", "Nothing found", "Search looks for whole words. Try fewer, or others.")
            }
            _ if self.listing.is_filtered() => ("filter", "No task fits", "Clear the filters to see the rest."),
            View::Mine => ("person", "Nothing is yours", "Claim a task under My roles, and it waits for you here."),
            View::Roles => ("done", "All caught up", "New requests for your roles appear here as they arrive."),
            View::Mentions => {
                ("mention", "No mentions", "When a colleague writes your name after @ in a note, the task shows here.")
            }
            View::Live => (
                "chat",
                "Nobody is waiting",
                "A chat appears here when a user asks for a person, or you take one over.",
            ),
            View::Problems => ("done", "No task is stuck", "Failed runs and undelivered messages are under Problems."),
            View::Snoozed => {
                ("clock", "Nothing is snoozed", "A snoozed task waits here until its time, or until its user writes.")
            }
            View::Done => ("done", "Nothing done yet", "Tasks move here once they are decided, expired or cancelled."),
            View::All => ("layers", "No tasks yet", "A task opens when a pipeline needs a person."),
        }
    }
}
