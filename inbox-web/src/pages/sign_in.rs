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
use baton_engine::auth::{Invitee, SESSION_LIFETIME, SignIn, check_password};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    flash::{Flash, warn},
    render, render_refused,
    visitor::{Visitor, form_field, session, session_cookie},
};
use crate::{
    App,
    extract::{Form, Path, Query, RawBody},
    problem::{Answer, Problem},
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
    /// That a form did nothing, because its sender had been signed out.
    warning: Option<String>,
    once: Uuid,
}

impl<'a> SignInPage<'a> {
    fn new(name: &'a str, next: &'a str, error: Option<&'a str>, cookies: &CookieJar) -> Self {
        let warning = Flash::of(cookies).filter(|flash| flash.is_warning).map(|flash| flash.words);
        Self { name, next, error, warning, once: Uuid::new_v4() }
    }
}

#[derive(Template)]
#[template(path = "gate/link.html")]
struct LinkPage<'a> {
    name: String,
    has_password: bool,
    problem: Option<&'a Problem>,
    once: Uuid,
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
    let page = render(&SignInPage::new("", next, None, &cookies))?;
    Ok((cookies.add(target), page).into_response())
}

async fn by_password(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    cookies: CookieJar,
    Form(Credentials { name, password, next }): Form<Credentials>,
) -> Answer {
    let from = security::client_address(&headers, peer, app.settings.trusted_proxies);
    let (status, error) = match app.authenticator.sign_in(&name, password, from).await? {
        SignIn::Accepted(secret) => return Ok(enter(&app, cookies, secret, &next)),
        SignIn::Wrong => (StatusCode::UNAUTHORIZED, "That name and password do not match."),
        SignIn::Throttled => {
            (StatusCode::TOO_MANY_REQUESTS, "Too many attempts. Wait 15 minutes, or use a sign-in link.")
        }
    };
    Ok((status, render(&SignInPage::new(&name, &next, Some(error), &cookies))?).into_response())
}

/// Only the button spends the link, so that a chat app's preview cannot.
async fn show_link(State(app): State<App>, cookies: CookieJar, Path(secret): Path<String>) -> Answer {
    link_page(&app, &cookies, &secret, None).await
}

async fn link_page(app: &App, cookies: &CookieJar, secret: &str, problem: Option<&Problem>) -> Answer {
    let Some(Invitee { name, has_password }) = app.authenticator.invitee(secret).await? else {
        return spent_link(app, cookies).await;
    };
    render_refused(&LinkPage { name, has_password, problem, once: Uuid::new_v4() }, problem)
}

async fn by_link(
    State(app): State<App>,
    cookies: CookieJar,
    Path(secret): Path<String>,
    RawBody(form): RawBody,
) -> Answer {
    let password = form_field(&form, "password").filter(|password| !password.is_empty());
    // Before the link is spent, so that they can try another.
    if let Some(Err(refusal)) = password.as_deref().map(check_password) {
        return link_page(&app, &cookies, &secret, Some(&refusal.into())).await;
    }
    let Some(session) = app.authenticator.sign_in_by_link(&secret).await? else {
        return spent_link(&app, &cookies).await;
    };
    let next = cookies.get(TARGET_COOKIE).map(|cookie| cookie.value().to_owned()).unwrap_or_default();
    if let Some(password) = password
        && let Err(error) = app.authenticator.set_password(&session, password).await
    {
        let words = format!("Your password was not set. {}", Problem::from(error).detail);
        return Ok((signed_in(&app, cookies, session), warn("/me", &words)).into_response());
    }
    Ok(enter(&app, cookies, session, &next))
}

async fn spent_link(app: &App, cookies: &CookieJar) -> Answer {
    const SPENT: &str = "This link has been used, has expired, or was replaced by a newer one.";
    if let Some((client, _)) = session(app, cookies).await? {
        let name = client.principal().await.who.name;
        return Ok(warn("/", &format!("{SPENT} You are signed in as {name}.")));
    }
    let error = format!("{SPENT} Ask for a new one.");
    Ok((StatusCode::GONE, render(&SignInPage::new("", "/", Some(&error), cookies))?).into_response())
}

fn signed_in(app: &App, cookies: CookieJar, secret: String) -> CookieJar {
    let mut session = session_cookie(&app.settings, secret);
    session.set_max_age(SESSION_LIFETIME.to_std().ok().and_then(|lifetime| lifetime.try_into().ok()));
    cookies.remove(Cookie::build(TARGET_COOKIE).path("/")).add(session)
}

fn enter(app: &App, cookies: CookieJar, secret: String, next: &str) -> Response {
    (signed_in(app, cookies, secret), Redirect::to(security::local_path(next))).into_response()
}

async fn sign_out(State(app): State<App>, cookies: CookieJar, visitor: Visitor) -> Answer {
    app.authenticator.sign_out(&visitor.session).await?;
    Ok((cookies.remove(session_cookie(&app.settings, String::new())), Redirect::to("/sign-in")).into_response())
}
