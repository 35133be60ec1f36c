//! People, their roles, accounts and tokens.

use axum::{Json, extract::State, http::StatusCode};
use baton_core::{chat::Account, ids::PersonId, people::Person};
use baton_engine::{
    auth::{NewPerson, PersonChange, Token},
    db::Page,
    tasks::Counts,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::caller::{Admin, Caller};
use crate::{
    App,
    extract::{JsonBody, Path},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(read_self))
        .routes(routes!(create_token))
        .routes(routes!(list_people, add_person))
        .routes(routes!(change_person))
        .routes(routes!(create_sign_in_link))
        .routes(routes!(unlink_account))
        .routes(routes!(list_tokens))
        .routes(routes!(revoke_token))
}

#[derive(Serialize, ToSchema)]
struct PersonView {
    id: PersonId,
    name: String,
    admin: bool,
    disabled: bool,
    /// The roles that an admin gave them.
    roles: Vec<String>,
    /// Those, and what the configuration gives their accounts. Discord's own roles are not looked up.
    effective_roles: Vec<String>,
    accounts: Vec<String>,
}

fn view(app: &App, Person { id, name, admin, disabled, roles, accounts }: Person) -> PersonView {
    let effective_roles = app.engine.known_principal(id).roles.into_iter().collect();
    PersonView {
        id,
        name,
        admin,
        disabled,
        roles,
        effective_roles,
        accounts: accounts.iter().map(Account::to_string).collect(),
    }
}

#[derive(Serialize, ToSchema)]
struct Me {
    #[serde(flatten)]
    person: PersonView,
    counts: Counts,
}

/// Shown this once.
#[derive(Serialize, ToSchema)]
struct Secret {
    secret: String,
}

fn created(secret: String) -> (StatusCode, Json<Secret>) {
    (StatusCode::CREATED, Json(Secret { secret }))
}

/// Read the caller, and how many tasks wait for them
#[utoipa::path(get, path = "/api/v1/me", tag = "people", responses((status = 200, description = "The caller", body = Me)))]
async fn read_self(State(app): State<App>, caller: Caller) -> Answer<Json<Me>> {
    let counts = app.engine.counts(&caller.principal(&app).await).await?;
    Ok(Json(Me { person: view(&app, app.engine.known_person(caller.0)?), counts }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    #[serde(default)]
    label: String,
}

/// Make another token for the caller
#[utoipa::path(post, path = "/api/v1/me/tokens", tag = "people", request_body = NewToken,
    responses((status = 201, description = "The token", body = Secret)))]
async fn create_token(
    State(app): State<App>,
    caller: Caller,
    JsonBody(new): JsonBody<NewToken>,
) -> Answer<(StatusCode, Json<Secret>)> {
    Ok(created(app.engine.create_token(caller.by(), caller.0, &new.label).await?))
}

/// List people
#[utoipa::path(get, path = "/api/v1/people", tag = "people",
    responses((status = 200, description = "Everybody, by name", body = Page<PersonView>)))]
async fn list_people(State(app): State<App>, _: Admin) -> Json<Page<PersonView>> {
    Json(Page::whole(app.engine.directory().people().map(|person| view(&app, person.clone())).collect()))
}

/// Add a person
#[utoipa::path(post, path = "/api/v1/people", tag = "people", request_body = NewPerson,
    responses((status = 201, description = "The person", body = PersonView)))]
async fn add_person(
    State(app): State<App>,
    Admin(caller): Admin,
    JsonBody(new): JsonBody<NewPerson>,
) -> Answer<(StatusCode, Json<PersonView>)> {
    let id = app.engine.add_person(caller.by(), new).await?;
    Ok((StatusCode::CREATED, Json(view(&app, app.engine.known_person(id)?))))
}

/// Change a person's roles, or disable them
#[utoipa::path(patch, path = "/api/v1/people/{id}", tag = "people", params(("id" = PersonId, Path)),
    request_body = PersonChange, responses((status = 200, description = "The person", body = PersonView)))]
async fn change_person(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(id): Path<PersonId>,
    JsonBody(change): JsonBody<PersonChange>,
) -> Answer<Json<PersonView>> {
    app.engine.change_person(caller.by(), id, change).await?;
    Ok(Json(view(&app, app.engine.known_person(id)?)))
}

/// Make a link that signs a person in once
#[utoipa::path(post, path = "/api/v1/people/{id}/sign-in-link", tag = "people", params(("id" = PersonId, Path)),
    responses((status = 201, description = "The link, which lasts a day", body = Secret)))]
async fn create_sign_in_link(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(id): Path<PersonId>,
) -> Answer<(StatusCode, Json<Secret>)> {
    Ok(created([app.settings.base_url(), app.engine.sign_in_link(caller.by(), id).await?].concat()))
}

/// Unlink a chat account
///
/// Its owner loses their sessions, password and tokens too.
#[utoipa::path(delete, path = "/api/v1/people/{id}/accounts/{account}", tag = "people",
    params(("id" = PersonId, Path), ("account" = String, Path, example = "telegram:1001")),
    responses((status = 204, description = "Unlinked")))]
async fn unlink_account(
    State(app): State<App>,
    Admin(caller): Admin,
    Path((id, account)): Path<(PersonId, Account)>,
) -> Answer<StatusCode> {
    app.engine.unlink_account(caller.by(), id, &account).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a person's tokens, for them or an admin
#[utoipa::path(get, path = "/api/v1/people/{id}/tokens", tag = "people", params(("id" = PersonId, Path)),
    responses((status = 200, description = "Their tokens, without secrets", body = Page<Token>)))]
async fn list_tokens(State(app): State<App>, caller: Caller, Path(id): Path<PersonId>) -> Answer<Json<Page<Token>>> {
    Ok(Json(Page::whole(app.engine.tokens(caller.by(), id).await?)))
}

/// Revoke a token, for its owner or an admin
#[utoipa::path(delete, path = "/api/v1/people/{id}/tokens/{token}", tag = "people",
    params(("id" = PersonId, Path), ("token" = Uuid, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_token(
    State(app): State<App>,
    caller: Caller,
    Path((id, token)): Path<(PersonId, Uuid)>,
) -> Answer<StatusCode> {
    app.engine.revoke_token(caller.by(), id, token).await?;
    Ok(StatusCode::NO_CONTENT)
}
