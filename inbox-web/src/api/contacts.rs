//! Contacts, for admins and the support role.

use axum::Json;
use baton_core::chat::Account;
use baton_engine::{
    Client,
    contacts::{Contact, ContactNote},
    conversations::ConversationView,
    operations::Erased,
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    caller::{Admin, Caller},
    tasks::{TaskView, Text},
};
use crate::{
    App,
    extract::{JsonBody, Path},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(read_contact))
        .routes(routes!(add_contact_note))
        .routes(routes!(block))
        .routes(routes!(unblock))
        .routes(routes!(erase))
}

#[derive(Serialize, ToSchema)]
struct ContactView {
    #[schema(value_type = String)]
    account: Account,
    /// With those of the same member of staff, if it is linked to one.
    #[schema(value_type = Vec<String>)]
    accounts: Vec<Account>,
    /// The latest of its `names`.
    name: String,
    names: Vec<String>,
    blocked: bool,
    /// The newest 100, as are the tasks and the notes.
    conversations: Vec<ConversationView>,
    tasks: Vec<TaskView>,
    notes: Vec<ContactNote>,
}

#[derive(Serialize, ToSchema)]
struct Blocking {
    blocked: bool,
}

/// Read a contact
#[utoipa::path(get, path = "/api/v1/contacts/{account}", tag = "contacts", params(("account" = String, Path)),
    responses((status = 200, description = "The contact", body = ContactView)))]
async fn read_contact(Caller(client): Caller, Path(account): Path<Account>) -> Answer<Json<ContactView>> {
    let Contact { account, accounts, name, names, is_blocked, conversations, tasks, notes, .. } =
        client.contact(&account).await?;
    let tasks = tasks.into_iter().map(TaskView::from).collect();
    Ok(Json(ContactView { account, accounts, name, names, blocked: is_blocked, conversations, tasks, notes }))
}

/// Leave a note on a contact
#[utoipa::path(post, path = "/api/v1/contacts/{account}/notes", tag = "contacts", params(("account" = String, Path)),
    request_body = Text, responses((status = 200, description = "The contact", body = ContactView)))]
async fn add_contact_note(
    caller: Caller,
    account: Path<Account>,
    JsonBody(note): JsonBody<Text>,
) -> Answer<Json<ContactView>> {
    caller.0.add_contact_note(&account.0, &note.text).await?;
    read_contact(caller, account).await
}

async fn set_blocked(client: &Client, account: &Account, blocked: bool) -> Answer<Json<Blocking>> {
    client.set_blocked(account, blocked).await?;
    Ok(Json(Blocking { blocked }))
}

/// Block an account
///
/// It then starts nothing, stores nothing and pings nobody.
#[utoipa::path(post, path = "/api/v1/contacts/{account}/block", tag = "contacts", params(("account" = String, Path)),
    responses((status = 200, description = "It is blocked", body = Blocking)))]
async fn block(Caller(client): Caller, Path(account): Path<Account>) -> Answer<Json<Blocking>> {
    set_blocked(&client, &account, true).await
}

/// Unblock an account
#[utoipa::path(post, path = "/api/v1/contacts/{account}/unblock", tag = "contacts", params(("account" = String, Path)),
    responses((status = 200, description = "It is not blocked", body = Blocking)))]
async fn unblock(Caller(client): Caller, Path(account): Path<Account>) -> Answer<Json<Blocking>> {
    set_blocked(&client, &account, false).await
}

/// Erase what an account has written
///
/// For admins. It cannot be undone.
#[utoipa::path(post, path = "/api/v1/contacts/{account}/erase", tag = "contacts", params(("account" = String, Path)),
    responses((status = 200, description = "What was erased", body = Erased)))]
async fn erase(Admin(client): Admin, Path(account): Path<Account>) -> Answer<Json<Erased>> {
    Ok(Json(client.erase_contact(&account).await?))
}
