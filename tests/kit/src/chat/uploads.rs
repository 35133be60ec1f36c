//! A request's body, which is JSON unless it has files.

use axum::{
    Json,
    extract::{FromRequest, Multipart, Request},
    http::header::CONTENT_TYPE,
};
use bytes::Bytes;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    pub media_type: String,
    pub bytes: Bytes,
}

/// Discord puts the JSON in the part `payload_json`, and Telegram has a part for each field.
pub(crate) async fn read_body(request: Request) -> (Value, Vec<File>) {
    if !request.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"multipart/")) {
        return (Json::from_request(request, &()).await.map(|Json(body)| body).unwrap_or_default(), Vec::new());
    }
    let (mut body, mut files) = (Value::Null, Vec::new());
    let mut parts = Multipart::from_request(request, &()).await.expect("a boundary");
    while let Ok(Some(part)) = parts.next_field().await {
        let [field, name, media_type] =
            [part.name(), part.file_name(), part.content_type()].map(|it| it.unwrap_or_default().to_owned());
        let Ok(bytes) = part.bytes().await else { return (Value::Null, Vec::new()) };
        let value = || serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        match &*field {
            _ if !name.is_empty() => files.push(File { name, media_type, bytes }),
            "payload_json" => body = value(),
            _ => body[field] = value(),
        }
    }
    (body, files)
}
