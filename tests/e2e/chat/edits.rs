//! Users edit what they have sent.

use baton_testkit::{
    baton::until,
    chat::{Draft, Platform},
    model::{Gate, Reply},
};

use super::scene::{ASSISTANT, ECHO, REFUND, Scene, has, timeline};

on_both_platforms!(
    staff_see_each_edit_once_while_the_task_is_open,
    a_message_that_still_waits_is_heard_as_edited,
    an_edit_repeats_nothing_that_was_done,
    a_forgotten_mention_can_be_added,
);

async fn staff_see_each_edit_once_while_the_task_is_open(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let token = scene.web_manager().await;
    let mut server = scene.serve().await;
    let (old, new) = ("Refund 300 to Oak Road, see https://a.test", "Refund 300 to Elm Street");
    let asked = scene.ana.say(old);
    scene.staff.next().await;
    scene.settled().await;
    server.restart().await;
    scene.chat.connected().await;

    scene.ana.edit(&asked, Draft::new(old));
    scene.ana.edit(&asked, Draft::new(new).delivered_twice());
    scene.ana.edit(&asked, Draft::new(new));
    // After a restart Discord's history is read too, and it could bring the next message before the edits arrive.
    scene.ana.dm().shows("The team can see your edit").await;
    scene.ana.say("Thanks");
    scene.ana.dm().shows("Your request is with the team").await;
    scene.settled().await;

    let api = server.api(&token);
    let timeline = timeline(&api, &api.open_tasks(1).await[0]).await;
    let written = timeline["messages"].as_array().unwrap().iter().filter(|message| message["author"] == "user");
    let written: Vec<_> = written.map(|message| message["text"].as_str().unwrap()).collect();
    assert_eq!(written, [old, &format!("[Edited an earlier message, which now says:]\n{new}"), "Thanks"]);
    let staff = scene.staff.texts();
    assert_eq!(staff.len(), 2, "{staff:?}");
    has(&staff[1], "has edited a message");
}

async fn a_message_that_still_waits_is_heard_as_edited(platform: Platform) {
    let scene = Scene::new(platform, ASSISTANT).await;
    let (model, gate) = (scene.with_model().await, Gate::default());
    model.will(Reply::text("First").held(&gate)).will(Reply::text("Second"));
    let _server = scene.serve().await;
    scene.ana.say("one");
    gate.reached().await;
    let waiting = scene.ana.say("tow");
    scene.ana.edit(&waiting, Draft::new("two"));
    until("the edit to be stored", async || scene.count("receipts").await == 3).await;
    gate.open();
    assert_eq!(model.request(1).await.dialogue(), ["user: one", "assistant: First", "user: two"]);
}

async fn an_edit_repeats_nothing_that_was_done(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    let asked = scene.ana.mention(&lobby, "pay 40");
    lobby.next().await;
    scene.ana.edit(&asked, Draft::new("pay 50").mentioning_bot());
    has(&lobby.next().await.text, "please send it as a new message");
    assert_eq!(scene.runs().await.len(), 1);
}

async fn a_forgotten_mention_can_be_added(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    scene.eve.edit(&scene.eve.say_in(&lobby, "among ourselves"), Draft::new("still among ourselves"));
    scene.ana.edit(&scene.ana.say_in(&lobby, "hello"), Draft::new("hello").mentioning_bot().delivered_twice());
    assert_eq!(lobby.next().await.text, "You said: hello");
    scene.ana.mention(&lobby, "again");
    assert_eq!(lobby.next().await.text, "You said: again");
    assert_eq!(scene.count("conversations").await, 1);
}
