//! Commands on a message, as the moderation example uses them.

use baton_testkit::{
    baton::until,
    chat::{Draft, Message, Platform, Room, User},
};
use serde_json::json;

use super::scene::{PICTURE, Scene, has, lacks, timeline};

const EXAMPLE: [(&str, &str); 3] = [
    ("main", include_str!("../../../examples/moderation/pipelines/report.yaml")),
    ("ban", include_str!("../../../examples/moderation/pipelines/ban.yaml")),
    ("appeal", include_str!("../../../examples/moderation/pipelines/appeal.yaml")),
];
const WHY: &str = "What is wrong with it?";
const REASON: &str = "What the member is told";

on_both_platforms!(
    forty_reports_make_one_task_and_the_accused_learns_no_name,
    other_moderators_decide_the_appeal_against_a_ban,
    the_copy_outlives_the_message_until_its_author_is_erased,
    an_accused_admin_learns_of_no_reporter_and_no_reporter_decides,
);

/// Bo moderates, Cy is his senior, and Eve writes in the lobby.
async fn community(platform: Platform) -> (Scene, Room) {
    let scene = Scene::new(platform, "").await;
    EXAMPLE.iter().for_each(|(name, yaml)| _ = scene.project.pipeline(name, yaml));
    let role = |member: &User| json!({"members": [member.account()], "channels": [scene.staff.address()]});
    scene.project.configure(json!({"roles": {"moderators": role(&scene.bo), "senior-moderators": role(&scene.cy)}}));
    scene.chat.let_bot_moderate();
    scene.staff.set_readers(&[&scene.bo, &scene.cy]);
    let lobby = scene.chat.group("lobby");
    (scene, lobby)
}

async fn report(by: &User, message: &Message) {
    if let Some(command) = by.command_on(message, "report", "It is rude").await {
        command.modal().await.submit(&[(WHY, "It is rude")]).acknowledged().await;
    }
}

/// Bo chooses an outcome that asks what the member is told.
async fn punish(scene: &Scene, card: &Message, outcome: &str) {
    let press = scene.bo.press(card, outcome);
    if scene.chat.platform() == Platform::Discord {
        press.modal().await.submit(&[(REASON, "Be kind.")]);
        return;
    }
    let question =
        |all: &[Message]| all.iter().find(|it| it.text.contains(REASON) && it.labels().contains(&"Cancel")).cloned();
    scene.bo.reply(&question(&scene.staff.until(|all| question(all).is_some()).await).unwrap(), "Be kind.");
    if outcome == "Time out" {
        let is_question = |it: &Message| it.labels().contains(&"1h");
        let all = scene.staff.until(|all| all.iter().any(is_question)).await;
        scene.bo.press(all.iter().find(|it| is_question(it)).unwrap(), "1h");
    }
}

async fn forty_reports_make_one_task_and_the_accused_learns_no_name(platform: Platform) {
    let (scene, lobby) = community(platform).await;
    let token = scene.project.admin_token().await;
    let server = scene.serve().await;
    let post = scene.eve.say_in(&lobby, "You are all fools");
    let reporters = Vec::from_iter((0..40).map(|number| scene.chat.user(&format!("Reporter {number}"))));
    futures::future::join_all(reporters.iter().map(|reporter| report(reporter, &post))).await;
    let card = scene.staff.shows("40 reports on a message by Eve").await;
    has(&card.text, "You are all fools");
    has(&card.text, "urgent");
    assert_eq!((scene.open_tasks().await, scene.staff.sent().len()), (1, 1));

    punish(&scene, &card, "Time out").await;
    scene.eve.dm().shows("You cannot write for 1h: Be kind.").await;
    until("the run to end", async || scene.runs().await[0]["status"] == "completed").await;
    scene.settled().await;
    assert!(scene.eve.standing().silenced_until.is_some());
    assert_eq!((lobby.public_texts().len(), scene.eve.dm().sent().len()), (0, 1));

    let log = server.api(&token).get("/api/v1/audit").await.expect(200)["items"].take();
    let entry = |action: &str| log.as_array().unwrap().iter().rfind(|it| it["action"] == action).unwrap();
    let (acted, decided) = (entry("acted"), entry("decided"));
    assert!(acted["task_id"].is_string() && acted["task_id"] == decided["task_id"], "{acted}");
    assert_eq!(
        (&acted["detail"]["action"], &acted["detail"]["decisions"]),
        (&json!("timeout"), &json!([{"outcome": "time_out", "by": ["Bo"]}]))
    );
}

async fn other_moderators_decide_the_appeal_against_a_ban(platform: Platform) {
    let (scene, lobby) = community(platform).await;
    let token = scene.project.user_token("Dee", &["--role", "moderators"]).await;
    let server = scene.serve().await;
    report(&scene.ana, &scene.eve.say_in(&lobby, "I know where you live")).await;
    punish(&scene, &scene.staff.next().await, "Ban").await;
    // Bo reads the channel and is excluded, so the card goes to Cy directly.
    scene.cy.press(&scene.cy.dm().shows("Ban Eve?").await, "Approve");
    scene.eve.becomes(|it| it.is_banned).await;
    has(&scene.eve.dm().texts().concat(), "decided to ban you: Be kind.");
    until("the ban's own run", async || scene.count("runs where pipeline = 'ban'").await == 1).await;

    scene.eve.command(&scene.eve.dm(), "appeal", &[("plea", json!("It was a joke"))]).await;
    let dee = server.api(&token);
    let appeal = dee.open_tasks(1).await.remove(0);
    has(appeal["instructions"].as_str().unwrap(), "It was a joke");
    scene.settled().await;
    [&scene.staff, &scene.bo.dm(), &scene.cy.dm()].into_iter().for_each(|room| lacks(&room.texts(), "a joke"));
    dee.decide(&appeal["id"], "lift").await.expect(200);
    scene.eve.becomes(|it| !it.is_banned).await;
    ["Ana", "Bo", "Cy", "Dee"].into_iter().for_each(|name| lacks(&scene.eve.dm().texts(), name));
}

async fn the_copy_outlives_the_message_until_its_author_is_erased(platform: Platform) {
    let (scene, lobby) = community(platform).await;
    let token = scene.project.user_token("Dee", &["--role", "moderators"]).await;
    let server = scene.serve().await;
    let post = scene.eve.send(&lobby, Draft::new("A zebra insults you").with_file("zebra.png", "image/png", PICTURE));
    let command = scene.ana.command_on(&post, "report", "").await;
    until("the copy", async || scene.count("attachments").await == 1).await;
    lobby.delete(&post);
    scene.chat.expire_files();
    match command {
        Some(command) => drop(command.modal().await.submit(&[(WHY, "It is rude")])),
        None => drop(scene.ana.reply(&scene.ana.dm().shows(WHY).await, "It is rude")),
    }
    has(&scene.staff.next().await.text, "A zebra insults you");
    let dee = server.api(&token);
    let task = dee.open_tasks(1).await.remove(0);
    let file = timeline(&dee, &task).await["messages"][0]["attachments"][0].take();
    assert_eq!((&file["name"], &file["missing"]), (&json!("zebra.png"), &json!(null)));

    scene.project.run(&["erase", "--yes", &scene.eve.account()]).await.success();
    let copies = "(select reply_to from messages union all select memory::text || state::text from runs
                   union all select instructions from tasks) it (words) where words like '%zebra insults%'";
    assert_eq!((scene.count(copies).await, scene.count("attachments").await), (0, 0));
}

#[tokio::test]
async fn on_telegram_it_must_be_a_reply_and_a_stranger_is_invited_without_their_name() {
    let (scene, lobby) = community(Platform::Telegram).await;
    let _server = scene.serve().await;
    scene.ana.command(&lobby, "report", &[]).await;
    has(&lobby.next().await.text, "as a reply to the message");
    let shy = scene.chat.stranger("Shy");
    shy.command_on(&scene.eve.say_in(&lobby, "Fools"), "report", "").await;
    let invitation = lobby.next().await;
    assert!(!invitation.text.contains("Shy") && !invitation.buttons.is_empty());
    shy.say("/start open");
    shy.dm().shows(WHY).await;
    shy.say("It is rude");
    has(&scene.staff.next().await.text, "Fools");
}

#[tokio::test]
async fn in_try_it_the_command_is_about_the_message_before_it() {
    let (scene, _) = community(Platform::Telegram).await;
    let token = scene.project.admin_token().await;
    let server = scene.serve().await;
    let admin = server.api(&token);
    for text in ["You are all fools", "/report", "It is rude"] {
        admin.post("/api/v1/test-chat?wait=true", json!({ "text": text })).await.expect(200);
    }
    has(&scene.staff.next().await.text, "You are all fools");
}

async fn an_accused_admin_learns_of_no_reporter_and_no_reporter_decides(platform: Platform) {
    let (scene, lobby) = community(platform).await;
    scene.project.configure(json!({"support_role": "moderators"}));
    let accused = scene.project.user_token("Eve", &["--admin", "--link", &scene.eve.account()]).await;
    let (token, kim) = (scene.project.user_token("Dee", &["--role", "moderators"]).await, scene.chat.user("Kim"));
    let server = scene.serve().await;
    let (dee, post) = (server.api(&token), scene.eve.say_in(&lobby, "Fools"));
    for (reporter, tasks) in [(&scene.eve, 1), (&scene.ana, 2), (&kim, 2), (&scene.bo, 2)] {
        report(reporter, &post).await;
        dee.open_tasks(tasks).await;
    }
    let card = scene.staff.shows("3 reports").await;
    has(&scene.bo.press(&card, "Dismiss").answer().await, "You asked for this");
    for path in ["audit", "audit?q=rude", "conversations", "conversations?q=rude"] {
        let shown = server.api(&accused).get(&format!("/api/v1/{path}")).await.expect(200).to_string();
        assert!(!shown.contains("joined") && !shown.contains("It is rude"), "{path}: {shown}");
    }

    // The first reporter and a later one ask for a person.
    for (reporter, tasks) in [(&scene.ana, 3), (&kim, 4)] {
        reporter.command(&reporter.dm(), "human", &[]).await;
        until("the live chat", async || scene.open_tasks().await == tasks).await;
        reporter.say("What happens to my report on Eve?");
    }
    until("both questions", async || scene.count("messages where text like 'What happens%'").await == 2).await;
    scene.settled().await;
    for path in ["conversations", "conversations?q=happens", "tasks?view=all", "runs"] {
        let shown = server.api(&accused).get(&format!("/api/v1/{path}")).await.expect(200).to_string();
        assert!(!shown.contains("Kim") && !shown.contains("Ana") && !shown.contains("happens"), "{path}: {shown}");
    }
    ["Kim", "Ana", "happens"].into_iter().for_each(|word| lacks(&scene.eve.dm().texts(), word));
    has(&scene.project.run(&["erase", "--yes", &scene.ana.account()]).await.stderr, "Others have joined their request");
}
