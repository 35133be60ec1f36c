//! Live conversations and undelivered messages, from the inbox's side.

use baton_testkit::{
    baton::{self, eventually, until},
    chat::Draft,
    model::{FakeModel, Gate, Reply},
};
use reqwest::Method;
use serde_json::json;

use super::team::{Team, act, has, redirect, text};

#[tokio::test]
async fn staff_take_over_during_a_model_call_reply_and_hand_back() {
    let (model, gate) = (FakeModel::start().await, Gate::default());
    let assistant = include_str!("../../pipelines/assistant.yaml");
    let team =
        Team::with(async |project| _ = project.pipeline("assistant", assistant).configure_yaml(&model.config())).await;
    let (ana, bo) = (team.telegram.user("Ana"), team.session("Bo").await);
    let refund = team.ask(&ana, Draft::new("Refund of 5")).await;
    bo.post(&format!("/tasks/{refund}/decision"), &[("outcome", "approve"), ("revision", "1")]).await.expect(303);
    ana.dm().shows("We have refunded").await;

    model.will(Reply::text("A guess by the bot").held(&gate)).will(Reply::text("As Bo said"));
    ana.say("When does it arrive?");
    gate.reached().await;
    let taken = bo.post(&format!("/tasks/{refund}/takeover"), &[]).await;
    let chat = redirect(&taken).split('?').next().unwrap();
    gate.open();
    bo.post(&format!("{chat}/messages"), &[("kind", "note"), ("text", "She sounds upset")]).await.expect(303);
    bo.post(&format!("{chat}/messages"), &[("kind", "reply"), ("text", "On Friday")]).await.expect(303);
    ana.dm().shows("On Friday").await;
    ana.say("Thanks, Bo");
    until("her answer to reach the inbox", async || bo.page(chat).await.contains("Thanks, Bo")).await;
    bo.post(&format!("{chat}/decision"), &[("outcome", "done"), ("revision", "1")]).await.expect(303);
    has(&bo.page(chat).await, "Handed back by Bo");

    ana.say("Which day was it?");
    ana.dm().shows("As Bo said").await;
    let (heard, known) = (ana.dm().texts().join("\n"), model.request(1).await.dialogue().join("\n"));
    has(&known, "On Friday");
    for unsaid in ["A guess by the bot", "upset"] {
        assert!(!heard.contains(unsaid) && !known.contains(unsaid), "{heard}\n{known}");
    }
}

#[tokio::test]
async fn an_undelivered_reply_shows_on_the_task_and_under_problems_until_it_is_retried() {
    let team = Team::start().await;
    let (ana, bo, maya) = (team.telegram.user("Ana"), team.session("Bo").await, team.session("Maya").await);
    let task = team.ask(&ana, Draft::new("Refund of 5")).await;
    ana.dm().next().await;
    ana.dm().set_closed(true);
    bo.post(&format!("/tasks/{task}/messages"), &[("kind", "reply"), ("text", "Which order?")]).await.expect(303);
    let failure = eventually("the refusal", async || {
        team.admin.get("/api/v1/problems").await.body["undelivered"].get(0).cloned()
    })
    .await;
    has(&bo.page(&format!("/tasks/{task}")).await, "Not delivered");
    has(&maya.page("/problems").await, "Which order?");
    assert_eq!(text(&failure["platform"]), "telegram");

    ana.dm().set_closed(false);
    maya.post(&format!("/problems/deliveries/{}/retry", failure["id"]), &[]).await.expect(303);
    ana.dm().shows("Which order?").await;
    has(&maya.page("/problems").await, "Nothing is wrong");
    has(&maya.page("/audit").await, "retried an undelivered message");
}

#[tokio::test]
async fn problems_does_not_show_an_excluded_admin_an_undelivered_reply() {
    let team = Team::start().await;
    team.change("Cy", json!({ "admin": true })).await;
    let (ana, bo, cy) = (team.telegram.user("Ana"), team.api("Bo").await, team.api("Cy").await);
    let task = team.ask(&ana, Draft::new("Refund of 5 without Cy")).await;
    ana.dm().next().await;
    ana.dm().set_closed(true);
    act(&bo, &task, "replies", json!({ "text": "What did he do?" })).await.expect(200);
    let failure = async || cy.get("/api/v1/problems").await.body["undelivered"].get(0).cloned();
    assert_eq!(eventually("the refusal", failure).await["text"], "");
    assert!(!team.session("Cy").await.page("/problems").await.contains("What did he do?"));
    has(&team.session("Maya").await.page("/problems").await, "What did he do?");
}

#[tokio::test]
async fn a_reply_that_is_sent_again_reaches_the_user_once() {
    let team = Team::start().await;
    let (ana, bo, api) = (team.telegram.user("Ana"), team.session("Bo").await, team.api("Bo").await);
    let task = team.ask(&ana, Draft::new("Refund of 5")).await;
    let page = bo.page(&format!("/tasks/{task}")).await;
    let once = page.split(r#"name="once" value=""#).nth(1).unwrap().split('"').next().unwrap();
    for words in ["Which order?", "Which order?", "Which shop?"] {
        let fields = [("kind", "reply"), ("text", words), ("once", once)];
        bo.post(&format!("/tasks/{task}/messages"), &fields).await.expect(303);
    }
    let reply = async |key: &str, words: &str| {
        let request = api.request(Method::POST, &format!("/api/v1/tasks/{task}/replies"));
        baton::Reply::to(request.header("Idempotency-Key", key).json(&json!({ "text": words }))).await
    };
    for (key, words) in [("a", "Which day?"), ("a", "Which day?"), ("b", "Thank you")] {
        reply(key, words).await.expect(200);
    }
    ana.dm().shows("Thank you").await;
    let heard = ana.dm().texts().join("\n");
    assert_eq!(["Which order?", "Which shop?", "Which day?"].map(|words| heard.matches(words).count()), [1; 3]);

    team.change("Bo", json!({ "roles": ["mods"] })).await;
    reply("a", "Which day?").await.expect(403);
}

#[tokio::test]
async fn an_earlier_requests_file_is_not_shown_as_this_ones() {
    let team = Team::start().await;
    let (ana, bo) = (team.telegram.user("Ana"), team.session("Bo").await);
    for (file, earlier) in [("first.pdf", 0), ("second.pdf", 1)] {
        let task = team.ask(&ana, Draft::new("Refund of 5").with_file(file, "application/pdf", "%PDF")).await;
        let page = bo.page(&format!("/tasks/{task}")).await;
        let (request, timeline) = page.split_once("id=\"activity-title\"").unwrap();
        has(request, file);
        assert_eq!([request, timeline].map(|part| part.matches(".pdf<").count()), [1, 1 + earlier]);
        bo.post(&format!("/tasks/{task}/decision"), &[("outcome", "approve"), ("revision", "1")]).await.expect(303);
    }
}
