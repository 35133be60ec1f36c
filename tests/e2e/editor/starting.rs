//! What a run needs before it starts, wherever it is started from.

use baton_engine::webhooks::Webhook;
use baton_testkit::{
    baton::{Reply, eventually},
    browser::{Device, Session},
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Studio, has, page::Editor};

const SHIP: &str = "
triggers:
  - { type: command, name: ship, description: Ship an order, form: [order, speed] }
  - { type: message, when: input == 'ship it' }
  - { type: event, name: paid }
  - { type: webhook, name: sold, secret: HOOK }
inputs:
  order: { type: string, label: Order, required: true, pattern: '[0-9]{4}' }
  speed: { type: string, label: Speed, required: true, options: [slow, fast] }
  note: { type: string, required: true }
entry_point: ship
nodes:
  - { name: ship, type: send, text: 'Shipping {{ order }} {{ speed }}', transition: check }
  - { name: check, type: hitl, assignee: billing-managers, form: [note], notice: false, transition: END }
";

async fn studio() -> Studio {
    let parent = "entry_point: a\nnodes: [{ name: a, type: subprocess, subprocess: { name: ship }, transition: END }]";
    let asking = "entry_point: a\nnodes: [{ name: a, type: ask, text: Why?, transition: END }]";
    Studio::with(&[("ship", SHIP), ("parent", parent), ("asking", asking)]).await
}

/// Says `words` in the test chat, and gives the last message and the options after that.
async fn say(studio: &Studio, words: &str) -> (Value, Value) {
    let mut chat = studio.admin.post("/api/v1/test-chat", json!({ "text": words })).await.expect(200);
    (chat["messages"].as_array().unwrap().last().unwrap()["text"].clone(), chat["options"].take())
}

#[tokio::test]
async fn whoever_starts_a_run_is_told_which_required_inputs_no_form_asks_for() {
    let studio = studio().await;
    let start = async |state| studio.admin.post("/api/v1/runs", json!({ "pipeline": "ship", "state": state })).await;
    let required = |field, label| json!({ "field": field, "message": format!("{label} is required.") });
    assert_eq!(
        start(json!({})).await.expect(422)["errors"],
        json!([required("order", "Order"), required("speed", "Speed")])
    );
    assert_eq!(start(json!({ "order": "", "speed": "fast" })).await.expect(422)["detail"], "Order is required.");
    let misspelt = start(json!({ "order": "x", "speed": "fast" })).await.expect(422);
    assert_eq!(misspelt["detail"], "Order is not in the expected form.");

    let maya = Session::of(studio.server.url(), &studio.admin, "Maya").await;
    let form = maya.post("/runs/new?pipeline=ship", &[]).await.expect(422);
    has(&form, "Order is required.");
    assert_eq!(form.to_string().matches("aria-required").count(), 2, "the task asks for the note");

    let hook = studio.server.api("").request(Method::POST, "/hooks/sold");
    let hook = hook.headers(Webhook::sign("s3", b"{}")).body("{}");
    has(&Reply::to(hook).await.expect(422)["detail"], "Order is required.");
    assert_eq!(studio.admin.get("/api/v1/runs").await.expect(200)["items"], json!([]));
    start(json!({ "order": "4411", "speed": "fast" })).await.expect(201);
}

#[tokio::test]
async fn no_event_message_parent_or_retry_gets_a_run_going_without_its_required_inputs() {
    let studio = studio().await;
    studio.admin.post("/api/v1/events", json!({ "name": "paid", "payload": { "speed": "fast" } })).await.expect(202);
    let failed = async || studio.admin.get("/api/v1/runs?status=failed").await.expect(200)["items"].get(0).cloned();
    let failed = eventually("the run to fail", failed).await;
    has(&failed["error"], "it was started without the required input `order`");
    let run = format!("/api/v1/runs/{}", failed["id"].as_str().unwrap());
    let retry = async || studio.admin.post(&format!("{run}/retry?wait=true"), json!({})).await;
    has(&retry().await.expect(409)["detail"], "lacks the required input `order`");
    studio.admin.patch(&format!("{run}/state"), json!({ "order": "4411" })).await.expect(200);
    assert_eq!(retry().await.expect(200)["status"], "waiting");

    has(&studio.admin.start("parent", json!({})).await["error"], "required inputs `order`, `speed`");
    let (answer, _) = say(&studio, "ship it").await;
    assert!(!answer.to_string().contains("Shipping"), "{answer}");
    studio.admin.open_tasks(1).await;
    has(&studio.project.run(&["check"]).await.success().into(), "a message cannot fill the required input `order`");
}

#[tokio::test]
async fn a_question_in_a_run_with_no_chat_fails_it() {
    let run = studio().await.admin.start("asking", json!({})).await;
    assert_eq!(run["status"], "failed");
    has(&run["error"], "no chat");
}

#[tokio::test]
async fn the_test_chat_takes_commands_as_a_real_one_does() {
    let studio = studio().await;
    has(&say(&studio, "/help").await.0, "/ship – Ship an order");
    has(&say(&studio, "/shop").await.0, "I don't know that command");
    assert_eq!(say(&studio, "/SHIP \"4411\" fast").await.0, "Shipping 4411 fast");

    has(&say(&studio, "/ship").await.0, "Order");
    has(&say(&studio, "soon").await.0, "Order is not in the expected form.");
    assert_eq!(say(&studio, "4412").await.1, json!(["slow", "fast"]));
    assert_eq!(say(&studio, "slow").await.0, "Shipping 4412 slow");

    say(&studio, "/ship 4413").await;
    assert_eq!(say(&studio, "/cancel").await, ("Left as it was.".into(), json!([])));
    studio.admin.open_tasks(2).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_editors_try_it_asks_for_required_inputs_and_takes_commands() {
    let studio = studio().await;
    let page = Editor::open(&studio, Device::PHONE, "ship").await;
    page.tab("Try it").await;
    page.delay_network(200).await;
    let write = async |words: &str| {
        page.fill("#say textarea", words).await;
        page.click_button("Send").await;
    };
    write("Hello").await;
    page.see("#trial-log >> text=Order").await;
    write("4411").await;
    page.click_twice("#trial-log >> role=button[name='fast']", 300).await;
    page.see("#trial-log >> text=Shipping 4411 fast").await;
    page.see("[data-node=check].current").await;
    assert_eq!(page.texts("#trial-log .own:has-text('fast')").await.len(), 1);
    assert_eq!(page.texts("#trial-log .own:has-text('Hello')").await.len(), 1);

    page.click_button("Start afresh").await;
    page.gone("[data-node=check].current").await;
    write("/ship 4412 slow").await;
    page.see("#trial-log >> text=Shipping 4412 slow").await;
    page.see("[data-node=check].current").await;
}

#[tokio::test]
async fn a_default_that_is_deleted_from_the_form_does_not_come_back() {
    let noting = "
inputs: { note: { type: string, default: hi }, size: { type: integer, label: Size, default: 1, required: true } }
nodes: [{ name: start, type: initial, transition: END }]";
    let studio = Studio::with(&[("noting", noting)]).await;
    let maya = Session::of(studio.server.url(), &studio.admin, "Maya").await;
    let start = async |size| maya.post("/runs/new?pipeline=noting", &[("field.note", ""), ("field.size", size)]).await;
    has(&start("").await.expect(422), "Size is required.");
    start("2").await.expect(303);
    assert_eq!(
        studio.admin.get("/api/v1/runs").await.expect(200)["items"][0]["state"],
        json!({ "input": "", "size": 2 })
    );
}

#[tokio::test]
async fn the_test_chat_knows_of_its_own_question_and_forgets_an_old_one() {
    let asking = "triggers: [{ type: command, name: ask }]
entry_point: a
nodes: [{ name: a, type: ask, text: Which?, options: [One, Two], transition: END }]";
    let studio = Studio::with(&[("ship", SHIP), ("asking", asking)]).await;
    assert_eq!(say(&studio, "/ask").await.1, json!(["One", "Two"]));
    assert_eq!(say(&studio, "/new").await.1, json!([]));
    say(&studio, "/cancel").await;
    say(&studio, "/ship").await;
    has(&say(&studio, "/status").await.0, "your answer");
}
