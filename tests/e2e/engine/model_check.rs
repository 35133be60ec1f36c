//! A property of the state machine: whatever happens, in whatever order, what is stored stays consistent,
//! and everything can still be brought to an end.

use baton_core::{
    call::Failure,
    chat::UserCommand,
    ids::{RunId, TaskId},
    task::{Ballot, TaskAction},
};
use baton_testkit::baton::Project;
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;

use super::stage::*;

const PARENT: &str = r#"
triggers: [{ type: message }]
state: { cleaned: { type: integer, default: 0 } }
entry_point: choose
finally: clean
nodes:
  - { name: choose, type: ask, text: Which?, options: [a, b], timeout: 2h, transitions: { a: both, b: listen } }
  - { name: both, type: parallel, branches: [{ name: child }, { name: child }], timeout: 5h, transition: listen }
  - { name: listen, type: wait, event: go, timeout: 3h, transition: charge }
  - { name: charge, type: http, http: { method: POST, url: "http://127.0.0.1:9/" }, transition: END }
  - { name: clean, type: script, script: { updates: { cleaned: cleaned + 1 } }, transition: END }
"#;

const CHILD: &str = r#"
entry_point: approval
nodes: [{ name: approval, type: hitl, assignee: managers, quorum: 2, remind: 1h, timeout: 4h, transition: END }]
"#;

/// Each finds the rows that break it.
const INVARIANTS: [(&str, &str); 7] = [
    (
        "a task is open exactly while its run is active",
        "select tasks.id::text from tasks join runs on runs.id = run_id where tasks.status = 'open' and ended_at is not null
         union all select runs.id::text from runs join tasks on tasks.id = task_id where tasks.status <> 'open'",
    ),
    (
        "a task closes once",
        "select tasks.id::text from tasks where (status <> 'open')::int
             <> (select count(*) from activity where task_id = tasks.id and action in ('decided', 'expired', 'cancelled'))",
    ),
    (
        "no child outlives its parent",
        "select child.id::text from runs child join runs parent on parent.id = child.parent_id
         where child.ended_at is null and parent.ended_at is not null",
    ),
    ("nothing is running with nothing due", "select id::text from runs where status = 'running'"),
    (
        "waits and timers belong to runs that are waiting",
        "select id::text from runs full join waits on run_id = id
         where (run_id is not null) <> (node = 'listen' and ended_at is null) or (wake_at is not null and ended_at is not null)",
    ),
    (
        "`finally` runs once for each ending",
        "select id::text from runs where pipeline = 'parent' and (state ->> 'cleaned')::int
             <> (ended_at is not null)::int + (select count(*) from activity where run_id = runs.id and action = 'run_retried')",
    ),
    ("no message is left unheard", "select id::text from conversations where memory -> 'unheard' is not null"),
];

#[derive(Clone, Debug)]
enum Move {
    Say(&'static str),
    Command(UserCommand),
    Vote { task: usize, by: u32, outcome: &'static str },
    Cancel(usize),
    Retry(usize),
    Emit,
    LoseNextAnswer,
    PassHours(u32),
}

fn any_move() -> impl Strategy<Value = Move> {
    let outcomes = prop::sample::select(&["approve", "approve", "approve", "reject", "retry", "fail", "done"][..]);
    prop_oneof![
        6 => prop::sample::select(&["a", "a", "b", "b", "what?"][..]).prop_map(Move::Say),
        1 => prop::sample::select(vec![UserCommand::Cancel, UserCommand::New, UserCommand::Human]).prop_map(Move::Command),
        8 => (0..4usize, prop::sample::select(&[1, 2, 3, 40, 50][..]), outcomes).prop_map(|(task, by, outcome)| Move::Vote { task, by, outcome }),
        1 => (0..6usize).prop_map(Move::Cancel),
        1 => (0..6usize).prop_map(Move::Retry),
        4 => Just(Move::Emit),
        1 => Just(Move::LoseNextAnswer),
        2 => (1..4u32).prop_map(Move::PassHours),
    ]
}

async fn play(stage: &Stage, customer: &Customer, tasks: &[TaskId], runs: &[RunId], it: Move) {
    let engine = &stage.engine;
    let mut done = Ok(());
    match it {
        Move::Say(text) => _ = customer.says(text).await,
        Move::Command(command) => _ = customer.commands(command).await,
        Move::Vote { task, by, outcome } if task < tasks.len() => {
            done = engine.client(staff(by)).act(tasks[task], TaskAction::Decide(Ballot::of(outcome))).await.map(drop);
        }
        Move::Cancel(run) if run < runs.len() => done = engine.operator().cancel_run(runs[run]).await.map(drop),
        Move::Retry(run) if run < runs.len() => done = engine.operator().retry_run(runs[run], None).await.map(drop),
        Move::Emit => stage.emit("go", json!({})).await,
        Move::LoseNextAnswer => stage.service.will_give(Err(Failure::unknown("lost"))),
        Move::PassHours(hours) => engine.clock().advance(hours * HOUR),
        _ => {}
    }
    assert!(matches!(done, Ok(()) | Err(baton_engine::Error::Refused(_))), "{done:?}");
}

#[tokio::test]
async fn any_interleaving_keeps_the_invariants() {
    let stage = Stage::new(&[("parent", PARENT), ("child", CHILD)]).await;
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() });
    let (customers, mut db) = ([stage.customer(100), stage.customer(101)], stage.database.connect().await);
    let mut column = async |sql| sqlx::query_scalar::<_, String>(sql).fetch_all(&mut db).await.unwrap();
    for round in 0..150 {
        let moves = prop::collection::vec((0..2usize, any_move()), 1..5).new_tree(&mut runner).unwrap().current();
        let tasks: Vec<_> = column("select id::text from tasks order by id desc limit 4")
            .await
            .iter()
            .map(|id| id.parse().unwrap())
            .collect();
        let runs: Vec<_> = column("select id::text from runs order by id desc limit 6")
            .await
            .iter()
            .map(|id| id.parse().unwrap())
            .collect();
        // Together, so that they share batches.
        futures::future::join_all(
            moves.iter().map(|(who, it)| play(&stage, &customers[*who], &tasks, &runs, it.clone())),
        )
        .await;
        stage.idle().await;
        for (invariant, breaches) in INVARIANTS {
            assert_eq!(column(breaches).await, [""; 0], "{invariant}: broken in round {round}, by {moves:?}");
        }
    }
    let endings = column("select distinct status from runs where ended_at is not null order by 1").await;
    assert_eq!(endings, ["cancelled", "completed", "failed", "rejected"], "the moves reach every ending");

    for run in column("select id::text from runs where ended_at is null and parent_id is null").await {
        stage.engine.operator().cancel_run(run.parse().unwrap()).await.unwrap();
    }
    let left = "select id::text from runs where ended_at is null union all select id::text from calls union all select run_id::text from waits";
    assert_eq!(column(left).await, [""; 0]);

    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    project
        .configure(json!({ "database": { "url": stage.database.url() } }))
        .pipeline("parent", PARENT)
        .pipeline("child", CHILD);
    let replayed = project.run(&["replay", "--offline"]).await;
    assert_eq!(replayed.status, Some(0), "whatever happened replays the same: {}", replayed.stdout);
}
