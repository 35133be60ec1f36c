//! Connecting, losing the connection, and sharing a platform between processes.

use baton_testkit::baton::{DatabaseProxy, Server, until};
use baton_testkit::chat::Platform;
use serde_json::json;

use super::scene::{Cast, ECHO, Scene, has, readiness, task_pipeline};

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
    second.freeze();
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
    let mut server = scene.serve().await;
    scene.ana.say("please");
    has(&server.logged(&format!("Set {}.token", platform.name())).await, &tokenless.staff.address());

    scene.project.configure(tokenless.chat.config());
    server.restart().await;
    has(&tokenless.staff.next().await.text, "Look");
}

#[tokio::test]
async fn discord_messages_that_find_no_room_in_an_outage_are_read_from_history() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let proxy = DatabaseProxy::start(scene.project.database().url()).await;
    scene.project.configure(json!({"database": {"url": proxy.url()}}));
    let server = scene.serve().await;
    let (lobby, noisy) = (scene.chat.group("lobby"), scene.chat.other_bot("Noisy"));
    scene.bo.say("hello");
    let greeting = scene.bo.dm().next().await;
    scene.settled().await;

    proxy.go_down();
    scene.ana.mention(&lobby, "one");
    (0..5150).for_each(|_| drop(noisy.say_in(&lobby, "beep")));
    server.logged("will be read from history").await;
    scene.ana.mention(&lobby, "two");
    // Baton has never seen this chat.
    scene.eve.say("first");
    scene.eve.say("second");
    // Events come in order, so by this answer Baton has had all of the above.
    scene.bo.press_data(&greeting, "nothing").answer().await;
    proxy.come_back();

    scene.eve.dm().shows("second").await;
    scene.ana.mention(&lobby, "three");
    lobby.shows("three").await;
    assert_eq!(lobby.texts(), ["You said: one", "You said: two", "You said: three"]);
    assert_eq!(scene.eve.dm().texts(), ["You said: first", "You said: second"]);
}

#[tokio::test]
async fn discord_resumes_a_broken_session_on_every_shard() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    scene.chat.set_shards(2);
    let _server = scene.serve().await;

    scene.chat.drop_gateway();
    // Neither chat is known yet, so only a replay can bring these.
    scene.ana.say("on shard 0");
    scene.eve.mention(&scene.staff, "on shard 1");
    has(&scene.ana.dm().next().await.text, "on shard 0");
    has(&scene.staff.next().await.text, "on shard 1");
    assert_eq!((scene.chat.identifies(), scene.chat.resumes()), (2, 2));
}

#[tokio::test]
async fn discord_catches_up_on_a_listed_channel_and_its_new_threads() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    scene.project.pipeline(
        "main",
        &ECHO.replace("type: message", &format!("type: message, chats: ['{}']", scene.staff.address())),
    );
    let old_post = scene.staff.thread("an old post");
    scene.eve.say_in(&scene.staff, "before Baton's time");
    scene.eve.say_in(&old_post, "before Baton's time");
    let mut server = scene.serve().await;
    until("the channel to be noted", async || scene.count("channel_cursors").await == 2).await;

    server.kill().await;
    scene.ana.say_in(&scene.staff, "while it was away");
    let post = scene.staff.thread("a new post");
    scene.eve.say_in(&post, "in a new thread");
    server.restart().await;
    assert_eq!(scene.staff.next().await.text, "You said: while it was away");
    assert_eq!(post.next().await.text, "You said: in a new thread");
    scene.ana.say_in(&old_post, "now");
    assert_eq!(old_post.next().await.text, "You said: now");
}

#[tokio::test]
async fn a_missing_intent_on_discord_is_explained_and_not_retried() {
    let scene =
        Scene::new(Platform::Discord, &ECHO.replace("type: message", "type: message, chats: ['discord:1']")).await;
    scene.chat.set_reads_everything(false);
    let server = scene.project.serve().await;
    server.logged("Switch on Message Content Intent").await;
    is(&server, Platform::Discord, "failed").await;
    assert_eq!(scene.chat.identifies(), 1);
}

#[tokio::test]
async fn a_fatal_close_on_discord_is_explained_and_not_retried() {
    for (code, advice) in
        [(4004, "refuses the bot token"), (4010, "number of shards"), (4012, "Upgrade Baton"), (4013, "for good")]
    {
        let scene = Scene::new(Platform::Discord, ECHO).await;
        let server = scene.serve().await;
        scene.chat.close_gateway(code);
        server.logged(advice).await;
        is(&server, Platform::Discord, "failed").await;
        assert_eq!(scene.chat.identifies(), 1);
    }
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
