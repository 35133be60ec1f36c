//! A replay's report, as one page that needs nothing beside it.

use askama::Template;
use baton_engine::replay::{Change, Report, Verdict};

use crate::assets;

#[derive(Template)]
#[template(path = "replay.html")]
struct ReplayPage<'a> {
    report: &'a Report,
    styles: &'a str,
}

pub fn replay_page(report: &Report) -> askama::Result<String> {
    ReplayPage { report, styles: assets::text("app.css").unwrap_or_default() }.render()
}
