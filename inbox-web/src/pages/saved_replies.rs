//! Writing and deleting saved replies.

use askama::Template;
use axum::{
    Router,
    routing::{get, post},
};
use baton_engine::saved_replies::SavedReply;

use super::{flash::done, frame::Frame, render_refused, visitor::Visitor};
use crate::{
    App,
    extract::Form,
    present::form::Posted,
    problem::{Answer, Problem},
};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/replies", get(async |visitor| page(visitor, Posted::default(), None).await).post(save))
        .route("/replies/delete", post(delete))
}

#[derive(Template)]
#[template(path = "conversations/saved_replies.html")]
struct RepliesPage {
    frame: Frame,
    replies: Vec<SavedReply>,
    /// A form that was refused, and why.
    posted: Posted,
    problem: Option<Problem>,
}

async fn page(visitor: Visitor, posted: Posted, problem: Option<Problem>) -> Answer {
    visitor.client.support().await?;
    let replies = visitor.client.saved_replies().await?;
    let page = RepliesPage { frame: Frame::new(&visitor, "replies").await?, replies, posted, problem };
    render_refused(&page, page.problem.as_ref())
}

async fn save(visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    let [name, text] = ["name", "text"].map(|field| posted.get(field).unwrap_or_default());
    match visitor.client.save_reply(name, text).await {
        Ok(reply) => Ok(done("/replies", &format!("Saved /{}", reply.name))),
        Err(error) => page(visitor, posted, Some(error.into())).await,
    }
}

async fn delete(visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    visitor.client.delete_saved_reply(posted.get("name").unwrap_or_default()).await?;
    Ok(done("/replies", "Deleted"))
}
