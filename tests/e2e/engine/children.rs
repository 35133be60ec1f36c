//! Children, alone and side by side, and the definitions that runs are pinned to.

use baton_core::{
    Refusal,
    RunStatus::*,
    task::{Ballot, TaskAction, TaskStatus},
};
use serde_json::json;

use super::stage::*;

const PARENT: &str = r#"
triggers: [{ type: message }]
state: { amount: { type: number, default: 500 } }
entry_point: check
nodes:
  - name: check
    type: subprocess
    subprocess: { name: review, inputs: { amount: amount }, outputs: { amount: amount } }
    transition: pay
    transitions: { error: apologise }
  - { name: pay, type: send, text: "Paid {{ amount }}", transition: END }
  - { name: apologise, type: terminal, output: last_error.message }
"#;

const REVIEW: &str = r#"
inputs: { amount: number }
entry_point: approval
nodes:
  - { name: approval, type: hitl, assignee: managers, form: [amount], notice: false, transitions: { approve: END, reject: END, break: broken } }
  - { name: broken, type: terminal, status: failed }
"#;

#[tokio::test]
async fn a_parent_sees_its_childs_edit_refusal_and_failure() {
    let stage = Stage::new(&[("parent", PARENT), ("review", REVIEW)]).await;
    let mut customer = stage.customer(1);
    customer.says("refund").await;
    let task = stage.open_task().await;
    assert!(
        matches!(refusal(stage.vote(&task, 1, "approve").await), Refusal::OwnRequest),
        "children inherit who asked"
    );
    let ballot = Ballot { fields: entries(json!({ "amount": 50 })), ..Ballot::of("approve") };
    stage.engine.client(staff(2)).act(task.id, TaskAction::Decide(ballot)).await.unwrap();
    assert_eq!(customer.news().await, ["Paid 50"]);

    for (outcome, status, path) in
        [("reject", Rejected, vec!["check"]), ("break", Completed, vec!["check", "apologise"])]
    {
        let run = stage.start("parent", json!({})).await;
        assert_eq!(run.status, Waiting);
        stage.vote(&stage.task_of(run.id).await, 2, outcome).await.unwrap();
        let run = stage.run(run.id).await;
        assert_eq!((run.status, run.path), (status, path.into_iter().map(String::from).collect()));
    }
}

#[tokio::test]
async fn cancelling_a_parent_cancels_its_child_and_the_cards() {
    let stage = Stage::new(&[("parent", PARENT), ("review", REVIEW)]).await;
    let run = stage.begin("parent", json!({})).await;
    let task = stage.task_of(run).await;
    stage.engine.operator().cancel_run(run).await.unwrap();
    assert_eq!(stage.column("select status from runs").await, ["cancelled"; 2]);
    assert_eq!(stage.engine.operator().task(task.id).await.unwrap().status, TaskStatus::Cancelled);
    assert_eq!(stage.column("select destination from outbox").await, ["telegram:-100"; 2], "posted, then redrawn");
}

#[tokio::test]
async fn a_waiting_run_finishes_as_it_began_children_included() {
    let late = PARENT.replace(
        "entry_point: check\nnodes:",
        "entry_point: nap\nnodes:\n  - { name: nap, type: wait, timeout: 1h, transition: check }",
    );
    let mut stage = Stage::new(&[("parent", &late), ("review", REVIEW)]).await;
    let run = stage.begin("parent", json!({})).await;
    stage.replace_files(&[("review", &REVIEW.replace("approval", "renamed").replace("managers", "leads"))]).await;
    stage.restart_after(HOUR).await;
    let task = stage.task_of(run).await;
    assert_eq!((&*task.node, &task.roles[..]), ("approval", &["managers".to_owned()][..]));
    stage.vote(&task, 1, "approve").await.unwrap();
    assert_eq!(stage.run(run).await.path, ["nap", "check", "pay"]);
}

#[tokio::test]
async fn a_version_is_asked_for_by_number_and_recursion_stops() {
    let child = |version: u32| {
        format!(
            "name: child\nversion: {version}\nentry_point: it\nnodes: [{{ name: it, type: terminal, output: {version} }}]"
        )
    };
    let both = r#"
entry_point: both
nodes: [{ name: both, type: parallel, branches: [{ name: child, version: 1 }, { name: child }], transition: END }]
"#;
    let deep =
        "entry_point: again\nnodes: [{ name: again, type: subprocess, subprocess: { name: deep }, transition: END }]";
    let stage = Stage::new(&[("one", &child(1)), ("two", &child(2)), ("both", both), ("deep", deep)]).await;
    assert_eq!(stage.start("both", json!({})).await.output, json!([1, 2]));
    assert!(
        stage.start("deep", json!({})).await.error.unwrap().ends_with("the chain of children is more than 16 deep")
    );
}

#[tokio::test]
async fn parallel_children_keep_to_their_limit_and_their_order() {
    let each = r#"
state: { amounts: list }
entry_point: each
nodes:
  - name: each
    type: parallel
    for_each: amounts
    as: amount
    max_concurrency: 2
    subprocess: { name: review, inputs: { amount: amount }, outputs: { amounts: amount * 10 } }
    transition: END
"#;
    let stage = Stage::new(&[("each", each), ("review", REVIEW)]).await;
    assert_eq!(stage.start("each", json!({ "amounts": [] })).await.status, Completed);
    let open = "select status from tasks where status = 'open'";
    let run = stage.begin("each", json!({ "amounts": [1, 2, 3, 4] })).await;
    for still_open in [2, 2, 2, 1] {
        assert_eq!(stage.column(open).await.len(), still_open);
        stage.vote(&stage.open_task().await, 1, "approve").await.unwrap();
    }
    assert_eq!(stage.run(run).await.state["amounts"], json!([10, 20, 30, 40]));

    let run = stage.begin("each", json!({ "amounts": [1, 2, 3, 4] })).await;
    stage.vote(&stage.open_task().await, 1, "reject").await.unwrap();
    assert_eq!(stage.status(run).await, Rejected);
    assert!(stage.column(open).await.is_empty());
}

#[tokio::test]
async fn a_refusal_that_is_routed_into_finally_is_still_a_refusal() {
    let tidy = r#"
inputs: { amount: number }
entry_point: approval
finally: tidy
nodes:
  - { name: approval, type: hitl, assignee: managers, transitions: { approve: tidy, reject: tidy } }
  - { name: tidy, type: script, script: {}, transition: END }
"#;
    let stage = Stage::new(&[("parent", PARENT), ("review", tidy)]).await;
    for (outcome, status) in [("reject", Rejected), ("approve", Completed)] {
        let run = stage.begin("parent", json!({})).await;
        let task = stage.task_of(run).await;
        stage.vote(&task, 1, outcome).await.unwrap();
        assert_eq!(stage.status(run).await, status);
        assert_eq!(stage.run(task.run_id).await.path, ["approval", "tidy"]);
    }
}

#[tokio::test]
async fn a_parallel_writes_each_item_and_result_once() {
    let each = "state: { names: list }
entry_point: each
nodes:
  - { name: each, type: parallel, for_each: names, as: name, max_concurrency: 3, transition: END,
      subprocess: { name: fetch, inputs: { name: name }, outputs: { names: \"'got ' + name\" } } }";
    let fetch = "state: { name: string }
entry_point: fetch
nodes: [{ name: fetch, type: http, http: { method: GET, url: 'https://example.invalid' }, transition: END }]";
    let stage = Stage::new(&[("each", each), ("fetch", fetch)]).await;
    (0..70).for_each(|_| stage.service.will_give(Ok(json!("a result"))));
    let held = stage.service.hold();
    let names: Vec<_> = (0..100).map(|place| format!("item {place}")).collect();
    let run = stage.begin("each", json!({ "names": names })).await;
    stage.service.has_had(100).await;
    let rewritten = stage.column("select memory::text from runs where parent_id is null").await.remove(0);
    assert!(!rewritten.contains("item") && !rewritten.contains("a result"), "{rewritten}");

    held.send(Ok(json!("a result"))).unwrap();
    let got: Vec<_> = names.iter().map(|name| format!("got {name}")).collect();
    assert_eq!(stage.run(run).await.state["names"], json!(got));
}

#[tokio::test]
async fn a_queued_child_hears_earlier_events_and_a_timeout_lists_every_child() {
    const ALL: &str = "
entry_point: all
nodes:
  - name: all
    type: parallel
    for_each: '[1, 2, 3, 4]'
    as: id
    max_concurrency: 1
    subprocess: { name: one, inputs: { id: id } }
    timeout: 3h
    transition: END
    transitions: { timeout: late }
  - { name: late, type: terminal, output: 'map(parallel_tasks, .status)' }
";
    const ONE: &str = "
inputs: { id: integer }
entry_point: paid
nodes: [{ name: paid, type: wait, event: paid, match: { id: id }, transition: END }]
";
    let stage = Stage::new(&[("all", ALL), ("one", ONE)]).await;
    let run = stage.begin("all", json!({})).await;
    for id in [2, 1] {
        stage.emit("paid", json!({ "id": id })).await;
        stage.pass(HOUR).await;
    }
    stage.pass(HOUR).await;
    assert_eq!(stage.run(run).await.output, json!(["completed", "completed", "cancelled", "cancelled"]));
}
