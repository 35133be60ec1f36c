//! Signing in and out.

use std::net::SocketAddr;

use askama::Template;
use axum::{
    Router,
    extract::{ConnectInfo, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use axum_extra::extract::{CookieJar, cookie::Cookie};
use baton_engine::inbox::{SESSION_LIFETIME, SignIn};
use serde::Deserialize;

use super::{
    render,
    visitor::{Visitor, session_cookie},
};
use crate::{
    App,
    extract::{Form, Path, Query},
    problem::Answer,
    security,
};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/sign-in", get(show_form).post(by_password))
        .route("/sign-in/link/{secret}", get(show_link).post(by_link))
}

pub fn signed_in_routes() -> Router<App> {
    Router::new().route("/sign-out", post(sign_out))
}

#[derive(Template)]
#[template(path = "gate/sign_in.html")]
struct SignInPage<'a> {
    name: &'a str,
    next: &'a str,
    error: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "gate/link.html")]
struct LinkPage {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Credentials {
    name: String,
    password: String,
    next: String,
}

#[derive(Deserialize)]
struct Target {
    next: Option<String>,
}

/// Remembers where somebody was going while they fetch a link from the bot.
const TARGET_COOKIE: &str = "baton_next";

async fn show_form(cookies: CookieJar, Query(Target { next }): Query<Target>) -> Answer {
    let next = security::local_path(next.as_deref().unwrap_or_default());
    let target = Cookie::build((TARGET_COOKIE, next.to_owned())).path("/").http_only(true);
    Ok((cookies.add(target), render(&SignInPage { name: "", next, error: None })?).into_response())
}

async fn by_password(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    cookies: CookieJar,
    Form(Credentials { name, password, next }): Form<Credentials>,
) -> Answer {
    let from = security::client_address(&headers, peer, app.settings.trusted_proxies);
    let (status, error) = match app.engine.sign_in(&name, password, from).await? {
        SignIn::Accepted(secret) => return Ok(enter(&app, cookies, secret, &next)),
        SignIn::Wrong => (StatusCode::UNAUTHORIZED, "That name and password do not match."),
        SignIn::Throttled => {
            (StatusCode::TOO_MANY_REQUESTS, "Too many attempts. Wait 15 minutes, or use a sign-in link.")
        }
    };
    Ok((status, render(&SignInPage { name: &name, next: &next, error: Some(error) })?).into_response())
}

/// Only the button spends the link, so that a chat app's preview cannot.
async fn show_link(State(app): State<App>, Path(secret): Path<String>) -> Answer {
    match app.engine.link_holder(&secret).await? {
        Some(person) => render(&LinkPage { name: person.name }),
        None => spent_link(),
    }
}

async fn by_link(State(app): State<App>, cookies: CookieJar, Path(secret): Path<String>) -> Answer {
    let Some(session) = app.engine.sign_in_by_link(&secret).await? else { return spent_link() };
    let next = cookies.get(TARGET_COOKIE).map(|cookie| cookie.value().to_owned()).unwrap_or_default();
    Ok(enter(&app, cookies, session, &next))
}

fn spent_link() -> Answer {
    let error = Some("This link has been used or has expired. Ask for a new one.");
    Ok((StatusCode::GONE, render(&SignInPage { name: "", next: "/", error })?).into_response())
}

fn enter(app: &App, cookies: CookieJar, secret: String, next: &str) -> Response {
    let mut session = session_cookie(&app.settings, secret);
    session.set_max_age(SESSION_LIFETIME.to_std().ok().and_then(|lifetime| lifetime.try_into().ok()));
    let cookies = cookies.remove(Cookie::build(TARGET_COOKIE).path("/"));
    (cookies.add(session), Redirect::to(security::local_path(next))).into_response()
}

async fn sign_out(State(app): State<App>, cookies: CookieJar, visitor: Visitor) -> Answer {
    app.engine.sign_out(&visitor.session).await?;
    Ok((cookies.remove(session_cookie(&app.settings, String::new())), Redirect::to("/sign-in")).into_response())
}
