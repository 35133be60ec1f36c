//! People, for admins; and everybody's own profile, which is the same page with fewer controls.

use askama::Template;
use axum::{
    Router,
    extract::State,
    routing::{get, post},
};
use baton_core::{
    chat::Account,
    ids::PersonId,
    people::{ADMINS, Person},
};
use baton_engine::auth::{Grants, NewPerson, PersonChange, Profile, Token};
use uuid::Uuid;

use super::{flash::done, frame::Frame, render, render_refused, visitor::Visitor};
use crate::{
    App,
    extract::{Form, Path},
    present::{self, form::Posted},
    problem::{Answer, Problem},
};

pub fn admin_routes() -> Router<App> {
    Router::new()
        .route("/people", get(list).post(invite))
        .route("/people/{id}", get(show))
        .route("/people/{id}/roles", post(set_roles))
        .route("/people/{id}/disabled", post(set_disabled))
        .route("/people/{id}/sign-in-link", post(make_link))
        .route("/people/{id}/accounts/{account}/unlink", post(unlink))
}

pub fn own_routes() -> Router<App> {
    Router::new()
        .route("/me", get(show_own))
        .route("/me/password", post(set_password))
        .route("/me/link-code", post(make_code))
        .route("/me/tokens", post(make_token))
        .route("/people/{id}/tokens/{token}/revoke", post(revoke_token))
}

#[derive(Template)]
#[template(path = "people/list.html")]
struct ListPage<'a> {
    frame: Frame,
    /// Each with all the roles that they hold.
    people: Vec<(Person, Vec<String>)>,
    roles: Vec<String>,
    posted: &'a Posted,
    problem: Option<&'a Problem>,
}

/// Every role but the built-in one, which being an admin grants.
fn grantable_roles(visitor: &Visitor) -> Vec<String> {
    visitor.client.role_names().unwrap_or_default().into_iter().filter(|role| role != ADMINS).collect()
}

fn ticked_roles(posted: &Posted) -> Vec<String> {
    let typed = posted.all("new_role").flat_map(|roles| roles.split(',')).map(str::trim);
    posted.all("role").chain(typed).filter(|role| !role.trim().is_empty()).map(str::to_owned).collect()
}

async fn list_page(visitor: &Visitor, posted: &Posted, problem: Option<&Problem>) -> Answer {
    let people = visitor.client.people()?.into_iter().map(|profile| (profile.person, profile.roles)).collect();
    let frame = Frame::new(visitor, "people").await?;
    render_refused(&ListPage { frame, people, roles: grantable_roles(visitor), posted, problem }, problem)
}

async fn list(visitor: Visitor) -> Answer {
    list_page(&visitor, &Posted::default(), None).await
}

async fn invite(State(app): State<App>, visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    let new = NewPerson {
        name: posted.get("name").unwrap_or_default().to_owned(),
        roles: ticked_roles(&posted),
        admin: posted.get("admin").is_some(),
        ..NewPerson::default()
    };
    match visitor.client.add_person(new).await {
        Ok(id) => make_link(State(app), visitor, Path(id)).await,
        Err(error) => list_page(&visitor, &posted, Some(&error.into())).await,
    }
}

#[derive(Template)]
#[template(path = "people/person.html")]
struct PersonPage {
    frame: Frame,
    person: Person,
    is_own: bool,
    held: Vec<String>,
    roles: Vec<String>,
    tokens: Vec<Token>,
    has_password: bool,
    /// What to do with a secret, and the secret, which is shown this once.
    secret: Option<(String, String)>,
    error: Option<String>,
}

impl PersonPage {
    async fn read(visitor: &Visitor, id: PersonId) -> Answer<Self> {
        let is_own = id == visitor.id;
        let tokens = visitor.client.tokens(id).await?;
        let Profile { person, roles: held } = visitor.client.profile(id)?;
        let frame = Frame::new(visitor, if is_own { "me" } else { "people" }).await?;
        let mut roles = grantable_roles(visitor);
        // It can no longer be given by name, but must be there to take away.
        roles.extend(person.roles.iter().filter(|role| *role == ADMINS).cloned());
        Ok(Self {
            frame: Frame { address: visitor.is_sending.then(|| address(visitor, id)), ..frame },
            has_password: visitor.client.has_password(id).await?,
            tokens,
            person,
            held: if is_own { visitor.principal.roles.iter().cloned().collect() } else { held },
            roles,
            is_own,
            secret: None,
            error: None,
        })
    }

    /// Whether a sign-in link from an admin is their only way in.
    fn depends_on_links(&self) -> bool {
        !self.has_password && self.person.accounts.is_empty()
    }
}

fn address(visitor: &Visitor, id: PersonId) -> String {
    if id == visitor.id { "/me".into() } else { format!("/people/{id}") }
}

/// The person's page with a new secret on it, or with why there is none.
async fn reveal(visitor: &Visitor, id: PersonId, advice: &str, secret: baton_engine::Result<String>) -> Answer {
    match secret {
        Ok(secret) => {
            render(&PersonPage { secret: Some((advice.into(), secret)), ..PersonPage::read(visitor, id).await? })
        }
        Err(error) => refused(visitor, id, error.into()).await,
    }
}

async fn refused(visitor: &Visitor, id: PersonId, problem: Problem) -> Answer {
    let page = PersonPage { error: Some(problem.detail.clone()), ..PersonPage::read(visitor, id).await? };
    render_refused(&page, Some(&problem))
}

/// Back to the person's page, saying how it went.
async fn changed(visitor: &Visitor, id: PersonId, words: &str, result: baton_engine::Result<()>) -> Answer {
    match result {
        Ok(()) => Ok(done(&address(visitor, id), words)),
        Err(error) => refused(visitor, id, error.into()).await,
    }
}

async fn show(visitor: Visitor, Path(id): Path<PersonId>) -> Answer {
    render(&PersonPage::read(&visitor, id).await?)
}

async fn show_own(visitor: Visitor) -> Answer {
    render(&PersonPage::read(&visitor, visitor.id).await?)
}

async fn set_roles(visitor: Visitor, Path(id): Path<PersonId>, Form(posted): Form<Posted>) -> Answer {
    let seen = Grants {
        roles: posted.all("seen_role").map(str::to_owned).collect(),
        admin: posted.get("seen_admin").is_some(),
    };
    let chosen = Grants { roles: ticked_roles(&posted), admin: posted.get("admin").is_some() };
    let words = if chosen == seen { "You changed nothing" } else { "Roles saved" };
    changed(&visitor, id, words, visitor.client.change_grants(id, seen, chosen).await).await
}

async fn set_disabled(visitor: Visitor, Path(id): Path<PersonId>, Form(posted): Form<Posted>) -> Answer {
    let disabled = posted.get("disabled") != Some("false");
    let change = PersonChange { disabled: Some(disabled), ..PersonChange::default() };
    let words = if disabled { "Disabled, and signed out everywhere" } else { "Enabled" };
    changed(&visitor, id, words, visitor.client.change_person(id, change).await).await
}

async fn make_link(State(app): State<App>, visitor: Visitor, Path(id): Path<PersonId>) -> Answer {
    let link = visitor.client.sign_in_link(id).await.map(|path| format!("{}{path}", app.settings.base_url()));
    reveal(
        &visitor,
        id,
        "Send them this link privately. It signs them in once, within a day. Earlier links no longer work.",
        link,
    )
    .await
}

async fn unlink(visitor: Visitor, Path((id, account)): Path<(PersonId, Account)>) -> Answer {
    changed(&visitor, id, "Unlinked", visitor.client.unlink_account(id, &account).await).await
}

async fn set_password(State(app): State<App>, visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    let result =
        app.authenticator.set_password(&visitor.session, posted.get("password").unwrap_or_default().to_owned()).await;
    changed(&visitor, visitor.id, "Password set", result).await
}

async fn make_code(State(app): State<App>, visitor: Visitor) -> Answer {
    let command = app.authenticator.link_code(&visitor.session).await.map(|code| format!("/link {code}"));
    let advice = "Within ten minutes, send this to the bot in a direct message. Show it to nobody.";
    reveal(&visitor, visitor.id, advice, command).await
}

async fn make_token(visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    let token = visitor.client.create_token(visitor.id, posted.get("label").unwrap_or_default()).await;
    reveal(&visitor, visitor.id, "Copy this token now. It acts as you, and is not shown again.", token).await
}

async fn revoke_token(visitor: Visitor, Path((id, token)): Path<(PersonId, Uuid)>) -> Answer {
    changed(&visitor, id, "Token revoked", visitor.client.revoke_token(id, token).await).await
}
