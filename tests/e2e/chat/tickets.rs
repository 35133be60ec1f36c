//! Panels and tickets.

use baton_testkit::{
    baton::until,
    chat::{Draft, Fault, Message, Platform, Room, User},
    model::Reply,
};
use serde_json::json;

use super::scene::{ECHO, PICTURE, Scene, act, has, lacks, ready, upload};

const EXAMPLE: &str = include_str!("../../../examples/tickets/pipelines/tickets.yaml");
const PLAIN: &str = "
triggers:
  - {type: button, label: Help, chats: ['discord:4005']}
  - {type: message}
entry_point: echo
nodes: [{name: echo, type: send, text: 'You said: {{ input }}', transition: END}]
";

on_both_platforms!(
    a_member_is_served_from_the_panel_to_the_rating_across_a_kill,
    the_panel_is_posted_once_edited_on_reload_and_put_back,
    a_second_press_points_to_the_open_ticket,
    a_ticket_closes_when_its_owner_leaves,
    a_ticket_closes_after_silence,
    staff_close_a_ticket_on_its_card_and_reopen_it_in_the_inbox,
    a_button_is_only_for_the_roles_that_it_allows,
);

/// A scene whose pipeline has its panel in the room that is given too.
async fn with_panel(platform: Platform, pipeline: &str) -> (Scene, Room) {
    let scene = Scene::new(platform, pipeline).await;
    let lobby = scene.chat.group("lobby");
    set_pipeline(&scene, &lobby, pipeline);
    (scene, lobby)
}

fn set_pipeline(scene: &Scene, lobby: &Room, pipeline: &str) {
    let pipeline = pipeline.replace("discord:4005", &lobby.address());
    scene.project.pipeline("main", &pipeline.replace("assignee: support", "assignee: billing-managers"));
}

/// Where the `number`th ticket of the lobby is, which is `owner`'s.
async fn ticket_of(scene: &Scene, lobby: &Room, owner: &User, number: usize) -> Room {
    match scene.chat.platform() {
        Platform::Discord => lobby.threads(number).await.remove(number - 1),
        Platform::Telegram => owner.dm(),
    }
}

/// Ana's first ticket of [`PLAIN`], once the bot has answered there.
async fn open(scene: &Scene, lobby: &Room) -> (Message, Room) {
    let panel = lobby.next().await;
    scene.ana.press(&panel, "Help");
    let ticket = ticket_of(scene, lobby, &scene.ana, 1).await;
    ticket.shows("You said: Help").await;
    (panel, ticket)
}

async fn transcript(owner: &User) -> String {
    String::from_utf8(owner.dm().file("transcript.txt").await.files[0].bytes.to_vec()).unwrap()
}

async fn a_member_is_served_from_the_panel_to_the_rating_across_a_kill(platform: Platform) {
    let (scene, lobby) = with_panel(platform, EXAMPLE).await;
    let (model, token, ana) = (scene.with_model().await, scene.with_support().await, scene.chat.stranger("Ana"));
    model.always(|request| match request.0.to_string().contains("expired") {
        false => Reply::json(json!({"trigger": "answered", "reply": "Look under Settings."})),
        true => Reply::json(json!({"trigger": "handoff", "reply": "Let me get a colleague."})),
    });
    let mut server = scene.serve().await;
    let (dee, panel) = (server.api(&token), lobby.next().await);
    assert_eq!((&*panel.text, panel.labels()), ("Need help?", vec!["Open a ticket"]));

    let press = ana.press(&panel, "Open a ticket");
    if platform == Platform::Discord {
        let sent = press.modal().await.submit(&[("Subject", "My licence"), ("What happened?", "KEY-4242 fails")]);
        has(&sent.answer().await, "opening a ticket");
        has(&sent.answer().await, &format!("/{}", lobby.threads(1).await[0].id()));
    } else {
        has(&press.answer().await, "https://t.me/baton_test_bot?start=open");
        ana.say("/start open");
        for (question, answer) in [("Subject", "My licence"), ("What happened?", "KEY-4242 fails")] {
            ana.dm().shows(question).await;
            ana.say(answer);
        }
    }
    let ticket = ticket_of(&scene, &lobby, &ana, 1).await;
    ticket.until(|all| all.iter().any(|it| it.text == "Look under Settings." && it.labels() == ["👍", "👎"])).await;
    ana.say_in(&ticket, "It says expired");
    let card = scene.staff.next().await;
    has(&card.text, "My licence");

    scene.settled().await;
    server.restart().await;
    ready(&server).await;
    scene.chat.connected().await;

    has(&scene.bo.press(&card, "Claim").answer().await, "yours");
    if platform == Platform::Discord {
        has(&card.text, &format!("/{}", ticket.id()));
        until("Bo to be let in", async || ticket.readers() == Some(vec![ana.id(), scene.bo.id()])).await;
        scene.bo.say_in(&ticket, "I have renewed it.");
    } else {
        scene.staff.shows("It says expired").await;
        scene.bo.reply_to_user(&card, Draft::new("I have renewed it."));
        ticket.shows("I have renewed it.").await;
    }
    let task = dee.open_tasks(1).await.remove(0);
    until("Bo's reply", async || scene.count("messages where author = 'staff'").await == 1).await;
    act(&dee, &task, "comments", json!({"text": "She has had two already"})).await;
    let picture = upload(&dee, &task, "where.png", "image/png", PICTURE.to_vec()).await.expect(201);
    act(&dee, &task, "replies", json!({"text": "Enter it here.", "files": [picture["id"]]})).await;
    let shown = ticket.file("where.png").await;
    assert!(shown.is_picture && shown.files[0].bytes == PICTURE);

    ana.command(&ticket, "close", &[]).await;
    let transcript = transcript(&ana).await;
    let said =
        ["KEY-4242", "Look under", "It says expired", "Bo\n    I have renewed it.", "Enter it here.", "where.png"];
    assert!(said.map(|words| transcript.find(words).expect(words)).is_sorted(), "{transcript}");
    assert!(!transcript.contains("two already"));
    has(&scene.closed(&card).await.text, "Ticket closed");
    has(&ana.press(&ana.dm().shows("How did we do?").await, "👎").answer().await, "Thank you");
    let rated = dee.get("/api/v1/conversations?feedback=bad").await.expect(200);
    assert_eq!((&rated["items"][0]["account"], &rated["items"][1]), (&json!(ana.account()), &json!(null)));

    scene.settled().await;
    assert_eq!(lobby.public_texts(), ["Need help?"]);
    if platform == Platform::Discord {
        scene.chat.locked(&ticket, true).await;
        assert_eq!((lobby.threads(1).await.len(), ticket.readers().unwrap().len()), (1, 2));
    }
}

async fn the_panel_is_posted_once_edited_on_reload_and_put_back(platform: Platform) {
    let (scene, lobby) = with_panel(platform, PLAIN).await;
    let mut server = scene.serve().await;
    let panel = lobby.next().await;
    scene.settled().await;
    let second =
        PLAIN.replace("discord:4005", &lobby.address()).replace("Help", "Report").replace("  - {type: message}\n", "");
    scene.project.pipeline("report", &second);
    server.restart().await;
    lobby.edited(&panel, |panel| panel.labels() == ["Help", "Report"]).await;
    scene.settled().await;
    assert_eq!(lobby.sent().len(), 1);

    lobby.delete(&panel);
    server.restart().await;
    assert_eq!(lobby.next().await.labels(), ["Help", "Report"]);
    scene.settled().await;

    scene.project.pipeline("main", ECHO).pipeline("report", &ECHO.replace("{type: message}", ""));
    server.restart().await;
    lobby.until(|all| all.is_empty()).await;
}

async fn a_second_press_points_to_the_open_ticket(platform: Platform) {
    let (scene, lobby) = with_panel(platform, PLAIN).await;
    let _server = scene.serve().await;
    let (panel, ticket) = open(&scene, &lobby).await;
    let answer = scene.ana.press(&panel, "Help").answer().await;
    has(&answer, "You have an open ticket");
    assert_eq!(answer.contains(&format!("/{}", ticket.id())), platform == Platform::Discord);

    scene.ana.command(&ticket, "close", &[]).await;
    transcript(&scene.ana).await;
    // A double click.
    let _ = [scene.ana.press(&panel, "Help"), scene.ana.press(&panel, "Help")];
    let second = ticket_of(&scene, &lobby, &scene.ana, 2).await;
    until("the second ticket", async || scene.count("activity where action = 'ticket_opened'").await > 1).await;
    second.shows("You said: Help").await;
    scene.ana.say_in(&second, "again");
    second.shows("You said: again").await;
    assert_eq!(scene.count("activity where action = 'ticket_opened'").await, 2);
}

async fn a_ticket_closes_when_its_owner_leaves(platform: Platform) {
    let (scene, lobby) = with_panel(platform, PLAIN).await;
    let _server = scene.serve().await;
    open(&scene, &lobby).await;
    scene.eve.leave(&lobby);
    scene.ana.leave(&lobby);
    has(&transcript(&scene.ana).await, "You said: Help");
}

async fn a_ticket_closes_after_silence(platform: Platform) {
    let (scene, lobby) = with_panel(platform, &PLAIN.replace("label: Help", "label: Help, close_after: 1s")).await;
    let _server = scene.serve().await;
    open(&scene, &lobby).await;
    has(&transcript(&scene.ana).await, "You said: Help");
}

async fn staff_close_a_ticket_on_its_card_and_reopen_it_in_the_inbox(platform: Platform) {
    let (scene, lobby) = with_panel(platform, PLAIN).await;
    let token = scene.with_support().await;
    let server = scene.serve().await;
    let (dee, (_, ticket)) = (server.api(&token), open(&scene, &lobby).await);
    scene.ana.command(&ticket, "human", &[]).await;
    let card = scene.staff.next().await;
    has(&scene.eve.press(&card, "Close").answer().await, "role");
    has(&scene.bo.press(&card, "Close").answer().await, "closed");
    transcript(&scene.ana).await;
    scene.settled().await;

    let conversation = dee.get("/api/v1/conversations").await.expect(200)["items"][0].take();
    assert_eq!((&conversation["has_closed_ticket"], &conversation["held_by"]), (&json!(true), &json!(null)));
    let path = format!("/api/v1/conversations/{}/takeover", conversation["id"].as_str().unwrap());
    act(&dee, &dee.post(&path, json!({})).await.expect(200), "replies", json!({"text": "One more thing"})).await;
    ticket.shows("One more thing").await;
    ticket.shows("reopened").await;
    if platform == Platform::Discord {
        scene.chat.locked(&ticket, false).await;
    }
}

async fn a_button_is_only_for_the_roles_that_it_allows(platform: Platform) {
    let (scene, lobby) =
        with_panel(platform, &PLAIN.replace("label: Help", "label: Help, allow: [billing-managers]")).await;
    let _server = scene.serve().await;
    let panel = lobby.next().await;
    has(&scene.eve.press(&panel, "Help").answer().await, "have access");
    scene.bo.press(&panel, "Help");
    ticket_of(&scene, &lobby, &scene.bo, 1).await.shows("You said: Help").await;
    assert_eq!(scene.runs().await.len(), 1);
}

#[tokio::test]
async fn a_lost_answer_or_a_kill_gives_neither_two_threads_nor_none() {
    let (scene, lobby) = with_panel(Platform::Discord, PLAIN).await;
    let mut server = scene.serve().await;
    let panel = lobby.next().await;
    scene.chat.fail(&lobby, Fault::DropAfterwards, 1);
    scene.ana.press(&panel, "Help");
    lobby.threads(1).await[0].shows("You said: Help").await;

    scene.chat.fail(&lobby, Fault::Hang, 1);
    has(&scene.eve.press(&panel, "Help").answer().await, "opening a ticket");
    server.restart().await;
    lobby.threads(2).await[1].shows("You said: Help").await;
    scene.settled().await;
    let readers: Vec<_> = lobby.threads(2).await.iter().map(Room::readers).collect();
    assert_eq!(readers, [Some(vec![scene.ana.id()]), Some(vec![scene.eve.id()])]);
}

#[tokio::test]
async fn without_the_permission_for_threads_a_ticket_goes_by_direct_message_and_doctor_says_why() {
    let (scene, lobby) = with_panel(Platform::Discord, PLAIN).await;
    scene.chat.deny_threads(&lobby);
    has(&scene.project.run(&["doctor"]).await.stdout, "Create Private Threads");
    let _server = scene.serve().await;
    scene.ana.press(&lobby.next().await, "Help");
    scene.ana.dm().shows("goes on here").await;
    scene.ana.dm().shows("You said: Help").await;
    scene.ana.say("KEY-4242");
    scene.ana.dm().shows("You said: KEY-4242").await;
    until("the problem", async || scene.undelivered("lacks a permission").await == 1).await;
    scene.ana.command(&scene.ana.dm(), "close", &[]).await;
    has(&transcript(&scene.ana).await, "You said: KEY-4242");
    assert_eq!(lobby.public_texts().len(), 1);
}

#[tokio::test]
async fn a_deleted_thread_loses_no_reply() {
    let (scene, lobby) = with_panel(Platform::Discord, PLAIN).await;
    let token = scene.with_support().await;
    let server = scene.serve().await;
    let (dee, (_, ticket)) = (server.api(&token), open(&scene, &lobby).await);
    scene.ana.command(&ticket, "human", &[]).await;
    let task = dee.open_tasks(1).await.remove(0);
    scene.settled().await;
    scene.chat.delete_thread(&ticket);
    for text in ["Your card 4242", "is fine"] {
        act(&dee, &task, "replies", json!({"text": text})).await;
    }
    let told = scene.ana.dm().until(|all| all.len() == 3).await;
    ["goes on here", "Your card 4242", "is fine"].iter().zip(&told).for_each(|(words, it)| has(&it.text, words));
    scene.ana.say("Thanks");
    scene.relay_of(&scene.staff.next().await).await.shows("Thanks").await;
    lacks(&lobby.public_texts(), "4242");
}

#[tokio::test]
async fn a_transcript_for_closed_direct_messages_waits_for_the_next_command() {
    let (scene, lobby) =
        with_panel(Platform::Discord, &PLAIN.replace("label: Help", "label: Help, close_after: 2s")).await;
    scene.ana.dm().set_closed(true);
    let _server = scene.serve().await;
    open(&scene, &lobby).await;
    scene.chat.expire_interactions();
    until("the problem", async || scene.undelivered("no direct messages").await == 1).await;
    scene.ana.command(&lobby, "status", &[]).await;
    assert!(lobby.file("transcript.txt").await.private);
    until("the problem to go", async || scene.undelivered("").await == 0).await;
}

#[tokio::test]
async fn a_refused_form_comes_back_with_what_was_typed() {
    let form = PLAIN.replace("label: Help", "label: Help, form: [order, story]");
    let (scene, lobby) =
        with_panel(Platform::Discord, &format!("inputs: {{order: number, story: string}}{form}")).await;
    let _server = scene.serve().await;
    let panel = lobby.next().await;
    let sent = scene.ana.press(&panel, "Help").modal().await.submit(&[("order", "soon"), ("story", "A long one")]);
    has(&sent.answer().await, "number");
    let again = scene.ana.press(&panel, "Help").modal().await;
    assert_eq!(again.fields(), [("order", "soon"), ("story", "A long one")]);
    again.submit(&[("order", "7")]);
    lobby.threads(1).await[0].shows("story: A long one").await;
}
