//! The request of an `http` node.

use baton_core::call::{Failure, HttpAnswer, HttpRequest};
use baton_expr::Template;
use baton_text::json;
use reqwest::{
    Method,
    header::{ACCEPT, HeaderValue},
};
use serde_json::Value;

use crate::{network, secrets::Secrets};

const IDEMPOTENCY_KEY: &str = "idempotency-key";

pub(super) async fn send(
    request: &HttpRequest,
    secrets: &Secrets,
    idempotency_key: String,
) -> Result<HttpAnswer, Failure> {
    let method: Method = request.method.parse().map_err(|_| Failure::permanent("the request has no valid method"))?;
    let declared = secrets.declared.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
    let (url, mut headers) = request.render(declared.collect())?;

    // A filter may have turned a secret into something that would not be recognised.
    let mut secrets = secrets.clone();
    for (name, _) in request.headers.iter().filter(|(_, source)| Template::new(source).secrets().next().is_some()) {
        secrets.add_credential(headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default());
    }

    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json, */*;q=0.8"));
    let host = url.host_str().unwrap_or_default().to_owned();
    let client = if method.is_safe() { network::reading_client()? } else { network::client()? };
    let mut outgoing = client.request(method.clone(), url);
    if !method.is_safe() && !headers.contains_key(IDEMPOTENCY_KEY) {
        outgoing = outgoing.header(IDEMPOTENCY_KEY, idempotency_key);
    }
    if let Some(json) = &request.json {
        outgoing = outgoing.json(json);
    }
    let response = outgoing.headers(headers).send().await.map_err(|error| network::failure(&host, &error))?;

    let (status, retry_after) = (response.status(), network::retry_after(&response));
    let text = match network::read_body(&host, response).await {
        Err(_) if !status.is_success() => String::new(),
        text => text?,
    };
    let mut body = if text.trim().is_empty() { Value::Null } else { json::parse_or_text(text) };
    secrets.hide_in(&mut body);
    HttpAnswer::of_reply(&host, status.as_u16(), body, retry_after)
}
