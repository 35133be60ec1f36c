//! Events, from admins and from signed webhooks.

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
};
use baton_core::ids::EventId;
use baton_engine::webhooks::Webhook;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{caller::Admin, header};
use crate::{
    App, BODY_BYTES,
    extract::{JsonBody, Path, anonymous_body},
    problem::Answer,
};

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
async fn emit_event(Admin(client): Admin, headers: HeaderMap, JsonBody(new): JsonBody<NewEvent>) -> Answer<Accepted> {
    let key = header(&headers, "idempotency-key")?;
    let id = client.emit_event(&new.name, new.payload.unwrap_or_default(), key).await?;
    Ok((StatusCode::ACCEPTED, Json(StoredEvent { id })))
}

/// Deliver a webhook
///
/// It needs no token: the body is signed with the secret that the pipeline's trigger names, in the manner of GitHub,
/// Stripe, Shopify or Standard Webhooks.
#[utoipa::path(post, path = "/hooks/{name}", tag = "events", security(()), request_body = Object,
    params(
        ("name" = String, Path),
        ("X-Hub-Signature-256" = Option<String>, Header, description = "`sha256=` and the body's HMAC-SHA256, in hex"),
        ("Stripe-Signature" = Option<String>, Header),
        ("X-Shopify-Hmac-Sha256" = Option<String>, Header),
        ("Webhook-Signature" = Option<String>, Header, description = "With `Webhook-Id` and `Webhook-Timestamp`"),
        ("X-GitHub-Delivery" = Option<String>, Header,
            description = "A repeat changes nothing. `X-Delivery-Id`, `Webhook-Id` or `Idempotency-Key` will do too"),
    ),
    responses((status = 202, description = "Stored; runs hear it next", body = StoredEvent)))]
async fn receive_webhook(State(app): State<App>, Path(name): Path<String>, mut request: Request) -> Answer<Accepted> {
    app.authenticator.check_webhook_head(&name, request.headers())?;
    let body = anonymous_body(&mut request, BODY_BYTES).await?;
    let id =
        app.authenticator.receive_webhook(Webhook { name: &name, headers: request.headers(), body: &body }).await?;
    Ok((StatusCode::ACCEPTED, Json(StoredEvent { id })))
}
