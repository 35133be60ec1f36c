//! Firewalls, private certificate authorities, and the platforms' reasons for a refusal.

use baton_testkit::{
    baton::until,
    chat::{AUTHORITY, FakeChat, Fault, Platform},
};

use super::scene::{ECHO, Scene, has};

on_both_platforms!(the_systems_root_certificates_are_trusted, a_refusal_keeps_the_platforms_reason);

async fn the_systems_root_certificates_are_trusted(platform: Platform) {
    let (scene, chat) = (Scene::new(platform, ECHO).await, FakeChat::start_with_tls(platform).await);
    scene.project.configure(chat.config()).write("roots.pem", AUTHORITY);
    has(&scene.project.run(&["doctor"]).await.stdout, "certificate is not trusted");

    let roots = scene.project.path().join("roots.pem");
    let _server = scene.project.command(&["serve"]).env("SSL_CERT_FILE", roots.to_str().unwrap()).serve().await;
    chat.connected().await;
    let ana = chat.user("Ana");
    ana.say("hello");
    assert_eq!(ana.dm().next().await.text, "You said: hello");
}

async fn a_refusal_keeps_the_platforms_reason(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    scene.chat.fail(&scene.ana.dm(), Fault::InvalidText, 1);
    scene.ana.say("hello");
    until("the refusal to be listed", async || scene.undelivered("").await == 1).await;
    let explained = match platform {
        Platform::Discord => "undelivered where cause like '%embeds.0.description: This value is not allowed.'",
        Platform::Telegram => "undelivered where cause like '%TEXT_INVALID'",
    };
    assert_eq!(scene.count(explained).await, 1);
}

#[tokio::test]
async fn a_blocked_gateway_is_named_by_doctor_and_in_the_log() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    scene.chat.block_gateway(true);
    has(&scene.project.run(&["doctor"]).await.stdout, "FAULT  discord: cannot connect to Discord's gateway");

    let server = scene.project.serve().await;
    server.logged("cannot connect to Discord's gateway").await;
    has(&server.logs(), "403 Forbidden");
    scene.chat.block_gateway(false);
    scene.chat.connected().await;
    has(&scene.project.run(&["doctor"]).await.success(), "the gateway answers");
    assert_eq!(scene.chat.identifies(), 1);
}
