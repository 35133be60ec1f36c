//! What a waiting user is told, and what staff hear of requests that are withdrawn.

use baton_testkit::{
    baton::until,
    chat::{Message, Platform},
};
use serde_json::json;

use super::scene::{REFUND, Scene, has};

on_both_platforms!(
    a_waiting_user_is_told_again_after_a_while_and_after_a_hand_back,
    asking_and_withdrawing_in_a_loop_stops_notifying_staff_and_loses_no_request,
    cancelling_has_a_limit_too,
);

async fn a_waiting_user_is_told_again_after_a_while_and_after_a_hand_back(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    scene.project.configure(json!({"support_role": "billing-managers"}));
    let _server = scene.serve().await;
    let dm = scene.ana.dm();
    let times_told_after = async |text| {
        let before = scene.count("messages where author = 'user'").await;
        scene.ana.say(text);
        until(text, async || scene.count("messages where author = 'user'").await > before).await;
        scene.count("messages where text like 'Your request is with the team%'").await
    };
    scene.ask_for_refund().await;
    assert_eq!((times_told_after("Hello?").await, times_told_after("Anybody?").await), (1, 1));

    scene.ana.command(&dm, "human", &[]).await;
    scene.bo.press(&scene.staff.next().await, "Hand back").answer().await;
    assert_eq!((times_told_after("And now?").await, times_told_after("Well?").await), (2, 2));

    scene.execute(r#"update conversations set memory = memory::jsonb || '{"told_at": "2020-01-01T00:00:00Z"}'"#).await;
    assert_eq!(times_told_after("Much later").await, 3);
}

async fn asking_and_withdrawing_in_a_loop_stops_notifying_staff_and_loses_no_request(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    scene.project.configure(json!({"support_role": "billing-managers"}));
    if platform == Platform::Discord {
        scene.set_managers(&[scene.chat.discord_role()], &[scene.staff.address()]);
    }
    let _server = scene.serve().await;
    let is_loud = |message: &Message| !message.silent || !message.pings.is_empty();
    let mut loud = Vec::new();
    for round in 0..6 {
        // Each chat is a conversation of its own.
        let room = if round < 3 { scene.eve.dm() } else { scene.chat.group("lobby") };
        match round % 2 {
            0 => scene.eve.command(&room, "human", &[]).await,
            _ => drop(scene.eve.mention(&room, "Refund 300")),
        }
        let mut card = scene.staff.next().await;
        while card.labels().is_empty() {
            assert!(!is_loud(&card), "the relay made a sound");
            card = scene.staff.next().await;
        }
        scene.eve.command(&room, "cancel", &[]).await;
        scene.closed(&card).await;
        loud.push(is_loud(&card));
    }
    assert_eq!(loud, [true, true, false, false, false, false]);
    assert!(is_loud(&scene.ask_for_refund().await));

    scene.eve.command(&scene.eve.dm(), "human", &[]).await;
    has(&scene.staff.next().await.text, "Live chat with Eve");
    scene
        .execute(
            r#"with due as (update tasks set body = body::jsonb || '{"quiet_until": "2020-01-01T00:00:00Z"}'
                        where status = 'open' and kind = 'takeover' returning run_id)
           update runs set wake_at = now() where id in (select run_id from due) and wake_at is not null"#,
        )
        .await;
    let reminder = scene.staff.shows("still waiting").await;
    assert_eq!((reminder.silent, reminder.pings.len()), (false, usize::from(platform == Platform::Discord)));
}

async fn cancelling_has_a_limit_too(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = scene.serve().await;
    for _ in 0..40 {
        scene.eve.command(&scene.eve.dm(), "cancel", &[]).await;
    }
    scene.eve.dm().shows("too many messages").await;
    assert_eq!(scene.count("receipts").await, 30);
}
