//! How senders sign a webhook. All use HMAC-SHA256; they differ in the header, the key and what is signed with the body.

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD as BASE64};
use baton_core::Refusal;
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use sha2::Sha256;

pub(super) const GITHUB_HEADER: &str = "x-hub-signature-256";
pub(super) const GITHUB_PREFIX: &str = "sha256=";

/// How far a signed time may be from ours, as in Stripe's and Standard Webhooks' own libraries.
const MAX_AGE_SECONDS: u64 = 300;

#[derive(Clone, Copy)]
pub(super) enum Scheme<'a> {
    GitHub,
    Shopify,
    Stripe { time: &'a str },
    Standard { time: &'a str, id: &'a str },
}

pub(super) struct Signature<'a> {
    pub scheme: Scheme<'a>,
    /// Any may match: a sender that is changing its secret signs with both.
    digests: Vec<Vec<u8>>,
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok().map(str::trim).filter(|text| !text.is_empty())
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.trim_end_matches('=')).ok()
}

pub(super) fn mac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

impl<'a> Signature<'a> {
    /// The signatures that could be right, whatever the body. It fails if there is none.
    pub fn all_in(headers: &'a HeaderMap, now: DateTime<Utc>) -> Result<Vec<Self>, Refusal> {
        let found = [
            Self::github(headers),
            Self::shopify(headers),
            Self::stripe(headers),
            Self::standard(headers, ["webhook-id", "webhook-timestamp", "webhook-signature"]),
            // Svix, where the standard comes from, still sends its own names.
            Self::standard(headers, ["svix-id", "svix-timestamp", "svix-signature"]),
        ];
        let found = found.into_iter().flatten().filter(|it| it.digests.iter().any(|digest| digest.len() == 32));
        match found.partition::<Vec<_>, _>(|signature| signature.is_fresh(now)) {
            (fresh, _) if !fresh.is_empty() => Ok(fresh),
            (_, stale) if !stale.is_empty() => {
                Err(Refusal::BadSignature("The signature's time is more than 5 minutes from this server's clock."))
            }
            _ => Err(Refusal::BadSignature(
                "There is no well-formed signature in X-Hub-Signature-256, Stripe-Signature, X-Shopify-Hmac-Sha256, \
                 or Webhook-Signature with its Webhook-Id and Webhook-Timestamp.",
            )),
        }
    }

    fn github(headers: &HeaderMap) -> Option<Self> {
        let digest = hex::decode(header(headers, GITHUB_HEADER)?.strip_prefix(GITHUB_PREFIX)?).ok()?;
        Some(Self { scheme: Scheme::GitHub, digests: vec![digest] })
    }

    fn shopify(headers: &HeaderMap) -> Option<Self> {
        let digest = header(headers, "x-shopify-hmac-sha256").or(header(headers, "shopify-hmac-sha256"))?;
        Some(Self { scheme: Scheme::Shopify, digests: vec![from_base64(digest)?] })
    }

    /// `t=TIME,v1=HEX,v1=HEX`
    fn stripe(headers: &'a HeaderMap) -> Option<Self> {
        let parts = header(headers, "stripe-signature")?.split(',').map(str::trim);
        let time = parts.clone().find_map(|part| part.strip_prefix("t="))?;
        let digests = parts.filter_map(|part| hex::decode(part.strip_prefix("v1=")?).ok()).collect();
        Some(Self { scheme: Scheme::Stripe { time }, digests })
    }

    /// `v1,BASE64 v1,BASE64`
    fn standard(headers: &'a HeaderMap, names: [&str; 3]) -> Option<Self> {
        let [id, time, signatures] = names.map(|name| header(headers, name));
        let digests = signatures?.split(' ').filter_map(|part| from_base64(part.strip_prefix("v1,")?)).collect();
        Some(Self { scheme: Scheme::Standard { time: time?, id: id? }, digests })
    }

    fn is_fresh(&self, now: DateTime<Utc>) -> bool {
        match self.scheme {
            Scheme::GitHub | Scheme::Shopify => true,
            Scheme::Stripe { time } | Scheme::Standard { time, .. } => {
                time.parse().is_ok_and(|time: i64| time.abs_diff(now.timestamp()) <= MAX_AGE_SECONDS)
            }
        }
    }

    pub fn signs(&self, body: &[u8], secret: &str) -> bool {
        let (key, prefix) = match self.scheme {
            Scheme::GitHub | Scheme::Shopify => (secret.into(), String::new()),
            Scheme::Stripe { time } => (secret.into(), format!("{time}.")),
            Scheme::Standard { time, id } => (
                from_base64(secret.strip_prefix("whsec_").unwrap_or(secret)).unwrap_or_default(),
                format!("{id}.{time}."),
            ),
        };
        let expected = mac(&key).chain_update(prefix).chain_update(body);
        // Anybody could sign with a secret that is empty because its variable is.
        !key.is_empty() && self.digests.iter().any(|digest| expected.clone().verify_slice(digest).is_ok())
    }
}
