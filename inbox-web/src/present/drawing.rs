//! A run's pipeline as a picture.

use askama::filters::Safe;
use baton_authoring::graph::{self, Layout, Progress};
use baton_engine::runs::RunGraph;

/// A page does without a picture that cannot be read or drawn.
pub async fn drawing(graph: baton_engine::Result<Option<RunGraph>>) -> Option<Safe<String>> {
    let RunGraph { pipeline, path, status } = graph.ok()??;
    let draw = move || graph::svg(&Layout::of(&pipeline), Progress::new(&pipeline, &path, status));
    tokio::task::spawn_blocking(draw).await.ok().map(Safe)
}
