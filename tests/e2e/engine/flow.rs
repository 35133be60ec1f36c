//! Leaving nodes, loops, state, `finally`, and an admin's steering.

use baton_core::{Refusal, RunStatus::*};
use baton_engine::runs::StartRun;
use serde_json::{Value, json};

use super::stage::*;

const EXITS: &str = r#"
state: { give: string }
entry_point: pick
nodes:
  - { name: pick, type: script, script: { trigger: give }, transition: fallback, transitions: { left: left, fail: END } }
  - { name: left, type: terminal, output: "'went left'" }
  - { name: fallback, type: script, script: { trigger: "give == 'lost' ? give : 'done'" }, transitions: { done: END } }
"#;

#[tokio::test]
async fn refusals_never_take_the_fallback() {
    let stage = Stage::new(&[("exits", EXITS)]).await;
    for (give, status, path) in [
        ("left", Completed, &["pick", "left"][..]),
        ("other", Completed, &["pick", "fallback"]),
        ("reject", Rejected, &["pick"]),
        ("fail", Rejected, &["pick"]),
        ("error", Failed, &["pick"]),
        ("timeout", Failed, &["pick"]),
    ] {
        let run = stage.start("exits", json!({ "give": give })).await;
        assert_eq!((run.status, run.path), (status, path.iter().map(|node| node.to_string()).collect()), "{give}");
    }
    assert_eq!(stage.start("exits", json!({ "give": "left" })).await.output, "went left");
    let lost = stage.start("exits", json!({ "give": "lost" })).await;
    assert_eq!(lost.error.unwrap(), "node `fallback`: the trigger `lost` has no route; it has `done`");
}

#[tokio::test]
async fn updates_read_the_state_on_entry_and_a_wrong_type_writes_nothing() {
    let swap = r#"
state: { a: integer, b: integer, divisor: { type: number, default: 1 } }
entry_point: swap
nodes:
  - { name: swap, type: script, script: { updates: { a: b, b: a / divisor } }, transition: END, transitions: { error: explain } }
  - { name: explain, type: terminal, output: last_error.message }
"#;
    let stage = Stage::new(&[("swap", swap)]).await;
    let swapped = stage.start("swap", json!({ "a": 7, "b": 2 })).await;
    assert_eq!((&swapped.state["a"], &swapped.state["b"]), (&json!(2), &json!(7)));
    let refused = stage.start("swap", json!({ "a": 7, "b": 2, "divisor": 2 })).await;
    assert_eq!(refused.output, "`b` must be a whole number, not 3.5");
    assert_eq!(refused.state["a"], 7);
}

#[tokio::test]
async fn a_start_is_validated_and_repeats_once_under_its_key() {
    let stage = Stage::new(&[("exits", EXITS)]).await;
    let request = |state: Value| StartRun { pipeline: "exits".into(), state: entries(state), ..StartRun::default() };
    let refused = refusal(stage.engine.operator().start_run(request(json!({ "give": 1, "other": 2 }))).await);
    assert_eq!(refused.to_string(), "give must be text, not 1. The pipeline declares no key `other`.");
    let by_staff = stage.engine.client(staff(1)).start_run(request(json!({}))).await;
    assert!(matches!(refusal(by_staff), Refusal::NotAllowed));

    let keyed = StartRun { idempotency_key: Some("k".into()), ..request(json!({ "give": "a\0b" })) };
    let other = stage.second_process().await;
    let starts = (0..20).map(async |turn| [&stage, &other][turn % 2].engine.operator().start_run(keyed.clone()).await);
    let runs = futures::future::try_join_all(starts).await.unwrap();
    assert!(runs.iter().all(|run| run.id == runs[0].id && run.state["give"] == "a\u{FFFD}b"));
    assert_eq!(stage.column("select status from runs").await, ["completed"]);
}

#[tokio::test]
async fn a_loop_that_was_left_early_starts_its_list_again() {
    let loops = r#"
state: { seen: { type: string, default: "" }, rounds: { type: integer, default: 0 }, item: string, most: integer }
entry_point: each
nodes:
  - { name: each, type: loop, for_each: "['a', 'b', 'c']", as: item, body: note, transition: END }
  - name: note
    type: script
    script: { updates: { seen: seen + item }, trigger: "item == 'b' && rounds == 0 ? 'break' : 'done'" }
    transitions: { done: each, break: again }
  - { name: again, type: script, script: { updates: { rounds: rounds + 1 } }, transition: before }
  - { name: before, type: script, script: {}, transition: each }
"#
    .replace("entry_point: each", "entry_point: before");
    let endless = r#"
entry_point: round
nodes:
  - { name: round, type: loop, while: "true", max_iterations: 3, body: work, transition: END }
  - { name: work, type: script, script: {}, transition: round }
"#;
    let stage = Stage::new(&[("loops", &loops), ("endless", endless)]).await;
    assert_eq!(stage.start("loops", json!({})).await.state["seen"], "ababc");
    let run = stage.start("endless", json!({})).await;
    assert_eq!(run.error.unwrap(), "node `round`: the loop is not done after its `max_iterations` of 3");
    assert_eq!(run.path.len(), 7);
}

#[tokio::test]
async fn a_runaway_fails_its_own_run_and_the_others_carry_on() {
    let one_node = |fields: &str| {
        format!(
            "state: {{ text: {{ type: string, default: ab }} }}\nentry_point: it\nnodes:\n  - {{ name: it, {fields} }}\n"
        )
    };
    let code =
        |code: &str| one_node(&format!("type: code, timeout: 2s, code: {{ code: \"{code}\" }}, transition: END"));
    let cases = [
        (
            "cycle",
            one_node(
                "type: script, script: { trigger: \"text == '' ? 'done' : 'again'\" }, transitions: { again: it, done: END }",
            ),
            "1000 steps",
        ),
        (
            "doubling",
            one_node(
                "type: script, script: { updates: { text: text + text }, trigger: \"text == '' ? 'done' : 'again'\" }, transitions: { again: it, done: END }",
            ),
            "MiB",
        ),
        (
            "template",
            one_node(
                "type: transform, output: text, template: \"{% for a in range(9999) %}{% for b in range(9999) %}xx{% endfor %}{% endfor %}\", transition: END",
            ),
            "template",
        ),
        ("spin", code("while (true) {}"), "time"),
        ("hog", code("const all = []; while (true) all.push(new Array(1e6).fill(1));"), "memory"),
    ];
    let files: Vec<_> = cases.iter().map(|(name, text, _)| (*name, text.as_str())).chain([("exits", EXITS)]).collect();
    let stage = Stage::new(&files).await;
    let runaways = futures::future::join_all(cases.iter().map(|(name, ..)| stage.begin(name, json!({})))).await;
    assert_eq!(stage.start("exits", json!({ "give": "left" })).await.status, Completed);
    for ((name, _, cause), run) in cases.iter().zip(runaways) {
        let run = stage.run(run).await;
        assert!(run.status == Failed && run.error.as_ref().unwrap().contains(cause), "{name}: {:?}", run.error);
    }
}

const ACCESS: &str = r#"
state: { hours: any, revoked: { type: integer, default: 0 }, after: any }
entry_point: hold
finally: revoke
nodes:
  - { name: hold, type: wait, timeout: "{{ hours }}h", transition: report }
  - { name: report, type: terminal, output: "'held'" }
  - { name: revoke, type: script, script: { updates: { revoked: revoked + 1, after: execution_finished } }, transition: confirm }
  - { name: confirm, type: wait, timeout: 1m, transition: END }
"#;

#[tokio::test]
async fn finally_runs_once_however_the_run_ends_and_cannot_be_cancelled() {
    let stage = Stage::new(&[("access", ACCESS)]).await;
    let completes = stage.begin("access", json!({ "hours": 1 })).await;
    let fails = stage.begin("access", json!({ "hours": "many " })).await;
    let cancelled = stage.begin("access", json!({ "hours": 9 })).await;
    assert_eq!(stage.engine.operator().cancel_run(cancelled).await.unwrap().run.node, "confirm");
    assert!(matches!(refusal(stage.engine.operator().cancel_run(cancelled).await), Refusal::Conflict(_)));
    stage.pass(HOUR).await;
    stage.pass(MINUTE).await;
    for (run, status) in [(completes, Completed), (fails, Failed), (cancelled, Cancelled)] {
        let run = stage.run(run).await;
        assert_eq!((run.status, &run.state["revoked"], &run.state["after"]), (status, &json!(1), &json!(status)));
    }
    assert_eq!(stage.run(completes).await.output, "held");
}

#[tokio::test]
async fn a_failed_run_is_mended_and_retried_from_the_node_that_failed() {
    let stage = Stage::new(&[("access", ACCESS)]).await;
    let run = stage.begin("access", json!({ "hours": "many " })).await;
    stage.pass(MINUTE).await;
    assert!(stage.run(run).await.error.unwrap().starts_with("node `hold`: `many h` is not a duration"));
    let patch = async |value: Value| stage.engine.operator().patch_run(run, value.as_object().unwrap().clone()).await;
    assert_eq!(
        refusal(patch(json!({ "result": 1 })).await).to_string(),
        "`result` belongs to the runtime and cannot be written"
    );
    patch(json!({ "hours": 2 })).await.unwrap();
    let retried = stage.engine.operator().retry_run(run, None).await.unwrap().run;
    assert_eq!((retried.status, retried.error, &*retried.node), (Waiting, None, "hold"));
    assert!(matches!(refusal(stage.engine.operator().retry_run(run, None).await), Refusal::Conflict(_)));
    stage.pass(2 * HOUR).await;
    stage.pass(MINUTE).await;
    assert_eq!(stage.status(run).await, Completed);
}

#[tokio::test]
async fn a_step_that_cannot_be_stored_hurts_only_its_own_run() {
    let stage = Stage::new(&[("access", ACCESS), ("exits", EXITS)]).await;
    let doomed = stage.begin("access", json!({ "hours": 1, "revoked": 665 })).await;
    let sound = stage.begin("access", json!({ "hours": 1 })).await;
    stage.column("alter table runs add check (node <> 'confirm' or state ->> 'after' <> 'completed' or state ->> 'revoked' <> '666')").await;
    stage.pass(HOUR).await;
    stage.pass(MINUTE).await;
    assert_eq!(stage.status(sound).await, Completed);
    assert!(stage.run(doomed).await.error.unwrap().contains("could not be stored"));
}
