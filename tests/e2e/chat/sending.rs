//! Sends that are paced, refused, delayed or cut off.

use baton_engine::operations::Resolution;
use baton_testkit::{
    baton::{Server, until},
    chat::{Draft, Fault, Platform, Room},
};

use super::scene::{ECHO, REFUND, Scene, has, task_pipeline};

on_both_platforms!(
    one_chat_waits_one_is_undeliverable_and_the_rest_carry_on,
    sends_are_paced_under_the_platforms_limits,
    a_reply_goes_ahead_of_a_notice_to_many_chats,
    a_broken_send_is_repeated_and_shows_no_token,
    a_card_that_gets_through_is_no_longer_a_problem,
    a_reply_to_what_the_client_library_cannot_parse_is_sent_once,
    an_unreadable_task_costs_only_its_own_card,
    damaged_rows_are_undelivered_and_block_nothing,
    a_message_that_has_waited_out_downtime_survives_a_failure,
    a_card_whose_send_is_repeated_after_the_decision_is_closed,
);

async fn one_chat_waits_one_is_undeliverable_and_the_rest_carry_on(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let server = scene.serve().await;
    scene.chat.fail(&scene.ana.dm(), Fault::TooManyRequests(2), 1);
    scene.chat.fail(&scene.cy.dm(), Fault::Hang, usize::MAX);
    scene.eve.dm().set_closed(true);
    for user in [&scene.cy, &scene.ana, &scene.eve, &scene.bo] {
        user.say("one");
        user.say("two");
    }

    for user in [&scene.bo, &scene.ana] {
        user.dm().shows("two").await;
        assert_eq!(user.dm().texts(), ["You said: one", "You said: two"]);
    }
    until("both to be reported", async || scene.undelivered("blocked").await == 2).await;
    assert_eq!(scene.cy.dm().sent().len(), 0);
    assert!(!server.logs().contains("You said"));

    scene.eve.dm().set_closed(false);
    let engine = baton_engine::Engine::open(scene.project.database().url(), Default::default()).await.unwrap();
    let problems = engine.operator().problems().await.unwrap().undelivered;
    assert_eq!(
        problems.iter().map(|problem| problem.text.as_str()).collect::<Vec<_>>(),
        ["You said: two", "You said: one"]
    );
    engine.operator().resolve_undelivered(problems[0].id, Resolution::Dismiss).await.unwrap();
    engine.operator().resolve_undelivered(problems[1].id, Resolution::Retry).await.unwrap();
    assert_eq!(scene.eve.dm().next().await.text, "You said: one");
    assert_eq!(engine.operator().problems().await.unwrap().undelivered.len(), 0);
    engine.stop().await;
}

async fn sends_are_paced_under_the_platforms_limits(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    scene.chat.set_rate_limits(true);
    scene.project.configure(scene.chat.config());
    let _server = scene.serve().await;

    // Either burst would get a 429, which counts as a refusal.
    (0..7).for_each(|number| drop(scene.ana.say(&number.to_string())));
    let crowd: Vec<_> = (0..70).map(|_| scene.chat.user("Somebody")).collect();
    crowd.iter().for_each(|user| drop(user.say("hello")));
    for user in crowd {
        user.dm().next().await;
    }
    scene.ana.dm().until(|messages| messages.len() == 7).await;
}

async fn a_reply_goes_ahead_of_a_notice_to_many_chats(platform: Platform) {
    let notice = "
state: { chats: list, chat: string }
max_steps: 5000
entry_point: each
nodes:
  - { name: each, type: loop, for_each: chats, as: chat, body: tell, max_iterations: 1000, transition: END }
  - { name: tell, type: send, to: '{{ chat }}', text: We are closed today., transition: each }
";
    let scene = Scene::new(platform, ECHO).await;
    scene.chat.set_rate_limits(true);
    let admin = scene.project.configure(scene.chat.config()).pipeline("notice", notice).admin_token().await;
    let server = scene.serve().await;
    // Ana is among them, so her notice is ahead of her reply.
    let chats: Vec<_> = (0..900).map(|_| scene.chat.user("Member").dm()).chain([scene.ana.dm()]).collect();
    let addresses: Vec<_> = chats.iter().map(Room::address).collect();
    assert_eq!(
        server.api(&admin).start("notice", serde_json::json!({ "chats": addresses })).await["status"],
        "completed"
    );

    scene.ana.say("one");
    scene.bo.say("two");
    scene.ana.dm().shows("one").await;
    scene.bo.dm().shows("two").await;
    let told = chats.iter().filter(|chat| !chat.sent().is_empty()).count();
    assert!(told < 700, "the replies came after {told} notices");
}

async fn a_broken_send_is_repeated_and_shows_no_token(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let server = scene.project.command(&["serve"]).env("BATON_LOG", "trace").serve().await;
    scene.chat.connected().await;
    scene.chat.fail(&scene.ana.dm(), Fault::Drop, 2);
    // After a 500, teloxide sleeps for ten seconds.
    scene.chat.fail(&scene.bo.dm(), if platform == Platform::Discord { Fault::ServerError } else { Fault::Drop }, 1);
    scene.chat.fail(&scene.eve.dm(), Fault::DropAfterwards, 1);
    for user in [&scene.ana, &scene.bo, &scene.eve] {
        user.say("private words");
    }
    for user in [&scene.ana, &scene.bo, &scene.eve] {
        user.dm().next().await;
    }
    scene.settled().await;

    // Discord knows a repeat by its nonce, and Telegram has no way to.
    let repeated = if platform == Platform::Discord { 1 } else { 2 };
    assert_eq!([&scene.ana, &scene.bo, &scene.eve].map(|user| user.dm().sent().len()), [1, 1, repeated]);
    let logs = server.logs();
    has(&logs, "the connection broke");
    assert!(!logs.contains(&scene.chat.token()[20..]) && !logs.contains("private words"));
}

async fn a_card_whose_send_is_repeated_after_the_decision_is_closed(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    scene.chat.fail(&scene.staff, Fault::DropAfterwards, 1);
    let card = scene.ask_for_refund().await;
    scene.chat.fail(&scene.staff, Fault::Drop, usize::MAX);

    let api = server.api(&token);
    api.decide(&api.open_tasks(1).await[0]["id"], "approve").await.expect(200);
    scene.chat.fail(&scene.staff, Fault::Drop, 0);
    scene.settled().await;
    // Telegram has made a second card, and only a press tells Baton of the first.
    if platform == Platform::Telegram {
        has(&scene.bo.press(&card, "Reject").answer().await, "already decided");
    }
    scene
        .staff
        .until(|cards| cards.iter().all(|card| card.text.contains("Approved by Dee") && card.buttons.is_empty()))
        .await;
}

async fn a_card_that_gets_through_is_no_longer_a_problem(platform: Platform) {
    let scene = Scene::new(platform, &task_pipeline("quorum: 2", "Agreed")).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    scene.settled().await;

    scene.chat.fail(&scene.staff, Fault::Forbidden, 2);
    for button in ["Claim", "Approve"] {
        scene.cy.press(&card, button).answer().await;
        scene.settled().await;
        assert_eq!(scene.undelivered("").await, 1);
    }
    scene.bo.press(&card, "Approve").answer().await;
    scene.closed(&card).await;
    scene.settled().await;
    assert_eq!(scene.undelivered("").await, 0);
}

async fn a_reply_to_what_the_client_library_cannot_parse_is_sent_once(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    scene.ana.send(&lobby, Draft::new("half ").mentioning_bot().with_lone_surrogate());
    lobby.next().await;
    scene.settled().await;
    assert_eq!(lobby.texts(), ["You said: half \u{FFFD}"]);
}

/// Has Ana's request queue one row for `room`, and runs `change` on the database while Baton is down.
async fn restart_with_a_changed_row(scene: &Scene, room: &Room, change: &'static str) -> Server {
    let mut server = scene.serve().await;
    scene.chat.fail(room, Fault::Drop, usize::MAX);
    scene.ana.say("Refund 300");
    server.logged("cannot send").await;
    server.kill().await;
    scene.execute(change).await;
    scene.chat.fail(room, Fault::Drop, 2);
    server.restart().await;
    server
}

async fn an_unreadable_task_costs_only_its_own_card(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = restart_with_a_changed_row(&scene, &scene.staff, "update tasks set body = '{}'").await;
    until("it to be reported", async || scene.undelivered("damaged").await == 1).await;
    scene.chat.connected().await;
    scene.eve.say("Refund 900");
    has(&scene.staff.next().await.text, "Refund of 900");
}

async fn damaged_rows_are_undelivered_and_block_nothing(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let token = scene.project.admin_token().await;
    let damage = r#"
        insert into outbox (platform, destination, conversation_id, parcel)
        select platform, damaged.* from outbox, lateral (values
            ('nowhere', conversation_id, parcel),
            (' ' || destination, conversation_id, parcel),
            (destination, conversation_id, '{"message": {"seq": "x"}}'::json),
            (destination, conversation_id, '{"card": {"task": "x"}}'::json)) damaged"#;
    let server = restart_with_a_changed_row(&scene, &scene.ana.dm(), damage).await;
    scene.chat.connected().await;
    scene.ana.say("next");
    scene.ana.dm().shows("next").await;
    scene.settled().await;

    assert_eq!(scene.ana.dm().texts(), ["You said: Refund 300", "You said: next"]);
    let problems = server.api(&token).get("/api/v1/problems").await.expect(200)["undelivered"].take();
    assert_eq!(problems.to_string().matches("is damaged").count(), 4, "{problems}");
    assert!(!server.logs().contains("starts again"));
}

async fn a_message_that_has_waited_out_downtime_survives_a_failure(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let aged = "update outbox set created_at = now() - interval '3 days'";
    let _server = restart_with_a_changed_row(&scene, &scene.ana.dm(), aged).await;
    assert_eq!(scene.ana.dm().next().await.text, "You said: Refund 300");
}

#[tokio::test]
async fn on_discord_an_answer_that_may_not_be_a_reply_is_sent_plain() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let _server = scene.serve().await;
    scene.chat.deny_history(&scene.staff);
    scene.ana.mention(&scene.staff, "hello");
    let answer = scene.staff.next().await;
    assert_eq!((answer.text.as_str(), answer.reply_to), ("You said: hello", None));
}

#[tokio::test]
async fn a_card_for_a_locked_discord_thread_is_undelivered() {
    let scene = Scene::new(Platform::Discord, REFUND).await;
    let thread = scene.staff.thread("refunds");
    scene.set_managers(&[scene.bo.account()], &[thread.address()]);
    scene.chat.lock(&thread);
    let _server = scene.serve().await;
    scene.ana.say("Refund 300");
    until("it to be reported", async || scene.undelivered("locked").await == 1).await;
}

#[tokio::test]
async fn an_edit_follows_a_message_to_another_chat_however_many_came_between() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let news = format!(
        "
triggers: [{{ type: message }}]
state: {{ first: string, sent: {{ type: integer, default: 0 }} }}
entry_point: post
nodes:
  - {{ name: post, type: send, to: '{}', text: Looking, transition: keep }}
  - {{ name: keep, type: script, script: {{ updates: {{ first: result }} }}, transition: other }}
  - {{ name: other, type: send, to: 'web:log', text: More, transition: count }}
  - {{ name: count, type: script, script: {{ updates: {{ sent: sent + 1 }} }}, transition: again }}
  - {{ name: again, type: router, routes: [{{ when: sent < 101, to: other }}], default: edit }}
  - {{ name: edit, type: send, edit: first, text: For staff only, transition: done }}
  - {{ name: done, type: send, text: Done, transition: END }}
",
        scene.staff.address()
    );
    scene.project.pipeline("main", &news);
    let _server = scene.serve().await;
    scene.ana.say("Go");
    assert_eq!(scene.ana.dm().next().await.text, "Done");
    scene.staff.shows("For staff only").await;
}
