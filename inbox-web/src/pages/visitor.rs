//! Who is looking. Every page behind the sign-in passes through here, and every form is checked here.

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, Request, State},
    http::{Method, StatusCode, Uri, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use baton_engine::{
    PersonId,
    inbox::By,
    people::{Actor, Standing, Surface},
};
use url::form_urlencoded;

use crate::{
    App, WebSettings,
    extract::RawBody,
    present::clock::Clock,
    problem::{Answer, Problem},
    security,
};

/// Set by the page's script.
const ZONE_COOKIE: &str = "baton_zone";
/// What to say on the page after a redirect.
const FLASH_COOKIE: &str = "baton_flash";

#[derive(Clone)]
pub struct Visitor {
    pub id: PersonId,
    pub standing: Standing,
    pub session: String,
    pub clock: Clock,
    pub uri: Uri,
    pub flash: Option<String>,
}

impl Visitor {
    pub fn actor(&self) -> Actor {
        Actor::person(self.id, Surface::Web)
    }

    pub fn by(&self) -> By {
        By::Person(self.id, Surface::Web)
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        parts.extensions.remove().ok_or_else(|| Problem::internal("a page is not behind the sign-in"))
    }
}

/// Behind TLS, the prefix keeps a neighbouring subdomain from planting a session of its own.
pub fn session_cookie(settings: &WebSettings, secret: String) -> Cookie<'static> {
    let secure = settings.public_url.as_ref().is_some_and(|url| url.scheme() == "https");
    let name = if secure { "__Host-baton_session" } else { "baton_session" };
    // Lax, so that a link on a card opens signed in.
    Cookie::build((name, secret)).path("/").http_only(true).secure(secure).same_site(SameSite::Lax).build()
}

/// Goes to `path`, and says `words` there.
pub fn done(path: &str, words: &str) -> Response {
    let flash = Cookie::build((FLASH_COOKIE, words.to_owned())).path("/").http_only(true).same_site(SameSite::Strict);
    (CookieJar::new().add(flash), Redirect::to(path)).into_response()
}

pub async fn require_session(State(app): State<App>, cookies: CookieJar, request: Request, next: Next) -> Answer {
    let cookie = |name: &str| cookies.get(name).map(|cookie| cookie.value().to_owned());
    let secret = cookie(session_cookie(&app.settings, String::new()).name()).unwrap_or_default();
    let session = if secret.is_empty() { None } else { app.engine.session(&secret).await? };
    let is_reading = matches!(*request.method(), Method::GET | Method::HEAD);
    let is_stream = request.uri().path() == "/live";
    let Some(session) = session else {
        if is_stream {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "Sign in first."));
        }
        let target = request.uri().path_and_query().filter(|_| is_reading).map_or("/", |target| target.as_str());
        let target: String = form_urlencoded::byte_serialize(target.as_bytes()).collect();
        return Ok(Redirect::to(&format!("/sign-in?next={target}")).into_response());
    };
    let mut request = if is_reading { request } else { with_token_checked(request, &secret).await? };

    // A live page's own fetch must not use up what is meant for the page that is about to open.
    let is_background = request.headers().contains_key("baton-refresh") || is_stream;
    let flash = cookie(FLASH_COOKIE).filter(|_| is_reading && !is_background);
    let visitor = Visitor {
        id: session.person_id,
        standing: app.engine.standing(&Actor::person(session.person_id, Surface::Web)).await,
        session: secret,
        clock: Clock { now: app.engine.clock().now(), zone: cookie(ZONE_COOKIE).and_then(|zone| zone.parse().ok()) },
        uri: request.uri().clone(),
        flash: flash.clone(),
    };
    request.extensions_mut().insert(visitor);
    let response = next.run(request).await;
    Ok(match flash {
        Some(_) => (cookies.remove(Cookie::build(FLASH_COOKIE).path("/")), response).into_response(),
        None => response,
    })
}

/// The token is the form's field `csrf`, or for a script the header `X-CSRF-Token`.
async fn with_token_checked(request: Request, session: &str) -> Answer<Request> {
    let (parts, body) = request.into_parts();
    let RawBody(body) = RawBody::from_request(Request::from_parts(parts.clone(), body), &()).await?;
    let in_form = form_urlencoded::parse(&body).find(|(name, _)| name == "csrf").map(|(_, token)| token);
    let offered =
        parts.headers.get("x-csrf-token").map(|token| token.as_bytes()).or(in_form.as_deref().map(str::as_bytes));
    if !offered.is_some_and(|offered| security::is_csrf_token(offered, session)) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "This page is out of date. Reload it and try again."));
    }
    Ok(Request::from_parts(parts, Body::from(body.clone())))
}

pub async fn require_admin(request: Request, next: Next) -> Answer {
    match request.extensions().get::<Visitor>() {
        Some(visitor) if visitor.standing.admin => Ok(next.run(request).await),
        _ => Err(Problem::new(StatusCode::FORBIDDEN, "This page is for admins.")),
    }
}
