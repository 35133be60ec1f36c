//! After `baton erase`, a person's words are in no table, and the decisions are.

use baton_testkit::{
    baton::until,
    chat::{Draft, FakeChat, Platform},
};
use serde_json::json;

use super::{count, dump, project};

const COMPLAINT: &str = r#"
triggers: [{ type: message }]
state: { latest: { type: string, keep: true } }
inputs: { summary: string }
entry_point: note
nodes:
  - { name: note, type: script, script: { updates: { latest: input, summary: input } }, transition: announce }
  - { name: announce, type: emit_event, emit_event: { name: complained, payload: { text: input } }, transition: review }
  - name: review
    type: hitl
    assignee: managers
    title: "{{ context_info.user_name }}: {{ input }}"
    instructions: "They wrote: {{ input }}"
    form: [summary]
    transitions: { approve: answer, reject: END }
  - { name: answer, type: terminal, text: "Settled: {{ summary }}. {{ hitl_decisions[0].comment }}" }
"#;

const TALLY: &str = "
triggers: [{ type: event, name: complained }]
inputs: { text: string }
entry_point: keep
nodes: [{ name: keep, type: terminal, output: text }]
";

#[tokio::test]
async fn a_customer_and_then_a_manager_are_erased() {
    let (project, telegram) = (project().with_database().await, FakeChat::start(Platform::Telegram).await);
    let (ana, kai, staff) = (telegram.user("Anastasia"), telegram.user("Kai"), telegram.group("staff"));
    project.configure(telegram.config()).configure(json!({"roles": {"managers": {"channels": [staff.address()]}}}));
    let token = project
        .pipeline("complaint", COMPLAINT)
        .pipeline("tally", TALLY)
        .user_token("Bo", &["--role", "managers"])
        .await;
    let server = project.serve().await;
    let bo = server.api(&token);
    let settle = async |comment: &str| {
        let task = format!("/api/v1/tasks/{}", bo.open_tasks(1).await[0]["id"].as_str().unwrap());
        assert!(bo.post(&format!("{task}/comments"), json!({"text": format!("Note: {comment}")})).await.status < 300);
        assert!(bo.post(&format!("{task}/replies"), json!({"text": format!("Reply: {comment}")})).await.status < 300);
        bo.post(&format!("{task}/decision?wait=true"), json!({"outcome": "approve", "comment": comment}))
            .await
            .expect(200);
    };

    ana.say("My zebra arrived broken");
    settle("We will replace the zebra").await;
    ana.dm().shows("Settled").await;
    kai.say("The kettle leaks");
    settle("Marmalade is the likely cause").await;
    kai.dm().shows("Settled").await;
    ana.send(&ana.dm(), Draft::new("The second zebra too").with_file("zebra.txt", "text/plain", "stripes"));
    staff.shows("The second zebra too").await;
    until("each complaint to be tallied", async || count(&project, "runs where pipeline = 'tally'").await == 3).await;
    let parked = format!("insert into parked_updates values ('telegram', 1, '{}', 'a slow zebra')", ana.account());
    sqlx::query(sqlx::AssertSqlSafe(parked)).execute(&mut project.database().connect().await).await.unwrap();
    let (before, file) = (dump(&project).await.to_lowercase(), hex::encode("stripes"));
    assert!(["zebra", "anastasia", &file, "marmalade"].iter().all(|words| before.contains(words)));

    let unconfirmed = project.command(&["erase", &ana.account()]).stdin("n\n").output().await;
    assert!(unconfirmed.failure(2).contains("add --yes"));
    let report = project.run(&["erase", "--yes", &ana.account()]).await.success();
    assert!(report.contains("own conversations: 1") && report.contains("runs cancelled: 1"), "{report}");
    staff.until(|cards| cards.iter().all(|card| !card.text.contains("zebra") && card.labels().is_empty())).await;
    let assert_gone = async |words: &str| {
        let dump = dump(&project).await.to_lowercase();
        let left: Vec<_> = dump.lines().filter(|row| row.contains(words)).collect();
        assert!(left.is_empty(), "`{words}` is still in {left:#?}");
    };
    for words in ["zebra", "anastasia", &file] {
        assert_gone(words).await;
    }
    assert_eq!(count(&project, "messages where text like '%kettle%'").await, 2);

    project.run(&["erase", "--yes", "bo"]).await.success();
    assert_gone("marmalade").await;
    until("Bo's token to stop working", async || bo.get("/api/v1/me").await.status == 401).await;
    let decisions = "activity where action = 'decided' and actor_name = 'Bo' and detail ->> 'outcome' = 'approve'";
    assert_eq!(count(&project, decisions).await, 2);
    assert_eq!(count(&project, "messages where text like '%kettle%'").await, 2);

    // Somebody who was erased is served like anybody new.
    ana.say("A giraffe this time");
    staff.shows("A giraffe this time").await;
    assert!(project.run(&["erase", "--yes", "telegram:424242"]).await.failure(1).contains("no such person"));
}
