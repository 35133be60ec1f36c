//! Which messages the bot takes, and that each is handled once and in order.

use std::time::Duration;

use baton_testkit::{
    baton::until,
    chat::{Draft, Platform},
    model::{Gate, Reply},
};
use serde_json::json;

use super::scene::{ASSISTANT, ECHO, HOW_MUCH, REFUND, Scene, echo_in, has, ready};

on_both_platforms!(
    in_a_group_it_answers_mentions_and_replies_only,
    a_listed_chat_and_its_threads_are_heard_in_full,
    messages_sent_while_down_or_twice_are_handled_once_in_order,
    an_answer_is_judged_by_when_it_was_sent,
    a_burst_keeps_its_order,
    quick_messages_and_an_album_wait_for_a_slow_model,
    debounce_gathers_messages,
    a_flood_is_capped_and_leaves_others_alone,
    an_allow_list_keeps_others_out,
    nul_becomes_the_replacement_character,
    what_the_client_library_cannot_parse_still_arrives,
    the_assistant_remembers_across_a_restart,
);

async fn in_a_group_it_answers_mentions_and_replies_only(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");

    scene.ana.say_in(&lobby, "talking among ourselves");
    scene.chat.other_bot("Other").mention(&lobby, "beep");
    let asked = scene.ana.mention(&lobby, "hello");
    let answer = lobby.next().await;
    assert_eq!((answer.text.as_str(), answer.reply_to, answer.pings.len()), ("You said: hello", Some(asked.id), 0));
    scene.eve.reply(&answer, "me too");
    assert_eq!(lobby.next().await.text, "You said: me too");

    let thread = lobby.thread("side");
    scene.ana.say_in(&thread, "not for the bot");
    scene.ana.mention(&thread, "in a thread");
    assert_eq!(thread.next().await.text, "You said: in a thread");
    scene.settled().await;
    assert_eq!(scene.count("messages where author = 'user'").await, 3);
}

async fn a_listed_chat_and_its_threads_are_heard_in_full(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let help = scene.chat.group("help");
    scene.project.pipeline("main", &echo_in(&help.address()));
    let _server = scene.serve().await;

    scene.ana.say_in(&help, "anybody?");
    assert_eq!(help.next().await.text, "You said: anybody?");
    let post = help.thread("a post");
    scene.ana.say_in(&post, "down here");
    assert_eq!(post.next().await.text, "You said: down here");
}

async fn messages_sent_while_down_or_twice_are_handled_once_in_order(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    scene.project.configure(json!({"limits": {"messages_per_minute": 1000}}));
    let mut server = scene.serve().await;
    let thread = scene.chat.group("lobby").thread("side");
    scene.ana.send(&scene.ana.dm(), Draft::new("0").delivered_twice());
    scene.eve.mention(&thread, "before");
    scene.ana.dm().next().await;
    thread.next().await;
    scene.settled().await;

    server.kill().await;
    (1..=120).for_each(|number| drop(scene.ana.say(&number.to_string())));
    scene.eve.mention(&thread, "meanwhile");
    server.restart().await;
    scene.chat.connected().await;
    scene.ana.say("121");

    scene.ana.dm().shows("121").await;
    assert_eq!(thread.next().await.text, "You said: meanwhile");
    assert_eq!(scene.ana.dm().texts(), (0..=121).map(|number| format!("You said: {number}")).collect::<Vec<_>>());
    assert_eq!(scene.count("conversations").await, 2);
}

async fn an_answer_is_judged_by_when_it_was_sent(platform: Platform) {
    let scene = Scene::new(platform, HOW_MUCH).await;
    let mut server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    let say = |minutes_ago, text| {
        scene.chat.backdate(Duration::from_mins(minutes_ago));
        scene.ana.say_in(&lobby, text);
    };
    scene.ana.mention(&lobby, "refund");
    lobby.shows("How much?").await;
    scene.settled().await;

    server.kill().await;
    scene.execute("update messages set at = at - interval '20 minutes'").await;
    scene.execute("update conversations set updated_at = updated_at - interval '20 minutes'").await;
    say(21, "before the question");
    say(10, "long after it");
    say(19, "40");
    server.restart().await;
    assert_eq!(lobby.shows("Refunding").await.text, "Refunding 40");

    server.kill().await;
    scene.chat.backdate(Duration::from_mins(9));
    scene.eve.mention(&lobby, "refund");
    scene.eve.say_in(&lobby, "12");
    scene.chat.backdate(Duration::ZERO);
    server.restart().await;
    lobby.until(|all| all.len() >= 3).await;
    scene.eve.say_in(&lobby, "50");
    lobby.shows("Refunding 50").await;
}

async fn a_burst_keeps_its_order(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    let users: Vec<_> = (0..12).map(|index| scene.chat.user(&format!("User {index}"))).collect();
    for number in 0..20 {
        users.iter().for_each(|user| drop(user.say(&number.to_string())));
    }
    for user in users {
        user.dm().shows("19").await;
        assert_eq!(user.dm().texts(), (0..20).map(|number| format!("You said: {number}")).collect::<Vec<_>>());
    }
}

async fn quick_messages_and_an_album_wait_for_a_slow_model(platform: Platform) {
    let scene = Scene::new(platform, ASSISTANT).await;
    let (model, gate) = (scene.with_model().await, Gate::default());
    model.will(Reply::text("First answer").held(&gate)).will(Reply::text("For Eve")).will(Reply::text("Second answer"));
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");

    scene.ana.mention(&lobby, "one");
    gate.reached().await;
    scene.ana.mention(&lobby, "two");
    scene.ana.mention(&lobby, "three");
    let album = Draft::new("look").mentioning_bot();
    scene.ana.send(
        &lobby,
        album.with_file("a.jpg", "image/jpeg", &b"\xFF\xD8\xFFa"[..]).with_file(
            "b.jpg",
            "image/jpeg",
            &b"\xFF\xD8\xFFb"[..],
        ),
    );
    scene.eve.mention(&lobby, "mine");
    lobby.shows("For Eve").await;
    let parts = if platform == Platform::Telegram { 6 } else { 5 };
    until("every message to be stored", async || scene.count("receipts").await == parts).await;
    gate.open();

    lobby.shows("Second answer").await;
    let requests = model.requests();
    assert_eq!(requests.len(), 3);
    assert!(!requests[1].dialogue().concat().contains("one"));
    let last = requests[2].dialogue().join("\n");
    let places = ["one", "First answer", "two", "three", "look"].map(|part| last.find(part).expect(part));
    assert!(places.is_sorted() && !last.contains("mine"), "{last}");
    assert_eq!(requests[2].images().len(), 2);
}

async fn debounce_gathers_messages(platform: Platform) {
    let scene = Scene::new(platform, &ECHO.replace("type: message", "type: message, debounce: 3s")).await;
    let _server = scene.serve().await;
    scene.ana.say("one");
    scene.ana.say("two");
    assert_eq!(scene.ana.dm().next().await.text, "You said: one\ntwo");
}

async fn a_flood_is_capped_and_leaves_others_alone(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = scene.serve().await;
    (0..200).for_each(|_| drop(scene.eve.say("Refund 5")));
    scene.ana.say("Refund 40");
    assert_eq!(scene.ana.dm().next().await.text, "Handled refund for 40");

    scene.eve.command(&scene.eve.dm(), "cancel", &[]).await;
    scene.eve.dm().until(|all| all.iter().any(|told| told.text.to_lowercase().contains("cancel"))).await;
    scene.settled().await;
    let texts = scene.eve.dm().texts();
    let count = |part: &str| texts.iter().filter(|text| text.contains(part)).count();
    assert!((1..=30).contains(&count("Handled")) && count("too many messages") == 1, "{texts:?}");
    assert_eq!(scene.count("messages where text = 'Refund 5'").await, 30);
}

async fn an_allow_list_keeps_others_out(platform: Platform) {
    let scene = Scene::new(platform, &ECHO.replace("type: message", "type: message, allow: [billing-managers]")).await;
    if platform == Platform::Discord {
        let role = scene.chat.discord_role();
        scene.bo.set_discord_roles(&[&role]);
        scene.set_managers(&[role], &[scene.staff.address()]);
    }
    let _server = scene.serve().await;
    scene.eve.say("hi");
    scene.bo.say("hi");
    has(&scene.eve.dm().next().await.text, "don't have access");
    assert_eq!(scene.bo.dm().next().await.text, "You said: hi");
}

async fn nul_becomes_the_replacement_character(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    let user = scene.chat.user("N\0L");
    user.send(&user.dm(), Draft::new("a\0b").with_file("a\0.txt", "text/plain", "a"));
    let answer = user.dm().next().await;
    assert_eq!(answer.text, "You said: a\u{FFFD}b");
    user.reply(&answer, "next");
    assert_eq!(user.dm().next().await.text, "You said: next");
}

async fn what_the_client_library_cannot_parse_still_arrives(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let mut server = scene.serve().await;
    let dm = scene.ana.dm();
    let write = || {
        scene.ana.say("plain");
        scene.ana.send(&dm, Draft::new("half ").with_lone_surrogate());
        scene.ana.send(&dm, Draft::new("newer").with_newer_part());
    };
    write();
    dm.shows("newer").await;
    scene.settled().await;
    server.kill().await;
    write();
    server.restart().await;

    dm.until(|all| all.len() == 6).await;
    assert_eq!(dm.texts(), ["You said: plain", "You said: half \u{FFFD}", "You said: newer"].repeat(2));
    assert!(!server.logs().contains("half"));
}

async fn the_assistant_remembers_across_a_restart(platform: Platform) {
    let scene = Scene::new(platform, ASSISTANT).await;
    let model = scene.with_model().await;
    model.will(Reply::text("Hello Ana")).will(Reply::text("You are Ana"));
    let mut server = scene.serve().await;
    scene.ana.say("I am Ana");
    scene.ana.dm().shows("Hello Ana").await;
    scene.settled().await;

    server.restart().await;
    ready(&server).await;
    scene.ana.say("Who am I?");
    scene.ana.dm().shows("You are Ana").await;
    assert_eq!(model.request(1).await.dialogue(), ["user: I am Ana", "assistant: Hello Ana", "user: Who am I?"]);
}
