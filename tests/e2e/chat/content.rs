//! Everything that a user sends reaches the pipeline as a person would read it, or they are told that it cannot.

use baton_testkit::{
    chat::{Draft, Platform},
    discord::BOT_ROLE,
    model::Reply,
};
use serde_json::{Value, json};

use super::scene::{ASSISTANT, ECHO, Scene, echo_in, has};

on_both_platforms!(
    a_long_paste_is_one_input,
    a_posts_title_comes_with_its_first_message,
    a_model_sees_what_is_replied_to_and_what_is_attached,
    a_model_that_is_shown_only_the_input_sees_those_too,
    a_quotation_goes_when_its_author_is_erased,
);

const ASK_ONCE: &str = "
triggers: [{type: message}]
entry_point: answer
nodes: [{name: answer, type: prompt, instructions: Help., input: [input], transition: END}]
";
const OK: &str = "
triggers: [{type: message}]
entry_point: ok
nodes: [{name: ok, type: send, text: OK, transition: END}]
";

async fn latest_input(scene: &Scene) -> String {
    scene.runs().await[0]["state"]["input"].as_str().unwrap().to_owned()
}

/// Sends a message with each set of fields, and compares the `input` that it becomes.
async fn expect_inputs(scene: &Scene, cases: Vec<(Value, String)>) {
    scene.project.configure(json!({"limits": {"messages_per_minute": 1000}}));
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    let room = if scene.chat.platform() == Platform::Discord { lobby } else { scene.ana.dm() };
    for (fields, expected) in cases {
        let draft =
            if scene.chat.platform() == Platform::Discord { Draft::new("").mentioning_bot() } else { Draft::new("") };
        scene.ana.send(&room, draft.with_fields(fields));
        assert_eq!(room.next().await.text, "OK", "{expected}");
        assert_eq!(latest_input(scene).await, expected);
    }
}

async fn a_long_paste_is_one_input(platform: Platform) {
    let scene = Scene::new(platform, OK).await;
    let _server = scene.serve().await;
    let (dm, lobby) = (scene.ana.dm(), scene.chat.group("lobby"));
    let lines = (0..700).map(|line| format!("line {line} of é log")).collect::<Vec<_>>().join("\n");
    for (room, text) in [(&dm, &lines), (&dm, &"0123456789".repeat(900)), (&lobby, &lines)] {
        let draft = Draft::new(text);
        scene.ana.send(room, if room.id() == lobby.id() { draft.mentioning_bot() } else { draft });
        room.next().await;
        assert!(latest_input(&scene).await == *text);
    }
    scene.settled().await;
    assert_eq!((scene.runs().await.len(), scene.count("attachments").await), (3, 0));
}

#[tokio::test]
async fn a_telegram_paste_may_end_with_the_mention() {
    let scene = Scene::new(Platform::Telegram, OK).await;
    let _server = scene.serve().await;
    let (lobby, log) = (scene.chat.group("lobby"), "a line\n".repeat(1000));
    scene.ana.say_in(&lobby, &format!("{log}why? @{}", baton_testkit::telegram::USERNAME));
    lobby.next().await;
    assert!(latest_input(&scene).await == format!("{log}why?"));
}

#[tokio::test]
async fn a_discord_paste_that_no_message_could_hold_stays_a_file() {
    let scene = Scene::new(Platform::Discord, OK).await;
    let _server = scene.serve().await;
    scene.ana.say(&"x".repeat(300_000));
    scene.ana.dm().shows("too long for me to read").await;
    scene.ana.dm().shows("OK").await;
    assert_eq!(scene.count("attachments").await, 1);
}

#[tokio::test]
async fn a_file_that_is_only_named_like_a_discord_paste_stays_a_file() {
    let scene = Scene::new(Platform::Discord, OK).await;
    let _server = scene.serve().await;
    scene.ana.send(&scene.ana.dm(), Draft::new("see").with_file("message.txt", "text/plain", &b"Gr\xFC\xDFe"[..]));
    scene.ana.dm().shows("OK").await;
    assert_eq!((latest_input(&scene).await, scene.count("attachments").await), ("see".into(), 1));
}

#[tokio::test]
async fn a_user_is_told_that_telegram_split_their_long_command() {
    let report =
        "inputs: { log: string }".to_owned() + &*OK.replace("{type: message}", "{type: command, name: report}");
    let scene = Scene::new(Platform::Telegram, &report).await;
    let _server = scene.serve().await;
    scene.ana.say(&format!("/report {}", "a line\n".repeat(1000)));
    scene.ana.dm().shows("the command got only the first").await;
}

async fn a_posts_title_comes_with_its_first_message(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let forum = scene.chat.group("help");
    scene.project.pipeline("main", &echo_in(&forum.address()));
    let _server = scene.serve().await;
    let post = scene.ana.post(&forum, "Order 87 is late", Draft::new("See the title"));
    assert_eq!(post.next().await.text, "You said: Order 87 is late\nSee the title");
    scene.ana.say_in(&post, "Anybody?");
    assert_eq!(post.next().await.text, "You said: Anybody?");
}

async fn a_model_sees_what_is_replied_to_and_what_is_attached(platform: Platform) {
    sees_extras(platform, ASSISTANT).await;
}

async fn a_model_that_is_shown_only_the_input_sees_those_too(platform: Platform) {
    sees_extras(platform, ASK_ONCE).await;
}

async fn sees_extras(platform: Platform, pipeline: &str) {
    let scene = Scene::new(platform, pipeline).await;
    let model = scene.with_model().await;
    (0..4).for_each(|number| _ = model.will(Reply::text(format!("Answer {number}"))));
    let _server = scene.serve().await;
    let (dm, lobby) = (scene.ana.dm(), scene.chat.group("lobby"));
    let latest = async |number| model.request(number).await.dialogue().pop().unwrap();

    let german = scene.eve.say_in(&lobby, "Wo ist mein Paket?");
    scene.ana.send(&lobby, Draft::new("translate").mentioning_bot().replying_to(&german));
    assert_eq!(latest(0).await, "user: (In reply to this message:)\n> Wo ist mein Paket?\n\ntranslate");

    scene.ana.send(&dm, Draft::new("").with_file("voice.ogg", "audio/ogg", "OggS"));
    has(&latest(1).await, "(The user attached a voice note or other audio: \"voice.ogg\"");
    dm.shows("Answer 1").await;
    scene.ana.send(&dm, Draft::new("").with_file("invoice.zip", "application/zip", "PK"));
    assert_eq!(
        latest(2).await,
        "user: (The user attached a file: \"invoice.zip\", application/zip. You cannot open it.)"
    );

    let photo = scene.eve.send(&lobby, Draft::new("").with_file("a.jpg", "image/jpeg", &b"\xFF\xD8\xFFa"[..]));
    scene.bo.send(&lobby, Draft::new("what is this?").mentioning_bot().replying_to(&photo));
    assert_eq!(model.request(3).await.images().len(), 1);
}

async fn a_quotation_goes_when_its_author_is_erased(platform: Platform) {
    let scene = Scene::new(platform, OK).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    scene.eve.mention(&lobby, "hello");
    let zebra = scene.eve.say_in(&lobby, "My zebra is ill");
    scene.ana.send(&lobby, Draft::new("translate").mentioning_bot().replying_to(&zebra));
    lobby.until(|all| all.len() == 2).await;
    let quoting = "(select from messages where reply_to like '%zebra%'
                    union all select from runs where memory::text like '%zebra%') quoting";
    assert_eq!(scene.count(quoting).await, 2);
    scene.project.run(&["erase", "--yes", &scene.eve.account()]).await.success();
    assert_eq!((scene.count(quoting).await, scene.count("messages where text = 'translate'").await), (0, 1));
}

#[tokio::test]
async fn each_kind_of_telegram_message_is_put_into_words() {
    let scene = Scene::new(Platform::Telegram, OK).await;
    let paragraph = |text: Value| json!({"type": "paragraph", "text": text});
    let (place, shop) =
        (json!({"latitude": 52.5, "longitude": 13.4}), json!({"id": -5, "type": "channel", "title": "Shop"}));
    let cases = [
        (
            json!({"rich_message": {"blocks": [
                {"type": "heading", "size": 1, "text": "Order"},
                paragraph(json!(["See ", {"type": "bold", "text": {"type": "url", "text": "this", "url": "https://a.test"}},
                                 {"type": "superscript", "text": "2"}, {"type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": "🙂"}])),
                {"type": "list", "items": [{"label": "1.", "has_checkbox": true, "is_checked": true, "blocks": [paragraph(json!("paid"))]}]},
                {"type": "table", "cells": [[{"text": "a"}, {}, {"text": "c"}]], "caption": "Parts"},
                {"type": "details", "summary": "More", "blocks": [{"type": "mathematical_expression", "expression": "x^2"}]},
                {"type": "blockquote", "blocks": [paragraph(json!("Soon"))], "credit": "Bo"},
                {"type": "map", "location": place, "caption": {"text": "Here"}},
                {"type": "not_invented_yet", "text": "Still read"},
            ]}}),
            "# Order\nSee this (https://a.test)^(2)🙂\n1. [x] paid\na |  | c\nParts\nMore\nx^2\n> Soon\n> Bo\n[location 52.5, 13.4]\nHere\nStill read",
        ),
        (
            json!({"text": "🙂 40 50 here today", "entities": [
                {"type": "strikethrough", "offset": 3, "length": 2}, {"type": "bold", "offset": 6, "length": 2},
                {"type": "text_link", "offset": 9, "length": 4, "url": "https://a.test/"},
                {"type": "date_time", "offset": 14, "length": 5, "unix_time": 86_400, "date_time_format": "d"},
            ]}),
            "🙂 ~~40~~ 50 here (https://a.test/) today (1970-01-02 00:00 UTC)",
        ),
        (
            json!({"text": "/cancel", "forward_origin": {"type": "channel", "date": 1, "chat": shop, "message_id": 1}}),
            "[forwarded from Shop]\n/cancel",
        ),
        (json!({"text": "look", "link_preview_options": {"url": "https://b.test/x"}}), "look\n[link https://b.test/x]"),
        (
            json!({"location": place, "venue": {"location": place, "title": "Depot", "address": "1 Elm Street"}}),
            "[location 52.5, 13.4]\nDepot\n1 Elm Street",
        ),
        (
            json!({"contact": {"first_name": "Ana", "last_name": "Lima", "phone_number": "+49 1",
                               "vcard": "BEGIN:VCARD\nEMAIL;TYPE=HOME:ana@a.test\nEND:VCARD"}}),
            "[contact Ana Lima +49 1]\nEMAIL: ana@a.test",
        ),
        (
            json!({"poll": {"question": "When?", "options": [{"text": "Now"}, {"text": "Later"}]}}),
            "[poll When?]\n- Now\n- Later",
        ),
        (
            json!({"checklist": {"title": "Pack", "tasks": [{"id": 1, "text": "Box", "completion_date": 5}, {"id": 2, "text": "Tape"}]}}),
            "[checklist Pack]\n- [x] Box\n- [ ] Tape",
        ),
        (json!({"dice": {"emoji": "🎲", "value": 4}}), "[dice 🎲 4]"),
        (json!({"sticker": {"file_id": "1", "emoji": "👍"}}), "👍"),
        (json!({"story": {"chat": shop, "id": 1}}), "[a story by Shop, which Telegram does not show to bots]"),
        (
            json!({"paid_media": {"star_count": 5, "paid_media": [{"type": "preview"}]}, "caption": "Buy"}),
            "[paid media for 5 stars]\nBuy",
        ),
        (json!({"game": {"title": "Chess", "description": "Play", "photo": []}}), "[game Chess]\nPlay"),
        (
            json!({"invoice": {"title": "Tea", "description": "Green", "currency": "EUR", "total_amount": 450}}),
            "[invoice Tea]\nGreen\n450 in the smallest unit of EUR",
        ),
        (json!({"giveaway": {"winner_count": 2, "prize_description": "Mugs"}}), "[giveaway with 2 winners]\nMugs"),
    ];
    expect_inputs(&scene, cases.into_iter().map(|(fields, text)| (fields, text.to_owned())).collect()).await;
}

#[tokio::test]
async fn telegram_quotes_are_what_is_replied_to() {
    let scene = Scene::new(Platform::Telegram, &ECHO.replace("{{ input }}", "{{ context_info.reply_to }}")).await;
    let _server = scene.serve().await;
    let (lobby, quote) = (scene.chat.group("lobby"), json!({"text": "second part", "position": 12}));
    let whole = scene.eve.say_in(&lobby, "first part, second part");
    let asking = Draft::new("why?").mentioning_bot();
    scene.ana.send(&lobby, asking.clone().replying_to(&whole).with_fields(json!({"quote": quote})));
    assert_eq!(lobby.next().await.text, "You said: second part");
    let external = json!({"origin": {"type": "hidden_user", "date": 1, "sender_user_name": "X"}});
    scene.ana.send(&lobby, asking.with_fields(json!({"quote": quote, "external_reply": external})));
    assert_eq!(lobby.next().await.text, "You said: second part");
}

#[tokio::test]
async fn each_kind_of_discord_message_is_put_into_words() {
    let scene = Scene::new(Platform::Discord, OK).await;
    let (role, channel, bo) = (scene.chat.discord_role(), scene.staff.id(), scene.bo.id());
    scene.bo.set_discord_roles(&[&role]);
    let role = role.trim_start_matches("discord_role:");
    let snapshot = json!({"message": {
        "type": 0, "content": "", "timestamp": "2026-01-01T00:00:00Z", "mentions": [], "attachments": [],
        "embeds": [{"type": "rich", "title": "Receipt", "fields": [{"name": "Total", "value": "40", "inline": true}]}],
    }});
    let answers = ["Now", "Later"].map(|text| json!({"answer_id": 1, "poll_media": {"text": text}}));
    let cases = vec![
        (
            json!({
                "content": format!("<@&{BOT_ROLE}> ask <@{bo}> or <@&{role}> in <#{channel}>"),
                "mention_roles": [BOT_ROLE.to_string(), role],
                "mentions": [{"id": bo.to_string(), "username": "bo", "global_name": "Bo", "discriminator": "0"}],
            }),
            format!("ask @Bo (discord:{bo}) or @role in #staff"),
        ),
        (
            json!({"content": "<a:wave:12> by <t:86400:R>, see </refund now:34> and `<#5>`"}),
            ":wave: by 1970-01-02 00:00 UTC, see /refund now and `<#5>`".into(),
        ),
        (
            json!({"poll": {"question": {"text": "When?"}, "answers": answers, "allow_multiselect": false, "layout_type": 1}}),
            "[poll When?]\n- Now\n- Later".into(),
        ),
        (json!({"sticker_items": [{"id": "1", "name": "Wumpus", "format_type": 1}]}), "[sticker Wumpus]".into()),
        (
            json!({"message_snapshots": [snapshot], "poll": {"layout_type": "unheard of"}}),
            "[forwarded]\nReceipt\nTotal: 40".into(),
        ),
    ];
    expect_inputs(&scene, cases).await;
}

#[tokio::test]
async fn a_mention_of_the_bots_role_is_found_in_history_and_that_of_another_role_is_not() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let mut server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    server.kill().await;
    for (role, text) in [(BOT_ROLE + 1, "not this"), (BOT_ROLE, "hello")] {
        let fields = json!({"mention_roles": [role.to_string()]});
        scene.ana.send(&lobby, Draft::new(&format!("<@&{role}> {text}")).with_fields(fields));
    }
    server.restart().await;
    assert_eq!(lobby.next().await.text, "You said: hello");
}

#[tokio::test]
async fn a_user_is_told_of_text_that_discord_hides_from_the_bot() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    scene.chat.set_reads_everything(false);
    let _server = scene.serve().await;
    let (lobby, fields) = (scene.chat.group("lobby"), json!({"mention_roles": [BOT_ROLE.to_string()]}));
    scene.eve.say_in(&lobby, "among ourselves");
    scene.ana.send(&lobby, Draft::new(&format!("<@&{BOT_ROLE}> hello")).with_fields(fields));
    has(&lobby.next().await.text, "doesn't let me read that text");
    assert_eq!(scene.runs().await.len(), 0);
}

#[tokio::test]
async fn a_user_is_told_of_a_kind_that_cannot_be_read_and_not_of_a_service_message() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let discord = scene.with_other_platform().await;
    let _server = scene.serve().await;
    discord.chat.connected().await;
    let timer = json!({"message_auto_delete_timer_changed": {"message_auto_delete_time": 60}});
    scene.ana.send(&scene.ana.dm(), Draft::new("").with_fields(timer));
    for ana in [&scene.ana, &discord.ana] {
        ana.send(&ana.dm(), Draft::new("").with_fields(json!({"hologram": {}})));
        has(&ana.dm().next().await.text, "can't read this kind of message");
        ana.say("text");
        assert_eq!(ana.dm().next().await.text, "You said: text");
    }
}
