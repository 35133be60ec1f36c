//! Retention prunes what is finished, and nothing that is waiting.

use baton_testkit::{
    baton::until,
    chat::{FakeChat, Platform},
};
use serde_json::json;

use super::{count, dump, execute, project};

const REQUEST: &str = r#"
triggers: [{ type: message }]
entry_point: announce
nodes:
  - { name: announce, type: emit_event, emit_event: { name: asked, payload: { text: input } }, transition: review }
  - { name: review, type: hitl, assignee: managers, title: "{{ input }}", transitions: { approve: hear, reject: END } }
  - { name: hear, type: wait, event: asked, match: { text: input }, transition: done }
  - { name: done, type: terminal, text: "Done: {{ input }}" }
"#;

#[tokio::test]
async fn finished_work_goes_and_a_waiting_run_keeps_all_that_it_needs() {
    let (project, telegram) = (project().with_database().await, FakeChat::start(Platform::Telegram).await);
    project.configure(telegram.config()).configure(json!({"retention": "1s"})).pipeline("request", REQUEST);
    let token = project.user_token("Bo", &["--role", "managers"]).await;
    let server = project.serve().await;
    let (bo, ana, kai) = (server.api(&token), telegram.user("Ana"), telegram.user("Kai"));

    ana.say("walrus");
    let finished = format!("/api/v1/tasks/{}/decision", bo.open_tasks(1).await[0]["id"].as_str().unwrap());
    bo.post(&finished, json!({"outcome": "approve", "comment": "a fine walrus"})).await.expect(200);
    ana.dm().shows("Done: walrus").await;
    kai.say("heron");
    let waiting = bo.open_tasks(1).await.remove(0);
    // This starts and ends later, so once it has gone, the waiting run has been passed over.
    ana.say("ibis");
    let tasks = bo.open_tasks(2).await;
    bo.decide(&tasks.iter().find(|task| task["title"] == "ibis").unwrap()["id"], "reject").await.expect(200);

    until("the finished work to go", async || {
        count(&project, "conversations").await == 1 && !dump(&project).await.contains("walrus")
    })
    .await;
    assert_eq!((count(&project, "runs").await, count(&project, "messages where text = 'heron'").await), (1, 1));
    bo.decide(&waiting["id"], "approve").await.expect(200);
    kai.dm().shows("Done: heron").await;

    for table in ["runs", "traces", "tasks", "messages", "conversations", "events", "receipts", "shown"] {
        until(&format!("{table} to be empty"), async || count(&project, table).await == 0).await;
    }
    assert_eq!(count(&project, "activity where action = 'decided' and detail ->> 'outcome' is not null").await, 3);
}

#[tokio::test]
async fn a_live_conversation_loses_its_old_receipts_and_a_definition_goes_with_its_last_run() {
    let (project, telegram) = (project().with_database().await, FakeChat::start(Platform::Telegram).await);
    project.configure(telegram.config()).configure(json!({"retention": "1s"})).pipeline("request", REQUEST);
    let token = project.user_token("Bo", &["--role", "managers"]).await;
    let mut server = project.serve().await;
    let (bo, ana) = (server.api(&token), telegram.user("Ana"));
    ana.say("walrus");
    let task = bo.open_tasks(1).await.remove(0);

    for word in ["Unused", "Served"] {
        project.pipeline("request", &REQUEST.replace("Done", word));
        server.restart().await;
    }
    let definitions =
        async |word: &str| count(&project, &format!("definitions where sources::text like '%{word}:%'")).await;
    until("the old rows to go", async || definitions("Unused").await + count(&project, "receipts").await == 0).await;
    assert_eq!((definitions("Done").await, definitions("Served").await), (1, 1));

    server.restart().await;
    bo.decide(&task["id"], "approve").await.expect(200);
    ana.dm().shows("Done: walrus").await;
    until("the pinned definition to go", async || definitions("Done").await == 0).await;
    assert_eq!(definitions("Served").await, 1);
}

#[tokio::test]
async fn a_failed_child_stays_as_long_as_its_parent_could_be_retried() {
    let project = project().with_database().await;
    project.pipeline("child", "entry_point: it\nnodes: [{ name: it, type: terminal, status: failed }]");
    let parent =
        "entry_point: it\nnodes: [{ name: it, type: subprocess, subprocess: { name: child }, transition: END }]";
    let token = project.pipeline("parent", parent).admin_token().await;
    let mut server = project.serve().await;
    let kept = server.api(&token).start("parent", json!({})).await["id"].as_str().unwrap().to_owned();
    server.api(&token).start("parent", json!({})).await;
    execute(&project, &format!("update runs set ended_at = now() + '1 day' where id = '{kept}'")).await;

    project.configure(json!({"retention": "1s"}));
    server.restart().await;
    until("the later pair to go", async || count(&project, "runs").await <= 2).await;
    assert_eq!(count(&project, &format!("runs where '{kept}' in (id, parent_id)")).await, 2);
}
