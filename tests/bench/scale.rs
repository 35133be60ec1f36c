//! Large inputs and full tables, each at a usual size and at ten times that.

use std::time::{Duration, Instant};

use baton_testkit::model::{FakeModel, Gate, Reply};
use baton_text::yaml::Document;
use serde_json::{Value, json};

use crate::{
    engine::{APPROVAL, PAYMENT, approve, chain, park, pay, run_chain},
    load::{CALLERS, report, report_latency, report_speed, times},
    rig::{Machine, Rig},
};

/// Of the calls that a process has in flight, one service can hold this many.
pub const CALLS_TO_ONE_SERVICE: usize = 1_920;

pub const FAN: &str = "state: { items: list }
entry_point: fan
nodes:
  - name: fan
    type: parallel
    for_each: items
    as: item
    subprocess: { name: chain, inputs: { count: item }, outputs: { items: count } }
    transition: END";

pub async fn start_many(rig: &Rig, pipeline: &str, count: usize, state: impl Fn(usize) -> Value) {
    let start = async |turn| {
        rig.admin.post("/api/v1/runs", json!({ "pipeline": pipeline, "state": state(turn) })).await.expect(201)
    };
    times(CALLERS, count, async |turn| drop(start(turn).await)).await;
}

pub async fn models(machine: &Machine) {
    let ask = "entry_point: ask\nnodes: [{ name: ask, type: prompt, instructions: Say hello., transition: END }]";
    for count in [1_000, 10_000] {
        let (model, gate) = (FakeModel::start().await, Gate::default());
        let held = gate.clone();
        model.always(move |_| Reply::text("Hello").held(&held));
        let providers = Document::parse("providers", &model.config()).unwrap().value().clone();
        let rig = machine.serve(&[("ask", ask)], providers).await;
        let began = Instant::now();
        start_many(&rig, "ask", count, |_| json!({})).await;
        let at_once = count.min(CALLS_TO_ONE_SERVICE);
        gate.reached_by(at_once).await;
        report(format_args!("{count} runs started, and {at_once} calls in flight"), began.elapsed().as_secs_f64(), "s");
        report("  memory then", rig.resident_mb(), "MB");
        let began = Instant::now();
        gate.open();
        rig.all_complete(count).await;
        report("  from the first answer until all have ended", began.elapsed().as_secs_f64(), "s");
        assert_eq!(model.requests().len(), count);
    }
}

pub async fn sizes(machine: &Machine) {
    let (large, larger) = (chain(500), chain(5_000));
    let copies: String = (1..10).map(|copy| format!("copy{copy}: ballast, ")).collect();
    let tenfold = chain(10).replacen("updates: { ", &format!("updates: {{ {copies}"), 1);
    let rig = machine
        .serve(
            &[("chain", &chain(10)), ("chain500", &large), ("chain5000", &larger), ("fan", FAN), ("tenfold", &tenfold)],
            json!({}),
        )
        .await;
    // A request holds at most 2 MiB, so the larger state is made by the run itself.
    let row = |number: usize| json!({ "id": number, "name": uuid::Uuid::new_v4(), "note": "x".repeat(30) });
    let ballast: Value = (0..10_000).map(row).collect();
    for (megabytes, pipeline, key) in [(1, "chain", "ballast"), (10, "tenfold", "copy9")] {
        let run = async |_| rig.admin.start(pipeline, json!({ "count": 0, "ballast": ballast })).await;
        let measured = times(1, 50 / megabytes, run).await;
        assert!(measured.results.iter().all(|run| run["state"]["count"] == 10 && run["state"][key] == ballast));
        report(format_args!("a run of ten nodes with a {megabytes} MB state, p50"), measured.ms(50), "ms");
    }
    for count in [1_000, 10_000] {
        let items: Vec<_> = (0..count).collect();
        let measured = times(1, 3, async |_| rig.admin.start("fan", json!({ "items": items })).await).await;
        assert!(measured.results.iter().all(|run| run["state"]["items"][count - 1] == count + 9));
        report(format_args!("a `parallel` of {count} children of ten nodes, p50"), measured.ms(50), "ms");
    }
    for nodes in [500, 5_000] {
        let (name, file) = (format!("chain{nodes}"), format!("pipelines/chain{nodes}.yaml"));
        for command in ["check", "graph"] {
            let measured = times(1, 5, async |_| rig.project.run(&[command, &file]).await.success()).await;
            report(format_args!("`baton {command}` on {nodes} nodes, p50"), measured.ms(50), "ms");
        }
        let measured = times(1, 20, async |turn| run_chain(&rig.admin, &name, nodes, turn).await).await;
        report(format_args!("a run of {nodes} nodes, p50"), measured.ms(50), "ms");
    }
}

/// Until every wait has looked for an earlier event, as it would have long before its own came.
async fn searched(rig: &Rig) {
    let pending = async || (rig.number("select count(*) from waits where pending").await == 0).then_some(());
    baton_testkit::baton::eventually_within(Duration::from_secs(300), "the waits to settle", pending).await;
}

pub async fn wakes(machine: &Machine) {
    for count in [10_000, 100_000] {
        let rig = machine.serve(&[PAYMENT], json!({})).await;
        start_many(&rig, "payment", count, |_| json!({ "order_id": 1 })).await;
        searched(&rig).await;
        let began = Instant::now();
        rig.admin.post("/api/v1/events", json!({ "name": "paid", "payload": { "order_id": 1 } })).await;
        rig.all_complete(count).await;
        report(format_args!("one event wakes {count} runs"), began.elapsed().as_secs_f64(), "s");
    }
    for count in [10_000, 100_000] {
        let mut rig = machine.serve(&[PAYMENT], json!({})).await;
        start_many(&rig, "payment", count, |order| json!({ "order_id": order })).await;
        searched(&rig).await;
        rig.server.terminate().await;
        rig.execute(
            "update runs set wake_at = now(), memory = jsonb_set(memory::jsonb, '{deadline}', to_jsonb(now()))",
        )
        .await;
        let began = Instant::now();
        rig.server.restart().await;
        rig.all_complete(count).await;
        report(format_args!("{count} timers that are due together"), began.elapsed().as_secs_f64(), "s");
    }
}

pub async fn million(machine: &Machine) {
    let mut rig = machine.serve(&[("chain", &chain(10)), APPROVAL, PAYMENT], json!({})).await;
    idle(&mut rig, "empty").await;
    let began = Instant::now();
    times(CALLERS, 500_000, async |turn| drop(park(&rig.admin, turn).await)).await;
    start_many(&rig, "payment", 500_000, |order| json!({ "order_id": 1_000_000_000 + order })).await;
    searched(&rig).await;
    report("parking 500,000 on tasks and 500,000 on events with timers", began.elapsed().as_secs_f64(), "s");
    report("memory straight after that", rig.resident_mb(), "MB");
    rig.execute("vacuum analyze").await;
    idle(&mut rig, "with the million").await;

    report_speed("runs beside them", async |turn| run_chain(&rig.admin, "chain", 10, turn).await).await;
    report_speed("approvals beside them", async |turn| approve(&rig.manager, &park(&rig.admin, turn).await).await)
        .await;
    report_latency(
        "start, wait, event, finish beside them",
        &times(1, 500, async |order| pay(&rig.admin, order).await).await.latencies,
    );
}

async fn idle(rig: &mut Rig, state: &str) {
    rig.server.terminate().await;
    let began = Instant::now();
    rig.server.restart().await;
    rig.admin.get("/healthz").await.expect(200);
    report(format_args!("{state}: ready after"), began.elapsed().as_secs_f64(), "s");
    tokio::time::sleep(Duration::from_secs(2)).await;
    let (began, before) = (Instant::now(), rig.cpu_seconds());
    tokio::time::sleep(Duration::from_secs(15)).await;
    report(
        format_args!("{state}: idling takes"),
        (rig.cpu_seconds() - before) / began.elapsed().as_secs_f64() * 100.0,
        "% of a core",
    );
    report(format_args!("{state}: memory"), rig.resident_mb(), "MB");
}
