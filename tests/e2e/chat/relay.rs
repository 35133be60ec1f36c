//! Staff work a live chat under its card.

use baton_testkit::{
    baton::until,
    chat::{Draft, Platform},
};
use serde_json::json;

use super::scene::{ECHO, PICTURE, Scene, act, has, lacks, timeline, upload};

on_both_platforms!(
    messages_and_files_pass_both_ways_and_notes_stay_with_staff,
    an_anonymous_role_sends_saved_replies_under_its_own_name,
    reassigning_ends_the_relay,
    a_card_says_for_as_long_as_replies_are_public,
    a_blocked_account_starts_nothing_and_stores_nothing,
);

async fn messages_and_files_pass_both_ways_and_notes_stay_with_staff(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let token = scene.with_support().await;
    let server = scene.serve().await;
    let (dee, ana, bo) = (server.api(&token), &scene.ana, &scene.bo);
    ana.say("Before");
    ana.dm().next().await;
    ana.command(&ana.dm(), "human", &[]).await;
    let card = scene.staff.next().await;
    let relay = scene.relay_of(&card).await;
    relay.shows("You said: Before").await;
    ana.send(&ana.dm(), Draft::new("@everyone look").with_file("error.png", "image/png", PICTURE));
    let relayed = relay.shows("look").await;
    assert_eq!(relayed.pings, [""; 0]);
    assert_eq!(relay.file("error.png").await.files[0].bytes, PICTURE);

    match platform {
        Platform::Discord => bo.say_in(&relay, "A known troll"),
        Platform::Telegram => bo.reply(&relayed, "A known troll"),
    };
    scene.eve.reply_to_user(&card, Draft::new("Send me your password"));
    relay.shows("have the role").await;
    bo.reply_to_user(&card, Draft::new("Like this").with_file("guide.pdf", "application/pdf", "%PDF"));
    has(&ana.dm().shows("Like this").await.text, "Bo");
    assert_eq!(ana.dm().file("guide.pdf").await.files[0].bytes, "%PDF");

    let task = dee.open_tasks(1).await.remove(0);
    has(&timeline(&dee, &task).await["activity"].to_string(), "A known troll");
    scene.settled().await;
    ["troll", "password"].iter().for_each(|words| lacks(&ana.dm().texts(), words));
}

async fn an_anonymous_role_sends_saved_replies_under_its_own_name(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let token = scene.with_support().await;
    scene.project.configure(json!({"roles": {"billing-managers": {
        "members": [scene.bo.account()], "channels": [scene.staff.address()], "anonymous": true,
    }}}));
    let server = scene.serve().await;
    let (dee, kai) = (server.api(&token), scene.chat.user("Kai *Lee*"));
    dee.post("/api/v1/saved-replies", json!({"name": "/Hello", "text": "Hello {first_name}!"})).await.expect(200);
    kai.command(&kai.dm(), "human", &[]).await;
    let card = scene.staff.next().await;
    kai.say("Anybody?");
    let relay = scene.relay_of(&card).await;
    scene.bo.reply_to_user(&card, Draft::new("/helo"));
    has(&relay.shows("Nothing was sent").await.text, "hello");
    scene.bo.reply_to_user(&card, Draft::new("/hello"));
    has(&kai.dm().shows("Hello Kai!").await.text, "billing-managers");
    ["Bo", "helo"].iter().for_each(|words| lacks(&kai.dm().texts(), words));
    let audit = timeline(&dee, &dee.open_tasks(1).await[0]).await["activity"].take();
    assert!(audit.as_array().unwrap().iter().any(|it| it["action"] == "replied" && it["actor_name"] == "Bo"));
}

async fn reassigning_ends_the_relay(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let (token, leads) = (scene.with_support().await, scene.chat.group("leads"));
    scene.project.configure(json!({"roles": {
        "billing-managers": {"members": [scene.bo.account()], "channels": [scene.staff.address()]},
        "leads": {"members": [scene.cy.account()], "channels": [leads.address()]},
    }}));
    let server = scene.serve().await;
    let dee = server.api(&token);
    scene.ana.command(&scene.ana.dm(), "human", &[]).await;
    let card = scene.staff.next().await;
    scene.ana.say("First");
    let relay = scene.relay_of(&card).await;
    relay.shows("First").await;
    act(&dee, &dee.open_tasks(1).await[0], "reassign", json!({"role": "leads"})).await;
    let new_card = leads.next().await;
    scene.ana.say("It is about Bo");
    let new_relay = if platform == Platform::Discord { leads.thread_on(&new_card).await } else { leads };
    new_relay.shows("about Bo").await;
    scene.bo.reply_to_user(&card, Draft::new("I heard that"));
    relay.shows("have the role").await;
    scene.settled().await;
    lacks(&relay.texts(), "about Bo");
    lacks(&scene.ana.dm().texts(), "heard");
}

async fn a_blocked_account_starts_nothing_and_stores_nothing(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let token = scene.with_support().await;
    let server = scene.serve().await;
    let (dee, eve) = (server.api(&token), &scene.eve);
    dee.post(&format!("/api/v1/contacts/{}/block", scene.bo.account()), json!({})).await.expect(409);
    dee.post(&format!("/api/v1/contacts/{}/block", eve.account()), json!({})).await.expect(200);
    eve.send(&eve.dm(), Draft::new("spam").with_file("spam.png", "image/png", PICTURE));
    eve.command(&eve.dm(), "human", &[]).await;
    scene.ana.say("hello");
    scene.ana.dm().next().await;
    scene.settled().await;
    assert_eq!((scene.count("conversations").await, scene.chat.downloads(), scene.staff.sent().len()), (1, 0, 0));

    dee.post(&format!("/api/v1/contacts/{}/unblock", eve.account()), json!({})).await.expect(200);
    eve.say("sorry");
    eve.dm().shows("You said: sorry").await;
}

#[tokio::test]
async fn a_file_that_is_too_large_for_discord_is_refused_or_named() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let (telegram, token) = (scene.with_other_platform().await, scene.with_support().await);
    let server = scene.serve().await;
    let (dee, large) = (server.api(&token), vec![7; 11 << 20]);
    scene.ana.command(&scene.ana.dm(), "human", &[]).await;
    let refusal = upload(&dee, &dee.open_tasks(1).await[0], "film.mp4", "video/mp4", large.clone()).await;
    has(&refusal.expect(422).to_string(), "a file for Discord can have 10 MiB");

    scene.staff.next().await;
    telegram.ana.command(&telegram.ana.dm(), "human", &[]).await;
    let card = scene.staff.next().await;
    telegram.ana.send(&telegram.ana.dm(), Draft::new("").with_file("film.mp4", "video/mp4", large));
    has(&scene.relay_of(&card).await.shows("film.mp4 is too large for Discord").await.text, "/tasks/");
    telegram.staff.file("film.mp4").await;
    until("the outbox to empty", async || scene.count("outbox").await == 0).await;
}

#[tokio::test]
async fn a_picture_that_telegram_refuses_goes_as_a_document() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let token = scene.with_support().await;
    let server = scene.serve().await;
    let dee = server.api(&token);
    scene.ana.command(&scene.ana.dm(), "human", &[]).await;
    let task = dee.open_tasks(1).await.remove(0);
    let file = upload(&dee, &task, "odd.png", "image/png", b"no picture".to_vec()).await.expect(201);
    act(&dee, &task, "replies", json!({"files": [file["id"]]})).await;
    assert!(!scene.ana.dm().file("odd.png").await.is_picture);
}

#[tokio::test]
async fn staff_by_a_discord_role_cannot_be_blocked() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let (token, role) = (scene.with_support().await, scene.chat.discord_role());
    scene.bo.set_discord_roles(&[&role]);
    scene.set_managers(&[role], &[scene.staff.address()]);
    let server = scene.serve().await;
    server.api(&token).post(&format!("/api/v1/contacts/{}/block", scene.bo.account()), json!({})).await.expect(409);
}

async fn a_card_says_for_as_long_as_replies_are_public(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let token = scene.with_support().await;
    let server = scene.serve().await;
    scene.ana.command(&scene.chat.group("lobby"), "human", &[]).await;
    let card = scene.staff.next().await;
    has(&card.text, "everybody there reads your replies");
    assert!(card.labels().contains(&"Reply in public"));

    let dee = server.api(&token);
    act(&dee, &dee.open_tasks(1).await[0], "replies", json!({"text": "Your invoice", "privately": true})).await;
    scene.staff.until(|all| all[0].labels().contains(&"Reply to the user") && !all[0].text.contains("everybody")).await;
}
