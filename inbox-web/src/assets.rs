//! Styles and scripts, compiled into the binary and served under a path that changes when they do.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use axum::{
    extract::Path,
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};

macro_rules! joined {
    ($($path:literal),+) => { concat!($(include_str!(concat!("../../templates/static/", $path))),+) };
}

const FILES: &[(&str, &str)] = &[
    (
        "app.css",
        joined!(
            "styles/base.css",
            "styles/controls.css",
            "styles/shell.css",
            "styles/tasks.css",
            "styles/timeline.css",
            "styles/pages.css"
        ),
    ),
    ("icon.svg", joined!("icon.svg")),
    ("app.js", joined!("scripts/app.js")),
    ("composer.js", joined!("scripts/composer.js")),
    ("dom.js", joined!("scripts/dom.js")),
    ("drafts.js", joined!("scripts/drafts.js")),
    ("editor.css", joined!("styles/editor.css")),
    ("editor.js", joined!("scripts/editor.js")),
    ("editor-canvas.js", joined!("scripts/editor-canvas.js")),
    ("editor-dialog.js", joined!("scripts/editor-dialog.js")),
    ("editor-panel.js", joined!("scripts/editor-panel.js")),
    ("editor-queue.js", joined!("scripts/editor-queue.js")),
    ("editor-server.js", joined!("scripts/editor-server.js")),
    ("editor-session.js", joined!("scripts/editor-session.js")),
    ("editor-source.js", joined!("scripts/editor-source.js")),
    ("editor-trial.js", joined!("scripts/editor-trial.js")),
    ("keys.js", joined!("scripts/keys.js")),
    ("live.js", joined!("scripts/live.js")),
    ("page.js", joined!("scripts/page.js")),
    ("presses.js", joined!("scripts/presses.js")),
    ("unread.js", joined!("scripts/unread.js")),
    ("suggestion.js", joined!("scripts/suggestion.js")),
    ("uploads.js", joined!("scripts/uploads.js")),
    ("regions.js", joined!("scripts/regions.js")),
];

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    format!("{:x}", hasher.finish())
});

pub fn url(name: &str) -> String {
    format!("/static/{}/{name}", *VERSION)
}

pub fn text(name: &str) -> Option<&'static str> {
    FILES.iter().find(|(file, _)| *file == name).map(|(_, text)| *text)
}

pub async fn serve(Path((version, name)): Path<(String, String)>) -> Response {
    let Some(text) = text(&name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    // During an upgrade, a page from a newer process may ask an older one, whose answer must not be kept.
    let cache = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, cache)], text).into_response()
}
