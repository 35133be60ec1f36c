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
    whoever_a_ticket_has_excluded_stays_out_of_it,
    two_tickets_in_one_direct_chat_stay_apart,
    a_change_to_people_does_not_redraw_the_panel,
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
    let said = [
        "KEY-4242",
        "Look under",
        "It says expired",
        ", staff] Bo\n    I have renewed it.",
        "Enter it here.",
        "where.png",
    ];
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
    scene.chat.delete_thread(&ticket, false);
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

/// A ticket that goes straight to `role`, and excludes Bo if it is a report.
fn live_chat(scene: &Scene, lobby: &Room, label: &str, role: &str) -> String {
    let exclude = if label == "Report" { format!("\"'{}'\"", scene.bo.account()) } else { "nil".into() };
    format!(
        "triggers: [{{type: button, label: {label}, chats: ['{}']}}]
entry_point: staff
nodes: [{{name: staff, type: hitl, takeover: true, assignee: {role}, title: {label}, exclude: {exclude}, transition: END}}]",
        lobby.address()
    )
}

/// Bo is support, with cards in the staff room. Cy moderates, with cards in the room that is given second.
async fn with_reports(platform: Platform) -> (Scene, Room, Room) {
    let (scene, lobby) = with_panel(platform, PLAIN).await;
    let mods = scene.chat.group("mods");
    mods.set_readers(&[&scene.cy]);
    scene.project.configure(json!({"support_role": "billing-managers", "roles": {
        "billing-managers": {"members": [scene.bo.account()], "channels": [scene.staff.address()]},
        "mods": {"members": [scene.cy.account()], "channels": [mods.address()]},
    }}));
    scene.project.pipeline("main", &live_chat(&scene, &lobby, "Help", "billing-managers"));
    scene.project.pipeline("report", &live_chat(&scene, &lobby, "Report", "mods"));
    (scene, lobby, mods)
}

async fn whoever_a_ticket_has_excluded_stays_out_of_it(platform: Platform) {
    let (scene, lobby, mods) = with_reports(platform).await;
    let _server = scene.serve().await;
    scene.ana.press(&lobby.next().await, "Report");
    let (ticket, card) = (ticket_of(&scene, &lobby, &scene.ana, 1).await, mods.next().await);
    scene.cy.press(&card, "Hand back");
    ticket.shows("talking to the bot again").await;
    scene.ana.say_in(&ticket, "One more thing");
    mods.shows("Live chat with Ana").await;
    scene.ana.command(&ticket, "cancel", &[]).await;
    ticket.shows("Cancelled").await;
    scene.ana.command(&ticket, "human", &[]).await;
    has(&scene.staff.next().await.text, "only in the inbox");
    if platform == Platform::Discord {
        scene.bo.command(&ticket, "close", &[]).await;
        ticket.shows("have the role").await;
    }
}

async fn two_tickets_in_one_direct_chat_stay_apart(platform: Platform) {
    let (scene, lobby, mods) = with_reports(platform).await;
    scene.chat.deny_threads(&lobby);
    let (_server, ana) = (scene.serve().await, &scene.ana);
    let panel = lobby.next().await;
    ana.press(&panel, "Help");
    let help = scene.staff.next().await;
    ana.press(&panel, "Report");
    let report = mods.next().await;
    scene.settled().await;
    ana.say("It was Bo");
    ana.dm().shows("several requests open").await;

    let relay = if platform == Platform::Discord { mods.thread_on(&report).await } else { mods.clone() };
    scene.cy.reply_to_user(&report, Draft::new("Who was it?"));
    let question = ana.dm().shows("Who was it?").await;
    scene.settled().await;
    let answer = ana.reply(&question, "It was Bo");
    relay.shows("It was Bo").await;
    ana.reply(&answer, "On Monday");
    relay.shows("On Monday").await;

    scene.cy.press(&report, "Close");
    assert!(transcript(ana).await.contains("It was Bo"));
    ana.say("And my order?");
    let other_relay = scene.relay_of(&help).await;
    other_relay.shows("And my order?").await;

    ana.reply(&question, "Bo did it again");
    ana.dm().shows("has been reopened").await;
    until("a new live chat", async || scene.open_tasks().await == 2).await;
    scene.settled().await;
    lacks(&other_relay.texts(), "Bo");
}

async fn a_change_to_people_does_not_redraw_the_panel(platform: Platform) {
    let (scene, lobby) = with_panel(platform, PLAIN).await;
    let token = scene.project.admin_token().await;
    let server = scene.serve().await;
    lobby.next().await;
    scene.settled().await;
    scene.chat.fail(&lobby, Fault::Forbidden, 1);
    server.api(&token).post("/api/v1/people", json!({"name": "Zed"})).await.expect(201);
    // The fault is still there for this answer to meet.
    scene.ana.mention(&lobby, "hello");
    until("the answer to be refused", async || {
        scene.count("undelivered where parcel -> 'message' is not null").await == 1
    })
    .await;
}

#[tokio::test]
async fn an_owner_is_let_in_again_and_told_at_once_when_the_thread_is_deleted() {
    let (scene, lobby) = with_panel(Platform::Discord, PLAIN).await;
    let _server = scene.serve().await;
    let (panel, ticket) = open(&scene, &lobby).await;
    ticket.set_readers(&[]);
    scene.ana.press(&panel, "Help");
    until("Ana to be let in", async || ticket.readers() == Some(vec![scene.ana.id()])).await;
    scene.chat.delete_thread(&ticket, true);
    scene.ana.dm().shows("goes on here").await;
}

#[tokio::test]
async fn a_message_from_while_baton_was_down_reopens_a_ticket_that_has_closed_meanwhile() {
    let (scene, lobby) = with_panel(Platform::Discord, PLAIN).await;
    let mut server = scene.serve().await;
    let (_, ticket) = open(&scene, &lobby).await;
    scene.settled().await;
    server.kill().await;
    scene.ana.say_in(&ticket, "Still there?");
    let overdue = r#"update conversations set wake_at = now(),
        memory = jsonb_set(memory::jsonb, '{tickets,0,closes_at}', '"2020-01-01T00:00:00Z"') where wake_at is not null"#;
    scene.execute(overdue).await;
    server.restart().await;
    ticket.shows("You said: Still there?").await;
}

#[tokio::test]
async fn a_form_that_was_open_when_its_user_was_blocked_opens_no_ticket() {
    let (scene, lobby) = with_panel(Platform::Discord, EXAMPLE).await;
    let (_model, token) = (scene.with_model().await, scene.with_support().await);
    let server = scene.serve().await;
    let form = scene.eve.press(&lobby.next().await, "Open a ticket").modal().await;
    server.api(&token).post(&format!("/api/v1/contacts/{}/block", scene.eve.account()), json!({})).await.expect(200);
    has(&form.submit(&[("Subject", "Spam"), ("What happened?", "Spam")]).answer().await, "don't have access");
    assert_eq!(scene.count("conversations").await, 0);
}
