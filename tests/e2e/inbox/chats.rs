//! Live conversations and undelivered messages, from the inbox's side.

use baton_testkit::{
    baton::{eventually, until},
    chat::Draft,
    model::{FakeModel, Gate, Reply},
};

use super::team::{Team, has, redirect, text};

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
