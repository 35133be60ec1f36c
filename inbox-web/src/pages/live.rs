//! Server-sent events that tell a page to fetch itself again. They carry nothing, so they can reveal nothing.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
    routing::get,
};
use baton_core::ids::{ConversationId, PersonId, TaskId};
use baton_engine::Changes;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{broadcast, watch};

use super::visitor::Visitor;
use crate::{App, extract::Query, problem::Answer};

/// However busy the engine is, a page is fetched no more often than this.
const INTERVAL: Duration = Duration::from_millis(400);

pub fn routes() -> Router<App> {
    Router::new().route("/live", get(listen)).route("/unread", get(unread))
}

/// For a tab that is out of sight, which keeps only its title up to date.
async fn unread(visitor: Visitor) -> Answer {
    Ok(axum::Json(visitor.client.unread().await?).into_response())
}

/// Who has which task open, among those connected to this process.
#[derive(Default)]
pub struct Presence(Mutex<HashMap<TaskId, watch::Sender<Vec<PersonId>>>>);

impl Presence {
    pub fn viewers(&self, task: TaskId) -> Vec<PersonId> {
        self.0.lock().get(&task).map(|viewers| viewers.borrow().clone()).unwrap_or_default()
    }
}

/// One person's place at a task, given up when their page closes.
struct Viewer {
    app: App,
    person: PersonId,
    task: TaskId,
    conversation: ConversationId,
    viewers: watch::Receiver<Vec<PersonId>>,
}

impl Viewer {
    fn join(app: &App, person: PersonId, task: TaskId, conversation: ConversationId) -> Self {
        let mut tasks = app.presence.0.lock();
        let viewers = tasks.entry(task).or_default();
        viewers.send_modify(|viewers| viewers.push(person));
        Self { app: app.clone(), person, task, conversation, viewers: viewers.subscribe() }
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let mut tasks = self.app.presence.0.lock();
        let Some(viewers) = tasks.get(&self.task) else { return };
        viewers.send_modify(|viewers| {
            if let Some(index) = viewers.iter().position(|viewer| *viewer == self.person) {
                viewers.remove(index);
            }
        });
        if viewers.borrow().is_empty() {
            tasks.remove(&self.task);
        }
    }
}

struct Listener {
    app: App,
    visitor: Visitor,
    viewer: Option<Viewer>,
    watches_conversations: bool,
    changes: broadcast::Receiver<Arc<Changes>>,
    rested_at: tokio::time::Instant,
}

impl Listener {
    /// `None` once the session has ended.
    async fn next(mut self) -> Option<(Result<Event, Infallible>, Self)> {
        let (admin, conversation) =
            (self.visitor.principal.admin, self.viewer.as_ref().map(|viewer| viewer.conversation));
        let matters = |changes: &Changes| {
            let in_conversation = conversation.is_some_and(|id| changes.conversations.contains(&id))
                || (self.watches_conversations && !changes.conversations.is_empty());
            admin || in_conversation || changes.everything || changes.people || !changes.tasks.is_empty()
        };
        let change = async { while self.changes.recv().await.is_ok_and(|changes| !matters(&changes)) {} };
        let others = async { self.viewer.as_mut()?.viewers.changed().await.ok() };
        tokio::select! {
            () = change => {}
            Some(()) = others => {}
        }
        tokio::time::sleep_until(self.rested_at).await;
        self.rested_at = tokio::time::Instant::now() + INTERVAL;
        // The fetch that this causes will see all that has happened so far.
        self.changes = self.changes.resubscribe();
        self.app.authenticator.session(&self.visitor.session).await.ok()??;
        Some((Ok(Event::default().data("changed")), self))
    }
}

#[derive(Deserialize)]
struct Watched {
    task: Option<TaskId>,
    #[serde(default)]
    conversations: bool,
}

async fn listen(State(app): State<App>, visitor: Visitor, Query(watched): Query<Watched>) -> Answer {
    let viewer = match watched.task {
        Some(id) => Some(Viewer::join(&app, visitor.id, id, visitor.client.task(id).await?.conversation_id)),
        None => None,
    };
    let (changes, shutdown) = (visitor.client.changes(), app.shutdown.clone().cancelled_owned());
    let listener = Listener {
        app,
        visitor,
        viewer,
        watches_conversations: watched.conversations,
        changes,
        rested_at: tokio::time::Instant::now(),
    };
    // The comment makes proxies and browsers pass the headers on at once.
    let events = stream::iter([Ok(Event::default().comment("live"))]).chain(stream::unfold(listener, Listener::next));
    let events = Sse::new(events.take_until(shutdown)).keep_alive(KeepAlive::default());
    Ok(([("x-accel-buffering", "no")], events).into_response())
}
