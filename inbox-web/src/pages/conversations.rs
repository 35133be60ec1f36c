//! Every conversation, with one open beside the list.

use askama::Template;
use axum::{
    Router,
    routing::{get, post},
};
use baton_core::{chat::Author, ids::ConversationId, task::Task};
use baton_engine::{
    conversations::{ConversationQuery, ConversationView, Feedback},
    db::Page,
    timeline::UnsentState,
};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    flash::{done, warn},
    frame::Frame,
    paging::Pager,
    render, tasks, timeline,
    visitor::Visitor,
};
use crate::{
    App, download,
    extract::{Path, Query},
    present::{
        self,
        markdown::markdown,
        task as words,
        timeline::{Shown, What},
    },
    problem::{Answer, Problem},
};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/conversations", get(async |visitor, Query(listing)| page(visitor, listing, None).await))
        .route(
            "/conversations/{id}",
            get(async |visitor, Path(id), Query(listing)| page(visitor, listing, Some(id)).await),
        )
        .route("/conversations/{id}/files/{seq}/{file}", get(send_file))
        .route("/conversations/{id}/takeover", post(take_over))
        .route("/conversations/{id}/close", post(close))
}

#[derive(Deserialize)]
struct Listing {
    q: Option<String>,
    feedback: Option<Feedback>,
    /// Shows the open conversation's messages before this one.
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "conversations/page.html")]
struct ConversationsPage {
    frame: Frame,
    listing: Listing,
    page: Page<ConversationView>,
    /// The query for links that keep the list as it is.
    query: String,
    open: Option<Open>,
}

struct Open {
    conversation: ConversationView,
    timeline: Shown,
    ticket_link: Option<String>,
    tasks: Vec<Task>,
}

impl ConversationsPage {
    fn is_open(&self, id: &ConversationId) -> bool {
        self.open.as_ref().is_some_and(|open| open.conversation.id == *id)
    }
}

async fn open(visitor: &Visitor, id: ConversationId, before: Option<i64>) -> Answer<Open> {
    let conversation = visitor.client.conversation(id).await?;
    let (timeline, tasks) = visitor.client.conversation_timeline(&conversation, before).await?;
    let shown = timeline::show(visitor, (&format!("/conversations/{id}"), before), id, (&timeline, &tasks), &[]).await;
    Ok(Open { conversation, timeline: shown, ticket_link: timeline.customer.and_then(|user| user.ticket_link), tasks })
}

async fn page(visitor: Visitor, listing: Listing, id: Option<ConversationId>) -> Answer {
    let open = match id {
        Some(id) => Some(open(&visitor, id, listing.before).await?),
        None => None,
    };
    let pager = Pager::of(&visitor.uri);
    let (q, feedback, after) = (listing.q.clone(), listing.feedback, pager.after().map(str::to_owned));
    let query = ConversationQuery { q, feedback, after, ..ConversationQuery::default() };
    let list = async { visitor.client.conversations(&query).await.map_err(Problem::from) };
    let (page, frame) = tokio::try_join!(list, Frame::new(&visitor, "conversations"))?;
    render(&ConversationsPage { frame, listing, page, query: pager.query(), open })
}

async fn send_file(visitor: Visitor, Path((id, seq, file)): Path<(ConversationId, i64, Uuid)>) -> Answer {
    let (attachment, bytes) = visitor.client.conversation_attachment(id, seq, file).await?;
    Ok(download::attachment(&attachment, bytes))
}

async fn take_over(visitor: Visitor, Path(id): Path<ConversationId>) -> Answer {
    Ok(match visitor.client.take_over(visitor.client.conversation(id).await?.id).await {
        Ok(acted) => tasks::to_live_chat(&visitor, acted.task),
        Err(error) => warn(&format!("/conversations/{id}"), &Problem::from(error).detail),
    })
}

async fn close(visitor: Visitor, Path(id): Path<ConversationId>) -> Answer {
    let address = format!("/conversations/{id}{}", Pager::of(&visitor.uri).query());
    Ok(match visitor.client.close_ticket(&visitor.client.conversation(id).await?).await {
        Ok(()) => done(&address, "Ticket closed"),
        Err(error) => warn(&address, &Problem::from(error).detail),
    })
}
