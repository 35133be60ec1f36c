//! The part of Stripe's API that makes refunds: forms in, JSON out, idempotency keys, and signed webhooks.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    baton::{Api, Reply},
    model::serve,
};

pub const KEY: &str = "sk_test_51FakeKeyForTheTests";
pub const WEBHOOK_SECRET: &str = "whsec_fakeSecretForTheTests";

pub struct FakeStripe {
    pub url: String,
    account: Arc<Mutex<Account>>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Account {
    /// The cents that can still be refunded, by payment.
    payments: HashMap<String, u64>,
    /// With their idempotency keys and requests.
    refunds: Vec<(Option<String>, String, Value)>,
    loses_answer: bool,
}

impl FakeStripe {
    pub fn with_payment(id: &str, cents: u64) -> Self {
        let account = Arc::new(Mutex::new(Account { payments: [(id.to_owned(), cents)].into(), ..Account::default() }));
        let (url, server) = serve(Router::new().route("/v1/refunds", post(create_refund)).with_state(account.clone()));
        Self { url, account, _server: server }
    }

    pub fn refunds(&self) -> Vec<Value> {
        self.account.lock().refunds.iter().map(|(.., refund)| refund.clone()).collect()
    }

    /// The next refund is made, and a gateway on the way answers 504.
    pub fn lose_next_answer(&self) {
        self.account.lock().loses_answer = true;
    }

    /// Posts the event `refund.updated` to `path`, and gives the status of the answer.
    pub async fn update(&self, baton: &Api, path: &str, mut refund: Value, status: &str) -> u16 {
        refund["status"] = status.into();
        let (id, now) = (format!("evt_{}", uuid::Uuid::new_v4().simple()), chrono::Utc::now().timestamp());
        let data = json!({ "object": refund, "previous_attributes": { "status": "pending" } });
        let event = json!({ "id": id, "object": "event", "created": now, "type": "refund.updated", "data": data });
        let body = format!("{event:#}");
        let signer = Hmac::<sha2::Sha256>::new_from_slice(WEBHOOK_SECRET.as_bytes()).unwrap();
        let signature = hex::encode(signer.chain_update(format!("{now}.{body}")).finalize().into_bytes());
        let request = baton.request(Method::POST, path).header("content-type", "application/json; charset=utf-8");
        Reply::to(request.header("stripe-signature", format!("t={now},v1={signature},v0=00")).body(body)).await.status
    }
}

type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

async fn create_refund(State(account): State<Arc<Mutex<Account>>>, headers: HeaderMap, body: String) -> Answer {
    let refuse = |status, message: &str| {
        (status, Json(json!({ "error": { "type": "invalid_request_error", "message": message } })))
    };
    let (invalid, mut account) = (|message: &str| refuse(StatusCode::BAD_REQUEST, message), account.lock());
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let key = header("idempotency-key");
    if header("authorization") != Some(format!("Bearer {KEY}")) {
        return Err(refuse(StatusCode::UNAUTHORIZED, "Invalid API Key provided"));
    } else if header("content-type").as_deref() != Some("application/x-www-form-urlencoded") {
        return Err(invalid(
            "Invalid request (check that your POST content type is application/x-www-form-urlencoded)",
        ));
    } else if let Some((_, earlier, refund)) = account.refunds.iter().find(|it| key.is_some() && it.0 == key) {
        return (*earlier == body)
            .then(|| Json(refund.clone()))
            .ok_or_else(|| invalid("This key was used with other parameters"));
    }
    let id = format!("re_{}", account.refunds.len() + 1);
    let mut refund = json!({ "id": id, "object": "refund", "currency": "usd", "status": "pending", "metadata": {} });
    for (name, value) in url::form_urlencoded::parse(body.as_bytes()) {
        match (&*name, name.strip_prefix("metadata[").and_then(|rest| rest.strip_suffix(']'))) {
            (_, Some(key)) => refund["metadata"][key] = value.into(),
            ("amount", _) => {
                refund["amount"] =
                    value.parse::<u64>().map_err(|_| invalid(&format!("Invalid integer: {value}")))?.into()
            }
            ("payment_intent" | "reason", _) => refund[&*name] = value.into(),
            _ => return Err(invalid(&format!("Received unknown parameter: {name}"))),
        }
    }
    let left = refund["payment_intent"].as_str().and_then(|id| account.payments.get_mut(id));
    let left = left.ok_or_else(|| invalid("No such payment_intent"))?;
    *left = left
        .checked_sub(refund["amount"].as_u64().unwrap_or(*left))
        .ok_or_else(|| invalid("Refund amount is greater than unrefunded amount on charge"))?;
    account.refunds.push((key, body, refund.clone()));
    if std::mem::take(&mut account.loses_answer) {
        Err(refuse(StatusCode::GATEWAY_TIMEOUT, ""))
    } else {
        Ok(Json(refund))
    }
}
