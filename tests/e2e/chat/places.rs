//! Where a run talks, and threads that are one conversation.

use baton_testkit::{
    baton::until,
    chat::{Draft, Platform},
};
use serde_json::json;

use super::scene::{ECHO, Scene, act, echo_in, has, lacks, ready, task_pipeline, timeline};

const LICENCE: &str = "
triggers: [{type: command, name: licence}]
state: {plan: string, key: string}
entry_point: plan
nodes:
  - {name: plan, type: ask, text: Which plan?, options: [Home, Work], output: plan, transition: key}
  - {name: key, type: ask, text: Your key?, output: key, transition: review}
  - {name: review, type: hitl, assignee: billing-managers, notice: false, transition: tell}
  - {name: tell, type: send, text: '{{ key }} is good for {{ plan }}', transition: END}
";

on_both_platforms!(
    a_command_with_place_here_talks_in_the_chat,
    a_private_message_trigger_answers_in_the_direct_chat,
    a_post_is_one_conversation_which_staff_take_by_writing,
    a_private_reply_moves_a_public_chat_to_direct_messages,
    a_guests_request_is_their_own,
);

#[tokio::test]
async fn on_discord_a_command_is_private_in_place_and_then_by_direct_message() {
    let scene = Scene::new(Platform::Discord, LICENCE).await;
    let (_server, general) = (scene.serve().await, scene.chat.group("general"));
    scene.ana.command(&general, "licence", &[]).await;
    scene.ana.press(&general.shows("Which plan?").await, "Work");
    let question = general.shows("Your key?").await;
    scene.ana.press(&question, "Answer").modal().await.submit(&[("Your answer", "KEY-4242")]);
    let card = scene.staff.next().await;
    scene.settled().await;
    scene.chat.expire_interactions();
    scene.bo.press(&card, "Approve");
    assert_eq!(scene.ana.dm().next().await.text, "KEY-4242 is good for Work");
    assert_eq!(general.public_texts(), [""; 0]);
}

#[tokio::test]
async fn what_cannot_be_said_privately_waits_for_the_next_command() {
    let pipeline =
        task_pipeline("title: A licence", "It is good").replace("type: message", "type: command, name: licence");
    let scene = Scene::new(Platform::Discord, &pipeline).await;
    let (mut server, general) = (scene.serve().await, scene.chat.group("general"));
    scene.ana.dm().set_closed(true);
    scene.ana.command(&general, "licence", &[]).await;
    let card = scene.staff.next().await;
    scene.chat.expire_interactions();
    scene.bo.press(&card, "Approve");
    until("the problem", async || scene.undelivered("no direct messages").await == 1).await;
    server.restart().await;
    ready(&server).await;
    scene.chat.connected().await;
    scene.ana.command(&general, "status", &[]).await;
    general.shows("It is good").await;
    assert_eq!(general.public_texts(), [""; 0]);
}

#[tokio::test]
async fn on_telegram_a_command_is_deleted_and_a_stranger_is_invited_to_the_direct_chat() {
    let scene = Scene::new(Platform::Telegram, LICENCE).await;
    scene.chat.let_bot_moderate();
    let (_server, general, kai) = (scene.serve().await, scene.chat.group("general"), scene.chat.stranger("Kai"));
    scene.ana.command(&general, "licence", &[]).await;
    scene.ana.dm().shows("Which plan?").await;
    until("the command to be deleted", async || general.public_texts().is_empty()).await;

    kai.command(&general, "licence", &[]).await;
    let invitation = general.next().await;
    assert_eq!(invitation.buttons[0].url.as_deref(), Some("https://t.me/baton_test_bot?start=open"));
    scene.eve.say("/start open");
    scene.eve.dm().next().await;
    kai.say("/start open");
    assert_eq!(kai.dm().next().await.text, "Which plan?");
    lacks(&scene.eve.dm().texts(), "plan");
    lacks(&general.public_texts(), "plan");
}

async fn a_command_with_place_here_talks_in_the_chat(platform: Platform) {
    let scene = Scene::new(platform, &LICENCE.replace("name: licence", "name: licence, place: here")).await;
    let (_server, general) = (scene.serve().await, scene.chat.group("general"));
    scene.ana.command(&general, "licence", &[]).await;
    assert!(!general.shows("Which plan?").await.private);
}

async fn a_private_message_trigger_answers_in_the_direct_chat(platform: Platform) {
    let scene = Scene::new(platform, &ECHO.replace("type: message", "type: message, place: private")).await;
    let (_server, general) = (scene.serve().await, scene.chat.group("general"));
    scene.ana.send(&general, Draft::new("my balance").mentioning_bot().delivered_twice());
    assert_eq!(scene.ana.dm().next().await.text, "You said: my balance");
    scene.settled().await;
    assert_eq!((general.sent().len(), scene.runs().await.len()), (0, 1));
}

#[tokio::test]
async fn a_message_gets_a_thread_in_which_the_talk_goes_on() {
    let scene = Scene::new(Platform::Discord, &ECHO.replace("type: message", "type: message, place: thread")).await;
    let (_server, general) = (scene.serve().await, scene.chat.group("general"));
    let thread = general.thread_on(&scene.ana.mention(&general, "first")).await;
    assert_eq!(thread.next().await.text, "You said: first");
    scene.eve.say_in(&thread, "me too");
    scene.ana.say_in(&thread, "second");
    assert_eq!(thread.next().await.text, "You said: second");
    assert_eq!((general.sent().len(), scene.count("conversations where last_seq = 5").await), (0, 1));
}

async fn a_post_is_one_conversation_which_staff_take_by_writing(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let (forum, token) = (scene.chat.group("forum"), scene.with_support().await);
    scene.project.pipeline("main", &echo_in(&forum.address()));
    let server = scene.serve().await;
    let (dee, post) = (server.api(&token), scene.ana.post(&forum, "Crash", Draft::new("It crashes")));
    has(&post.next().await.text, "It crashes");
    scene.eve.say_in(&post, "Same here");
    scene.eve.mention(&post, "any news?");
    assert_eq!(post.next().await.text, "You said: any news?");

    scene.bo.say_in(&post, "Try 2.1");
    let task = dee.open_tasks(1).await.remove(0);
    scene.ana.say_in(&post, "That works");
    until("her message", async || timeline(&dee, &task).await.to_string().contains("That works")).await;
    scene.settled().await;
    assert_eq!(post.sent().len(), 2);
    let messages = timeline(&dee, &task).await["messages"].take();
    let writer = |text: &str| {
        let message = messages.as_array().unwrap().iter().find(|it| it["text"] == text).unwrap();
        json!([message["author"], message["name"]])
    };
    assert_eq!(
        ["Same here", "Try 2.1", "That works"].map(writer),
        [json!(["user", "Eve"]), json!(["staff", "Bo"]), json!(["user", null])]
    );
    assert_eq!(dee.open_tasks(1).await[0]["claimed_by"]["name"], "Bo");

    scene.project.run(&["erase", "--yes", &scene.eve.account()]).await.success();
    assert_eq!(scene.count("messages where text = 'Same here' or name = 'Eve'").await, 0);
}

async fn a_private_reply_moves_a_public_chat_to_direct_messages(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let (general, token) = (scene.chat.group("general"), scene.with_support().await);
    let server = scene.serve().await;
    let dee = server.api(&token);
    scene.ana.command(&general, "human", &[]).await;
    let task = dee.open_tasks(1).await.remove(0);
    let customer = timeline(&dee, &task).await["customer"].take();
    assert_eq!(customer["readers"], "everybody");
    has(customer["chat_name"].as_str().unwrap(), "general");

    act(&dee, &task, "replies", json!({"text": "Your card 4242?", "privately": true})).await;
    has(&scene.ana.dm().next().await.text, "Your card 4242?");
    scene.ana.say("Yes, 4242");
    until("her answer", async || timeline(&dee, &task).await.to_string().contains("Yes, 4242")).await;
    act(&dee, &task, "replies", json!({"text": "4242 is refunded"})).await;
    has(&scene.ana.dm().next().await.text, "is refunded");

    dee.decide(&task["id"], "done").await.expect(200);
    scene.ana.mention(&general, "hello");
    general.shows("You said: hello").await;
    lacks(&general.public_texts(), "4242");
}

async fn a_guests_request_is_their_own(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let (forum, token) = (scene.chat.group("forum"), scene.with_support().await);
    let review =
        task_pipeline("title: A refund", "Done").replace("type: message", "type: message, when: input == 'refund'");
    scene.project.pipeline("main", &echo_in(&forum.address())).pipeline("a-review", &review);
    let server = scene.serve().await;
    let (dee, post) = (server.api(&token), scene.ana.post(&forum, "Crash", Draft::new("It crashes")));
    post.next().await;
    scene.eve.mention(&post, "refund");
    let task = dee.open_tasks(1).await.remove(0);
    let reply = json!({"text": "Your card 4242", "privately": true});
    dee.post(&format!("/api/v1/tasks/{}/replies", task["id"].as_str().unwrap()), reply).await.expect(409);
    scene.ana.say_in(&post, "And mine?");
    post.shows("You said: And mine?").await;
    scene.ana.command(&post, "cancel", &[]).await;
    post.shows("nothing to cancel").await;
    scene.eve.command(&post, "cancel", &[]).await;
    dee.open_tasks(0).await;
    scene.eve.command(&post, "human", &[]).await;
    assert_eq!(dee.open_tasks(1).await[0]["conversation_id"], task["conversation_id"]);
}

#[tokio::test]
async fn on_telegram_a_private_reply_to_a_stranger_invites_them_and_tells_staff() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let (general, token, kai) = (scene.chat.group("general"), scene.with_support().await, scene.chat.stranger("Kai"));
    let server = scene.serve().await;
    let dee = server.api(&token);
    kai.command(&general, "human", &[]).await;
    let task = dee.open_tasks(1).await.remove(0);
    dee.get(&format!("/api/v1/contacts/{}", kai.account())).await.expect(200);
    act(&dee, &task, "replies", json!({"text": "Your card 4242", "privately": true})).await;
    general.shows("open a chat with me").await;
    scene.staff.shows("could not be delivered").await;
    kai.say("/start open");
    kai.dm().shows("Your card 4242").await;
}
