//! Baton's web inbox and HTTP API: thin handlers over the engine.
//!
//! It never holds the engine itself. A session or a token gives a `Client`, which checks every call.

mod api;
mod assets;
mod download;
mod editor;
mod extract;
mod pages;
mod present;
mod problem;
mod security;
mod server;
mod settings;
mod test_runner;

use std::{ops::Deref, sync::Arc};

use axum::{Router, extract::DefaultBodyLimit, middleware};
use baton_engine::{Authenticator, pipelines::PipelineFolder};
use tokio_util::sync::CancellationToken;

pub use self::{
    present::replay::replay_page,
    security::bearer_token,
    server::serve,
    settings::WebSettings,
    test_runner::{DraftedTest, TestRunner},
};

/// A request is held in memory whole. This leaves room for the largest event or message, with its escapes.
const BODY_BYTES: usize = 2 << 20;

#[derive(Clone)]
struct App(Arc<Shared>);

struct Shared {
    authenticator: Authenticator,
    settings: WebSettings,
    pipelines: PipelineFolder,
    tests: TestRunner,
    presence: pages::Presence,
    shutdown: CancellationToken,
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// The routes for [`serve`]. `shutdown` ends the streams of live pages, which never end by themselves.
pub fn router(
    authenticator: Authenticator,
    settings: WebSettings,
    pipelines: PipelineFolder,
    tests: TestRunner,
    shutdown: CancellationToken,
) -> Router {
    let app = App(Arc::new(Shared {
        authenticator,
        settings,
        pipelines,
        tests,
        presence: pages::Presence::default(),
        shutdown,
    }));
    pages::routes(&app, editor::routes())
        .merge(api::routes())
        .layer(middleware::from_fn(problem::catch_panic))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(middleware::map_response(security::add_headers))
        .with_state(app)
}
