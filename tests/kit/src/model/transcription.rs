//! Transcription. A recording of this fake's is the words that it says, after `OggS`.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::HeaderMap,
    response::Response,
};
use serde_json::{Value, json};

use super::{MODEL, Script, rules};
use crate::chat::read_body;

const ENDINGS: [&str; 9] = ["flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm"];

pub(super) async fn transcribe(
    State(script): State<Arc<Script>>,
    headers: HeaderMap,
    request: Request,
) -> Result<Json<Value>, Response> {
    rules::authorize(&script.habits, &headers).map_err(|refusal| script.refuse(refusal))?;
    let (fields, files) = read_body(request).await;
    let is_named = |name: &str| name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending));
    let words = files
        .iter()
        .find(|file| is_named(&file.name) && fields["model"] == MODEL)
        .and_then(|file| file.bytes.strip_prefix(b"OggS"));
    let words = words.ok_or_else(|| script.refuse(rules::Refusal::invalid("Invalid file format.")))?;
    Ok(Json(json!({ "text": String::from_utf8_lossy(words) })))
}
