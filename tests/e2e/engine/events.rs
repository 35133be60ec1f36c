//! Events, waits, webhooks and trigger keys.

use baton_core::{Refusal, RunStatus::*, Settings};
use baton_engine::webhooks::Webhook;
use futures::future::join_all;
use serde_json::json;

use super::stage::*;

const ORDER: &str = r#"
state: { order_id: any, delay: { type: string, default: 0s }, heard: { type: list, default: [] } }
entry_point: delay
nodes:
  - { name: delay, type: wait, timeout: "{{ delay }}", transition: payment }
  - { name: payment, type: wait, event: paid, match: { order_id: order_id }, transition: note }
  - name: note
    type: script
    script: { updates: { heard: "heard + [result.part]" }, trigger: "result.part == 'last' ? 'done' : 'more'" }
    transitions: { more: payment, done: END }
"#;

#[tokio::test]
async fn a_run_hears_each_of_its_own_events_once_and_in_order() {
    let stage = Stage::new(&[("order", ORDER)]).await;
    stage.emit("paid", json!({ "order_id": 7, "part": "before the run" })).await;
    let run = stage.begin("order", json!({ "order_id": "7", "delay": "1h" })).await;
    let other = stage.begin("order", json!({ "order_id": 1497549923779084388_i64 })).await;
    for part in ["first", "second"] {
        stage.emit("paid", json!({ "order_id": 7, "part": part })).await;
    }
    stage.emit("paid", json!({ "order_id": 1497549923779084389_i64, "part": "last" })).await;
    stage.pass(HOUR).await;
    for part in ["third", "last", "too late"] {
        let payload = json!({ "order_id": 7.0, "part": part });
        for _repeat in 0..2 {
            stage.engine.operator().emit_event("paid", payload.as_object().unwrap().clone(), Some(part)).await.unwrap();
        }
    }
    assert_eq!(stage.run(run).await.state["heard"], json!(["first", "second", "third", "last"]));
    assert_eq!(stage.status(other).await, Waiting);
    assert!(stage.start("order", json!({})).await.error.unwrap().contains("`match.order_id` is nil"));
}

#[tokio::test]
async fn an_event_and_its_wait_commit_at_the_same_moment_in_two_processes() {
    let gated = ORDER.replace("timeout: \"{{ delay }}\"", "condition: \"delay == 'over'\"");
    let stage = Stage::new(&[("order", &gated)]).await;
    let other = stage.second_process().await;
    let race = async |order: u32| {
        let run = stage.begin("order", json!({ "order_id": order })).await;
        let operator = stage.engine.operator();
        let begins_waiting = operator.patch_run(run, json!({ "delay": "over" }).as_object().unwrap().clone());
        tokio::join!(begins_waiting, other.emit("paid", json!({ "order_id": order, "part": "last" }))).0.unwrap();
        run
    };
    let mut runs = Vec::new();
    for order in 0..50 {
        runs.push(race(order).await);
    }
    for run in runs {
        assert_eq!(stage.run(run).await.state["heard"], json!(["last"]));
    }
}

#[tokio::test]
async fn one_event_wakes_more_runs_than_fit_a_page_and_fills_their_condition() {
    let sale = r#"
state: { price: { type: number, default: 100 } }
entry_point: wait
nodes: [{ name: wait, type: wait, event: priced, condition: price < 50, transition: END }]
"#;
    let stage = Stage::new(&[("sale", sale)]).await;
    join_all((0..600).map(|_| stage.begin("sale", json!({})))).await;
    for (price, expected) in [(70, "waiting 70"), (40, "completed 40")] {
        stage.idle().await;
        stage.emit("priced", json!({ "price": price })).await;
        stage.idle().await;
        assert_eq!(stage.column("select distinct status || ' ' || (state ->> 'price') from runs").await, [expected]);
    }
}

#[tokio::test]
async fn runs_that_start_each_other_stop_at_a_depth() {
    let echo = r#"
triggers: [{ type: event, name: echo }]
entry_point: emit
nodes: [{ name: emit, type: emit_event, emit_event: { name: echo }, transition: END }]
"#;
    let stage = Stage::new(&[("echo", echo)]).await;
    stage.start("echo", json!({})).await;
    assert_eq!(stage.column("select status from runs where error is null").await, ["completed"; 17]);
    assert!(stage.column("select error from runs where status = 'failed'").await[0].contains("more than 16 deep"));
}

const REPORT: &str = r#"
triggers:
  - { type: event, name: reported, key: "{{ post }}" }
  - { type: webhook, name: hooked, secret: HOOK, key: "{{ post }}" }
state: { verdict: { type: string, default: none } }
inputs: { post: { type: integer, min: 1 } }
entry_point: review
nodes: [{ name: review, type: hitl, assignee: managers, transition: END }]
"#;

#[tokio::test]
async fn requests_with_the_key_of_an_active_run_join_it() {
    let stage = Stage::new(&[("report", REPORT)]).await;
    let other = stage.second_process().await;
    join_all(
        (0..10).map(|turn| [&stage, &other][turn % 2].emit("reported", json!({ "post": 5, "verdict": "forged" }))),
    )
    .await;
    stage.idle().await;
    assert_eq!(stage.column("select state ->> 'verdict' from runs").await, ["none"]);
    assert_eq!(stage.column("select action from activity").await, ["joined"; 9]);

    stage.vote(&stage.open_task().await, 1, "approve").await.unwrap();
    stage.emit("reported", json!({ "post": 5 })).await;
    stage.emit("reported", json!({ "post": -1 })).await;
    stage.idle().await;
    assert_eq!(stage.column("select status from runs order by status").await, ["completed", "failed", "waiting"]);
}

#[tokio::test]
async fn a_webhook_needs_its_signature_and_is_taken_once() {
    let stage = Stage::new(&[("report", REPORT)]).await;
    stage.engine.set_settings(Settings { secrets: [("HOOK".into(), "s3cret".into())].into(), ..settings() });
    let post = async |body: &str, secret: &str| {
        let mut headers = Webhook::sign(secret, body.as_bytes());
        headers.insert("x-delivery-id", "d1".parse().unwrap());
        stage
            .engine
            .authenticator()
            .receive_webhook(Webhook { name: "hooked", headers: &headers, body: body.as_bytes() })
            .await
    };
    let body = r#"{"post": 1497549923779084388}"#;
    assert!(matches!(refusal(post(body, "guess").await), Refusal::BadSignature(_)));
    assert!(matches!(refusal(post(r#"{"post": "x"}"#, "s3cret").await), Refusal::Fields(_)));
    stage.emit("hooked", json!({ "post": 1 })).await;
    assert_eq!(post(body, "s3cret").await.unwrap(), post(body, "s3cret").await.unwrap());
    stage.idle().await;
    assert_eq!(stage.column("select state ->> 'post' from runs").await, ["1497549923779084388"]);
    assert!(stage.column("select action from activity").await.is_empty());
}
