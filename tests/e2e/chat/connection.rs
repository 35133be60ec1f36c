//! Connecting, losing the connection, and sharing a platform between processes.

use baton_engine::operations::Resolution;
use baton_testkit::{
    baton::{Server, until},
    chat::{Draft, Platform},
};
use serde_json::json;

use super::scene::{Cast, ECHO, Scene, echo_in, has, readiness, task_pipeline};

on_both_platforms!(
    a_bad_token_says_what_to_change_and_the_rest_keeps_running,
    one_process_holds_the_platform_and_another_takes_over,
    an_outage_of_the_platform_loses_nothing,
    it_works_without_leave_to_read_everything,
    messages_for_a_platform_without_a_token_are_reported_and_kept,
);

async fn echoes(scene: &Scene, text: &str) {
    scene.ana.say(text);
    assert_eq!(scene.ana.dm().next().await.text, format!("You said: {text}"));
}

async fn is(server: &Server, platform: Platform, state: &str) {
    until(state, async || readiness(server).await[platform.name()] == state).await;
}

async fn a_bad_token_says_what_to_change_and_the_rest_keeps_running(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let other = scene.with_other_platform().await;
    scene.project.configure(json!({platform.name(): {"token": "1:wrong-secret", "api_url": scene.chat.url()}}));
    let server = scene.project.serve().await;

    has(&server.logged("refuses the bot token").await, &format!("{}.token", platform.name()));
    is(&server, platform, "failed").await;
    other.chat.connected().await;
    other.ana.say("still there?");
    other.ana.dm().next().await;
    assert!(!server.logs().contains("wrong-secret"));
}

async fn one_process_holds_the_platform_and_another_takes_over(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let mut first = scene.serve().await;
    let mut second = scene.project.serve().await;
    is(&second, platform, "standby").await;
    echoes(&scene, "to the first").await;
    assert_eq!((scene.chat.poll_conflicts(), scene.chat.identifies()), (0, usize::from(platform == Platform::Discord)));

    assert_eq!(first.terminate().await, Some(0));
    echoes(&scene, "after a stop").await;
    first.restart().await;
    is(&first, platform, "standby").await;
    scene.settled().await;
    let mut db = scene.project.database().connect().await;
    let frozen: i32 = sqlx::query_scalar("select holder from platform_leases").fetch_one(&mut db).await.unwrap();
    second.freeze();
    // Its lease is cut short, to save the wait. A renewal may still be on its way.
    until("the first to take over", async || {
        let expire = sqlx::query("update platform_leases set expires_at = now() where holder = $1").bind(frozen);
        expire.execute(&mut db).await.unwrap().rows_affected() == 0
    })
    .await;
    is(&first, platform, "connected").await;
    echoes(&scene, "after a freeze").await;
    second.thaw();
    is(&second, platform, "standby").await;
    second.kill().await;
    scene.settled().await;
    assert_eq!(scene.ana.dm().sent().len(), 3);
}

async fn an_outage_of_the_platform_loses_nothing(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    echoes(&scene, "before").await;
    scene.chat.set_down(true);
    scene.chat.forget_sessions();
    scene.ana.say("during");
    scene.chat.set_down(false);
    assert_eq!(scene.ana.dm().next().await.text, "You said: during");
    echoes(&scene, "after").await;
}

async fn it_works_without_leave_to_read_everything(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    scene.chat.set_reads_everything(false);
    let _server = scene.serve().await;
    echoes(&scene, "directly").await;

    scene.ana.command(&scene.staff, "help", &[]).await;
    scene.ana.reply(&scene.staff.next().await, "a reply");
    assert_eq!(scene.staff.next().await.text, "You said: a reply");
}

async fn messages_for_a_platform_without_a_token_are_reported_and_kept(platform: Platform) {
    let other = if platform == Platform::Discord { Platform::Telegram } else { Platform::Discord };
    let scene = Scene::new(other, &task_pipeline("title: Look", "Done")).await;
    let tokenless = Cast::on(platform).await;
    scene.set_managers(&[scene.bo.account()], &[tokenless.staff.address()]);
    let token = scene.project.admin_token().await;
    let mut server = scene.serve().await;
    let admin = server.api(&token);
    let problems = async || admin.get("/api/v1/problems").await.expect(200)["undelivered"].as_array().unwrap().clone();
    for (user, count) in [(&scene.ana, 1), (&scene.eve, 2)] {
        user.say("please");
        until("the card to be listed", async || problems().await.len() == count).await;
    }
    let (listed, resolution) = (problems().await, format!("{}.token", platform.name()));
    has(listed[0]["cause"].as_str().unwrap(), &resolution);
    has(&server.logged(&resolution).await, &tokenless.staff.address());

    let engine = baton_engine::Engine::open(scene.project.database().url(), Default::default()).await.unwrap();
    engine.operator().resolve_undelivered(listed[0]["id"].as_i64().unwrap(), Resolution::Dismiss).await.unwrap();
    engine.operator().resolve_undelivered(listed[1]["id"].as_i64().unwrap(), Resolution::Retry).await.unwrap();
    assert_eq!(engine.operator().problems().await.unwrap().undelivered.len(), 1);
    engine.stop().await;

    scene.project.configure(tokenless.chat.config());
    server.restart().await;
    has(&tokenless.staff.next().await.text, "Ana");
    scene.settled().await;
    assert_eq!((tokenless.staff.sent().len(), problems().await.len()), (1, 0));
}

#[tokio::test]
async fn discord_resumes_a_broken_session_on_every_shard() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    scene.chat.set_shards(2);
    let _server = scene.serve().await;

    scene.chat.drop_gateway();
    scene.ana.say("on shard 0");
    scene.eve.mention(&scene.staff, "on shard 1");
    has(&scene.ana.dm().next().await.text, "on shard 0");
    has(&scene.staff.next().await.text, "on shard 1");
    assert_eq!((scene.chat.identifies(), scene.chat.resumes()), (2, 2));
}

#[tokio::test]
async fn a_missing_intent_on_discord_is_explained_and_not_retried() {
    let scene = Scene::new(Platform::Discord, &echo_in("discord:1")).await;
    scene.chat.set_reads_everything(false);
    let server = scene.project.serve().await;
    server.logged("Switch on Message Content Intent").await;
    is(&server, Platform::Discord, "failed").await;
    assert_eq!(scene.chat.identifies(), 1);
}

/// Some things are known only from serenity's log, and the level that the user sets must not hide those.
async fn serve_quietly(scene: &Scene) -> Server {
    let server = scene.project.command(&["serve"]).env("BATON_LOG", "error").serve().await;
    is(&server, Platform::Discord, "connected").await;
    server
}

#[tokio::test]
async fn a_discord_event_that_serenity_drops_is_read_from_its_log() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let _server = serve_quietly(&scene).await;
    let dm = scene.ana.dm();
    // So that nothing else can bring it.
    scene.chat.deny_history(&dm);
    scene.ana.send(&dm, Draft::new("half ").with_lone_surrogate());
    assert_eq!(dm.next().await.text, "You said: half \u{FFFD}");
    // A press brings its message along, and this one quotes the half pair.
    scene.ana.send(&scene.staff, Draft::new("half ").mentioning_bot().with_lone_surrogate());
    has(&scene.ana.press_data(&scene.staff.next().await, "nothing").answer().await, "no longer open");
}

#[tokio::test]
async fn a_fatal_close_on_discord_is_explained_and_not_retried() {
    for (code, advice) in
        [(4004, "refuses the bot token"), (4010, "number of shards"), (4012, "Upgrade Baton"), (4013, "for good")]
    {
        let scene = Scene::new(Platform::Discord, ECHO).await;
        let server = serve_quietly(&scene).await;
        scene.chat.close_gateway(code);
        server.logged(advice).await;
        is(&server, Platform::Discord, "failed").await;
        assert_eq!(scene.chat.identifies(), 1);
    }
}

#[tokio::test]
async fn discord_is_connected_afresh_when_it_says_that_the_session_is_void() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let server = scene.serve().await;
    scene.chat.close_gateway(4003);
    scene.eve.mention(&scene.staff, "meanwhile");
    server.logged("has ended the session").await;
    has(&scene.staff.next().await.text, "meanwhile");
}

#[tokio::test]
async fn discord_gets_more_shards_when_it_asks_for_them() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let _server = scene.serve().await;
    scene.chat.set_shards(2);
    scene.chat.close_gateway(4011);
    scene.chat.connected().await;
    scene.eve.mention(&scene.staff, "on shard 1");
    has(&scene.staff.next().await.text, "on shard 1");
}

#[tokio::test]
async fn with_api_url_set_discord_is_followed_to_no_other_host() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    // The fake calls itself 127.0.0.1 in its answers.
    let mut config = scene.chat.config();
    config["discord"]["api_url"] = scene.chat.url().replace("127.0.0.1", "localhost").into();
    scene.project.configure(config.clone());
    let mut server = scene.project.serve().await;
    server.logged("discord.other_hosts").await;
    assert_eq!(scene.chat.identifies(), 0);

    config["discord"]["other_hosts"] = json!(["127.0.0.1"]);
    scene.project.configure(config);
    server.restart().await;
    scene.chat.connected().await;
}

#[tokio::test]
async fn a_telegram_webhook_is_reported_and_left_alone() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    scene.chat.set_webhook("https://example.com/hook");
    scene.project.serve().await.logged("has a webhook").await;
}

#[tokio::test]
async fn telegram_update_ids_may_start_again_lower() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    scene.chat.restart_update_ids(5000);
    let _server = scene.serve().await;
    echoes(&scene, "high").await;
    scene.chat.drained().await;
    scene.chat.restart_update_ids(7);
    echoes(&scene, "low").await;
    scene.chat.drained().await;
}

#[tokio::test]
async fn a_deposed_telegram_holder_lets_nothing_overtake_what_its_successor_parked() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let _server = scene.serve().await;
    let ana = json!({"id": scene.ana.id(), "is_bot": false, "type": "private", "first_name": "Ana"});
    let (date, text) = (chrono::Utc::now().timestamp(), "first");
    let message = json!({"message_id": 900_000, "date": date, "chat": ana, "from": ana, "text": text});
    let update = json!({"update_id": 0, "message": message});
    let depose = format!(
        "with lease as (update platform_leases set holder = holder # 1)
         insert into parked_updates values ('telegram', 0, null, '{update}')"
    );
    scene.execute(depose.leak()).await;

    scene.ana.say("second");
    scene.ana.dm().shows("second").await;
    has(&scene.ana.dm().texts()[0], "first");
}
