//! Who is calling. A known token costs no query.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header::AUTHORIZATION, request::Parts},
};
use baton_core::{
    ids::PersonId,
    people::{Actor, Identity, Principal, Surface},
};
use baton_engine::auth::By;

use crate::{
    App,
    problem::{Answer, Problem},
};

pub struct Caller(pub PersonId);

/// A caller who is an admin.
pub struct Admin(pub Caller);

impl Caller {
    pub fn actor(&self) -> Actor {
        Actor::person(self.0, Surface::Api)
    }

    pub fn by(&self) -> By {
        By::Person(self.0, Surface::Api)
    }

    pub async fn principal(&self, app: &App) -> Principal {
        app.engine.principal(&self.actor()).await
    }
}

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let refusal = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
        let credentials = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(refusal("Send `Authorization: Bearer TOKEN`. `baton token create NAME` makes a token."));
        };
        let holder = app.engine.token_holder(token.trim()).await?;
        holder.map(Self).ok_or_else(|| refusal("This token is unknown or revoked, or its owner is disabled."))
    }
}

impl FromRequestParts<App> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        match app.engine.directory().person(&Identity::Person(caller.0)) {
            Some(person) if person.admin => Ok(Self(caller)),
            _ => Err(Problem::new(StatusCode::FORBIDDEN, "This is for admins.")),
        }
    }
}
