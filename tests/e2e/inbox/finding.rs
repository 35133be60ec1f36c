//! Views, filters, search and the audit log; and that none of them shows more than the one rule allows.

use baton_testkit::{baton::until, chat::Draft};
use serde_json::json;

use super::team::{Team, act, column, has, text};

#[tokio::test]
async fn the_queue_puts_overdue_then_urgent_then_oldest_first() {
    let team = Team::start().await;
    team.change("Bo", json!({ "roles": ["billing", "leads"] })).await;
    let (bo, cy, eve) = (team.api("Bo").await, team.api("Cy").await, team.api("Eve").await);
    let [first, second, third] = [team.refund(1).await, team.refund(2).await, team.refund(3).await];
    team.admin.start("access", json!({})).await;
    let appeal = text(&team.admin.start("appeal", json!({})).await["task_id"]);
    until("the appeal to be overdue", async || team.task(&appeal).await["overdue_since"].is_string()).await;
    let titles = async |api, query: &str| column(api, &format!("/api/v1/tasks?limit=2&{query}"), "title").await;
    let (access, appeal) = ("Production access for four hours", "Ban appeal");
    assert_eq!(titles(&bo, "").await, [appeal, access, "Refund 1 EUR", "Refund 2 EUR", "Refund 3 EUR"]);
    assert_eq!(titles(&eve, "").await, [appeal]);
    assert_eq!(titles(&bo, "role=leads").await, [appeal, access]);
    assert_eq!(titles(&bo, "priority=urgent").await, [access]);
    assert_eq!(titles(&bo, "pipeline=appeal").await, [appeal]);
    assert_eq!(titles(&team.admin, "view=roles").await, [""; 0], "being an admin grants no other role");

    act(&bo, &third, "decision", json!({ "outcome": "approve" })).await.expect(200);
    act(&bo, &first, "decision", json!({ "outcome": "reject" })).await.expect(200);
    act(&bo, &second, "comments", json!({ "text": "@cy and @Eve, look" })).await.expect(200);
    assert_eq!(titles(&cy, "").await, ["Refund 2 EUR", "Refund 1 EUR", "Refund 3 EUR"]);
    assert_eq!(titles(&cy, "view=done").await, ["Refund 1 EUR", "Refund 3 EUR"]);
    assert_eq!(titles(&cy, "view=mentions").await, ["Refund 2 EUR"]);
    assert_eq!(titles(&eve, "view=mentions").await, [""; 0], "a mention grants nothing");

    act(&bo, &second, "reassign", json!({ "person": "Eve" })).await.expect(200);
    assert_eq!(titles(&eve, "").await, [appeal, "Refund 2 EUR"]);
    assert_eq!(titles(&eve, "view=mine").await, ["Refund 2 EUR"]);
    let counts = eve.get("/api/v1/me").await.expect(200)["counts"].take();
    assert_eq!(counts, json!({ "mine": 1, "roles": 2, "mentions": 1, "live": 0, "snoozed": 0, "problems": 0 }));

    let overview = team.admin.get("/api/v1/overview").await.expect(200);
    assert_eq!((&overview["open_tasks"], &overview["overdue_tasks"]), (&json!(3), &json!(1)));
    assert_eq!(overview["days"].as_array().unwrap().iter().map(|day| day["runs"].as_i64().unwrap()).sum::<i64>(), 5);
}

#[tokio::test]
async fn a_task_that_nobody_can_decide_is_a_problem_until_somebody_has_the_role() {
    let team = Team::start().await;
    team.admin.start("access", json!({})).await;
    let maya = team.session("Maya").await;
    let count = async || team.admin.get("/api/v1/me").await.expect(200)["counts"]["problems"].take();
    has(&maya.page("/problems").await, "Too few people in leads");
    assert_eq!(count().await, 1);

    team.change("Cy", json!({ "roles": ["leads"] })).await;
    has(&maya.page("/problems").await, "Nothing is wrong");
    assert_eq!(count().await, 0);
}

#[tokio::test]
async fn search_finds_tasks_by_their_words_messages_and_notes() {
    let team = Team::start().await;
    let (bo, eve) = (team.api("Bo").await, team.api("Eve").await);
    let by_message =
        team.ask(&team.telegram.user("Zoë"), Draft::new("Refund of 10: сломаны Наушники, order A-4411")).await;
    let by_other_message = team.ask(&team.telegram.user("Kai"), Draft::new("Refund of 20, наушники again")).await;
    let by_note = team.refund(30).await;
    act(&bo, &by_note, "comments", json!({ "text": "Same наушники as before" })).await.expect(200);

    let found = async |api, words: &str| column(api, &format!("/api/v1/tasks?limit=1&q={words}"), "id").await;
    assert_eq!(found(&bo, "НАУШНИКИ").await, [&*by_other_message, &by_message, &by_note]);
    assert_eq!(found(&bo, "order a-4411").await, [&*by_message]);
    assert_eq!(found(&bo, "zoë").await, [&*by_message]);
    assert_eq!(found(&bo, "refund").await, [&*by_note, &by_other_message, &by_message]);
    assert_eq!(found(&bo, "наушники missing").await, [""; 0]);
    assert_eq!(found(&eve, "наушники").await, [""; 0]);
    has(&team.session("Bo").await.page("/tasks?q=again").await, "Refund of 20, наушники again");
}

#[tokio::test]
async fn a_common_word_is_paged_through_like_a_rare_one() {
    let team = Team::start().await;
    let (bo, eve) = (team.api("Bo").await, team.api("Eve").await);
    let start = async |_| {
        let run =
            team.admin.post("/api/v1/runs?wait=true", json!({ "pipeline": "refund", "input": "a broken cable" })).await;
        text(&run.expect(201)["task_id"])
    };
    // Started together, so that many share a time.
    let mut tasks = futures::future::join_all((0..45).map(start)).await;
    tasks.sort();
    for word in ["refund", "cable"] {
        let path = format!("/api/v1/tasks?limit=7&q={word}");
        let mut found = column(&bo, &path, "id").await;
        found.sort();
        assert_eq!((&found, column(&eve, &path, "id").await.len()), (&tasks, 0), "{word}");
    }
}

#[tokio::test]
async fn an_excluded_person_sees_the_task_nowhere() {
    let team = Team::start().await;
    team.change("Bo", json!({ "admin": true })).await;
    let (bo, cy, ana) = (team.api("Bo").await, team.api("Cy").await, team.telegram.user("Ana"));
    let secret = team.ask(&ana, Draft::new("Refund of 77 without Bo, who was rude")).await;
    act(&cy, &secret, "decision?wait=true", json!({ "outcome": "approve", "comment": "rude indeed" }))
        .await
        .expect(200);
    let later = team.ask(&ana, Draft::new("Refund of 5 as well")).await;

    bo.get(&format!("/api/v1/tasks/{secret}")).await.expect(403);
    assert_eq!(column(&bo, "/api/v1/tasks?", "id").await, [&*later]);
    assert_eq!(column(&bo, "/api/v1/tasks?q=rude", "id").await, [""; 0]);
    let (own, colleagues) = (team.session("Bo").await, team.session("Cy").await);
    has(&colleagues.page(&format!("/tasks/{later}")).await, "who was rude");
    has(&own.page(&format!("/tasks/{later}")).await, "as well");
    for path in [&*format!("/tasks/{later}"), "/tasks?view=done", "/audit", "/audit.csv"] {
        let page = own.page(path).await;
        assert!(!page.contains("rude") && !page.contains("77 EUR"), "{path} shows it");
    }
}

#[tokio::test]
async fn an_excluded_admin_sees_where_the_run_stands_but_not_what_it_holds_and_cannot_end_it() {
    let team = Team::start().await;
    team.change("Bo", json!({ "admin": true })).await;
    let (bo, pages) = (team.api("Bo").await, team.session("Bo").await);
    let task = team.ask(&team.telegram.user("Anastasia"), Draft::new("Refund of 77 without Bo, who was rude")).await;
    let run = format!("/runs/{}", text(&team.task(&task).await["run_id"]));
    let api = format!("/api/v1{run}");
    has(&team.admin.get(&api).await.expect(200).to_string(), "who was rude");

    let seen = bo.get(&api).await.expect(200);
    assert_eq!(json!([seen["status"], seen["withheld"], seen["state"]]), json!(["waiting", true, {}]));
    assert_eq!(bo.get("/api/v1/runs").await.expect(200)["items"], json!([seen]));
    bo.get(&format!("{api}/steps")).await.expect(403);
    bo.patch(&format!("{api}/state"), json!({ "amount": 1 })).await.expect(403);
    bo.post(&format!("{api}/cancel"), json!({})).await.expect(403);
    pages.post(&format!("{run}/cancel"), &[]).await.expect(403);
    has(&pages.page(&run).await, "excludes you");
    for path in [&run, "/runs"] {
        let page = pages.page(path).await;
        assert!(["rude", "Anastasia", "Looked for"].iter().all(|words| !page.contains(words)), "{path} shows it");
    }

    let other = team.admin.start("refund", json!({ "amount": 5 })).await;
    assert_eq!(bo.get(&format!("/api/v1/runs/{}", text(&other["id"]))).await.expect(200), other);
}

#[tokio::test]
async fn a_closed_task_does_not_go_on_showing_the_conversation() {
    let team = Team::start().await;
    let (bo, ana) = (team.api("Bo").await, team.telegram.user("Ana"));
    let refund = team.ask(&ana, Draft::new("Refund of 5")).await;
    act(&bo, &refund, "decision?wait=true", json!({ "outcome": "approve" })).await.expect(200);
    team.ask(&ana, Draft::new("My appeal is private")).await;

    let timeline = bo.get(&format!("/api/v1/tasks/{refund}/timeline")).await.expect(200).to_string();
    assert!(timeline.contains("We have refunded 5") && !timeline.contains("private"), "{timeline}");
    assert_eq!(column(&bo, "/api/v1/tasks?q=private", "id").await, [""; 0]);
}

#[tokio::test]
async fn the_audit_log_is_filtered_and_exported_whole_and_harmless() {
    let team = Team::start().await;
    let (bo, task) = (team.api("Bo").await, team.refund(5).await);
    act(&bo, &task, "claim", json!({})).await.expect(200);
    act(&bo, &task, "decision", json!({ "outcome": "reject", "comment": "=HYPERLINK(\"x\")" })).await.expect(200);
    let by_bo = format!("/api/v1/audit?limit=1&person={}", team.person("Bo").await);
    assert_eq!(column(&team.admin, &by_bo, "action").await, ["decided", "claimed"]);
    assert_eq!(column(&team.admin, &by_bo, "surface").await, ["api", "api"]);

    let listed =
        async |filters: String| column(&team.admin, &format!("/api/v1/audit?limit=1&{filters}"), "action").await;
    assert_eq!(listed(format!("task={task}")).await, ["decided", "claimed"]);
    assert_eq!(listed(format!("person={}&action=claimed", team.person("Bo").await)).await, ["claimed"]);
    assert_eq!(listed("action=person_added".into()).await, ["person_added"; 4]);
    assert_eq!(listed("action=decided".into()).await, ["decided"]);

    let filler = "insert into activity (at, action) select now(), 'filler' from generate_series(1, 1200)";
    sqlx::query(filler).execute(&mut team.project.database().connect().await).await.unwrap();
    let csv = team.session("Maya").await.page("/audit.csv").await;
    assert_eq!(csv.matches("\"filler\"").count(), 1200);
    has(&csv, r#""'=HYPERLINK(""x"")""#);
}
