//! Retries, idempotency keys, leases and unknown outcomes.

use std::time::Duration;

use baton_core::{
    RunStatus::*,
    call::{Failure, FailureKind},
    task::TaskKind,
};
use baton_testkit::baton::{DEADLINE, until};
use serde_json::json;

use super::stage::*;

fn charge(fields: &str) -> String {
    format!(
        "state: {{ receipt: any }}
entry_point: charge
nodes:
  - name: charge
    type: http
    http: {{ method: POST, url: 'http://127.0.0.1:9/charge' }}
    output: receipt
    transition: END
    {fields}"
    )
}

fn broke() -> Failure {
    Failure { message: "the server answered 500".into(), kind: FailureKind::Faulted { retry_after: None } }
}

#[tokio::test]
async fn retries_back_off_and_keep_one_idempotency_key_even_through_a_manual_retry() {
    let stage = Stage::new(&[("charge", &charge("idempotent: true\n    retry: { attempts: 3, backoff: 1m }"))]).await;
    (0..3).for_each(|_| stage.service.will_give(Err(broke())));
    let run = stage.begin("charge", json!({})).await;
    for (pause, requests) in [(Duration::ZERO, 1), (MINUTE, 2), (MINUTE, 2), (MINUTE, 3)] {
        stage.pass(pause).await;
        assert_eq!(stage.service.requests().len(), requests);
    }
    assert_eq!(stage.run(run).await.error.unwrap(), "node `charge`: the server answered 500");

    stage.service.will_give(Ok(json!("R-1")));
    stage.engine.operator().retry_run(run, None).await.unwrap();
    assert_eq!(stage.run(run).await.state["receipt"], "R-1");
    stage.start("charge", json!({})).await;
    let keys = stage.service.requests();
    assert!(keys[..4].iter().all(|key| *key == keys[0]) && keys[4] != keys[0]);
}

#[tokio::test]
async fn a_call_that_may_have_changed_something_is_left_to_admins() {
    let stage = Stage::new(&[("charge", &charge(""))]).await;
    stage.service.will_give(Err(broke()));
    assert_eq!(stage.start("charge", json!({})).await.status, Failed);

    for (ruling, status, further_requests) in [("retry", Completed, 1), ("carry_on", Completed, 0), ("fail", Failed, 0)]
    {
        stage.service.will_give(Err(Failure::unknown("the connection dropped")));
        let run = stage.begin("charge", json!({})).await;
        stage.idle().await;
        stage.pass(DAY).await;
        let (task, requests) = (stage.task_of(run).await, stage.service.requests().len());
        assert_eq!(task.kind, TaskKind::UnknownOutcome);
        stage.vote(&task, 50, ruling).await.unwrap();
        assert_eq!((stage.status(run).await, stage.service.requests().len() - requests), (status, further_requests));
    }
}

#[tokio::test]
async fn a_worker_whose_lease_has_lapsed_changes_nothing() {
    let stage = Stage::new(&[("charge", &charge("")), ("lookup", &charge("idempotent: true"))]).await;
    let (stale_charge, stale_lookup) = (stage.service.hold(), stage.service.hold());
    let charge = stage.begin("charge", json!({})).await;
    stage.service.has_had(1).await;
    let lookup = stage.begin("lookup", json!({})).await;
    stage.service.has_had(2).await;

    stage.service.will_give(Ok(json!("fresh")));
    let lapse = "update calls set leased_until = now() - interval '1 second' where attempt = 1 returning id::text";
    until("the leases to be taken over", async || stage.column(lapse).await.is_empty()).await;
    for stale in [stale_charge, stale_lookup] {
        let _ = stale.send(Ok(json!("stale")));
    }
    until("the stale workers to finish", async || stage.engine.calls_in_flight() == 0).await;
    assert_eq!(stage.run(lookup).await.state["receipt"], "fresh");
    assert_eq!(stage.task_of(charge).await.kind, TaskKind::UnknownOutcome);
    assert_eq!(stage.service.requests().len(), 3);
}

#[tokio::test]
async fn cancelling_a_run_drops_its_call() {
    let stage = Stage::new(&[("charge", &charge(""))]).await;
    let mut request = stage.service.hold();
    let run = stage.begin("charge", json!({})).await;
    stage.service.has_had(1).await;
    stage.engine.operator().cancel_run(run).await.unwrap();
    request.closed().await;
    assert_eq!(stage.status(run).await, Cancelled);
}

#[tokio::test]
async fn a_call_that_hangs_ends_in_timeout() {
    let stage = Stage::new(&[(
        "charge",
        &charge("idempotent: true\n    timeout: 50ms\n    retry: { attempts: 1 }\n    transitions: { timeout: END }"),
    )])
    .await;
    let _never_answered = stage.service.hold();
    assert_eq!(stage.start("charge", json!({})).await.status, Rejected);
}

#[tokio::test]
async fn a_retry_keeps_the_key_past_finally_and_inside_a_child() {
    let parent = r#"
entry_point: call
finally: tidy
nodes:
  - { name: call, type: subprocess, subprocess: { name: charge }, transition: END }
  - { name: tidy, type: script, script: {}, transition: END }
"#;
    let stage = Stage::new(&[("parent", parent), ("charge", &charge(""))]).await;
    (0..2).for_each(|_| stage.service.will_give(Err(broke())));
    let run = stage.begin("parent", json!({})).await;
    for _ in 0..2 {
        assert_eq!(stage.status(run).await, Failed);
        stage.engine.operator().retry_run(run, None).await.unwrap();
    }
    assert_eq!(stage.status(run).await, Completed);
    let keys = stage.service.requests();
    assert_eq!(keys, [&*keys[0]; 3]);
}

#[tokio::test]
async fn a_service_that_hangs_leaves_room_for_other_calls() {
    let fan = "entry_point: fan
nodes: [{ name: fan, type: parallel, for_each: 1..700, as: it, max_concurrency: 700, subprocess: { name: charge }, transition: END }]";
    let stage = Stage::new(&[("fan", fan), ("charge", &charge(""))]).await;
    let hanging: Vec<_> = (0..1_025).map(|_| stage.service.hold()).collect();
    let mut fans = Vec::new();
    // Half of the slots, and then only the first call of the conversation that comes too late for those.
    for in_flight in [700, 1_024, 1_025] {
        fans.push(stage.begin("fan", json!({})).await);
        stage.service.has_had(in_flight).await;
    }
    let quiet = stage.begin("charge", json!({})).await;
    assert_eq!(stage.engine.operator().wait_for_run(quiet, DEADLINE).await.unwrap().status, Completed);
    assert_eq!(stage.service.requests().len(), hanging.len() + 1);

    hanging.into_iter().for_each(|call| call.send(Ok(json!(1))).unwrap());
    for fan in fans {
        assert_eq!(stage.status(fan).await, Completed);
    }
    assert_eq!(stage.service.requests().len(), 3 * 700 + 1);
}
