//! Taking in a webhook: an event from outside that must bear a signature.

mod payload;
mod signature;

use std::sync::Arc;

use baton_core::{
    Refusal,
    ids::{self, EventId},
    pipeline::{Bundle, Catalog, Trigger, WebhookTrigger},
};
use hmac::Mac;
use http::{HeaderMap, HeaderValue};
use serde_json::Value;

use self::signature::{GITHUB_HEADER, GITHUB_PREFIX, Scheme, Signature, header};
use crate::{error::Result, events::delivery::inputs_from, runtime::Authenticator};

/// Where a sender that signs no id puts the one that a redelivery repeats, in the order tried.
const DELIVERY_HEADERS: [&str; 6] = [
    "x-github-delivery",
    "x-shopify-webhook-id",
    "shopify-webhook-id",
    "x-delivery-id",
    "webhook-id",
    "idempotency-key",
];

/// A request to `POST /hooks/NAME`.
pub struct Webhook<'a> {
    pub name: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

impl Authenticator {
    /// Refuses a request that is invalid whatever its body, so that its body need not be read.
    pub fn check_webhook_head(&self, name: &str, headers: &HeaderMap) -> Result<()> {
        triggers_named(&self.engine.catalog(), name)?;
        Signature::all_in(headers, self.engine.clock.now())?;
        Ok(())
    }

    /// A delivery that is repeated under the same id is taken once.
    pub async fn receive_webhook(&self, webhook: Webhook<'_>) -> Result<EventId> {
        let (catalog, settings) = (self.engine.catalog(), self.engine.settings());
        let named = triggers_named(&catalog, webhook.name)?;
        let signatures = Signature::all_in(webhook.headers, self.engine.clock.now())?;
        let signed = named.into_iter().filter_map(|(bundle, trigger)| {
            let secret = settings.secrets.get(&trigger.secret)?;
            Some((bundle, trigger, signatures.iter().find(|it| it.signs(webhook.body, secret))?.scheme))
        });
        let mut signed: Vec<_> = signed.collect();
        let Some(&(.., scheme)) = signed.first() else {
            return Err(Refusal::BadSignature("The signature does not match the body and the webhook's secret.").into());
        };
        signed.retain(|(_, trigger, _)| trigger.start != Some(false));
        let kind_of =
            |name: &str| signed.iter().find_map(|(bundle, ..)| Some(bundle.root().header.inputs.get(name)?.key.kind));
        let payload = payload::read(webhook.headers, webhook.body, kind_of)?.into();
        for (bundle, ..) in &signed {
            bundle.root().check_inputs(&inputs_from(bundle, &payload)?, "webhook").map_err(Refusal::Fields)?;
        }
        let signed_for = signed.iter().map(|(bundle, ..)| bundle.root().name.clone()).collect();
        let id = webhook.delivery(scheme, &payload).map(|delivery| ids::derive(&["webhook", webhook.name, delivery]));
        self.engine.store_event(id, webhook.name, payload, signed_for).await
    }
}

fn triggers_named<'a>(catalog: &'a Catalog, name: &str) -> Result<Vec<(&'a Arc<Bundle>, &'a WebhookTrigger)>> {
    let named = catalog.triggers().filter_map(|(bundle, trigger)| match trigger {
        Trigger::Webhook(trigger) if trigger.name == name => Some((bundle, trigger)),
        _ => None,
    });
    Some(named.collect::<Vec<_>>()).filter(|named| !named.is_empty()).ok_or_else(|| Refusal::no_such("webhook").into())
}

impl<'a> Webhook<'a> {
    /// The headers with which GitHub would sign `body`.
    pub fn sign(secret: &str, body: &[u8]) -> HeaderMap {
        let digest = hex::encode(signature::mac(secret.as_bytes()).chain_update(body).finalize().into_bytes());
        let mut headers = HeaderMap::new();
        headers.insert(GITHUB_HEADER, HeaderValue::try_from(format!("{GITHUB_PREFIX}{digest}")).expect("ASCII"));
        headers
    }

    /// An id that is signed comes first, so that a copy of the request cannot pass for a new one.
    fn delivery(&self, scheme: Scheme<'a>, payload: &'a Value) -> Option<&'a str> {
        let signed = match scheme {
            Scheme::Standard { id, .. } => Some(id),
            Scheme::Stripe { .. } => payload["id"].as_str(),
            Scheme::GitHub | Scheme::Shopify => None,
        };
        signed.or_else(|| DELIVERY_HEADERS.iter().find_map(|name| header(self.headers, name)))
    }
}
