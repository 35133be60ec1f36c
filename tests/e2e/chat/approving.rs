//! Who may decide from a card, and that a decision is made once.

use baton_testkit::{
    baton::until,
    chat::{Draft, Platform},
};
use futures::future::join_all;
use serde_json::json;

use super::scene::{REFUND, Scene, has, ready, task_pipeline, timeline};

on_both_platforms!(
    a_refund_is_approved_across_a_kill,
    an_old_button_does_not_decide_the_next_task,
    ok_as_a_reply_to_a_card_is_a_comment,
    somebody_who_just_lost_the_role_is_refused,
    a_quorum_is_counted_on_the_card,
    forged_button_data_decides_nothing,
);

async fn a_refund_is_approved_across_a_kill(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let other = scene.with_other_platform().await;
    let members = [scene.ana.account(), scene.bo.account()];
    scene.set_managers(&members, &[scene.staff.address(), other.staff.address()]);
    let token = scene.web_manager().await;
    let mut server = scene.serve().await;

    let (card, other_card) = (scene.ask_for_refund().await, other.staff.next().await);
    for card in [&card, &other_card] {
        has(&card.text, "Refund of 300");
        assert_eq!(card.labels(), ["Approve", "Reject", "Claim", "Comment"]);
    }
    assert_eq!(server.api(&token).open_tasks(1).await[0]["title"], "Refund of 300");
    has(&scene.eve.press(&card, "Approve").answer().await, "don't have the role");
    has(&scene.ana.press(&card, "Approve").answer().await, "You asked for this");

    scene.settled().await;
    server.restart().await;
    ready(&server).await;
    has(&scene.bo.press(&card, "Approve").answer().await, "Done");
    assert_eq!(scene.ana.dm().next().await.text, "Handled refund for 300");
    has(&scene.closed(&card).await.text, "Approved by Bo on");
    has(&other.closed(&other_card).await.text, "Approved by Bo on");
    scene.settled().await;
    assert_eq!([scene.ana.dm().sent().len(), scene.staff.sent().len(), other.staff.sent().len()], [1, 1, 1]);
}

#[tokio::test]
async fn twenty_presses_from_every_surface_make_one_decision() {
    let scene = Scene::new(Platform::Discord, REFUND).await;
    let other = scene.with_other_platform().await;
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    let (api, card, other_card) = (server.api(&token), scene.ask_for_refund().await, other.staff.next().await);
    let task = api.open_tasks(1).await.remove(0);

    let pressers = [(&scene.bo, &card), (&other.bo, &other_card), (&scene.cy, &card), (&other.cy, &other_card)];
    let press = |index: usize| pressers[index % 4].0.press(pressers[index % 4].1, ["Approve", "Reject"][index / 4 % 2]);
    let in_chat = join_all((0..14).map(async |index| press(index).answer().await));
    let on_web = join_all((0..6).map(|index| api.decide(&task["id"], ["approve", "reject"][index % 2])));
    let (on_web, in_chat) = tokio::join!(on_web, in_chat);

    let winners = in_chat.iter().filter(|it| it.starts_with("Done")).count()
        + on_web.iter().filter(|it| it.status == 200).count();
    let told = in_chat.iter().filter(|it| it.contains("has already decided")).count()
        + on_web.iter().filter(|it| it.status == 409).count();
    assert_eq!((winners, told), (1, 19));
    let approved = scene.closed(&card).await.text.contains("Approved");
    assert_eq!(other.closed(&other_card).await.text.contains("Approved"), approved);
    scene.settled().await;
    assert_eq!(scene.ana.dm().sent().len(), usize::from(approved));
}

#[tokio::test]
async fn a_requester_who_holds_the_role_is_refused_on_every_surface() {
    let scene = Scene::new(Platform::Telegram, REFUND).await;
    let other = scene.with_other_platform().await;
    let options = ["--role", "billing-managers", "--link", &scene.ana.account(), "--link", &other.ana.account()];
    let token = scene.project.user_token("Ana", &options).await;
    let server = scene.serve().await;
    let (api, card, other_card) = (server.api(&token), scene.ask_for_refund().await, other.staff.next().await);

    has(&scene.ana.press(&card, "Approve").answer().await, "You asked for this");
    has(&other.ana.press(&other_card, "Approve").answer().await, "You asked for this");
    api.decide(&api.open_tasks(1).await[0]["id"], "approve").await.expect(403);
    api.open_tasks(1).await;
}

async fn an_old_button_does_not_decide_the_next_task(platform: Platform) {
    let pipeline = "
triggers: [{type: message}]
entry_point: review
nodes: [{name: review, type: hitl, assignee: billing-managers, notice: false, transitions: {approve: review, reject: END}}]
";
    let scene = Scene::new(platform, pipeline).await;
    let _server = scene.serve().await;
    let first = scene.ask_for_refund().await;
    scene.bo.press(&first, "Approve").answer().await;
    scene.staff.next().await;

    has(&scene.cy.press(&first, "Approve").answer().await, "Bo has already decided");
    assert_eq!((scene.count("tasks").await, scene.open_tasks().await), (2, 1));
}

async fn ok_as_a_reply_to_a_card_is_a_comment(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    scene.bo.reply(&card, "ok");
    has(&scene.staff.next().await.text, "A reply never decides");
    scene.eve.reply(&card, "approve");
    has(&scene.staff.next().await.text, "don't have the role");
    scene.bo.send(&scene.staff, Draft::new("ok").replying_to(&card).anonymously());
    if platform == Platform::Telegram {
        has(&scene.staff.next().await.text, "anonymously");
    }

    let api = server.api(&token);
    let activity = timeline(&api, &api.open_tasks(1).await[0]).await["activity"].take();
    let activity: Vec<_> =
        activity.as_array().unwrap().iter().map(|entry| json!([entry["action"], entry["text"]])).collect();
    assert_eq!(activity, [json!(["commented", "ok"])]);
    assert_eq!(scene.runs().await.len(), 1);
}

async fn somebody_who_just_lost_the_role_is_refused(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    scene.set_managers(&[scene.cy.account()], &[scene.staff.address()]);
    until("the roles to be read again", async || scene.bo.press(&card, "Claim").answer().await.contains("role")).await;
    has(&scene.bo.press(&card, "Approve").answer().await, "don't have the role");
    assert_eq!(scene.open_tasks().await, 1);
}

#[tokio::test]
async fn an_anonymous_admin_is_nobody_even_if_listed() {
    let scene = Scene::new(Platform::Telegram, REFUND).await;
    let anonymous = scene.chat.anonymous_admin();
    scene.set_managers(&[anonymous.account()], &[scene.staff.address()]);
    let _server = scene.serve().await;
    has(&anonymous.press(&scene.ask_for_refund().await, "Approve").answer().await, "anonymously");
    assert_eq!(scene.open_tasks().await, 1);
}

#[tokio::test]
async fn a_discord_role_counts_at_the_moment_of_deciding() {
    let scene = Scene::new(Platform::Discord, REFUND).await;
    let role = scene.chat.discord_role();
    scene.set_managers(std::slice::from_ref(&role), &[scene.staff.address()]);
    scene.bo.set_discord_roles(&[&role]);
    let token = scene.project.user_token("Bo", &["--link", &scene.bo.account()]).await;
    let server = scene.serve().await;
    let (api, card) = (server.api(&token), scene.ask_for_refund().await);
    assert_eq!(card.pings, [role.trim_start_matches("discord_role:")]);
    let task = api.open_tasks(1).await.remove(0);

    scene.bo.set_discord_roles(&[]);
    has(&scene.bo.press(&card, "Approve").answer().await, "don't have the role");
    api.decide(&task["id"], "approve").await.expect(403);
    scene.bo.set_discord_roles(&[&role]);
    scene.chat.set_members_unavailable(true);
    api.decide(&task["id"], "approve").await.expect(403);
    scene.chat.set_members_unavailable(false);
    api.decide(&task["id"], "approve").await.expect(200);

    scene.closed(&card).await;
    has(&scene.bo.press(&scene.ask_for_refund().await, "Approve").answer().await, "Done");
}

async fn a_quorum_is_counted_on_the_card(platform: Platform) {
    let scene = Scene::new(platform, &task_pipeline("quorum: 2", "Agreed")).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    has(&card.text, "Approve: 0 of 2");

    for _ in 0..2 {
        has(&scene.bo.press(&card, "Approve").answer().await, "More votes are needed");
    }
    scene.staff.edited(&card, |card| card.text.contains("Approve: 1 of 2 (Bo)")).await;
    has(&scene.cy.press(&card, "Approve").answer().await, "Done");
    has(&scene.closed(&card).await.text, "Approve: 2 of 2 (Bo, Cy)");
    assert_eq!(scene.ana.dm().next().await.text, "Agreed");
}

async fn forged_button_data_decides_nothing(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    let approve = card.buttons[0].data.clone().unwrap();
    let forgeries = [
        approve.replace(":v:1:0", ":v:1:9"),
        approve.replace(":v:1:", ":v:7:"),
        format!("t:{:032}:claim", 0),
        "\0:".into(),
    ];
    for data in forgeries {
        assert!(!scene.bo.press_data(&card, &data).answer().await.contains("Done"), "{data}");
    }
    has(&scene.eve.press_data(&card, &approve.replace(":v:", ":f:")).answer().await, "don't have the role");
    assert_eq!(scene.open_tasks().await, 1);
}

#[tokio::test]
async fn a_decision_on_the_web_reaches_the_cards_that_remain() {
    let scene = Scene::new(Platform::Discord, REFUND).await;
    let (telegram, second) = (scene.with_other_platform().await, scene.chat.group("second"));
    scene.set_managers(&[], &[scene.staff.address(), second.address(), telegram.staff.address()]);
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    let api = server.api(&token);
    let (card, deleted, telegram_card) =
        (scene.ask_for_refund().await, second.next().await, telegram.staff.next().await);
    scene.settled().await;

    second.delete(&deleted);
    telegram.chat.set_down(true);
    api.decide(&api.open_tasks(1).await[0]["id"], "reject").await.expect(200);
    has(&scene.closed(&card).await.text, "Rejected by Dee on the API, <t:");
    telegram.chat.set_down(false);
    let closed = telegram.closed(&telegram_card).await;
    has(&closed.text, "Rejected by Dee on the API");
    has(&closed.text, " UTC");
    assert!(closed.buttons.is_empty());
    scene.settled().await;
    assert_eq!((second.sent().len(), scene.undelivered("").await), (0, 0));
}
