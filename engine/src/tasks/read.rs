//! Reading one task, and what its page shows beside it.

use std::ops::Deref;

use baton_core::{
    Refusal,
    ids::{ConversationId, PersonId, RunId, TaskId},
    people::Identity,
    task::{Reassignment, Task},
};

use super::{list_sql, sql};
use crate::{
    error::Result,
    runs::RunGraph,
    runtime::{Client, Engine},
};

const EARLIER_REQUESTS: i64 = 8;

/// A task that its reader may see. Only a [`Client`] makes one, so a call that takes one need not ask again.
#[derive(Clone, Debug)]
pub struct VisibleTask(Task);

impl Deref for VisibleTask {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.0
    }
}

impl VisibleTask {
    pub fn into_inner(self) -> Task {
        self.0
    }
}

/// Everybody on the staff, as far as one task's page needs to know them.
pub struct Colleagues {
    /// By name.
    pub people: Vec<Colleague>,
    /// Those to which the reader may hand the task.
    pub roles: Vec<String>,
}

pub struct Colleague {
    pub id: PersonId,
    pub name: String,
    pub sees_task: bool,
    /// The reader may hand the task to them.
    pub is_candidate: bool,
}

impl Client {
    pub async fn task(&self, id: TaskId) -> Result<VisibleTask> {
        let (viewer, mut task) = (self.principal().await, self.engine.task(id).await?);
        task.check_visible_to(&viewer)?;
        task.stranded = self.engine.is_stranded(&task);
        Ok(VisibleTask(task))
    }

    /// As [`Self::task`], but somebody who presses a button on their own request is told why they cannot.
    pub async fn task_to_act_on(&self, id: TaskId) -> Result<VisibleTask> {
        let (viewer, task) = (self.principal().await, self.engine.task(id).await?);
        task.check_visible_to(&viewer).or_else(|_| task.check_decider(&viewer))?;
        Ok(VisibleTask(task))
    }

    /// The newest other tasks of the same conversation.
    pub async fn related_tasks(&self, task: &VisibleTask) -> Result<Vec<Task>> {
        let mut tasks = self.conversation_tasks(task.conversation_id, None, EARLIER_REQUESTS).await?;
        tasks.retain(|other| other.id != task.id);
        Ok(tasks)
    }

    /// Newest first.
    pub async fn conversation_tasks(
        &self,
        conversation: ConversationId,
        run: Option<RunId>,
        most: i64,
    ) -> Result<Vec<Task>> {
        let (viewer, mut tasks) =
            (self.principal().await, list_sql::of_conversation(&self.engine.pool, conversation, run, most).await?);
        tasks.retain(|task| task.is_visible_to(&viewer));
        Ok(tasks)
    }

    pub async fn task_graph(&self, task: &VisibleTask) -> Result<Option<RunGraph>> {
        self.engine.run_graph(task.run_id).await
    }

    /// The steps from this task on that have been edited since its run began, and that it will do the old way.
    pub async fn edited_steps(&self, task: &VisibleTask) -> Result<Vec<String>> {
        if task.is_open() { self.engine.edited_steps(task.run_id).await } else { Ok(Vec::new()) }
    }

    /// The people and roles to whom tasks might be handed. Each task has the last word.
    pub fn assignees(&self) -> (Vec<(PersonId, String)>, Vec<String>) {
        let directory = self.engine.directory();
        let people =
            directory.people().filter(|person| !person.disabled).map(|person| (person.id, person.name.clone()));
        (people.collect(), directory.role_names().into_iter().map(str::to_owned).collect())
    }

    pub async fn colleagues(&self, task: &VisibleTask) -> Colleagues {
        let (viewer, directory) = (self.principal().await, self.engine.directory());
        let may_hand = |to: Reassignment| task.check_reassignment(&to, &viewer, &directory).is_ok();
        let people = directory.people().map(|person| Colleague {
            id: person.id,
            name: person.name.clone(),
            sees_task: task.is_visible_to(&directory.principal_of(&Identity::Person(person.id), "", &[])),
            is_candidate: may_hand(Reassignment::Person(person.id)),
        });
        let roles = directory.role_names().into_iter().map(str::to_owned);
        Colleagues {
            people: people.collect(),
            roles: roles.filter(|role| may_hand(Reassignment::Role(role.clone()))).collect(),
        }
    }
}

impl Engine {
    pub(super) async fn task(&self, id: TaskId) -> Result<Task> {
        Ok(sql::by_ids(&self.pool, &[id]).await?.pop().ok_or_else(|| Refusal::no_such("task"))?)
    }

    /// The stored flag is from when the task last changed, and somebody may have been given the role since.
    pub(super) fn is_stranded(&self, task: &Task) -> bool {
        task.stranded && task.lacks_deciders(&self.directory())
    }
}
