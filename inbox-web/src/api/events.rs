//! Events, from admins and from signed webhooks.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use baton_engine::{EventId, Webhook};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{caller::Admin, header};
use crate::{
    App,
    extract::{JsonBody, Path, RawBody},
    problem::Answer,
};

/// Where senders put the id that a redelivery repeats, in the order tried.
const DELIVERY_HEADERS: [&str; 4] = ["x-github-delivery", "x-delivery-id", "webhook-id", "idempotency-key"];

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(emit_event)).routes(routes!(receive_webhook))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewEvent {
    name: String,
    #[schema(value_type = Option<Object>)]
    payload: Option<Map<String, Value>>,
}

#[derive(Serialize, ToSchema)]
struct StoredEvent {
    id: EventId,
}

type Accepted = (StatusCode, Json<StoredEvent>);

/// Emit an event
#[utoipa::path(post, path = "/api/v1/events", tag = "events", request_body = NewEvent,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing")),
    responses((status = 202, description = "Stored; runs hear it next", body = StoredEvent)))]
async fn emit_event(
    State(app): State<App>,
    _: Admin,
    headers: HeaderMap,
    JsonBody(new): JsonBody<NewEvent>,
) -> Answer<Accepted> {
    let key = header(&headers, "idempotency-key")?;
    let id = app.engine.emit_event(&new.name, new.payload.unwrap_or_default(), key).await?;
    Ok((StatusCode::ACCEPTED, Json(StoredEvent { id })))
}

/// Deliver a webhook
///
/// It needs no token: the body is signed with the secret that the pipeline's trigger names.
#[utoipa::path(post, path = "/hooks/{name}", tag = "events", security(()), request_body = Object,
    params(
        ("name" = String, Path),
        ("X-Hub-Signature-256" = String, Header, description = "`sha256=` and the body's HMAC-SHA256, in hex"),
        ("X-GitHub-Delivery" = Option<String>, Header,
            description = "A repeat changes nothing. `X-Delivery-Id`, `Webhook-Id` or `Idempotency-Key` will do too"),
    ),
    responses((status = 202, description = "Stored; runs hear it next", body = StoredEvent)))]
async fn receive_webhook(
    State(app): State<App>,
    Path(name): Path<String>,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> Answer<Accepted> {
    let signature = header(&headers, "x-hub-signature-256")?;
    let delivery = DELIVERY_HEADERS.iter().find_map(|name| header(&headers, name).transpose()).transpose()?;
    let id = app.engine.receive_webhook(Webhook { name: &name, signature, delivery, body: &body }).await?;
    Ok((StatusCode::ACCEPTED, Json(StoredEvent { id })))
}
