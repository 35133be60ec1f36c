//! What Discord's gateway does not bring is read from history.

use std::time::Duration;

use baton_testkit::{
    baton::{DatabaseProxy, until},
    chat::{Draft, Platform},
};
use serde_json::json;

use super::scene::{ECHO, HOW_MUCH, Scene, echo_in};

#[tokio::test]
async fn a_first_mention_while_down_is_found_and_older_history_is_left_alone() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let [lobby, secret] = ["lobby", "secret"].map(|name| scene.chat.group(name));
    scene.chat.hide(&secret);
    scene.eve.mention(&lobby, "before Baton's time");
    let mut server = scene.serve().await;

    server.kill().await;
    let thread = lobby.thread("side");
    scene.eve.mention(&secret, "out of sight");
    (0..150).for_each(|_| drop(scene.eve.say_in(&lobby, "talking among ourselves")));
    scene.ana.mention(&lobby, "one");
    scene.ana.mention(&lobby, "two");
    scene.bo.mention(&thread, "in a new thread");
    scene.eve.say_in(&scene.staff, "not for the bot");
    server.restart().await;

    assert_eq!(thread.next().await.text, "You said: in a new thread");
    lobby.shows("two").await;
    scene.settled().await;
    assert_eq!(lobby.texts(), ["You said: one", "You said: two"]);
    assert_eq!(scene.count("channel_cursors where channel ~ '^[0-9]'").await, 2);
}

#[tokio::test]
async fn a_first_direct_message_while_down_is_found_when_its_user_is_back() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    scene.ana.say("before Baton's time");
    let mut server = scene.serve().await;
    server.kill().await;
    scene.ana.say("first");
    scene.eve.say("first");
    server.restart().await;
    scene.chat.connected().await;

    scene.ana.say("anybody?");
    scene.ana.dm().shows("anybody?").await;
    assert_eq!(scene.ana.dm().texts(), ["You said: first", "You said: anybody?"]);
    scene.eve.command(&scene.eve.dm(), "status", &[]).await;
    scene.eve.dm().shows("You said: first").await;
}

#[tokio::test]
async fn the_search_begins_near_where_baton_stopped() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let mut server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    scene.chat.pass_time(Duration::from_secs(3600));
    let moved = "channel_cursors servers, channel_cursors first
                 where (servers.channel, first.channel) = ('servers', 'first start')
                   and (servers.last_message - first.last_message) >> 22 > 50 * 60 * 1000";
    until("the servers' cursor to move", async || {
        scene.eve.say_in(&lobby, "talking among ourselves");
        scene.count(moved).await == 1
    })
    .await;

    server.kill().await;
    scene.ana.mention(&lobby, "meanwhile");
    server.restart().await;
    assert_eq!(lobby.next().await.text, "You said: meanwhile");
}

#[tokio::test]
async fn a_listed_channel_and_its_threads_are_read_from_when_it_was_listed() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let (help, mut server) = (scene.chat.group("help"), scene.serve().await);
    let old_post = help.thread("an old post");
    scene.eve.say_in(&help, "before it was listed");
    scene.eve.say_in(&old_post, "before it was listed");
    server.kill().await;
    scene.project.pipeline("main", &echo_in(&help.address()));
    server.restart().await;
    until("it to be noted", async || scene.count("channel_cursors where channel like 'listed %'").await == 1).await;

    server.kill().await;
    scene.ana.say_in(&help, "while it was away");
    let post = help.thread("a new post");
    scene.eve.say_in(&post, "in a new thread");
    server.restart().await;
    assert_eq!(help.next().await.text, "You said: while it was away");
    assert_eq!(post.next().await.text, "You said: in a new thread");
    scene.ana.say_in(&old_post, "now");
    assert_eq!(old_post.next().await.text, "You said: now");
}

#[tokio::test]
async fn a_message_in_a_frame_that_cannot_be_read_is_found() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let _server = scene.serve().await;
    scene.ana.mention(&scene.staff, "one");
    scene.staff.next().await;
    scene.ana.send(&scene.staff, Draft::new("two").mentioning_bot().garbled());
    scene.ana.mention(&scene.staff, "three");
    scene.staff.shows("three").await;
    assert_eq!(scene.staff.texts(), ["You said: one", "You said: two", "You said: three"]);
}

#[tokio::test]
async fn messages_that_find_no_room_in_an_outage_are_read_from_history() {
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
async fn history_that_cannot_be_read_holds_up_no_other_channel_and_is_tried_again() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let mut server = scene.serve().await;
    server.kill().await;
    let broken = [200, 403, 404, 500, 500, 500, 500].map(|status| {
        let room = scene.chat.group("broken");
        scene.chat.break_history(&room, status);
        scene.ana.mention(&room, "missed");
        room
    });
    // Threads are visited last.
    let thread = scene.staff.thread("sound");
    scene.eve.mention(&thread, "elsewhere");
    scene.chat.set_listing_fault(Some(403));
    server.restart().await;
    server.logged("channels, and will keep trying").await;
    scene.chat.set_listing_fault(None);

    thread.shows("elsewhere").await;
    server.logged("history, and will keep trying").await;
    broken.iter().for_each(|room| scene.chat.mend_history(room));
    for room in broken {
        room.shows("missed").await;
    }
}

#[tokio::test]
async fn live_messages_overtake_history_that_cannot_be_read_and_no_cursor_does() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let mut server = scene.serve().await;
    let rooms @ [known, _] = &["known", "new"].map(|name| scene.chat.group(name));
    scene.ana.mention(known, "hello");
    known.next().await;
    scene.settled().await;
    server.kill().await;
    for room in rooms {
        scene.chat.break_history(room, 403);
        scene.ana.mention(room, "missed");
    }
    server.restart().await;
    scene.chat.connected().await;
    rooms.iter().for_each(|room| drop(scene.ana.mention(room, "live")));
    for room in rooms {
        assert_eq!(room.next().await.text, "You said: live");
    }
    // Cursors are saved together, so once this one is, any that had moved would be.
    let last = scene.eve.say("elsewhere").id;
    let mut db = scene.project.database().connect().await;
    until("the cursors to be saved", async || {
        let saved = sqlx::query("select from channel_cursors where last_message >= $1").bind(last);
        saved.fetch_optional(&mut db).await.unwrap().is_some()
    })
    .await;
    scene.settled().await;

    server.kill().await;
    rooms.iter().for_each(|room| scene.chat.mend_history(room));
    server.restart().await;
    for room in rooms {
        assert_eq!(room.next().await.text, "You said: missed");
    }
}

#[tokio::test]
async fn a_message_that_history_and_the_gateway_both_bring_is_heard_once() {
    let scene = Scene::new(Platform::Discord, HOW_MUCH).await;
    let mut server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    server.kill().await;
    scene.eve.say_in(&lobby, "meanwhile");
    scene.chat.break_history(&lobby, 500);
    server.restart().await;

    // They come between a visit's two tries.
    until("a visit", async || scene.chat.history_requests(&lobby) > 0).await;
    scene.ana.say_in(&lobby, "hi all");
    scene.ana.mention(&lobby, "refund");
    scene.chat.mend_history(&lobby);
    lobby.shows("How much?").await;
    scene.ana.say_in(&lobby, "40");
    assert_eq!(lobby.shows("Refunding").await.text, "Refunding 40");
}

#[tokio::test]
async fn a_hidden_channel_is_left_alone_until_it_shows_that_it_is_open() {
    let scene = Scene::new(Platform::Discord, ECHO).await;
    let mut server = scene.serve().await;
    let secret = scene.chat.group("secret");
    server.kill().await;
    scene.eve.say_in(&secret, "out of sight");
    scene.chat.hide(&secret);
    server.restart().await;
    until("a refusal", async || scene.chat.history_requests(&secret) == 1).await;

    // A frame that cannot be read begins a new sweep, which visits threads last.
    let thread = scene.staff.thread("side");
    scene.chat.reveal(&secret);
    scene.ana.send(&secret, Draft::new("missed").mentioning_bot().garbled());
    scene.eve.send(&thread, Draft::new("swept").mentioning_bot().garbled());
    thread.shows("swept").await;
    assert_eq!(scene.chat.history_requests(&secret), 1);

    scene.ana.mention(&secret, "live");
    secret.shows("live").await;
    assert_eq!(secret.texts(), ["You said: missed", "You said: live"]);
}
