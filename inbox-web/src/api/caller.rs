//! Who is calling. A known token costs no query.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use baton_engine::Client;

use crate::{
    App,
    problem::{Answer, Problem},
};

pub struct Caller(pub Client);

/// A caller who is an admin. The engine checks that too, but this refuses before the body is read.
pub struct Admin(pub Client);

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let refusal = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
        let Some(token) = crate::security::bearer_token(&parts.headers) else {
            return Err(refusal("Send `Authorization: Bearer TOKEN`. `baton token create NAME` makes a token."));
        };
        let holder = app.authenticator.token(token).await?;
        holder.map(Self).ok_or_else(|| refusal("This token is unknown or revoked, or its owner is disabled."))
    }
}

impl FromRequestParts<App> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let Caller(client) = Caller::from_request_parts(parts, app).await?;
        client.admin().map(|_| Self(client)).map_err(|_| Problem::new(StatusCode::FORBIDDEN, "This is for admins."))
    }
}
