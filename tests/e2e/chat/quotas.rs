//! Which files are kept, and how much room they may take.

use baton_core::chat::Speaker;
use baton_engine::Engine;
use baton_testkit::{
    baton::until,
    chat::{Draft, Platform, User},
};
use serde_json::json;

use super::scene::{ECHO, Scene, has};

on_both_platforms!(
    nothing_is_downloaded_for_a_message_that_nobody_takes,
    a_file_goes_if_its_message_is_refused_after_all,
    equal_files_are_kept_once_and_go_with_their_last_sender,
    neither_an_account_nor_all_together_pass_their_quota,
);

const MIB: usize = 1 << 20;

fn file(byte: u8, size: usize) -> Draft {
    Draft::new("here").with_file("a.bin", "application/octet-stream", vec![byte; size])
}

async fn first_answer(user: &User, draft: Draft) -> String {
    user.send(&user.dm(), draft);
    let first = user.dm().next().await.text;
    if !first.starts_with("You said") {
        has(&user.dm().next().await.text, "You said");
    }
    first
}

async fn nothing_is_downloaded_for_a_message_that_nobody_takes(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let help = scene.chat.group("help");
    let triggers = format!(
        "type: message, allow: [billing-managers]}}, {{type: message, chats: ['{}'], when: \"input == 'help'\"",
        help.address()
    );
    scene.project.pipeline("main", &ECHO.replace("type: message", &triggers));
    let _server = scene.serve().await;
    (0..12).for_each(|_| drop(scene.eve.send(&scene.eve.dm(), file(1, MIB))));
    scene.eve.say(&"x".repeat(1900));
    scene.ana.send(&help, file(2, MIB));
    until("all to be handled", async || scene.count("messages where author = 'user'").await == 14).await;
    has(&scene.eve.dm().next().await.text, "don't have access");
    assert_eq!((scene.chat.downloads(), scene.count("attachments").await), (0, 0));
    assert_eq!(scene.count("messages where length(text) > 500").await, 0);

    assert_eq!(first_answer(&scene.bo, file(1, MIB)).await, "You said: here");
    assert_eq!(scene.count("attachments").await, 1);
}

/// An album's parts and a paste's files are fetched before the trigger's `when` can be judged.
async fn a_file_goes_if_its_message_is_refused_after_all(platform: Platform) {
    let scene = Scene::new(platform, &ECHO.replace("type: message", "type: message, when: \"input == 'help'\"")).await;
    let _server = scene.serve().await;
    scene.ana.send(&scene.ana.dm(), file(1, 10).with_file("message.txt", "text/plain", "no"));
    has(&scene.ana.dm().next().await.text, "don't answer messages here");
    until("both to be downloaded and to go", async || {
        scene.chat.downloads() == 2 && scene.count("attachments").await == 0
    })
    .await;
    assert_eq!((scene.count("files").await, scene.count("file_total where bytes = 0").await), (0, 1));
}

async fn equal_files_are_kept_once_and_go_with_their_last_sender(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let mut server = scene.serve().await;
    for user in [&scene.ana, &scene.ana, &scene.eve] {
        first_answer(user, file(1, 1000)).await;
    }
    first_answer(&scene.ana, file(2, 24)).await;
    assert_eq!((scene.count("files").await, scene.count("file_total where bytes = 1024").await), (2, 1));

    scene.project.run(&["erase", "--yes", &scene.ana.account()]).await.success();
    assert_eq!((scene.count("files").await, scene.count("file_total where bytes = 1000").await), (1, 1));
    assert_eq!(scene.count("attachments join files using (hash) where length(bytes) = 1000").await, 1);

    scene.project.configure(json!({"retention": "1s"}));
    server.restart().await;
    until("the file to be pruned", async || scene.count("files").await == 0).await;
    assert_eq!(scene.count("file_total where bytes = 0").await, 1);
}

async fn neither_an_account_nor_all_together_pass_their_quota(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    scene.project.configure(json!({"limits": {"file_megabytes_total": 4}}));
    let server = scene.serve().await;
    assert_eq!(first_answer(&scene.ana, file(0, MIB)).await, "You said: here");
    has(&first_answer(&scene.ana, file(9, 1)).await, "one account's files may take up 1 MiB in all");
    for (byte, user) in (1..).zip([&scene.bo, &scene.cy, &scene.eve]) {
        assert_eq!(first_answer(user, file(byte, MIB)).await, "You said: here");
    }
    has(&first_answer(&scene.chat.user("Kai"), file(9, 1)).await, "no room for more files");
    server.logged("raise limits.file_megabytes_total").await;
    assert_eq!(scene.chat.downloads(), 4);
}

#[tokio::test]
async fn files_that_arrive_together_keep_within_the_default_quota() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let engine = Engine::open(scene.project.database().url(), Default::default()).await.unwrap();
    let keep = async |byte: u8| {
        let chat = format!("telegram:-{}", byte + 1).parse().unwrap();
        let sender = Speaker { chat, user_id: "1".into(), user_name: "Ana".into() };
        engine
            .keep_attachment(&(&sender).into(), "1", "a", "a/b", &vec![byte; 20 * MIB])
            .await
            .unwrap()
            .missing
            .is_none()
    };
    let kept = futures::future::join_all((0..7).map(keep)).await;
    assert_eq!((kept.iter().filter(|kept| **kept).count(), scene.count("files").await), (5, 5));
    engine.stop().await;
}
