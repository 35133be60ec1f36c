//! People, their roles, accounts and tokens.

use axum::{Json, extract::State, http::StatusCode};
use baton_core::{chat::Account, ids::PersonId, people::Person};
use baton_engine::{
    auth::{NewPerson, PersonChange, Profile, Token},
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

fn view(profile: Profile) -> PersonView {
    let Person { id, name, admin, disabled, roles, accounts } = profile.person;
    let accounts = accounts.iter().map(Account::to_string).collect();
    PersonView { id, name, admin, disabled, roles, effective_roles: profile.roles, accounts }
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
async fn read_self(Caller(client): Caller) -> Answer<Json<Me>> {
    let counts = client.counts().await?;
    Ok(Json(Me { person: view(client.profile(client.person_id()?)?), counts }))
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
async fn create_token(Caller(client): Caller, JsonBody(new): JsonBody<NewToken>) -> Answer<(StatusCode, Json<Secret>)> {
    Ok(created(client.create_token(client.person_id()?, &new.label).await?))
}

/// List people
#[utoipa::path(get, path = "/api/v1/people", tag = "people",
    responses((status = 200, description = "Everybody, by name", body = Page<PersonView>)))]
async fn list_people(Admin(client): Admin) -> Answer<Json<Page<PersonView>>> {
    Ok(Json(Page::whole(client.people()?.into_iter().map(view).collect())))
}

/// Add a person
#[utoipa::path(post, path = "/api/v1/people", tag = "people", request_body = NewPerson,
    responses((status = 201, description = "The person", body = PersonView)))]
async fn add_person(
    Admin(client): Admin,
    JsonBody(new): JsonBody<NewPerson>,
) -> Answer<(StatusCode, Json<PersonView>)> {
    let id = client.add_person(new).await?;
    Ok((StatusCode::CREATED, Json(view(client.profile(id)?))))
}

/// Change a person's roles, or disable them
#[utoipa::path(patch, path = "/api/v1/people/{id}", tag = "people", params(("id" = PersonId, Path)),
    request_body = PersonChange, responses((status = 200, description = "The person", body = PersonView)))]
async fn change_person(
    Admin(client): Admin,
    Path(id): Path<PersonId>,
    JsonBody(change): JsonBody<PersonChange>,
) -> Answer<Json<PersonView>> {
    client.change_person(id, change).await?;
    Ok(Json(view(client.profile(id)?)))
}

/// Make a link that signs a person in once
#[utoipa::path(post, path = "/api/v1/people/{id}/sign-in-link", tag = "people", params(("id" = PersonId, Path)),
    responses((status = 201, description = "The link, which lasts a day", body = Secret)))]
async fn create_sign_in_link(
    State(app): State<App>,
    Admin(client): Admin,
    Path(id): Path<PersonId>,
) -> Answer<(StatusCode, Json<Secret>)> {
    Ok(created([app.settings.base_url(), client.sign_in_link(id).await?].concat()))
}

/// Unlink a chat account
///
/// Its owner loses their sessions, password and tokens too.
#[utoipa::path(delete, path = "/api/v1/people/{id}/accounts/{account}", tag = "people",
    params(("id" = PersonId, Path), ("account" = String, Path, example = "telegram:1001")),
    responses((status = 204, description = "Unlinked")))]
async fn unlink_account(Admin(client): Admin, Path((id, account)): Path<(PersonId, Account)>) -> Answer<StatusCode> {
    client.unlink_account(id, &account).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a person's tokens, for them or an admin
#[utoipa::path(get, path = "/api/v1/people/{id}/tokens", tag = "people", params(("id" = PersonId, Path)),
    responses((status = 200, description = "Their tokens, without secrets", body = Page<Token>)))]
async fn list_tokens(Caller(client): Caller, Path(id): Path<PersonId>) -> Answer<Json<Page<Token>>> {
    Ok(Json(Page::whole(client.tokens(id).await?)))
}

/// Revoke a token, for its owner or an admin
#[utoipa::path(delete, path = "/api/v1/people/{id}/tokens/{token}", tag = "people",
    params(("id" = PersonId, Path), ("token" = Uuid, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_token(Caller(client): Caller, Path((id, token)): Path<(PersonId, Uuid)>) -> Answer<StatusCode> {
    client.revoke_token(id, token).await?;
    Ok(StatusCode::NO_CONTENT)
}
