//! Who is looking. Every page behind the sign-in passes through here, and every form is checked here.

use axum::{
    extract::{FromRequestParts, Request, State},
    http::{Method, StatusCode, Uri, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use baton_core::{ids::PersonId, people::Principal};
use baton_engine::Client;
use url::form_urlencoded;

use super::{
    errors,
    flash::{Flash, warn},
    paging::query_with,
};
use crate::{
    App, WebSettings,
    extract::read_form,
    present::clock::Clock,
    problem::{Answer, Problem},
    security,
};

/// Set by the page's script.
const ZONE_COOKIE: &str = "baton_zone";
/// Stands in for the field `csrf` in what a script sends.
const TOKEN_HEADER: &str = "x-csrf-token";

#[derive(Clone)]
pub struct Visitor {
    pub id: PersonId,
    pub client: Client,
    pub principal: Principal,
    pub session: String,
    pub clock: Clock,
    pub uri: Uri,
    /// The request is a form that they sent.
    pub is_sending: bool,
    pub flash: Option<Flash>,
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("a page is not behind the sign-in"))
    }
}

/// Behind TLS, the prefix keeps a neighbouring subdomain from planting a session of its own.
pub fn session_cookie(settings: &WebSettings, secret: String) -> Cookie<'static> {
    let secure = settings.public_url.as_ref().is_some_and(|url| url.scheme() == "https");
    let name = if secure { "__Host-baton_session" } else { "baton_session" };
    // Lax, so that a link on a card opens signed in.
    Cookie::build((name, secret)).path("/").http_only(true).secure(secure).same_site(SameSite::Lax).build()
}

/// Whoever has the session that the cookies name, with its secret.
pub async fn session(app: &App, cookies: &CookieJar) -> Answer<Option<(Client, String)>> {
    let Some(cookie) = cookies.get(session_cookie(&app.settings, String::new()).name()) else { return Ok(None) };
    Ok(app.authenticator.session(cookie.value()).await?.map(|client| (client, cookie.value().to_owned())))
}

pub async fn require_session(State(app): State<App>, cookies: CookieJar, request: Request, next: Next) -> Answer {
    let is_sending = !matches!(*request.method(), Method::GET | Method::HEAD);
    let is_stream = matches!(request.uri().path(), "/live" | "/unread");
    let Some((client, secret)) = session(&app, &cookies).await? else {
        if is_stream {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "Sign in first."));
        }
        return Ok(to_sign_in(&request, is_sending));
    };

    // A live page's own fetch must not use up what is meant for the page that is about to open.
    let is_background = request.headers().contains_key("baton-refresh") || is_stream;
    let visitor = Visitor {
        id: client.person_id()?,
        principal: client.principal().await,
        session: secret,
        clock: Clock { now: client.now(), zone: cookies.get(ZONE_COOKIE).and_then(|zone| zone.value().parse().ok()) },
        uri: request.uri().clone(),
        is_sending,
        flash: Flash::of(&cookies).filter(|_| !is_sending && !is_background),
        client,
    };
    let back = is_sending.then(|| errors::form_page(request.headers(), request.uri()));
    let checked = if is_sending { with_token_checked(request, &visitor.session).await } else { Ok(request) };
    let response = match checked {
        Ok(mut request) => {
            request.extensions_mut().insert(visitor.clone());
            next.run(request).await
        }
        Err(problem) => problem.into_response(),
    };
    let response = errors::framed(&visitor, back, response).await;
    Ok(match visitor.flash {
        // A redirect shows nothing, and passes it on.
        Some(_) if !response.status().is_redirection() => (Flash::forget(cookies), response).into_response(),
        _ => response,
    })
}

/// Signing in leads back to the same page. Whoever sent a form is told that it did nothing, before and after.
fn to_sign_in(request: &Request, is_sending: bool) -> Response {
    let uri = request.uri();
    let target = match is_sending {
        true => errors::form_page(request.headers(), uri),
        false => uri.path_and_query().map_or("/", |target| target.as_str()).to_owned(),
    };
    let path = format!("/sign-in{}", query_with("", "next", &target));
    let undone = match uri.path().rsplit('/').next() {
        _ if !is_sending || request.headers().contains_key(TOKEN_HEADER) => None,
        Some("sign-out") => None,
        Some("decision") => Some("decided"),
        Some("messages") => Some("sent"),
        _ => Some("changed"),
    };
    match undone {
        Some(undone) => warn(&path, &format!("You had been signed out, so nothing was {undone}.")),
        None => Redirect::to(&path).into_response(),
    }
}

pub fn form_field(body: &[u8], wanted: &str) -> Option<String> {
    form_urlencoded::parse(body).find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}

async fn with_token_checked(request: Request, session: &str) -> Answer<Request> {
    let (request, body) = read_form(request).await?;
    let in_form = form_field(&body, "csrf");
    let in_header = request.headers().get(TOKEN_HEADER).map(|token| token.as_bytes());
    if !in_header.or(in_form.as_deref().map(str::as_bytes)).is_some_and(|token| security::is_csrf_token(token, session))
    {
        let detail = "This page is out of date, so nothing was done. Reload it and try again.";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    Ok(request)
}

pub async fn require_admin(request: Request, next: Next) -> Answer {
    match request.extensions().get::<Visitor>() {
        Some(visitor) if visitor.principal.admin => Ok(next.run(request).await),
        _ => Err(Problem::new(StatusCode::FORBIDDEN, "This page is for admins.")),
    }
}
