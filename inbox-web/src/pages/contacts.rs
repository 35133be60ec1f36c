//! A contact's page.

use askama::Template;
use axum::{
    Router,
    routing::{get, post},
};
use baton_core::chat::Account;
use baton_engine::contacts::Contact;

use super::{flash::done, frame::Frame, render_refused, visitor::Visitor};
use crate::{
    App,
    extract::{Form, Path},
    present::{self, form::Posted, task as words},
    problem::{Answer, Problem},
};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/contacts/{account}", get(async |visitor, Path(account)| page(visitor, account, "", None).await))
        .route("/contacts/{account}/{action}", post(act))
}

#[derive(Template)]
#[template(path = "conversations/contact.html")]
struct ContactPage<'a> {
    frame: Frame,
    contact: Contact,
    /// A note that was refused, and why that or anything else was.
    note: &'a str,
    problem: Option<Problem>,
}

async fn page(visitor: Visitor, account: Account, note: &str, problem: Option<Problem>) -> Answer {
    let contact = visitor.client.contact(&account).await?;
    let page = ContactPage { frame: Frame::new(&visitor, "conversations").await?, contact, note, problem };
    render_refused(&page, page.problem.as_ref())
}

async fn act(visitor: Visitor, Path((account, action)): Path<(Account, String)>, Form(posted): Form<Posted>) -> Answer {
    let (client, note, here) =
        (&visitor.client, posted.get("text").unwrap_or_default(), format!("/contacts/{account}"));
    let acted = match &*action {
        "notes" => client.add_contact_note(&account, note).await.map(|()| done(&here, "")),
        "block" => client.set_blocked(&account, true).await.map(|()| done(&here, "Blocked")),
        "unblock" => client.set_blocked(&account, false).await.map(|()| done(&here, "Unblocked")),
        "erase" if posted.get("sure").is_some() => {
            client.erase_contact(&account).await.map(|_| done("/conversations", "Erased"))
        }
        _ => return Err(Problem::not_found()),
    };
    match acted {
        // One who has been erased has no page once they are unblocked.
        Ok(_) if action == "unblock" && client.contact(&account).await.is_err() => {
            Ok(done("/conversations", "Unblocked"))
        }
        Ok(response) => Ok(response),
        Err(error) => page(visitor.clone(), account, note, Some(error.into())).await,
    }
}
