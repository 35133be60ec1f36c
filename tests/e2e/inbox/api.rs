//! Runs, decisions, events and webhooks over HTTP.

use baton_testkit::baton::{DEADLINE, Reply};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::json;
use sha2::Sha256;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::team::{Team, act, column, has, items, text};

#[tokio::test]
async fn a_run_waits_for_its_task_and_takes_the_edited_value() {
    let team = Team::start().await;
    let bo = team.api("Bo").await;
    let run = team.admin.start("refund", json!({ "amount": 120 })).await;
    assert_eq!((&run["status"], &run["path"]), (&json!("waiting"), &json!(["read_request", "manager_approval"])));
    let task = bo.open_tasks(1).await.remove(0);
    assert_eq!((&task["id"], &task["run_id"], &task["title"]), (&run["task_id"], &run["id"], &json!("Refund 120 EUR")));
    assert_eq!(task["outcomes"], json!(["approve", "send_back", "reject"]));
    let id = text(&task["id"]);

    has(
        &text(&act(&bo, &id, "decision", json!({ "outcome": "timeout" })).await.expect(422)["detail"]),
        "approve, send_back",
    );
    let refused = act(&bo, &id, "decision", json!({ "outcome": "approve", "fields": { "amount": "90" } })).await;
    assert_eq!(refused.headers["content-type"], "application/problem+json");
    assert_eq!(refused.expect(422)["errors"][0]["field"], "amount");
    act(&bo, &id, "decision", json!({ "outcome": "approve", "revision": 7 })).await.expect(409);
    team.admin.patch(&format!("/api/v1/runs/{}/state", text(&run["id"])), json!({ "amount": 1 })).await.expect(409);

    let decision = json!({ "outcome": "approve", "fields": { "amount": 90 }, "revision": 1 });
    let progress = act(&bo, &id, "decision?wait=true", decision).await.expect(200);
    assert_eq!(progress, json!({ "id": run["id"], "status": "completed", "task_id": null }));
    assert_eq!(team.admin.run_when(&run, "completed").await["state"]["amount"], 90);
    has(
        &text(&act(&bo, &id, "decision", json!({ "outcome": "reject" })).await.expect(409)["detail"]),
        "Bo has already decided",
    );
    assert_eq!(team.task(&id).await["decided_by"]["name"], "Bo");
}

#[tokio::test]
async fn whoever_starts_a_run_cannot_decide_it() {
    let team = Team::start().await;
    team.change("Maya", json!({ "roles": ["billing"] })).await;
    let task = team.refund(120).await;
    has(
        &text(&act(&team.admin, &task, "decision", json!({ "outcome": "approve" })).await.expect(403)["detail"]),
        "You asked for this",
    );

    let maya = team.session("Maya").await;
    has(&maya.page(&format!("/tasks/{task}")).await, "You asked for this");
    maya.post(&format!("/tasks/{task}/decision"), &[("outcome", "approve"), ("revision", "1")]).await.expect(403);
    assert_eq!(team.task(&task).await["status"], "open");
}

#[tokio::test]
async fn bad_requests_get_problem_details() {
    let team = Team::start().await;
    let deep = format!(r#"{{"pipeline": "payout", "state": {{"account": {}}}}}"#, "[".repeat(500));
    for (method, path, body, status, words) in [
        (Method::POST, "/api/v1/runs", "{", 400, "not JSON"),
        (Method::POST, "/api/v1/runs", &deep, 400, "recursion"),
        (Method::POST, "/api/v1/runs", "{}", 422, "missing field `pipeline`"),
        (Method::POST, "/api/v1/runs", r#"{"pipeline": "refund", "stat": {}}"#, 422, "unknown field `stat`"),
        (Method::POST, "/api/v1/runs", r#"{"pipeline": "nope"}"#, 404, "pipeline `nope`"),
        (Method::POST, "/api/v1/runs", r#"{"pipeline": "refund", "state": {"amount": -1}}"#, 422, "at least 0"),
        (Method::POST, "/api/v1/runs", &" ".repeat((2 << 20) + 1), 413, "2 MiB"),
        (Method::GET, "/api/v1/runs?status=asleep", "", 400, "waiting"),
        (Method::GET, "/api/v1/runs?after=x", "", 422, "`next`"),
        (Method::GET, "/api/v1/tasks?after=open.1.x", "", 422, "`next`"),
        (Method::GET, "/api/v1/tasks?after=open.99999999999.00000000-0000-0000-0000-000000000000", "", 422, "`next`"),
        (Method::GET, "/api/v1/runs/7", "", 404, "nothing"),
        (Method::GET, "/api/v1/runs/00000000-0000-0000-0000-000000000000", "", 404, "no such run"),
        (Method::GET, "/api/v1/nope", "", 404, "openapi.json"),
        (Method::DELETE, "/api/v1/runs", "", 405, "method"),
    ] {
        let problem = Reply::to(team.admin.request(method, path).body(body.to_owned())).await.expect(status);
        assert_eq!(problem["status"], status);
        has(&text(&problem["detail"]), words);
    }
}

#[tokio::test]
#[ignore = "waits for 75 seconds"]
async fn long_running_a_request_whose_body_stalls_is_given_up() {
    let pipeline = "
triggers: [{ type: webhook, name: paid, secret: HOOK }]
nodes: [{ name: start, type: initial, transition: END }]";
    let team = Team::with(async |project| _ = project.pipeline("paid", pipeline)).await;
    let answer_to = async |path: &str| {
        let mut stream = TcpStream::connect(team.server.url().trim_start_matches("http://")).await.unwrap();
        let form = format!("Content-Type: application/x-www-form-urlencoded\r\nX-Hub-Signature-256: sha256={:064}", 0);
        stream
            .write_all(format!("POST {path} HTTP/1.1\r\n{form}\r\nContent-Length: 9\r\n\r\na").as_bytes())
            .await
            .unwrap();
        let mut answer = String::new();
        tokio::time::timeout(2 * DEADLINE, stream.read_to_string(&mut answer)).await.expect("it is closed").unwrap();
        answer
    };
    for answer in futures::future::join_all(["/sign-in", "/hooks/paid"].map(answer_to)).await {
        has(&answer, "HTTP/1.1 408");
    }
}

#[tokio::test]
async fn awkward_text_is_replaced_and_never_fails() {
    let team = Team::start().await;
    let body = "\u{FEFF}{\"pipeline\": \"payout\", \"state\": {\"account\": \"a\\u0000b\\ud83d\"}}";
    let run = Reply::to(team.admin.request(Method::POST, "/api/v1/runs").body(body)).await.expect(201);
    assert_eq!(run["state"]["account"], "a\u{FFFD}b\u{FFFD}");
    for path in ["tasks?q=%00", "tasks?q=%27%26!(", "tasks?role=%00", "runs?pipeline=%00", "audit?action=%00"] {
        assert!(items(&team.admin.get(&format!("/api/v1/{path}")).await.expect(200)).is_empty(), "{path}");
    }
}

#[tokio::test]
async fn a_repeated_start_gives_the_first_run_and_lists_are_paged() {
    let team = Team::start().await;
    let mut ids = Vec::new();
    for key in ["a", "b", "a", "c"] {
        let request = team.admin.request(Method::POST, "/api/v1/runs?wait=true").header("Idempotency-Key", key);
        ids.push(text(&Reply::to(request.json(&json!({ "pipeline": "refund" }))).await.expect(201)["id"]));
    }
    assert_eq!(ids.remove(2), ids[0]);
    team.admin.post(&format!("/api/v1/runs/{}/cancel", ids[1]), json!({})).await.expect(200);
    assert_eq!(column(&team.admin, "/api/v1/runs?limit=1", "id").await, [&*ids[2], &ids[1], &ids[0]]);
    assert_eq!(column(&team.admin, "/api/v1/runs?limit=1&status=waiting", "id").await, [&*ids[2], &ids[0]]);
    team.admin.start("access", json!({})).await;
    assert_eq!(column(&team.admin, "/api/v1/runs?limit=1&pipeline=refund", "id").await, [&*ids[2], &ids[1], &ids[0]]);
    assert_eq!(column(&team.admin, "/api/v1/tasks?status=cancelled", "run_id").await, [&*ids[1]]);
}

#[tokio::test]
async fn a_failed_run_is_a_problem_until_it_is_mended() {
    let team = Team::start().await;
    let run = team.admin.start("payout", json!({})).await;
    let path = |action: &str| format!("/api/v1/runs/{}/{action}?wait=true", text(&run["id"]));
    let problems = async || team.admin.get("/api/v1/me").await.expect(200)["counts"]["problems"].take();
    has(&text(&team.admin.get("/api/v1/problems").await.expect(200)["runs"][0]["error"]), "no bank account");

    team.admin.post(&path("dismiss"), json!({})).await.expect(204);
    assert_eq!(problems().await, 0);
    assert_eq!(team.admin.post(&path("retry"), json!({})).await.expect(200)["status"], "failed");
    assert_eq!(problems().await, 1);

    team.admin.patch(&path("state"), json!({ "account": "A" })).await.expect(200);
    assert_eq!(team.admin.post(&path("retry"), json!({})).await.expect(200)["status"], "waiting");
    assert_eq!(problems().await, 0);
    team.admin
        .post("/api/v1/events", json!({ "name": "bank.paid", "payload": { "account": "A", "paid": true } }))
        .await
        .expect(202);
    team.admin.run_when(&run, "completed").await;
    team.admin.post(&path("cancel"), json!({})).await.expect(409);
}

#[tokio::test]
async fn a_webhook_needs_its_signature_and_counts_once() {
    let pipeline = "
triggers: [{type: webhook, name: paid, secret: HOOK}]
inputs: {order: {type: integer}}
entry_point: end
nodes: [{name: end, type: terminal}]";
    let team = Team::with(async |project| {
        _ = project.pipeline("paid", pipeline).configure(json!({ "secrets": { "HOOK": "s3" } }))
    })
    .await;
    let deliver = async |name: &str, secret: &str, delivery: &str, body: &'static str| {
        let signature = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize();
        let request =
            team.server.api("").request(Method::POST, &format!("/hooks/{name}")).header("X-GitHub-Delivery", delivery);
        let signature = format!("sha256={}", hex::encode(signature.into_bytes()));
        Reply::to(request.header("X-Hub-Signature-256", signature).body(body)).await
    };
    let body = r#"{"order": 1497549923779084388}"#;
    deliver("paid", "wrong", "1", body).await.expect(401);
    deliver("other", "s3", "1", body).await.expect(404);
    deliver("paid", "s3", "1", r#"{"order": "x"}"#).await.expect(422);
    assert_eq!(deliver("paid", "s3", "1", body).await.expect(202), deliver("paid", "s3", "1", body).await.expect(202));
    deliver("paid", "s3", "2", r#"{"order": 2}"#).await.expect(202);

    let orders = baton_testkit::baton::eventually("both runs", async || {
        let runs = items(&team.admin.get("/api/v1/runs").await.expect(200));
        let mut orders: Vec<_> = runs.iter().map(|run| run["state"]["order"].as_u64().unwrap()).collect();
        orders.sort();
        (orders.len() >= 2).then_some(orders)
    });
    assert_eq!(orders.await, [2, 1_497_549_923_779_084_388]);
}
