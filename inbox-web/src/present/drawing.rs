//! A run's pipeline as a picture.

use askama::filters::Safe;
use baton_authoring::graph::{self, Layout, Progress};
use baton_core::machine::RunView;
use baton_engine::Engine;

/// The pipeline, with the way that `run` has taken. A page is of use without it, so nothing that goes wrong here is
/// an error.
pub async fn drawing(engine: &Engine, run: &RunView) -> Option<Safe<String>> {
    let (pipeline, path) = tokio::try_join!(engine.pinned_pipeline(run.id), engine.path(run.id)).ok()?;
    let (pipeline, status) = (pipeline?, run.status);
    let draw = move || graph::svg(&Layout::of(&pipeline), Progress::new(&pipeline, &path, status));
    tokio::task::spawn_blocking(draw).await.ok().map(Safe)
}
