//! Amounts, from what a person types or a file says to what a run computes and stores.

use baton_testkit::chat::{FakeChat, Platform};
use serde_json::{Value, json};

use super::project;

const ORDER: &str = r#"
triggers: [{ type: message }]
inputs:
  price: { type: number, label: Price, required: true }
  count: { type: integer, label: Count, required: true }
  wrap: { type: boolean, label: Wrap, required: true }
entry_point: ask
nodes:
  - { name: ask, type: ask, text: Your order?, form: [price, count, wrap], transition: confirm }
  - { name: confirm, type: ask, text: "{{ count }} for {{ price * count }}, {{ wrap }}?", options: [Book, Drop], transition: end }
  - { name: end, type: terminal, text: "You chose {{ result }}." }
"#;

const SUMS: &str = r#"
entry_point: sums
nodes:
  - name: sums
    type: script
    script: { updates: { cents: int(19.99 * 100), over: "sum([33.1, 33.2, 33.7]) > 100", tax: 1.1 * 3 } }
    transition: end
  - { name: end, type: terminal, text: "{{ tax + 0.1 }} {{ '%.2f' | format(2.675) }}" }
"#;

#[tokio::test]
async fn what_has_one_meaning_is_read_and_what_has_two_is_asked_about() {
    let (project, chat) = (project().with_database().await, FakeChat::start(Platform::Telegram).await);
    let _server = project.configure(chat.config()).pipeline("order", ORDER).serve().await;
    let ana = chat.user("Ana");
    for (said, answer) in [
        ("Hello", "Your order?"),
        ("2.500", "Write 2.5 or 2500"),
        ("1,10 EUR", "Count"),
        ("3.000", "Write 3 or 3000"),
        ("٣", "Wrap"),
        ("Yes.", "3 for 3.3, true?"),
        ("book!", "You chose Book."),
    ] {
        ana.say(said);
        ana.dm().shows(answer).await;
    }
}

#[tokio::test]
async fn money_is_computed_and_stored_in_decimal() {
    let output = project().pipeline("sums", SUMS).run(&["run", "pipelines/sums.yaml", "--json"]).await.success();
    let run: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(["cents", "over", "tax"].map(|key| &run["state"][key]), [&json!(1999), &json!(false), &json!(3.3)]);
    assert_eq!(run["replies"], json!(["3.4 2.68"]));
}

#[tokio::test]
async fn a_default_must_keep_its_inputs_rules() {
    let pipeline = "
state: { sizes: list }
inputs:
  low: { type: number, default: 0, min: 1 }
  long: { type: string, default: abc, max: 2 }
  other: { type: list, default: [S, XL], options: [S, M] }
  odd: { type: string, default: x, pattern: '[0-9]+' }
  later: { type: string, default: M, options_from: sizes }
  blank: { type: string, default: '', required: true, min: 3 }
nodes: [{ name: start, type: initial, transition: END }]";
    let project = project();
    let output = project.pipeline("defaults", pipeline).run(&["check", "pipelines"]).await;
    let findings = output.stdout + output.stderr.as_str();
    for finding in
        ["`low` must be at least 1", "`long` must be at most 2", "`other` must be one of", "`odd` is not in the"]
    {
        assert!(findings.contains(finding), "{findings}");
    }
    assert_eq!((output.status, findings.matches("the default of").count()), (Some(1), 4), "{findings}");
}

#[tokio::test]
async fn the_demo_takes_its_amount_from_the_api() {
    let project = project().with_database().await;
    let server = project.pipeline("refund", include_str!("../../../examples/demo/pipelines/refund.yaml")).serve().await;
    let admin = server.api(&project.admin_token().await);
    assert_eq!(admin.start("refund", json!({ "amount": 40 })).await["status"], "completed");
    admin.start("refund", json!({ "amount": 300 })).await;
    assert_eq!(admin.open_tasks(1).await[0]["title"], "Refund of 300");
}
