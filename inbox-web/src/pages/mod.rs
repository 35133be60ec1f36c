//! The inbox's pages. They are plain forms and links; scripts only make them quicker.

mod audit;
mod contacts;
mod conversations;
mod errors;
pub(crate) mod flash;
pub(crate) mod frame;
mod knowledge;
mod live;
mod overview;
mod paging;
mod people;
mod problems;
mod repeats;
mod runs;
mod saved_replies;
mod sign_in;
mod steps;
mod tasks;
mod timeline;
mod try_it;
mod upgrade;
pub(crate) mod visitor;

use askama::Template;
use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, Uri},
    middleware::{self, Next},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};

pub use self::live::Presence;
use crate::{
    App, assets,
    problem::{Answer, Problem, catch_panic},
    security,
};

/// `editor` is served to admins, beside their other pages.
pub fn routes(app: &App, editor: Router<App>) -> Router<App> {
    let once = middleware::from_fn_with_state(repeats::Recent::default(), repeats::act_once);
    let for_admins = Router::new()
        .merge(overview::routes())
        .merge(runs::routes())
        .merge(steps::routes())
        .merge(upgrade::routes())
        .merge(problems::routes())
        .merge(people::admin_routes())
        .merge(audit::routes())
        .merge(try_it::routes())
        .merge(editor)
        .route_layer(middleware::from_fn(visitor::require_admin));
    let signed_in = for_admins
        .route("/", get(async || Redirect::to("/tasks")))
        .merge(tasks::routes())
        .merge(conversations::routes())
        .merge(contacts::routes())
        .merge(saved_replies::routes())
        .merge(knowledge::routes())
        .merge(people::own_routes())
        .merge(live::routes())
        .merge(sign_in::signed_in_routes())
        .route_layer(once.clone())
        .route_layer(middleware::from_fn_with_state(app.clone(), visitor::require_session));
    signed_in
        .merge(sign_in::routes().route_layer(once))
        .route("/static/{version}/{name}", get(assets::serve))
        .method_not_allowed_fallback(errors::wrong_method)
        .fallback(no_such_route)
        // Inside the guard, which shows the problem as a page.
        .layer(middleware::from_fn(catch_panic))
        .layer(middleware::from_fn_with_state(app.clone(), guard))
}

async fn no_such_route(uri: Uri) -> Problem {
    match uri.path().starts_with("/api/") {
        true => Problem::new(
            StatusCode::NOT_FOUND,
            "There is nothing at this address. /api/v1/openapi.json lists the routes.",
        ),
        false => Problem::not_found(),
    }
}

/// Refuses what another site made a browser send, and shows any problem as a page.
async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let is_api = ["/api/", "/hooks/"].iter().any(|prefix| request.uri().path().starts_with(prefix));
    let mut response =
        if !request.method().is_safe() && security::is_cross_site(request.headers(), &app.settings.base_url()) {
            Problem::new(StatusCode::FORBIDDEN, "This form was sent from another site.").into_response()
        } else {
            next.run(request).await
        };
    let Some(problem) = response.extensions_mut().remove::<Problem>().filter(|_| !is_api) else { return response };
    errors::bare(&problem)
}

pub(crate) fn render(page: &impl Template) -> Answer {
    Ok(Html(page.render().map_err(Problem::internal)?).into_response())
}

/// A form again, with the status of what was wrong with it, if anything was.
pub(crate) fn render_refused(page: &impl Template, problem: Option<&Problem>) -> Answer {
    Ok((problem.map_or(StatusCode::OK, Problem::status), render(page)?).into_response())
}
