//! A page says what happened, and nothing that did not.

use baton_testkit::{
    baton::{eventually, until},
    browser::Device,
    chat::Draft,
};
use serde_json::json;

use super::{
    browser::open,
    team::{Team, act, column, flash, has, lacks, text},
};

#[tokio::test]
async fn a_message_shows_as_held_or_failed_until_it_is_sent() {
    let team = Team::start().await;
    let (ana, bo, maya) = (team.telegram.user("Ana"), team.api("Bo").await, team.session("Maya").await);
    let refund = team.ask(&ana, Draft::new("Refund of 5")).await;
    let chat = text(&act(&bo, &refund, "takeover", json!({})).await.expect(200)["id"]);
    let unsent = async || {
        let timeline = bo.get(&format!("/api/v1/tasks/{refund}/timeline")).await.expect(200);
        timeline["unsent"].as_array().into_iter().flatten().map(|it| text(&it["state"])).collect::<Vec<_>>()
    };
    until("the notices to be sent", async || unsent().await.is_empty()).await;

    ana.dm().set_closed(true);
    act(&bo, &chat, "replies", json!({ "text": "Which order?" })).await.expect(200);
    let failure = async || team.admin.get("/api/v1/problems").await.body["undelivered"].get(0).cloned();
    let failure = eventually("the refusal", failure).await;
    maya.post(&format!("/problems/deliveries/{}/dismiss", failure["id"]), &[]).await.expect(303);
    ana.dm().set_closed(false);
    bo.decide(&json!(refund), "approve").await.expect(200);
    let page = maya.page(&format!("/tasks/{refund}")).await;
    ["Not delivered", "Held until the chat is handed back"].iter().for_each(|part| has(&page, part));
    lacks(&page, "Sent to the user");
    assert_eq!(unsent().await, ["failed", "held"]);

    bo.decide(&json!(chat), "done").await.expect(200);
    until("the held message to be sent", async || unsent().await == ["failed"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_reply_waits_while_the_platform_is_down_and_then_shows_as_sent() {
    let team = Team::start().await;
    let (ana, page) = (team.telegram.user("Ana"), team.page(Device::DESKTOP, "Bo").await);
    let chat = team.ask(&ana, Draft::new("/human")).await;
    ana.dm().next().await;
    open(&team, &page, &chat).await;
    team.telegram.set_down(true);
    page.fill("#text", "One moment").await;
    page.press("Control+Enter").await;
    page.see(".staff:has-text('Waiting to be sent')").await;
    team.telegram.set_down(false);
    page.see(".staff:has-text('Sent to the user')").await;
}

#[tokio::test]
async fn a_mention_reaches_only_whom_it_names_and_says_when_it_reached_nobody() {
    let team = Team::start().await;
    for name in ["ann", "ann-marie", "Ann Lee"] {
        team.admin.post("/api/v1/people", json!({ "name": name, "roles": ["billing"] })).await.expect(201);
    }
    let bo = team.api("Bo").await;
    for (note, named) in [
        ("@ann-marie, look", vec!["ann-marie"]),
        ("Ask @ANN LEE.", vec!["Ann Lee"]),
        ("(@ann's idea) @ann", vec!["ann"]),
        ("@ann.b, @ann_b, @anne and bo@ann", vec![]),
    ] {
        let task = team.refund(5).await;
        act(&bo, &task, "comments", json!({ "text": note })).await.expect(200);
        let mut ids = Vec::new();
        for name in named {
            ids.push(team.person(name).await);
        }
        let timeline = bo.get(&format!("/api/v1/tasks/{task}/timeline")).await.expect(200);
        assert_eq!(timeline["activity"][0]["detail"]["mentioned"], json!(ids), "{note}");
    }

    let (task, eve, pages) = (team.refund(5).await, team.api("Eve").await, team.session("Bo").await);
    act(&bo, &task, "comments", json!({ "text": "@eve or @zed: yours?" })).await.expect(200);
    let page = pages.page(&format!("/tasks/{task}")).await;
    ["Eve could not see this task", "Nobody here is called @zed."].iter().for_each(|part| has(&page, part));
    assert_eq!(column(&eve, "/api/v1/tasks?view=mentions", "id").await, [""; 0]);
    act(&bo, &task, "reassign", json!({ "person": "Eve" })).await.expect(200);
    assert_eq!(column(&eve, "/api/v1/tasks?view=mentions", "id").await, [task]);
}

#[tokio::test]
async fn handing_on_names_whoever_has_the_task_now() {
    let team = Team::start().await;
    let path = format!("/tasks/{}/reassign", team.refund(5).await);
    for (from, to) in [("Bo", "Eve"), ("Eve", "Cy")] {
        let to_person = format!("person:{}", team.person(to).await);
        has(&flash(&team.session(from).await.post(&path, &[("to", &to_person)]).await), &format!("Reassigned to {to}"));
    }
    has(&flash(&team.session("Cy").await.post(&path, &[("to", "role:mods")]).await), "Reassigned to mods");
}

#[tokio::test]
async fn the_log_says_who_started_a_run_and_what_changed_about_a_person() {
    let team = Team::start().await;
    team.refund(5).await;
    team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 5")).await;
    assert_eq!(column(&team.admin, "/api/v1/audit?action=run_started", "actor_name").await, ["Maya"]);

    team.change("Eve", json!({ "admin": true })).await;
    team.change("Eve", json!({ "admin": false, "roles": ["mods"] })).await;
    team.change("Eve", json!({ "roles": ["billing", "leads"], "disabled": true })).await;
    let page = team.session("Maya").await.page("/audit").await;
    for words in [
        "started a run of refund",
        "made Eve an admin\n",
        "removed Admin from Eve\n",
        "gave Eve the roles billing, leads and removed the role mods from Eve and disabled Eve",
    ] {
        has(&page, words);
    }
}

#[tokio::test]
async fn failed_runs_of_one_pipeline_can_be_told_apart() {
    let team = Team::start().await;
    for input in ["Order 4411", "Order 5120"] {
        team.admin.post("/api/v1/runs?wait=true", json!({ "pipeline": "payout", "input": input })).await.expect(201);
    }
    let page = team.session("Maya").await.page("/problems").await;
    ["input: Order 4411", "input: Order 5120"].iter().for_each(|part| has(&page, part));
}

#[tokio::test]
async fn a_task_names_the_admin_who_cancelled_its_run_or_its_parent() {
    let parent =
        "{ entry_point: a, nodes: [{ name: a, type: subprocess, subprocess: { name: appeal }, transition: END }] }";
    let team = Team::with(async |project| _ = project.pipeline("parent", parent)).await;
    let maya = team.session("Maya").await;
    for pipeline in ["refund", "parent"] {
        let run = team.admin.start(pipeline, json!({})).await;
        maya.post(&format!("/runs/{}/cancel", text(&run["id"])), &[]).await.expect(303);
        let page = maya.page(&format!("/tasks/{}", text(&run["task_id"]))).await;
        ["<b>Maya</b> cancelled the task", "Cancelled by Maya"].iter().for_each(|part| has(&page, part));
    }
}

#[tokio::test]
async fn a_task_names_the_user_who_cancelled_it() {
    let team = Team::start().await;
    let ana = team.telegram.user("Ana");
    let task = team.ask(&ana, Draft::new("Refund of 5")).await;
    ana.say("/cancel");
    until("the task to close", async || team.task(&task).await["status"] == "cancelled").await;
    has(&team.session("Bo").await.page(&format!("/tasks/{task}")).await, "<b>Ana</b> cancelled the task on Telegram");
}

#[tokio::test]
async fn a_handled_failure_gives_its_cause_and_offers_no_retry() {
    let charge = "
entry_point: charge
nodes:
  - { name: charge, type: code, code: { language: javascript, code: \"throw new Error('card declined')\" },
      transitions: { done: END, error: give_up } }
  - { name: give_up, type: terminal, status: failed }";
    let team = Team::with(async |project| _ = project.pipeline("charge", charge)).await;
    let (run, maya) = (team.admin.start("charge", json!({})).await, team.session("Maya").await);
    let path = format!("/runs/{}", text(&run["id"]));
    for path in ["/problems", &path] {
        let page = maya.page(path).await;
        has(&page, "card declined");
        lacks(&page, "/retry");
    }
    has(&team.admin.post(&format!("/api/v1{path}/retry"), json!({})).await.expect(409).to_string(), "Start a new run");
}
