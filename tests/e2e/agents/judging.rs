//! The `decision` and `guardrail` nodes.

use baton_testkit::model::Reply;
use serde_json::json;

use super::office::{Office, assert_failed};

#[tokio::test]
async fn a_decision_takes_the_route_named_and_otherwise_its_default() {
    let office = Office::open(
        "
entry_point: sort
nodes:
  - name: sort
    type: decision
    instructions: Sort the message.
    input: [input]
    routes: [{ about: Money, to: billing }, { about: Parcels, to: shipping }]
    default: other
  - { name: billing, type: terminal, output: router_output }
  - { name: shipping, type: script, script: {}, transition: refund }
  - { name: other, type: terminal }
  - { name: refund, type: terminal }
",
    )
    .await;
    for (reply, route) in [
        (Reply::json(json!({ "reason": "It is about a bill.", "route": "billing" })), "billing"),
        (Reply::text("`shipping`"), "shipping"),
        (Reply::json(json!({ "route": "refund" })), "other"),
        (Reply::text("Not billing, I think"), "other"),
        (Reply::refusal("No."), "other"),
    ] {
        office.model.will(reply);
        assert_eq!(office.hears("Help").await["path"][1], route);
    }
    let request = office.model.request(0).await;
    assert!(request.system().contains("- billing: Money\n- shipping: Parcels\n- other: anything else"));
    assert_eq!(request.schema()["properties"]["route"]["enum"], json!(["billing", "shipping", "other"]));
    assert!(office.steps().await.iter().any(|step| step["reasoning"] == "It is about a bill."));

    let unfinished = Reply::text(r#"{"reason": "Let me see"#).cut_short();
    office.model.will(unfinished.clone()).will(Reply::json(json!({ "route": "billing" })));
    assert_eq!(office.hears("Help").await["path"][1], "billing");
    office.model.always(move |_| unfinished.clone());
    assert_failed(&office.hears("Help").await, "cut short");
}

#[tokio::test]
async fn a_guardrail_masks_what_it_finds_and_never_passes_what_it_could_not_judge() {
    let office = Office::open(
        r"
entry_point: screen
nodes:
  - name: screen
    type: guardrail
    checks: [{ rule: It is about kettles. }, pii, { deny: '(?i)pass\w+ \S+' }, { max_length: 60 }]
    output: masked
    transition: END
",
    )
    .await;
    let run = office.hears("I am ann@example.com, Password ann@example.com!").await;
    assert_eq!((&run["status"], &run["state"]["masked"]), (&json!("rejected"), &json!("I am [email], [removed]")));
    assert_eq!(office.hears(&"é".repeat(61)).await["status"], "rejected");
    assert!(office.model.requests().is_empty());

    for (pass, status) in [(true, "completed"), (false, "rejected")] {
        office.model.will(Reply::json(json!({ "reason": "Because.", "pass": pass })));
        assert_eq!(office.hears(&"é".repeat(60)).await["status"], status);
    }
    assert!(office.model.request(0).await.system().contains("- It is about kettles."));
    office.model.always(|_| Reply::json(json!({ "pass": "sure" })));
    assert_failed(&office.hears("Kettles").await, "no usable answer in 3 tries");
}
