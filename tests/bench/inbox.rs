//! The inbox's pages on a full database, and how soon open pages hear of a decision.

use std::time::{Duration, Instant};

use baton_testkit::browser::Session;
use futures::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::{
    engine::{APPROVAL, approve, park},
    load::{report, report_latency, times},
    rig::Machine,
};

const REQUESTS: usize = 200;

/// Whole pages, as a browser fetches them: the session, the sidebar's counts, the list, and the rendering.
pub async fn pages(machine: &Machine) {
    // A role with no member would put all of its tasks under Problems.
    let mut roles = json!({ "managers": {} });
    (1..20).for_each(|team| roles[format!("team{team}")] = json!({ "members": [format!("discord:{team}")] }));
    let rig = machine.serve(&[APPROVAL], json!({ "roles": roles })).await;
    let start = json!({ "pipeline": "approval", "input": "Refund please", "state": { "amount": 300 } });
    rig.admin.post("/api/v1/runs?wait=true", start).await.expect(201);
    rig.execute(include_str!("inbox.sql")).await;
    // Opening the database gives the copies their words.
    rig.project.user_token("indexer", &[]).await;
    rig.execute("vacuum analyze").await;
    assert!(rig.number("select count(*) from tasks").await > 100_000);
    assert!(rig.number("select count(*) from messages").await > 1_000_000);

    let manager = Session::of(rig.server.url(), &rig.admin, "manager").await;
    let admin = Session::of(rig.server.url(), &rig.admin, "admin").await;
    let open = rig.manager.get("/api/v1/tasks?status=open&limit=200").await.expect(200);
    let task = |turn: usize| format!("/tasks/{}", open["items"][turn]["id"].as_str().unwrap());
    let order = |turn: usize| (turn + 1) * 20 * 23;

    let time = async |what: &str, session: &Session, path: &dyn Fn(usize) -> String, expected: &str| {
        let fetch = async |turn| assert!(session.page(&path(turn)).await.contains(expected), "{}", path(turn));
        times(1, REQUESTS / 10, fetch).await;
        report(format_args!("{what}, p95"), times(1, REQUESTS, fetch).await.ms(95), "ms");
    };
    let row = "Refund for order";
    time("The list, for one role of twenty", &manager, &|_| "/tasks".into(), row).await;
    time("The list of every role", &admin, &|_| "/tasks?view=all".into(), row).await;
    time("The list of closed tasks", &manager, &|_| "/tasks?view=done".into(), row).await;
    time("A task, with the list beside it", &manager, &task, "parcel").await;
    for (who, session) in [("one role", &manager), ("every role", &admin)] {
        let search = async |what: &str, word: &dyn Fn(usize) -> String, expected| {
            time(&format!("Search in {who}: {what}"), session, &|turn| format!("/tasks?q={}", word(turn)), expected)
                .await
        };
        search("a word in every title", &|_| "refund".into(), row).await;
        search("a word in one message", &|turn| format!("parcel{}", order(turn)), row).await;
        search("a word in one note", &|turn| format!("ticket{}", order(turn)), row).await;
        search("a word in 0.1% of messages", &|turn| format!("w{}", 800 + turn), row).await;
        search("a word in 1% of messages", &|turn| format!("w{}", 80 + turn % 20), row).await;
        search("a word in 10% of messages", &|turn| format!("w{}", 7 + turn % 3), row).await;
        search("a word in none", &|turn| format!("absent{turn}"), "Nothing found").await;
    }

    let listed = rig.admin.get("/api/v1/conversations?limit=200").await.expect(200);
    let (name, later) = ("Customer ", listed["next"].as_str().unwrap());
    let list = async |what: &str, query: &dyn Fn(usize) -> String, expected| {
        time(&format!("Conversations: {what}"), &admin, &|turn| format!("/conversations?{}", query(turn)), expected)
            .await
    };
    list("the latest", &|_| String::new(), name).await;
    list("a later page", &|_| format!("after={later}"), name).await;
    list("rated badly", &|_| "feedback=bad".into(), name).await;
    list("rated well", &|_| "feedback=good".into(), name).await;
    list("a word in every name", &|_| "q=customer".into(), name).await;
    list("one name", &|turn| format!("q=customer+{}", order(turn)), name).await;
    list("an id", &|turn| format!("q=telegram:{}", order(turn)), name).await;
    list("a word in one message", &|turn| format!("q=parcel{}", order(turn)), name).await;
    list("a word in 0.1% of messages", &|turn| format!("q=w{}", 800 + turn), name).await;
    list("a word in 1% of messages", &|turn| format!("q=w{}", 80 + turn % 20), name).await;
    list("a word in 10% of messages", &|turn| format!("q=w{}", 7 + turn % 3), name).await;
    list("the same, rated badly", &|turn| format!("feedback=bad&q=w{}", 7 + turn % 3), name).await;
    list("a word in none", &|turn| format!("q=absent{turn}"), "Nothing found").await;
    let conversation = |turn: usize| format!("/conversations/{}", listed["items"][turn]["id"].as_str().unwrap());
    time("A conversation, with the list beside it", &admin, &conversation, "parcel").await;
    time("A contact", &admin, &|turn| format!("/contacts/telegram:{}", order(turn)), row).await;
    time("The overview", &admin, &|_| "/overview".into(), "Settled by the bot").await;
}

/// From sending a decision until the last of many open pages has been told to look again.
pub async fn viewers(machine: &Machine) {
    let rig = machine.serve(&[APPROVAL], json!({})).await;
    let manager = Session::of(rig.server.url(), &rig.admin, "manager").await;
    for count in [200, 2_000] {
        let tasks = times(1, 10, async |turn| park(&rig.admin, turn).await).await.results;
        let listen = async |_| {
            let mut stream = manager.request(Method::GET, "/live").send().await.unwrap().error_for_status().unwrap();
            stream.chunk().await.unwrap();
            stream
        };
        let (mut streams, mut latencies) = (times(32, count, listen).await.results, Vec::new());
        for task in &tasks {
            // A page is told at most every 400 ms, so each decision finds them rested.
            tokio::time::sleep(Duration::from_millis(600)).await;
            let began = Instant::now();
            let told = join_all(streams.iter_mut().map(async |stream| {
                while !stream.chunk().await.unwrap().expect("an open stream").starts_with(b"data") {}
            }));
            tokio::join!(approve(&rig.manager, task), told);
            latencies.push(began.elapsed());
        }
        report_latency(&format!("A decision reaches the last of {count} viewers"), &latencies);
    }
}
