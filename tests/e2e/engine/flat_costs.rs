//! The engine's queries are planned once, often while its tables are nearly empty. Whatever the planner believed then,
//! none may read the runs that merely wait. This counts the rows that Postgres read, so it needs no stopwatch.

use baton_core::{RunStatus, call::Failure, chat::UserCommand, ids::RunId};
use baton_engine::runs::StartRun;
use baton_testkit::baton::{DEADLINE, until};
use futures::future::join_all;
use serde_json::json;

use super::stage::{Stage, entries};

const BACKLOG: u32 = 300;
const ROUNDS: u32 = 20;

const TASK: &str = "
triggers: [{ type: message, key: '{{ input }}' }]
entry_point: review
nodes: [{ name: review, type: hitl, assignee: managers, timeout: 9d, transition: END }]
";
const EVENT: &str = "
state: { order: integer }
entry_point: wait
nodes: [{ name: wait, type: wait, event: paid, match: { order: order }, transition: END }]
";
const CALL: &str = "
state: { order: integer }
entry_point: fetch
nodes:
  - { name: fetch, type: http, http: { method: GET, url: 'https://example.invalid' }, retry: { backoff: 9d }, transition: END }
";

async fn start(stage: &Stage, pipeline: &str, order: u32) -> RunId {
    let (state, idempotency_key) = (entries(json!({ "order": order })), Some(order.to_string()));
    let request = StartRun { pipeline: pipeline.into(), state, idempotency_key, ..StartRun::default() };
    stage.engine.operator().start_run(request).await.unwrap().run.id
}

async fn completes(stage: &Stage, run: RunId) {
    let status = async || stage.engine.operator().wait_for_run(run, DEADLINE).await.unwrap().status;
    until("the run to complete", async || status().await == RunStatus::Completed).await;
}

/// Takes one run of each kind from its start to its end.
async fn round(stage: &Stage, order: u32) {
    let customer = stage.customer(1000 + order);
    let request = StartRun { pipeline: "task".into(), speaker: Some(customer.speaker.clone()), ..StartRun::default() };
    let task = stage.engine.operator().start_run(request).await.unwrap().run.task_id.unwrap();
    stage.vote_on(task, 1, "approve").await.unwrap();
    customer.says(&order.to_string()).await;
    customer.commands(UserCommand::Cancel).await;

    let waiting = start(stage, "event", order).await;
    stage.emit("paid", json!({ "order": order })).await;
    completes(stage, waiting).await;
    completes(stage, start(stage, "call", order).await).await;
}

async fn leave_waiting(stage: &Stage, order: u32) {
    stage.service.will_give(Err(Failure::not_done("it is down")));
    stage.customer(1000 + order).says(&order.to_string()).await;
    start(stage, "event", order).await;
    start(stage, "call", order).await;
    stage.emit("paid", json!({ "order": -i64::from(order) })).await;
}

async fn check(rounds_before_statistics: Option<u32>) {
    let stage = Stage::new(&[("task", TASK), ("event", EVENT), ("call", CALL)]).await;
    let mut orders = 1..;
    if let Some(rounds) = rounds_before_statistics {
        for order in orders.by_ref().take(rounds as usize) {
            round(&stage, order).await;
        }
        stage.column("vacuum analyze").await;
    }
    round(&stage, orders.next().unwrap()).await;

    let earlier_calls = stage.service.requests().len();
    join_all(orders.by_ref().take(BACKLOG as usize).map(|order| leave_waiting(&stage, order))).await;
    stage.service.has_had(earlier_calls + BACKLOG as usize).await;
    for order in orders.take(ROUNDS as usize) {
        round(&stage, order).await;
    }

    // A session reports what it read as it ends.
    stage.engine.stop().await;
    let others =
        "select pid::text from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()";
    until("the engine's sessions to end", async || stage.column(others).await.is_empty()).await;
    // The indexes of what is pending hold none of the backlog, and their dead entries vary with the machine's load.
    let reads = stage
        .column(
            "select name || ' ' || reads from (
                 select indexrelname::text, idx_tup_read from pg_stat_user_indexes where indexrelname !~ '_pending$'
                 union all select relname::text, seq_tup_read from pg_stat_user_tables
             ) read (name, reads) order by reads desc limit 5",
        )
        .await;
    let most: u32 = reads[0].rsplit(' ').next().unwrap().parse().unwrap();
    assert!(most < BACKLOG * ROUNDS, "a query reads the backlog each time: {reads:?}");
}

#[tokio::test]
async fn with_no_statistics() {
    check(None).await;
}

#[tokio::test]
async fn with_statistics_of_empty_tables() {
    check(Some(0)).await;
}

#[tokio::test]
async fn with_statistics_of_one_finished_round() {
    check(Some(1)).await;
}

#[tokio::test]
async fn with_statistics_of_a_history_in_which_nothing_waits() {
    check(Some(60)).await;
}
