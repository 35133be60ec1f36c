//! Runs and approvals through the HTTP API.

use std::time::Duration;

use baton_testkit::baton::Api;
use serde_json::{Value, json};

use crate::{
    load::{CALLERS, SECONDS, WARM_UP, for_time, report, report_latency, report_speed, times},
    rig::{Machine, Rig},
};

pub const APPROVAL: (&str, &str) = ("approval", include_str!("pipelines/approval.yaml"));
pub const PAYMENT: (&str, &str) = ("payment", include_str!("pipelines/payment.yaml"));

/// `length` script nodes in a row, each of which adds one to `count`.
pub fn chain(length: usize) -> String {
    let node = |step: usize| {
        let next = if step + 1 < length { format!("step{}", step + 1) } else { "END".into() };
        format!(
            "  - {{ name: step{step}, type: script, script: {{ updates: {{ count: count + 1 }} }}, transition: {next} }}\n"
        )
    };
    let nodes: String = (0..length).map(node).collect();
    format!("state: {{ count: integer, ballast: any }}\nmax_steps: {length}\nentry_point: step0\nnodes:\n{nodes}")
}

pub async fn run_chain(api: &Api, pipeline: &str, length: usize, from: usize) {
    let run = api.start(pipeline, json!({ "count": from })).await;
    assert!(run["status"] == "completed" && run["state"]["count"] == from + length, "{run}");
    assert_eq!(run["path"].as_array().map(Vec::len), Some(length));
}

/// Gives the task's id.
pub async fn park(api: &Api, turn: usize) -> Value {
    let request = json!({ "pipeline": "approval", "input": "Refund please", "state": { "amount": 101 + turn } });
    let mut run = api.post("/api/v1/runs?wait=true", request).await.expect(201);
    assert_eq!(run["status"], "waiting");
    run["task_id"].take()
}

pub async fn approve(api: &Api, task: &Value) {
    let path = format!("/api/v1/tasks/{}/decision?wait=true", task.as_str().unwrap());
    assert_eq!(api.post(&path, json!({ "outcome": "approve" })).await.expect(200)["status"], "completed");
}

/// What is compared with other engines.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Figures {
    pub runs_per_second: f64,
    pub run_ms: f64,
    pub approvals_per_second: f64,
    pub decision_ms: f64,
}

pub async fn figures(machine: &Machine) -> Figures {
    let rig = machine.serve(&[("chain", &chain(10)), APPROVAL], json!({})).await;
    let run = async |turn| run_chain(&rig.admin, "chain", 10, turn).await;
    let figures =
        measure(run, async |turn| park(&rig.admin, turn).await, async |task| approve(&rig.manager, task).await).await;
    check_replies(&rig).await;
    figures
}

/// The same load for any engine. `approve` is given what `park` gave.
pub async fn measure(
    run: impl AsyncFn(usize),
    park: impl AsyncFn(usize) -> Value,
    approve: impl AsyncFn(&Value),
) -> Figures {
    for_time(CALLERS, WARM_UP, &run).await;
    let runs_per_second = for_time(CALLERS, SECONDS, &run).await.per_second();
    let run_ms = for_time(1, SECONDS / 2, &run).await.ms(50);
    let (approvals_per_second, decisions) = approval_speed(park, approve).await;
    Figures { runs_per_second, run_ms, approvals_per_second, decision_ms: crate::load::percentile_ms(&decisions, 50) }
}

/// Cycles a second with many callers, and the decisions' latencies with one.
async fn approval_speed(park: impl AsyncFn(usize) -> Value, approve: impl AsyncFn(&Value)) -> (f64, Vec<Duration>) {
    // Parks runs for half of the time, then approves them all.
    let cycles = async |callers, time: Duration| {
        let parked = for_time(callers, time / 2, &park).await;
        let count = parked.results.len();
        let approved = times(callers, count, async |turn| approve(&parked.results[turn]).await).await;
        (count as f64 / (parked.took + approved.took).as_secs_f64(), approved.latencies)
    };
    cycles(CALLERS, WARM_UP).await;
    (cycles(CALLERS, SECONDS).await.0, cycles(1, SECONDS / 2).await.1)
}

async fn check_replies(rig: &Rig) {
    let unanswered = "select count(*) from runs where pipeline = 'approval' and not exists (
        select from messages
        where conversation_id = runs.conversation_id and text = 'Handled refund for ' || (state ->> 'amount'))";
    assert_eq!(rig.number(unanswered).await, 0);
}

pub async fn runs(machine: &Machine) {
    let rig = machine.serve(&[("chain", &chain(10))], json!({})).await;
    report_speed("runs", async |turn| run_chain(&rig.admin, "chain", 10, turn).await).await;
}

pub async fn approvals(machine: &Machine) {
    let rig = machine.serve(&[APPROVAL], json!({})).await;
    let (per_second, decisions) =
        approval_speed(async |turn| park(&rig.admin, turn).await, async |task| approve(&rig.manager, task).await).await;
    report("approval cycles", per_second, "a second");
    report_latency("decision to finish, one at a time", &decisions);
    check_replies(&rig).await;
}

pub async fn nodes(machine: &Machine) {
    let code = "state: { count: integer }\nentry_point: add\n\
                nodes: [{ name: add, type: code, code: { code: 'bb.count += 1' }, transition: END }]";
    let parent = "state: { count: integer }\nentry_point: call\nnodes:\n  - name: call\n    type: subprocess\n    transition: END\n    \
                  subprocess: { name: child, inputs: { count: count }, outputs: { count: count } }";
    let rig = machine.serve(&[("code", code), ("parent", parent), ("child", &chain(1)), PAYMENT], json!({})).await;
    report_speed("runs of a JavaScript node", async |turn| run_chain(&rig.admin, "code", 1, turn).await).await;
    report_speed("runs with a child", async |turn| run_chain(&rig.admin, "parent", 1, turn).await).await;
    let orders = std::cell::Cell::new(0);
    report_speed("start, wait, event, finish", async |_| pay(&rig.admin, orders.replace(orders.get() + 1)).await).await;
}

/// Starts a run that waits for its own event, emits that, and reads the run until it has ended.
pub async fn pay(api: &Api, order: usize) {
    let run = api.start("payment", json!({ "order_id": order })).await;
    let emitted = api.post("/api/v1/events", json!({ "name": "paid", "payload": { "order_id": order } })).await;
    assert!(run["status"] == "waiting" && emitted.status < 300, "{run} {emitted:?}");
    let path = format!("/api/v1/runs/{}", run["id"].as_str().unwrap());
    for _ in 0..100_000 {
        let run = api.get(&path).await.expect(200);
        if run["status"] != "waiting" {
            return assert_eq!(run["output"]["order_id"], order);
        }
    }
    panic!("the event never woke its run");
}

pub async fn processes(machine: &Machine) {
    let rig = machine.serve(&[("chain", &chain(10)), APPROVAL], json!({})).await;
    let second = rig.project.serve().await;
    let (admins, managers) =
        ([rig.admin.clone(), second.api(&rig.tokens.0)], [second.api(&rig.tokens.1), rig.manager.clone()]);
    report_speed("runs", async |turn| run_chain(&admins[turn % 2], "chain", 10, turn).await).await;
    let cycle = async |turn: usize| approve(&managers[turn % 2], &park(&admins[turn % 2], turn).await).await;
    report_speed("approvals, parked in one and decided in the other", cycle).await;
    check_replies(&rig).await;
}

pub async fn sustained(machine: &Machine) {
    let rig = machine.serve(&[APPROVAL], json!({})).await;
    for minute in 1..=10 {
        let cycle = async |turn| approve(&rig.manager, &park(&rig.admin, turn).await).await;
        let measured = for_time(CALLERS, Duration::from_secs(60), cycle).await;
        report(
            format_args!("approval cycles in minute {minute}, at {:.0} MB", rig.resident_mb()),
            measured.per_second(),
            "a second",
        );
    }
    report("stored", rig.stored_bytes().await.values().sum::<i64>() as f64 / 1e9, "GB");
}
