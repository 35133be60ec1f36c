//! `order.yaml`, unchanged, through each of the nine core node types.

use baton_testkit::{
    baton::{Project, until},
    model::Reply,
};
use serde_json::json;

use super::office::Office;

const ORDER: &str = include_str!("../../pipelines/order.yaml");
const AUDITOR: &str = include_str!("../../pipelines/invoice-auditor.yaml");

#[tokio::test]
async fn a_critical_order_is_approved_paid_audited_and_announced() {
    let listener = "
triggers: [{ type: event, name: order.shipped }]
inputs: { order_id: string }
entry_point: note
nodes: [{ name: note, type: send, text: 'Shipped {{ order_id }}', transition: END }]
";
    let office =
        Office::with(&[("order", ORDER), ("invoice-auditor", AUDITOR), ("listener", listener)], json!({})).await;
    office.model.will(Reply::json(json!({ "sentiment": "negative" })));

    let run = office.admin.start("order", json!({ "urgency": "critical" })).await;
    office.manager.decide(&run["task_id"], "approve").await.expect(200);
    let state = format!("/api/v1/runs/{}/state", run["id"].as_str().unwrap());
    office.admin.patch(&state, json!({ "payment_received": true })).await.expect(200);
    let run = office.admin.run_when(&run, "completed").await;

    let path = "INTAKE ANALYZE ASSIGN_QUEUE MANAGER_APPROVAL CALCULATE_TAX WAIT_FOR_PAYMENT RUN_AUDIT SIGNAL_COMPLETED SUCCESS";
    assert_eq!(run["path"], json!(Vec::from_iter(path.split(' '))));
    assert_eq!(
        json!(["sentiment", "assigned_team", "total"].map(|key| &run["state"][key])),
        json!(["negative", "tier_3", 119])
    );
    let request = office.model.request(0).await;
    assert!(request.system().starts_with("You classify customer messages."));
    assert!(request.last_user_text().contains("Where is my parcel?"));
    until("the event's run", async || office.replies().await == ["Shipped A-1"]).await;
}

#[tokio::test]
async fn an_order_that_is_not_paid_within_a_day_is_cancelled() {
    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    project.pipeline("order", ORDER).pipeline("invoice-auditor", AUDITOR).pipeline(
        "order.test",
        "
tests:
  - name: unpaid
    steps:
      - start: {}
      - model: { answer: { sentiment: positive } }
      - wait: 23h59m59s
      - expect: { status: waiting }
      - wait: 1s
      - expect: { status: rejected, path: [INTAKE, ANALYZE, ASSIGN_QUEUE, CALCULATE_TAX, WAIT_FOR_PAYMENT], replies: [] }
",
    );
    assert!(project.run(&["test"]).await.success().contains("1 passed, 0 failed"));
}
