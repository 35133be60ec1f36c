//! Taking in a webhook: an event from outside that must bear a signature.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Map;
use sha2::Sha256;

use super::{Engine, events::inputs_from};
use crate::{
    error::{Refusal, Result},
    ids::{self, EventId},
    json, limits,
    pipeline::Trigger,
};

const SIGNATURE_PREFIX: &str = "sha256=";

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
        let payload: Map<_, _> = json::parse(&String::from_utf8_lossy(webhook.body))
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
}

impl Webhook<'_> {
    /// The `X-Hub-Signature-256` that a sender gives.
    pub fn sign(secret: &str, body: &[u8]) -> String {
        format!("{SIGNATURE_PREFIX}{}", hex::encode(mac(secret, body).finalize().into_bytes()))
    }

    fn is_signed_with(&self, secret: &str) -> bool {
        let signature = self.signature.and_then(|it| hex::decode(it.trim().strip_prefix(SIGNATURE_PREFIX)?).ok());
        // Anybody could sign with a secret that is empty because its variable is.
        !secret.is_empty() && signature.is_some_and(|signature| mac(secret, self.body).verify_slice(&signature).is_ok())
    }
}

fn mac(secret: &str, body: &[u8]) -> Hmac<Sha256> {
    Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length").chain_update(body)
}
