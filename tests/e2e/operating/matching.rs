//! Waits that name the nested fields of an event, as real webhooks have them.

use serde_json::json;

use super::project;

const WAITER: &str = "
state: { id: any }
entry_point: gate
nodes:
  - { name: gate, type: hitl, assignee: admins, allow_self: true, transition: payment }
  - { name: payment, type: wait, event: paid, match: MATCH, transition: done }
  - { name: done, type: terminal, output: result.data.note }
";

#[tokio::test]
async fn a_nested_id_wakes_its_own_run_whether_the_event_or_the_wait_comes_first() {
    let spellings = [
        "{ data: { order_id: id } }",
        "{ data.order_id: id }",
        "{ 'data.lines[1].order': id, live: true }",
        r#"{ "data['order_id']": id }"#,
        "{ data: { lines: [{ order: 0 }, { order: id }] } }",
    ];
    let project = project().with_database().await;
    for (number, spelling) in spellings.iter().enumerate() {
        project.pipeline(&format!("waiter{number}"), &WAITER.replace("MATCH", spelling));
    }
    let token = project.admin_token().await;
    let server = project.serve().await;
    let api = server.api(&token);
    let emit = async |id: usize, note: &str| {
        let data = json!({"order_id": id, "note": note, "lines": [{"order": 0}, {"order": id, "size": 2}]});
        api.post("/api/v1/events", json!({"name": "paid", "payload": {"live": true, "data": data}})).await.expect(202);
    };

    for id in 0..spellings.len() * 2 {
        let run = api.start(&format!("waiter{}", id / 2), json!({"id": id.to_string()})).await;
        let event_first = id % 2 == 0;
        emit(id + 100, "another order").await;
        if event_first {
            emit(id, "ours").await;
        }
        api.decide(&run["task_id"], "approve").await.expect(200);
        if !event_first {
            emit(id, "ours").await;
        }
        assert_eq!(api.run_when(&run, "completed").await["output"], "ours");
    }
}

#[tokio::test]
async fn a_match_that_could_never_hold_is_refused() {
    let project = project();
    project.pipeline("far", &WAITER.replace("MATCH", "{ 'lines[10].order': id }"));
    project.pipeline("last", &WAITER.replace("MATCH", "{ 'lines[-1].order': id }"));
    let report = project.run(&["check"]).await;
    assert!(report.stdout.contains("a path has only names and places"), "{}", report.stdout);
    assert!(report.status == Some(1) && report.stdout.contains("only a list's first 10 items"), "{}", report.stdout);
}
