//! What supervisors and monitoring ask: `/healthz`, `/readyz` and `/metrics`.

use axum::{
    Json, Router,
    extract::State,
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_TYPE, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use baton_chat::status::AdapterState;
use baton_engine::{Engine, operations::DatabaseState};
use serde_json::json;

use crate::platforms;

#[derive(Clone)]
struct Probed {
    engine: Engine,
    chat: platforms::Status,
}

pub fn router(engine: &Engine, chat: platforms::Status) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(Probed { engine: engine.clone(), chat })
}

/// A platform that is down leaves Baton ready, because that is when people need the inbox most.
async fn readiness(State(probed): State<Probed>) -> Response {
    let (database, adapters) = (probed.engine.database_state().await, probed.chat.adapters());
    let (code, status) =
        match (database == DatabaseState::Connected, adapters.iter().all(|(_, state)| state.is_ready())) {
            (true, true) => (StatusCode::OK, "ready"),
            (true, false) => (StatusCode::OK, "degraded"),
            (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        };
    let mut body = json!({ "status": status, "database": database });
    for (platform, state) in adapters {
        // Anybody may ask, so the reason for a failure stays in the log.
        body[platform] =
            if matches!(state, AdapterState::Failed(_)) { "failed".into() } else { state.to_string().into() };
    }
    (code, Json(body)).into_response()
}

/// The figures say how busy a business is, and the port is often public, so they need an admin's token.
async fn metrics(State(probed): State<Probed>, headers: HeaderMap) -> Response {
    let engine = &probed.engine;
    let holder = match baton_inbox_web::bearer_token(&headers) {
        Some(token) => engine.authenticator().token(token).await.ok().flatten(),
        None => None,
    };
    if holder.is_none_or(|client| client.admin().is_err()) {
        let advice = "Send an admin's token, from `baton token create`, as `Authorization: Bearer TOKEN`.\n";
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    }
    let adapters = probed.chat.adapters().into_iter().map(|(platform, state)| (platform, state.is_ready()));
    let text = engine.metrics(adapters).await;
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response()
}
