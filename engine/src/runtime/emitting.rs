//! Taking in events from outside: from the API, and as signed webhooks.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Map, Value};
use sha2::Sha256;
use uuid::Uuid;

use super::{Engine, events::inputs_from};
use crate::{
    error::{Refusal, Result},
    ids::{self, EventId},
    limits,
    machine::Event,
    nodes::{event_payload, valid_event_name},
    pipeline::Trigger,
    store::events,
};

/// A request to `POST /hooks/NAME`.
pub struct Webhook<'a> {
    pub name: &'a str,
    /// The header `X-Hub-Signature-256`.
    pub signature: Option<&'a str>,
    /// A delivery that is repeated under the same id is taken once.
    pub delivery: Option<&'a str>,
    pub body: &'a [u8],
}

impl Engine {
    /// Stores an event. Repeating it with the same `idempotency_key` changes nothing.
    pub async fn emit_event(
        &self,
        name: &str,
        payload: Map<String, Value>,
        idempotency_key: Option<&str>,
    ) -> Result<EventId> {
        let id = idempotency_key.map(|key| ids::derive(&["event", name, key]));
        self.store_event(id, name, payload.into(), Vec::new()).await
    }

    pub async fn receive_webhook(&self, webhook: Webhook<'_>) -> Result<EventId> {
        let (catalog, settings) = (self.catalog(), self.settings());
        let named = catalog.triggers().filter_map(|(bundle, trigger)| match trigger {
            Trigger::Webhook(trigger) if trigger.name == webhook.name => Some((bundle, trigger)),
            _ => None,
        });
        let mut named: Vec<_> = named.collect();
        if named.is_empty() {
            return Err(Refusal::no_such("webhook").into());
        }
        named.retain(|(_, trigger)| {
            settings.secrets.get(&trigger.secret).is_some_and(|secret| webhook.is_signed_with(secret))
        });
        if named.is_empty() {
            return Err(Refusal::BadSignature.into());
        }
        if webhook.body.len() > limits::EVENT_BYTES {
            return Err(Refusal::Invalid(format!("The body is larger than {} MiB.", limits::EVENT_BYTES >> 20)).into());
        }
        let payload: Map<_, _> = serde_json::from_slice(webhook.body)
            .map_err(|error| Refusal::Invalid(format!("The body must be a JSON object: {error}.")))?;
        let payload = payload.into();
        named.retain(|(_, trigger)| trigger.start != Some(false));
        for (bundle, _) in &named {
            inputs_from(bundle, &payload)?;
        }
        let signed_for = named.iter().map(|(bundle, _)| bundle.root().name.clone()).collect();
        let id = webhook.delivery.map(|delivery| ids::derive(&["webhook", webhook.name, delivery]));
        self.store_event(id, webhook.name, payload, signed_for).await
    }

    async fn store_event(
        &self,
        id: Option<Uuid>,
        name: &str,
        payload: Value,
        signed_for: Vec<String>,
    ) -> Result<EventId> {
        let invalid = |reason| Refusal::Invalid(format!("The event is refused: {reason}."));
        let event = Event {
            id: id.map_or_else(EventId::fresh, EventId),
            name: valid_event_name(name.to_owned()).map_err(invalid)?,
            payload: event_payload(payload).map_err(invalid)?,
            emitted_at: self.clock.now(),
            origin: None,
            requester: None,
            depth: 0,
            signed_for,
        };
        events::insert(&self.pool, &event).await?;
        self.events.set(event.emitted_at);
        Ok(event.id)
    }
}

impl Webhook<'_> {
    fn is_signed_with(&self, secret: &str) -> bool {
        let signature = self.signature.and_then(|header| hex::decode(header.trim().strip_prefix("sha256=")?).ok());
        // Anybody could sign with a secret that is empty because its variable is.
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok().filter(|_| !secret.is_empty());
        mac.zip(signature).is_some_and(|(mac, signature)| mac.chain_update(self.body).verify_slice(&signature).is_ok())
    }
}
