//! One run, or one statement, must not stop everybody; and an outage is answered, not left hanging.

use baton_testkit::{
    baton::{Api, Project, Server, eventually, until},
    chat::{FakeChat, Platform},
};
use serde_json::{Value, json};

use super::{APPROVAL, count, execute, project, set_read_only};

const NOTE: &str = "
triggers: [{ type: message }, { type: event, name: noted }]
inputs: { note: string }
entry_point: copy
nodes:
  - { name: copy, type: script, script: { updates: { copy: 'upper(note ?? input)' } }, transition: tell }
  - { name: tell, type: terminal, text: 'Noted {{ copy }}' }
";

async fn serve(project: &Project) -> (Server, Api) {
    let token = project.admin_token().await;
    let server = project.serve().await;
    let api = server.api(&token);
    (server, api)
}

/// Has Postgres end the session of whoever writes a run whose state holds `text`, which looks just like an outage.
async fn break_off_at(project: &Project, text: &str) {
    let trigger = format!(
        "create function hang_up() returns trigger language plpgsql as
             'begin perform pg_terminate_backend(pg_backend_pid()); return new; end';
         create trigger hang_up before insert or update on runs for each row
             when (new.state::text like '%{text}%') execute function hang_up()"
    );
    execute(project, &trigger).await;
}

async fn failed_run(api: &Api) -> Value {
    let listed = async || api.get("/api/v1/runs?status=failed").await.expect(200)["items"].get(0).cloned();
    eventually("a run to fail", listed).await
}

#[tokio::test]
async fn a_step_has_a_budget_for_all_of_its_expressions() {
    let each = "
state: { text: string }
entry_point: each
nodes:
  - name: each
    type: parallel
    for_each: 1..900
    as: number
    max_concurrency: 900
    subprocess: { name: child, inputs: { found: 'upper(text) contains string(number)' } }
    transition: END
";
    let project = project().with_database().await;
    project.pipeline("each", &each.replace("1..900", &format!("'{}'", json!(Vec::from_iter(1..=900)))));
    project.pipeline("child", "state: { found: boolean }\nentry_point: it\nnodes: [{ name: it, type: terminal }]");
    let (_server, api) = serve(&project).await;
    assert_eq!(api.start("each", json!({"text": "x"})).await["status"], "completed");
    let run = api.start("each", json!({"text": "x".repeat(1 << 20)})).await;
    assert!(run["error"].as_str().unwrap().contains("do too much work together"), "{}", run["error"]);
}

#[tokio::test]
async fn the_budget_counts_work_that_is_slow_for_its_size() {
    let each = r#"
entry_point: each
nodes:
  - name: each
    type: parallel
    for_each: 1..900
    as: number
    max_concurrency: 900
    subprocess: { name: child, inputs: { found: 'any(1..100, "é" matches `(?i)\w{9}` + string(# * 1000 + number))' } }
    transition: END
"#;
    let project = project().with_database().await;
    project.pipeline("each", each);
    project.pipeline("child", "state: { found: boolean }\nentry_point: it\nnodes: [{ name: it, type: terminal }]");
    let (_server, api) = serve(&project).await;
    let run = api.start("each", json!({})).await;
    assert!(run["error"].as_str().unwrap().contains("too much work"), "{}", run["error"]);
}

#[tokio::test]
async fn a_step_that_keeps_breaking_the_connection_fails_its_run_and_keeps_its_message() {
    let (project, telegram) = (project().with_database().await, FakeChat::start(Platform::Telegram).await);
    project.configure(telegram.config()).pipeline("note", NOTE);
    let (server, api) = serve(&project).await;
    break_off_at(&project, "POISON").await;
    let (eve, ana) = (telegram.user("Eve"), telegram.user("Ana"));

    eve.say("poison");
    ana.say("bread");
    ana.dm().shows("Noted BREAD").await;
    eve.dm().shows("something went wrong").await;
    assert!(failed_run(&api).await["error"].as_str().unwrap().contains("its step could not be stored"));
    assert_eq!(count(&project, "messages where text = 'poison'").await, 1);
    server.logged("a command could not be committed").await;
    eve.say("butter");
    eve.dm().shows("Noted BUTTER").await;
}

#[tokio::test]
async fn an_events_start_that_cannot_be_stored_is_a_failed_run() {
    let project = project().with_database().await;
    let (_server, api) = serve(project.pipeline("note", NOTE)).await;
    execute(&project, "alter table runs add check (state::text not like '%poison%')").await;
    for note in ["poison", "bread"] {
        api.post("/api/v1/events", json!({"name": "noted", "payload": {"note": note}})).await.expect(202);
    }
    assert!(failed_run(&api).await["error"].as_str().unwrap().contains("its step could not be stored"));
    until("the other event's run", async || count(&project, "runs where status = 'completed'").await == 1).await;
}

#[tokio::test]
async fn a_locked_row_holds_up_only_its_own_run_and_fails_nothing() {
    let project = project().with_database().await;
    let manager = project.user_token("Bo", &["--role", "managers"]).await;
    let (server, api) = serve(project.pipeline("approval", APPROVAL)).await;
    let (bo, locked) = (server.api(&manager), api.start("approval", json!({})).await);
    let mut session = project.database().connect().await;
    sqlx::raw_sql("begin; select from runs for update").execute(&mut session).await.unwrap();

    let (decided, ()) = tokio::join!(bo.decide(&locked["task_id"], "approve"), async {
        server.logged("waits for a lock").await;
        let other = api.start("approval", json!({})).await;
        assert_eq!(bo.decide(&other["task_id"], "approve").await.expect(200)["status"], "completed");
        sqlx::raw_sql("rollback").execute(&mut session).await.unwrap();
    });
    assert_eq!(decided.expect(200)["status"], "completed");
}

#[tokio::test]
async fn a_read_only_database_gives_503_and_chat_waits_for_it() {
    let (project, telegram) = (project().with_database().await, FakeChat::start(Platform::Telegram).await);
    project.configure(telegram.config()).pipeline("note", NOTE);
    let (_server, api) = serve(&project).await;
    let mut session = project.database().connect().await;
    set_read_only(&mut session, true).await;

    let ana = telegram.user("Ana");
    ana.say("bread");
    until("readiness to fail", async || api.get("/readyz").await.body["database"] == "read_only").await;
    api.get("/readyz").await.expect(503);
    api.post("/api/v1/runs", json!({"pipeline": "note"})).await.expect(503);
    api.get("/api/v1/runs").await.expect(200);
    assert!(project.run(&["serve"]).await.failure(1).contains("the database is read-only"));

    set_read_only(&mut session, false).await;
    ana.dm().shows("Noted BREAD").await;
    until("readiness", async || api.get("/readyz").await.status == 200).await;
    assert_eq!(count(&project, "runs").await, 1, "the request that was refused started nothing");
}

const STALLED: &str = "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";

/// Has whoever writes a run whose state holds `text` sleep in Postgres, for as long as the table `gate` has a row.
async fn stall_at(project: &Project, text: &str) {
    let trigger = format!(
        "create table gate as select 1;
         create function stall() returns trigger language plpgsql as
             'begin while exists (select from gate) loop perform pg_sleep(0.02); end loop; return new; end';
         create trigger stall before insert on runs for each row when (new.state::text like '%{text}%') execute function stall()"
    );
    execute(project, &trigger).await;
}

#[tokio::test]
async fn a_slow_commit_is_overtaken_by_other_conversations_but_not_by_its_own() {
    let (project, telegram) = (project().with_database().await, FakeChat::start(Platform::Telegram).await);
    project.configure(telegram.config()).pipeline("note", NOTE);
    let _server = serve(&project).await;
    stall_at(&project, "SLOW").await;
    let (eve, ana) = (telegram.user("Eve"), telegram.user("Ana"));

    eve.say("slow");
    until("the commit to stall", async || count(&project, STALLED).await == 1).await;
    eve.say("butter");
    ana.say("bread");
    ana.dm().shows("Noted BREAD").await;
    assert_eq!((count(&project, "runs").await, count(&project, "gate").await), (1, 1));
    execute(&project, "delete from gate").await;
    eve.dm().shows("Noted BUTTER").await;
    assert_eq!(eve.dm().texts(), ["Noted SLOW", "Noted BUTTER"]);
}

#[tokio::test]
async fn of_events_with_one_key_the_first_starts_the_run_even_if_it_is_heavy() {
    let keyed = "
triggers: [{ type: event, name: asked, key: '{{ order }}' }]
inputs: { order: integer, ballast: { type: string, default: '' } }
entry_point: review
nodes: [{ name: review, type: hitl, assignee: managers, transition: END }]
";
    let project = project().with_database().await;
    let (_server, api) = serve(project.pipeline("keyed", keyed)).await;
    let emit = async |order: usize, ballast: String| {
        let payload = json!({ "order": order, "ballast": ballast });
        api.post("/api/v1/events", json!({ "name": "asked", "payload": payload })).await.expect(202);
    };
    // While this start stalls, the other events gather for one pass.
    stall_at(&project, "SLOW").await;
    emit(9, "SLOW".into()).await;
    until("the commit to stall", async || count(&project, STALLED).await == 1).await;
    for number in 0..12 {
        emit(number / 3, "x".repeat(if number % 3 == 0 { 300_000 } else { 0 })).await;
    }
    execute(&project, "delete from gate").await;
    until("every event to be delivered", async || count(&project, "events where pending").await == 0).await;
    let runs = api.get("/api/v1/runs").await.expect(200)["items"].take();
    let summary =
        |run: &Value| (run["state"]["order"].as_u64().unwrap(), run["state"]["ballast"].as_str().unwrap().len());
    let mut runs: Vec<_> = runs.as_array().unwrap().iter().map(summary).collect();
    runs.sort_unstable();
    assert_eq!(runs, [(0, 300_000), (1, 300_000), (2, 300_000), (3, 300_000), (9, 4)]);
    assert_eq!(api.get("/api/v1/audit?action=joined").await.expect(200)["items"].as_array().unwrap().len(), 8);
}

#[tokio::test]
async fn an_event_for_a_locked_run_holds_up_only_that_run() {
    const ORDER: &str = "
triggers: [{ type: event, name: ordered, key: '{{ id }}' }]
inputs: { id: string }
state: { first: any }
entry_point: first
nodes:
  - { name: first, type: wait, event: paid, match: { id: id }, transition: keep }
  - { name: keep, type: script, script: { updates: { first: result.part } }, transition: second }
  - { name: second, type: wait, event: paid, match: { id: id }, transition: END }
";
    let project = project().with_database().await;
    let (server, api) = serve(project.pipeline("order", ORDER)).await;
    let emit = async |name, id, part| {
        api.post("/api/v1/events", json!({ "name": name, "payload": { "id": id, "part": part } })).await.expect(202)
    };
    let (locked, other) =
        (api.start("order", json!({ "id": "a" })).await, api.start("order", json!({ "id": "b" })).await);
    let mut session = project.database().connect().await;
    sqlx::raw_sql("begin; select from runs where state ->> 'id' = 'a' for update").execute(&mut session).await.unwrap();

    emit("paid", "a", 1).await;
    server.logged("waits for a lock").await;
    for (id, part) in [("a", 2), ("b", 1), ("b", 2)] {
        emit("paid", id, part).await;
    }
    emit("ordered", "c", 0).await;
    api.run_when(&other, "completed").await;
    until("the new order to start", async || count(&project, "runs").await == 3).await;

    sqlx::raw_sql("rollback").execute(&mut session).await.unwrap();
    let locked = api.run_when(&locked, "completed").await;
    assert_eq!((&locked["state"]["first"], &locked["output"]["part"]), (&json!(1), &json!(2)));
    until("every event to be delivered", async || count(&project, "events where pending").await == 0).await;
}
