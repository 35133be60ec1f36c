//! Newcomers, as the onboarding example meets them.

use baton_testkit::{
    baton::until,
    chat::{Platform, Room, User},
};

use super::scene::{ECHO, Scene, has};

const EXAMPLE: &str = include_str!("../../../examples/onboarding/pipelines/onboarding.yaml");
const WELCOME: &str = "
triggers: [{type: member_joined, chats: ['discord:4005']}]
entry_point: greet
nodes: [{name: greet, type: send, text: 'Welcome to {{ context_info.chat_name }}, {{ context_info.user_name }}', transition: END}]
";

on_both_platforms!(
    a_newcomer_is_let_in_once_they_accept_the_rules,
    each_join_counts_once_also_while_baton_is_down,
    a_raid_loses_nobody_and_a_reply_goes_ahead_of_its_greetings,
);

async fn with_lobby(platform: Platform, pipeline: &str) -> (Scene, Room) {
    let scene = Scene::new(platform, "").await;
    let lobby = scene.chat.group("lobby");
    scene.chat.let_bot_moderate();
    scene.project.pipeline("main", &pipeline.replace("discord:4005", &lobby.address()));
    (scene, lobby)
}

/// Discord's joins count from when Baton began to listen for them.
async fn listening(scene: &Scene) {
    let is_telegram = scene.chat.platform() == Platform::Telegram;
    until("joins to be heard", async || {
        is_telegram || scene.count("channel_cursors where channel like 'joins%'").await > 0
    })
    .await;
}

async fn a_newcomer_is_let_in_once_they_accept_the_rules(platform: Platform) {
    let (scene, lobby) = with_lobby(platform, "").await;
    let (role, is_discord) = (scene.chat.server_role("Members", false), platform == Platform::Discord);
    let listed = if is_discord { "discord:4005" } else { "telegram:-1007007" };
    let example = EXAMPLE.replace("\"3005\"", &format!("'{role}'")).replace(listed, &lobby.address());
    scene.project.pipeline("main", &example.replace("assignee: moderators", "assignee: billing-managers"));
    let _server = scene.serve().await;
    listening(&scene).await;
    let [nia, rex] = ["Nia", "Rex"].map(|name| scene.chat.outsider(name));
    let question = async |user: &User, name: &str| {
        user.apply(&lobby);
        if is_discord {
            user.join(&lobby);
        }
        if is_discord { lobby.clone() } else { user.dm() }.shows(&format!("Welcome, {name}!")).await
    };
    let (to_nia, to_rex) = (question(&nia, "Nia").await, question(&rex, "Rex").await);
    has(&rex.press(&to_nia, "Accept").answer().await, "not meant for you");
    rex.press(&to_rex, "Decline");
    nia.press(&to_nia, "Accept");
    nia.becomes(|it| if is_discord { it.roles == [role] } else { !it.is_outside }).await;
    until("both runs to end", async || scene.count("runs where status = 'completed'").await == 2).await;
    assert_eq!(
        (rex.standing().roles.len(), rex.standing().is_pending, rex.standing().is_outside),
        (0, false, !is_discord)
    );
    assert_eq!(scene.runs().await.len(), 2);
}

async fn each_join_counts_once_also_while_baton_is_down(platform: Platform) {
    let (scene, lobby) = with_lobby(platform, WELCOME).await;
    let mut server = scene.serve().await;
    listening(&scene).await;
    let [nia, rex, sam, screened] = ["Nia", "Rex", "Sam", "Screened"].map(|name| scene.chat.outsider(name));
    screened.apply(&lobby);
    nia.join(&lobby);
    assert_eq!(lobby.next().await.text.replace('#', ""), "Welcome to lobby, Nia");
    scene.settled().await;
    server.kill().await;
    rex.join(&lobby);
    server.restart().await;
    has(&lobby.next().await.text, "Rex");
    sam.join(&lobby);
    has(&lobby.next().await.text, "Sam");
    assert_eq!(scene.runs().await.len(), 3);
}

async fn a_raid_loses_nobody_and_a_reply_goes_ahead_of_its_greetings(platform: Platform) {
    let (scene, lobby) = with_lobby(platform, WELCOME).await;
    scene.chat.set_rate_limits(true);
    scene.project.pipeline("echo", ECHO).configure(scene.chat.config());
    let _server = scene.serve().await;
    listening(&scene).await;
    let raiders = Vec::from_iter((0..1_000).map(|number| scene.chat.outsider(&format!("Raider {number}."))));
    raiders.iter().for_each(|raider| raider.join(&lobby));
    until("a run for each", async || scene.count("runs").await == 1_000).await;

    scene.ana.mention(&lobby, "help");
    lobby.shows("You said: help").await;
    // A newcomer who writes gets their greeting first.
    raiders[900].mention(&lobby, "hello");
    let reply = lobby.shows("You said: hello").await;
    assert!(lobby.shows("Raider 900.").await.id < reply.id);
    assert!(scene.count("outbox").await > 900);
    assert_eq!(scene.count("runs").await, 1_002);
}

#[tokio::test]
async fn a_raid_does_not_read_the_cursor_for_each_join() {
    let (scene, lobby) = with_lobby(Platform::Discord, WELCOME).await;
    let _server = scene.serve().await;
    listening(&scene).await;
    scene.chat.outsider("Nia").join(&lobby);
    has(&lobby.next().await.text, "Nia");

    let mut session = scene.project.database().connect().await;
    sqlx::raw_sql("begin; lock table channel_cursors").execute(&mut session).await.unwrap();
    scene.chat.outsider("Rex").join(&lobby);
    has(&lobby.next().await.text, "Rex");
}

#[tokio::test]
async fn asking_again_to_join_ends_the_earlier_run_and_its_deadline() {
    let (scene, lobby) = with_lobby(Platform::Telegram, "").await;
    scene.project.pipeline("main", &EXAMPLE.replace("telegram:-1007007", &lobby.address()));
    let (_server, nia) = (scene.serve().await, scene.chat.outsider("Nia"));
    for age in [60, 0] {
        scene.chat.backdate(std::time::Duration::from_secs(age));
        nia.apply(&lobby);
        has(&nia.dm().next().await.text, "Welcome");
    }
    assert_eq!(Vec::from_iter(scene.runs().await.iter().map(|run| run["status"].clone())), ["waiting", "cancelled"]);
}
