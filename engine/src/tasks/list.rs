//! Lists of tasks: views, filters, search and counts.

use std::collections::HashSet;

use baton_core::{
    ids::TaskId,
    named_enum,
    task::{Priority, Task, TaskKind},
};
use serde::{Deserialize, Serialize};

use super::list_sql::{self as rows, Cursor, Part};
use crate::{
    db::{Page, page_size, position},
    error::Result,
    runtime::Client,
};

/// Counting stops here, so that a long queue costs no more than a short one.
pub const COUNT_LIMIT: i64 = 100;

named_enum! {
    #[derive(Default)]
    pub enum View {
        /// Everything that the reader may see.
        #[default]
        All = "all",
        /// Open, and claimed by the reader or handed to them. It leaves out what is snoozed, as `roles` and `live` do.
        Mine = "mine",
        /// Open, and assigned to the reader or one of their roles.
        Roles = "roles",
        Mentions = "mentions",
        /// Conversations that staff have taken over.
        Live = "live",
        /// Calls whose outcome is unknown, and tasks that too few people can decide.
        Problems = "problems",
        Snoozed = "snoozed",
        Done = "done",
    }
}

named_enum! {
    pub enum StatusFilter {
        Open = "open",
        /// Any of the three below.
        Closed = "closed",
        Decided = "decided",
        Expired = "expired",
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TaskQuery {
    #[param(inline)]
    pub view: Option<View>,
    #[param(inline)]
    pub status: Option<StatusFilter>,
    /// Whole words, all of which must be in the task, in one message of its conversation, or in one note.
    pub q: Option<String>,
    pub role: Option<String>,
    pub pipeline: Option<String>,
    #[param(inline)]
    pub priority: Option<Priority>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// 50 by default, and at most 500.
    pub limit: Option<usize>,
}

impl TaskQuery {
    pub fn of(view: View) -> Self {
        Self { view: Some(view), ..Self::default() }
    }

    /// The list is these, one after the other.
    fn parts(&self) -> Vec<Part> {
        if self.q.is_some() {
            return vec![Part::Wording, Part::Messages, Part::Notes];
        }
        let view = self.view.unwrap_or_default();
        let open = view != View::Done && self.status.is_none_or(|status| status == StatusFilter::Open);
        let closed = matches!(view, View::All | View::Mentions | View::Done) && self.status != Some(StatusFilter::Open);
        open.then_some(Part::Open).into_iter().chain(closed.then_some(Part::Closed)).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Found {
    pub task: Task,
    /// The message or note in which a search found it.
    pub excerpt: Option<String>,
}

/// Open tasks in each view, and for admins the problems; each at most [`COUNT_LIMIT`].
#[derive(Clone, Copy, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Counts {
    pub mine: i64,
    pub roles: i64,
    pub mentions: i64,
    pub live: i64,
    pub snoozed: i64,
    pub problems: i64,
}

/// Open tasks are listed in this order: overdue, then by priority, then oldest first.
pub fn queue_position(task: &Task) -> (i64, TaskId) {
    (7 - 4 * i64::from(task.overdue_since.is_some()) - task.priority as i64, task.id)
}

impl Client {
    /// Open tasks in the order of [`queue_position`], then closed ones, latest first. A search gives tasks whose own
    /// words match, then those with a matching message, then those with a matching note; each newest first.
    pub async fn tasks(&self, query: &TaskQuery) -> Result<Page<Found>> {
        let viewer = &self.principal().await;
        let (size, after) = (page_size(query.limit), position::<Cursor>(query.after.as_deref())?);
        let mut found = Vec::new();
        for part in query.parts().into_iter().filter(|part| after.is_none_or(|after| after.part <= *part)) {
            if found.len() <= size {
                let after = after.filter(|after| after.part == part);
                found.extend(rows::list(&self.engine.pool, viewer, query, part, after, size + 1 - found.len()).await?);
            }
        }
        let mut page = Page::cut(found, size, |(_, cursor)| cursor.to_string()).map(|(found, _)| found);
        // The query narrows things down, and each task is checked again in Rust.
        let mut listed = HashSet::new();
        page.items.retain(|found| found.task.is_visible_to(viewer) && listed.insert(found.task.id));
        if query.view == Some(View::Problems) {
            page.items
                .retain(|found| found.task.kind == TaskKind::UnknownOutcome || self.engine.is_stranded(&found.task));
        }
        Ok(page)
    }

    /// How many open tasks they have in each view, up to [`COUNT_LIMIT`].
    pub(crate) async fn task_counts(&self) -> Result<Counts> {
        Ok(rows::counts(&self.engine.pool, &self.principal().await).await?)
    }

    /// For `/tasks` in chat.
    pub async fn open_tasks(&self, limit: usize) -> Result<Vec<Task>> {
        let query = TaskQuery { limit: Some(limit), ..TaskQuery::of(View::Roles) };
        Ok(self.tasks(&query).await?.map(|found| found.task).items)
    }
}
