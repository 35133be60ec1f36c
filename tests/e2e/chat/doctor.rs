//! `baton doctor`.

use baton_testkit::chat::Platform;
use serde_json::json;

use super::scene::{ECHO, REFUND, Scene, echo_in, has};

on_both_platforms!(it_names_each_fault_and_its_remedy);

#[tokio::test]
async fn a_sound_project_passes_and_gets_the_invite_link() {
    let scene = Scene::new(Platform::Discord, REFUND).await;
    let (telegram, _model) = (scene.with_other_platform().await, scene.with_model().await);
    let role = scene.chat.discord_role();
    scene.bo.set_discord_roles(&[&role]);
    scene.set_managers(std::slice::from_ref(&role), &[scene.staff.thread("cards").address(), telegram.staff.address()]);

    let report = scene.project.run(&["doctor"]).await.success();
    let permissions: u64 = 1 << 10 | 1 << 11 | 1 << 14 | 1 << 16 | 1 << 38;
    has(&report, &format!("&scope=bot+applications.commands&permissions={permissions}\n"));
    for subject in
        ["pipelines", "database", "discord", "telegram", &telegram.staff.address(), &role, "provider default"]
    {
        has(&report, &format!("ok     {subject}: "));
    }
    assert_eq!(scene.staff.sent().len() + telegram.staff.sent().len(), 0);
}

async fn it_names_each_fault_and_its_remedy(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let (listed, unknown) = (scene.chat.group("listed"), format!("{}:42", platform.name()));
    scene.project.pipeline("main", &echo_in(&listed.address()));
    scene.set_managers(&[scene.bo.account()], &[scene.staff.address(), unknown.clone()]);
    scene.staff.set_closed(true);
    scene.chat.set_reads_everything(false);

    let output = scene.project.run(&["doctor"]).await;
    assert_eq!(output.status, Some(1));
    let remedies = match platform {
        Platform::Discord => ["Switch on Message Content Intent", "in the channel's settings: "],
        Platform::Telegram => ["which privacy mode prevents", "the bot is not in this chat"],
    };
    for part in remedies.into_iter().chain([format!("FAULT  {unknown}: ").as_str()]) {
        has(&output.stdout, part);
    }

    scene.project.configure(json!({platform.name(): {"token": "1:wrong-secret", "api_url": scene.chat.url()}}));
    let output = scene.project.run(&["doctor"]).await;
    has(&output.stdout, "refuses the bot token");
    assert!(!format!("{}{}", output.stdout, output.stderr).contains("wrong-secret"));
}
