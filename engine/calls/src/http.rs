//! The request of an `http` node.

use baton_core::{
    call::{Failure, HttpAnswer, HttpRequest},
    limits,
};
use baton_expr::Template;
use baton_text::json;
use reqwest::{
    Method, Response,
    header::{ACCEPT, CONTENT_DISPOSITION, CONTENT_TYPE, HeaderValue},
};
use serde_json::Value;

use crate::{caller::CallContext, network, secrets::Secrets};

/// These are never text. Any other may be, such as `application/octet-stream`, and its bytes tell.
const FILE_TYPES: [&str; 7] = [
    "image/",
    "audio/",
    "video/",
    "application/pdf",
    "application/zip",
    "application/gzip",
    "application/vnd.openxmlformats",
];
const IDEMPOTENCY_KEY: &str = "idempotency-key";

pub(super) async fn send(
    request: &HttpRequest,
    secrets: &Secrets,
    context: &dyn CallContext,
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
        outgoing = outgoing.header(IDEMPOTENCY_KEY, context.idempotency_key());
    }
    if let Some(json) = &request.json {
        outgoing = outgoing.json(json);
    }
    if let Some(body) = &request.body {
        outgoing = outgoing.header(CONTENT_TYPE, &body.media_type).body(body.text.clone());
    }
    let mut response = outgoing.headers(headers).send().await.map_err(|error| network::failure(&host, &error))?;

    let (status, retry_after) = (response.status(), network::retry_after(&response));
    if let Some(media_type) = file_type(&response).filter(|_| status.is_success() && method != Method::HEAD) {
        let (name, headers) = (secrets.hide(&file_name(&response)), response.headers().clone());
        let bytes =
            network::read_bytes(limits::FILE_BYTES, response).await.map_err(|error| network::failure(&host, &error))?;
        let too_large =
            || Failure::permanent(format!("{host} answered with a file of more than {} MiB", limits::FILE_BYTES >> 20));
        let bytes = bytes.ok_or_else(too_large)?;
        let is_known = FILE_TYPES.iter().any(|start| media_type.starts_with(start));
        let is_binary = bytes.contains(&0) && encoding_rs::Encoding::for_bom(&bytes).is_none();
        if is_known || is_binary || bytes.starts_with(b"%PDF-") {
            let by_name = mime_guess::from_path(&name).first_raw().filter(|_| !is_known);
            return Ok(HttpAnswer {
                body: serde_json::json!(context.keep_file(&name, by_name.unwrap_or(&media_type), &bytes).await?),
            });
        }
        response = network::replayed(headers, bytes);
    }
    let text = match network::read_body(&host, response).await {
        Err(_) if !status.is_success() => String::new(),
        text => text?,
    };
    let mut body = if text.trim().is_empty() { Value::Null } else { json::parse_or_text(text) };
    secrets.hide_in(&mut body);
    HttpAnswer::of_reply(&host, status.as_u16(), body, retry_after)
}

/// The reply's type, unless that says that it is text.
fn file_type(response: &Response) -> Option<String> {
    let stated =
        response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or("application/octet-stream");
    let (stated, marks) = (stated.to_lowercase(), ["text/", "json", "/xml", "+xml", "charset="]);
    let media_type = stated.split(';').next()?.trim().to_owned();
    let is_known = FILE_TYPES.iter().any(|start| media_type.starts_with(start)) && !media_type.ends_with("+xml");
    (is_known || !marks.iter().any(|mark| stated.contains(mark))).then_some(media_type)
}

/// As the server names it, or else as the address ends.
fn file_name(response: &Response) -> String {
    let header = response
        .headers()
        .get(CONTENT_DISPOSITION)
        .and_then(|it| str::from_utf8(it.as_bytes()).ok())
        .unwrap_or_default();
    let encoded = header.split_once("filename*=").and_then(|(_, rest)| rest.splitn(3, '\'').nth(2));
    let name = encoded
        .or(header.split_once("filename=").map(|(_, rest)| rest))
        .and_then(|rest| rest.split(';').next())
        .or_else(|| response.url().path_segments()?.next_back());
    let name = name.map(|name| name.trim_matches(['"', ' '])).filter(|name| !name.is_empty()).unwrap_or("file");
    baton_text::shorten(&percent_encoding::percent_decode_str(name).decode_utf8_lossy(), 200)
}
