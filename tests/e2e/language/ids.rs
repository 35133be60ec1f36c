//! A long id keeps its digits all the way through a run.

use baton_testkit::baton::Reply;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::json;
use sha2::Sha256;

use super::project;

const PIPELINE: &str = "
triggers: [{ type: webhook, name: paid, secret: HOOK }]
state:
  known: { type: integer, default: 1497549923779084388 }
inputs: { order: integer, serial: string, note: string }
entry_point: count
nodes:
  - { name: count, type: code, code: { code: 'bb.next = bb.order + 1n' }, transition: compare }
  - { name: compare, type: script, script: { updates: { same: order == known } }, transition: review }
  - { name: review, type: hitl, assignee: admins, title: '{{ next }} {{ same }} {{ serial }} {{ note }}', transition: END }
";

#[tokio::test]
async fn from_a_webhook_through_code_to_a_task() {
    let project = project().with_database().await;
    project.pipeline("paid", PIPELINE).configure(json!({ "secrets": { "HOOK": "hook-key" } }));
    let token = project.admin_token().await;
    let server = project.serve().await;

    let body = r#"{"order": 1497549923779084388, "serial": 123456789012345678901, "note": "\ud83d"}"#;
    let signature = Hmac::<Sha256>::new_from_slice(b"hook-key").unwrap().chain_update(body).finalize().into_bytes();
    let request = server.api("").request(Method::POST, "/hooks/paid").body(body);
    let reply = Reply::to(request.header("X-Hub-Signature-256", format!("sha256={}", hex::encode(signature)))).await;
    assert!((200..300).contains(&reply.status), "{}", reply.status);

    let task = server.api(&token).open_tasks(1).await.remove(0);
    assert_eq!(task["title"], "1497549923779084389 true 123456789012345678901 \u{FFFD}");
}
