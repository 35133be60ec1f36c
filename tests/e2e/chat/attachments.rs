//! Files are copied as they arrive.

use baton_engine::{Engine, PlatformClient, platforms::SlowUpdate};
use baton_testkit::chat::{Draft, Platform};
use reqwest::Method;

use super::scene::{ECHO, REFUND, Scene, has, timeline};

on_both_platforms!(
    a_receipt_outlives_its_link,
    a_file_in_a_reply_to_a_card_is_declined_openly,
    a_file_that_cannot_be_copied_is_listed_with_the_reason
);

async fn a_receipt_outlives_its_link(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let (token, stranger) = (scene.web_manager().await, scene.project.user_token("Zed", &["--role", "other"]).await);
    let server = scene.serve().await;
    scene.chat.break_downloads(1);
    scene
        .ana
        .send(&scene.ana.dm(), Draft::new("Refund 300").with_file("receipt.pdf", "application/pdf", "%PDF receipt"));
    scene.staff.next().await;
    scene.chat.expire_files();

    let api = server.api(&token);
    let task = api.open_tasks(1).await.remove(0);
    let message = timeline(&api, &task).await["messages"][0].take();
    let file = &message["attachments"][0];
    assert_eq!(file["name"], "receipt.pdf");
    let path = format!(
        "/api/v1/tasks/{}/files/{}/{}",
        task["id"].as_str().unwrap(),
        message["seq"],
        file["id"].as_str().unwrap()
    );
    assert_eq!(api.request(Method::GET, &path).send().await.unwrap().text().await.unwrap(), "%PDF receipt");
    server.api(&stranger).get(&path).await.expect(403);
}

async fn a_file_that_cannot_be_copied_is_listed_with_the_reason(platform: Platform) {
    let pipeline = ECHO.replace("{{ input }}", "{{ input }}, but {{ context_info.attachments[0].missing }}");
    let scene = Scene::new(platform, &pipeline).await;
    let server = scene.serve().await;
    let dm = scene.ana.dm();

    scene.ana.send(&dm, Draft::new("big").with_file("film.bin", "application/octet-stream", vec![0; (20 << 20) + 1]));
    let told = dm.next().await.text;
    assert_eq!(told.replace('`', ""), "I haven't kept film.bin: it is larger than 20 MiB.");
    assert_eq!(dm.next().await.text, "You said: big, but it is larger than 20 MiB");
    scene.chat.break_downloads(usize::MAX);
    scene.ana.send(&dm, Draft::new("broken").with_file("a.txt", "text/plain", "a"));
    has(&dm.next().await.text, "I haven't kept");
    let reply = dm.next().await.text;
    has(&reply, "You said: broken, but it could not be downloaded");

    assert_eq!(scene.count("attachments").await, 0);
    assert!(!format!("{reply}{}", server.logs()).contains(&scene.chat.token()[20..]));
}

async fn a_file_in_a_reply_to_a_card_is_declined_openly(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    scene.bo.send(&scene.staff, Draft::new("see this").replying_to(&card).with_file("a.txt", "text/plain", "a"));
    scene.staff.shows("A note cannot have files").await;
}

#[tokio::test]
async fn a_file_with_a_telegram_command_is_declined_openly() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let _server = scene.serve().await;
    let dm = scene.ana.dm();
    scene.ana.send(&dm, Draft::new("/status").with_file("a.txt", "text/plain", "a"));
    dm.until(|all| all.len() == 2).await;
    let told = dm.texts().concat();
    has(&told, "haven't kept the attached file");
    has(&told, "Nothing is in progress");
}

#[tokio::test]
async fn a_stuck_telegram_download_holds_up_only_its_own_user_and_survives_a_kill() {
    let scene = Scene::new(
        Platform::Telegram,
        &ECHO.replace("{{ input }}", "{{ input }} {{ context_info.attachments | length }}"),
    )
    .await;
    let mut server = scene.serve().await;
    let (dm, lobby) = (scene.ana.dm(), scene.chat.group("lobby"));
    scene.chat.stall_downloads(true);
    scene.ana.send(&dm, Draft::new("stuck").with_file("a.txt", "text/plain", "a"));
    scene.ana.say("behind it");
    scene.ana.mention(&lobby, "in another chat");
    (0..250).for_each(|_| drop(scene.bo.say_in(&lobby, "talking among ourselves")));
    scene.eve.say("elsewhere");
    scene.eve.dm().next().await;
    scene.chat.drained().await;
    assert_eq!((dm.sent().len(), lobby.sent().len()), (0, 0));

    server.kill().await;
    scene.chat.stall_downloads(false);
    scene.ana.say("later");
    server.restart().await;
    dm.shows("later").await;
    lobby.shows("in another chat").await;
    assert_eq!(dm.texts(), ["You said: stuck 1", "You said: behind it 0", "You said: later 0"]);
    scene.settled().await;
    assert_eq!(scene.count("attachments").await, 1);
}

#[tokio::test]
async fn a_slow_telegram_update_is_parked_only_under_the_lease() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let engine = Engine::open(scene.project.database().url(), Default::default()).await.unwrap();
    let [old, new] = [(); 2].map(|()| engine.platform_client(baton_core::chat::Platform::Telegram));
    let park = async |holder: &PlatformClient, id| {
        holder.park_updates(&[SlowUpdate { id, sender: None, body: "{}".into() }]).await.unwrap()
    };
    let (mut old_lease, mut new_lease) = (old.lease(), new.lease());
    assert!(old_lease.claim().await.unwrap() && park(&old, 1).await);

    scene.execute("update platform_leases set expires_at = now()").await;
    assert!(new_lease.claim().await.unwrap());
    assert_eq!((park(&old, 2).await, park(&new, 3).await), (false, true));
    assert_eq!(new.parked_updates().await.unwrap(), [(1, "{}".into()), (3, "{}".into())]);

    // The old holder has slept through the other's turn, and must start again to find what that parked.
    new_lease.release().await.unwrap();
    assert_eq!((old_lease.claim().await.unwrap(), old_lease.claim().await.unwrap()), (false, true));
    drop(old_lease);
    engine.stop().await;
}
