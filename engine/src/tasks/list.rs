//! Lists of tasks: views, filters, search and counts.

use std::collections::HashSet;

use baton_core::{
    Refusal,
    ids::TaskId,
    named_enum,
    people::{Actor, Principal},
    task::{Priority, Task, TaskKind},
};
use serde::{Deserialize, Serialize};

use super::list_sql::{self as rows, Cursor, Part};
use crate::{
    db::{Page, page_size, position},
    error::Result,
    runtime::Engine,
};

/// Counting stops here, so that a long queue costs no more than a short one.
pub const COUNT_LIMIT: i64 = 100;
const EARLIER_REQUESTS: i64 = 8;

named_enum! {
    #[derive(Default)]
    pub enum View {
        /// Everything that the reader may see.
        #[default]
        All = "all",
        /// Open, and claimed by the reader or handed to them.
        Mine = "mine",
        /// Open, and assigned to the reader or one of their roles.
        Roles = "roles",
        Mentions = "mentions",
        /// Conversations that staff have taken over.
        Live = "live",
        /// Calls whose outcome is unknown, and tasks that too few people can decide.
        Problems = "problems",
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
    pub problems: i64,
}

/// Open tasks are listed in this order: overdue, then by priority, then oldest first.
pub fn queue_position(task: &Task) -> (i64, TaskId) {
    (7 - 4 * i64::from(task.overdue_since.is_some()) - task.priority as i64, task.id)
}

impl Engine {
    /// Open tasks in the order of [`queue_position`], then closed ones, latest first. A search gives tasks whose own
    /// words match, then those with a matching message, then those with a matching note; each newest first.
    pub async fn tasks(&self, viewer: &Principal, query: &TaskQuery) -> Result<Page<Found>> {
        let (size, after) = (page_size(query.limit), position::<Cursor>(query.after.as_deref())?);
        let mut found = Vec::new();
        for part in query.parts().into_iter().filter(|part| after.is_none_or(|after| after.part <= *part)) {
            if found.len() <= size {
                let after = after.filter(|after| after.part == part);
                found.extend(rows::list(&self.pool, viewer, query, part, after, size + 1 - found.len()).await?);
            }
        }
        let mut page = Page::cut(found, size, |(_, cursor)| cursor.to_string()).map(|(found, _)| found);
        // The query only narrows things down. The one rule has the last word.
        let mut listed = HashSet::new();
        page.items.retain(|found| found.task.is_visible_to(viewer) && listed.insert(found.task.id));
        if query.view == Some(View::Problems) {
            page.items.retain(|found| found.task.kind == TaskKind::UnknownOutcome || self.is_stranded(&found.task));
        }
        Ok(page)
    }

    /// For `/tasks` in chat.
    pub async fn open_tasks_for(&self, actor: &Actor, limit: usize) -> Result<Vec<Task>> {
        let query = TaskQuery { limit: Some(limit), ..TaskQuery::of(View::Roles) };
        Ok(self.tasks(&self.principal(actor).await, &query).await?.map(|found| found.task).items)
    }

    pub async fn visible_task(&self, viewer: &Principal, id: TaskId) -> Result<Task> {
        let mut task = self.task(id).await?;
        task.stranded = self.is_stranded(&task);
        if task.is_visible_to(viewer) { Ok(task) } else { Err(Refusal::NotAllowed.into()) }
    }

    /// The stored flag is from when the task last changed, and somebody may have been given the role since.
    fn is_stranded(&self, task: &Task) -> bool {
        task.stranded && task.lacks_deciders(&self.directory())
    }

    /// The newest other tasks of the same conversation.
    pub async fn related_tasks(&self, viewer: &Principal, task: &Task) -> Result<Vec<Task>> {
        let mut tasks = self.conversation_tasks(viewer, task.conversation_id, None, EARLIER_REQUESTS).await?;
        tasks.retain(|other| other.id != task.id);
        Ok(tasks)
    }

    /// Newest first.
    pub async fn conversation_tasks(
        &self,
        viewer: &Principal,
        conversation: baton_core::ids::ConversationId,
        run: Option<baton_core::ids::RunId>,
        most: i64,
    ) -> Result<Vec<Task>> {
        let mut tasks = rows::of_conversation(&self.pool, conversation, run, most).await?;
        tasks.retain(|task| task.is_visible_to(viewer));
        Ok(tasks)
    }

    pub async fn counts(&self, viewer: &Principal) -> Result<Counts> {
        let mut counts = rows::counts(&self.pool, viewer).await?;
        if viewer.admin && counts.problems > 0 {
            let stuck = TaskQuery { limit: Some(COUNT_LIMIT as usize), ..TaskQuery::of(View::Problems) };
            counts.problems = self.tasks(viewer, &stuck).await?.items.len() as i64;
        }
        counts.problems =
            if viewer.admin { (counts.problems + self.count_failures().await?).min(COUNT_LIMIT) } else { 0 };
        Ok(counts)
    }
}
