//! A chat with the bot in the browser, as a test customer.

use askama::Template;
use axum::{
    Router,
    response::{IntoResponse, Redirect},
    routing::get,
};
use baton_core::{
    chat::{Author, Received},
    pipeline::Trigger,
};
use baton_engine::test_chat::TestChat;

use super::{flash::done, frame::Frame, render, visitor::Visitor};
use crate::{
    App,
    extract::Form,
    present::{self, form::Posted, markdown::markdown, task as words},
    problem::Answer,
};

pub fn routes() -> Router<App> {
    Router::new().route("/try", get(show).post(say))
}

#[derive(Template)]
#[template(path = "try_it.html")]
struct TryPage {
    frame: Frame,
    chat: TestChat,
    /// The pipelines that a message or a command starts, with their descriptions.
    offers: Vec<(String, String)>,
    commands: String,
}

async fn show(visitor: Visitor) -> Answer {
    let catalog = visitor.client.catalog()?;
    let offers = catalog.triggers().filter_map(|(bundle, trigger)| {
        let name = match trigger {
            Trigger::Message(_) => present::label(&bundle.root().name),
            Trigger::Command(_) | Trigger::MessageCommand(_) | Trigger::Button(_) => trigger.title(),
            _ => return None,
        };
        Some((name, bundle.root().header.description.clone().unwrap_or_default()))
    });
    let offers = offers.collect();
    let chat = visitor.client.test_chat().await?;
    let commands = visitor.client.test_chat_commands().join(", ");
    render(&TryPage { frame: Frame::new(&visitor, "try").await?, chat, offers, commands })
}

async fn say(visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    let text = posted.get("text").unwrap_or_default().replace("\r\n", "\n");
    Ok(match visitor.client.say_in_test_chat(&text).await? {
        Received::Ignored => done("/try", "No pipeline answers this"),
        _ => Redirect::to("/try").into_response(),
    })
}
