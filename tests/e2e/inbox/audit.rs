//! Searching the audit log, and narrowing it to a task or to days.

use baton_testkit::{baton::Reply, chat::Draft};
use reqwest::Method;
use serde_json::json;

use super::team::{Team, act, attribute, column, has, html, lacks};

async fn actions(team: &Team, filters: &str) -> Vec<String> {
    column(&team.admin, &format!("/api/v1/audit?limit=1&{filters}"), "action").await
}

#[tokio::test]
async fn an_entry_is_found_by_its_own_words_and_by_its_tasks() {
    let team = Team::start().await;
    let (bo, task, other) = (team.api("Bo").await, team.refund(4411).await, team.refund(5).await);
    act(&bo, &task, "claim", json!({})).await.expect(200);
    act(&bo, &task, "decision", json!({ "outcome": "reject", "comment": "Forged stamp" })).await.expect(200);
    for _ in 0..12 {
        act(&bo, &other, "comments", json!({ "text": "No stamp yet" })).await.expect(200);
    }
    team.change("Eve", json!({ "admin": true })).await;

    assert_eq!(actions(&team, "q=FORGED").await, ["decided"]);
    assert_eq!(actions(&team, "q=4411").await, ["decided", "claimed"]);
    assert_eq!(actions(&team, "q=eve").await, ["person_changed", "person_added"]);
    assert_eq!(actions(&team, "q=forged nothing").await, [""; 0]);
    assert_eq!(actions(&team, "q=stamp").await.len(), 13);
    let by_bo = format!("person={}", team.person("Bo").await);
    for narrowed in ["action=decided".into(), format!("task={task}"), format!("{by_bo}&action=decided&from=2000-01-01")]
    {
        assert_eq!(actions(&team, &format!("q=stamp&{narrowed}")).await, ["decided"], "{narrowed}");
    }
    assert_eq!(actions(&team, &format!("q=4411&{by_bo}")).await, ["decided", "claimed"]);

    let maya = team.session("Maya").await;
    let entries = attribute(&maya.page(&format!("/tasks/{task}")).await, "<dd><a class=\"link\" href=\"");
    let page = maya.page(&entries).await;
    has(&page, &format!("name=\"task\" value=\"{task}\""));
    for shown in [page, maya.page("/audit?q=forged").await, maya.page("/audit.csv?q=forged").await] {
        has(&shown, "Forged stamp");
        lacks(&shown, "No stamp yet");
    }
    lacks(&team.session("Bo").await.page(&format!("/tasks/{task}")).await, "/audit");
}

#[tokio::test]
async fn a_search_tells_an_excluded_admin_nothing() {
    let team = Team::start().await;
    team.change("Bo", json!({ "admin": true })).await;
    let task = team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 77 without Bo")).await;
    act(&team.api("Cy").await, &task, "comments", json!({ "text": "He was rude" })).await.expect(200);
    let bo = team.api("Bo").await;
    for filters in ["q=rude".into(), "q=refund+77".into(), format!("q=rude&task={task}")] {
        assert_eq!(actions(&team, &filters).await, ["commented"]);
        assert_eq!(column(&bo, &format!("/api/v1/audit?{filters}"), "action").await, [""; 0]);
    }
}

#[tokio::test]
async fn days_are_the_readers_own_on_pages_and_in_utc_in_the_api() {
    let team = Team::start().await;
    let entries = "insert into activity (at, action) values
        ('2020-03-02T23:59:59Z', 'late'), ('2020-03-01T20:00Z', 'eve'), ('2020-03-02T00:00Z', 'early'), ('2020-03-03T00:00Z', 'morrow')";
    sqlx::query(entries).execute(&mut team.project.database().connect().await).await.unwrap();
    assert_eq!(actions(&team, "from=2020-03-02&to=2020-03-02").await, ["late", "early"]);
    assert_eq!(actions(&team, "to=2020-03-02T00:00:00Z").await, ["eve"]);
    has(&team.admin.get("/api/v1/audit?from=March").await.expect(400).to_string(), "a day such as");
    team.admin.get("/api/v1/audit?from=-9999-01-01").await.expect(422);

    let maya = team.session("Maya").await;
    let request = maya.request(Method::GET, "/audit.csv?from=2020-03-02&to=2020-03-02");
    let csv = html(Reply::to(request.header("cookie", "baton_zone=Asia/Tokyo")).await, 200);
    assert_eq!(
        ["eve", "early", "late", "morrow"].map(|it| csv.contains(&format!("\"{it}\""))),
        [true, true, false, false]
    );
}

#[tokio::test]
async fn an_excluded_admin_can_neither_take_the_chat_nor_dismiss_the_card() {
    let team = Team::with(async |project| {
        project.configure(json!({ "roles": { "billing": { "channels": ["discord:5"] }, "mods": {}, "leads": {} } }));
    })
    .await;
    team.change("Bo", json!({ "admin": true })).await;
    let (ana, bo, cy) = (team.telegram.user("Ana"), team.api("Bo").await, team.api("Cy").await);
    let earlier = team.ask(&ana, Draft::new("Refund of 5")).await;
    act(&cy, &earlier, "decision", json!({ "outcome": "approve" })).await.expect(200);
    let task = team.ask(&ana, Draft::new("Refund of 77 without Bo")).await;

    act(&bo, &earlier, "takeover", json!({})).await.expect(403);
    // No Discord bot is configured, so the card is undelivered.
    let problems = team.admin.get("/api/v1/problems").await.expect(200);
    let card = problems["undelivered"].as_array().unwrap().iter().find(|it| it["task_id"] == task).unwrap();
    let dismiss = format!("/api/v1/deliveries/{}/dismiss", card["id"]);
    bo.post(&dismiss, json!({})).await.expect(404);
    team.admin.post(&dismiss, json!({})).await.expect(204);
}
