//! The flow editor. The browser holds the text being edited and nothing else: it sends the text with each step, and
//! gets back the new text and the markup that shows it.

mod canvas;
mod files;
mod findings;
mod form;
mod panel;
mod picker;
mod testing;
mod trial;
mod view;

use askama::Template;
use axum::{
    Router,
    extract::FromRequestParts,
    http::request::Parts,
    routing::{get, post},
};
use baton_authoring::editing::Folder;

use crate::{
    App,
    pages::visitor::Visitor,
    present::counted,
    problem::{Answer, Problem},
};

/// For admins only, which whoever mounts them sees to.
pub fn routes() -> Router<App> {
    Router::new()
        .route("/pipelines", get(files::list))
        .route("/pipelines/new", get(files::new))
        .route("/pipelines/edit", get(files::open))
        .route("/pipelines/view", post(view::view))
        .route("/pipelines/review", post(files::review))
        .route("/pipelines/test", post(testing::run))
        .route("/runs/{id}/test", post(testing::draft))
        .route("/runs/{id}/test/save", post(testing::save))
        .route("/pipelines/save", post(files::save))
        .route("/pipelines/download", post(files::download))
        .route("/pipelines/try", post(trial::chat))
}

/// The folder of pipelines, with the roles and secrets as they are now.
#[derive(Clone)]
struct Pipelines(Folder);

impl FromRequestParts<App> for Pipelines {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let visitor = Visitor::from_request_parts(parts, app).await?;
        Ok(Self(visitor.client.open_folder(&app.pipelines)?))
    }
}

impl Pipelines {
    /// Reading, checking and laying out take too long for a thread that serves other requests.
    async fn with<T: Send + 'static>(self, work: impl FnOnce(Folder) -> Answer<T> + Send + 'static) -> Answer<T> {
        tokio::task::spawn_blocking(move || work(self.0)).await.map_err(Problem::internal)?
    }
}

fn markup(part: &impl Template) -> Answer<String> {
    part.render().map_err(Problem::internal)
}
