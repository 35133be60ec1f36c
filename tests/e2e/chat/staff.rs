//! Signing in, linking accounts, and live conversations.

use baton_testkit::{
    baton::until,
    browser::Session,
    chat::Platform,
    model::{Gate, Reply},
};
use reqwest::Method;
use serde_json::json;

use super::scene::{ASSISTANT, HOW_MUCH, REFUND, Scene, act, has, timeline};

on_both_platforms!(
    a_sign_in_link_comes_directly_and_survives_link_previews,
    an_account_is_linked_with_a_code_from_the_inbox,
    staff_take_over_during_a_model_call_and_hand_back,
    staff_can_reply_from_the_card,
    a_question_is_open_again_after_a_long_takeover,
);

async fn a_sign_in_link_comes_directly_and_survives_link_previews(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    scene.eve.command(&scene.staff, "login", &[]).await;
    has(&scene.staff.next().await.text, "don't have the role");
    scene.bo.command(&scene.staff, "login", &[]).await;
    has(&scene.staff.next().await.text, "direct message");
    let link = scene.bo.dm().next().await.text.lines().last().unwrap().to_owned();
    assert!(link.starts_with(server.url()), "{link}");

    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy().build().unwrap();
    let task_link = card.buttons.iter().find_map(|button| button.url.clone()).unwrap();
    for (method, url) in [(Method::GET, &link), (Method::HEAD, &link), (Method::GET, &task_link)] {
        let preview = client.request(method, url).send().await.unwrap();
        assert!(preview.status().as_u16() < 400 && !preview.headers().contains_key("set-cookie"), "{preview:?}");
    }
    assert_eq!(scene.open_tasks().await, 1);
    let sign_in = async || client.post(&link).header("origin", server.url()).send().await.unwrap();
    assert!(sign_in().await.headers().contains_key("set-cookie"));
    assert_eq!(sign_in().await.status(), 410);
}

async fn an_account_is_linked_with_a_code_from_the_inbox(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    scene.web_manager().await;
    let admin = scene.project.admin_token().await;
    let server = scene.serve().await;
    let (card, dee) = (scene.ask_for_refund().await, scene.chat.user("dee_1990"));
    let code = json!(Session::of(server.url(), &server.api(&admin), "Dee").await.link_code().await);

    dee.command(&dee.dm(), "link", &[("code", json!("WRONG"))]).await;
    has(&dee.dm().next().await.text, "wrong or has expired");
    dee.command(&dee.dm(), "link", &[("code", code.clone())]).await;
    has(&dee.dm().next().await.text, "now counts as Dee");
    scene.eve.command(&scene.eve.dm(), "link", &[("code", code)]).await;
    has(&scene.eve.dm().next().await.text, "wrong or has expired");

    dee.press(&card, "Approve").answer().await;
    has(&scene.closed(&card).await.text, "Approved by Dee");
}

async fn staff_take_over_during_a_model_call_and_hand_back(platform: Platform) {
    let scene = Scene::new(platform, ASSISTANT).await;
    let (model, gate) = (scene.with_model().await, Gate::default());
    model.will(Reply::text("The bot was going to say this").held_after(3, &gate)).will(Reply::text("As Dee said"));
    scene.project.configure(json!({"support_role": "billing-managers"}));
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    let (api, dm) = (server.api(&token), scene.ana.dm());
    scene.ana.say("Where is my parcel?");
    dm.shows("The bot was").await;

    scene.ana.command(&dm, "human", &[]).await;
    let (card, task) = (scene.staff.next().await, api.open_tasks(1).await.remove(0));
    gate.open();
    scene.ana.say("It is order 7");
    until("staff to see it", async || timeline(&api, &task).await.to_string().contains("It is order 7")).await;
    act(&api, &task, "replies", json!({"text": "It comes on *Friday*"})).await;
    has(&dm.shows("Friday").await.text, "Dee from the team:");

    scene.bo.press(&card, "Hand back").answer().await;
    dm.shows("talking to the bot again").await;
    scene.ana.say("When again?");
    dm.until(|all| {
        all.iter().any(|it| it.text == "As Dee said") && all.iter().all(|it| !it.text.contains("The bot was"))
    })
    .await;
    let dialogue = model.request(1).await.dialogue().concat();
    assert!(dialogue.contains("Friday") && !dialogue.contains("going to say"), "{dialogue}");
}

async fn staff_can_reply_from_the_card(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    scene.project.configure(json!({"support_role": "billing-managers"}));
    let _server = scene.serve().await;
    scene.ana.command(&scene.ana.dm(), "human", &[]).await;
    let card = scene.staff.next().await;

    scene.bo.reply(&card, "a private note");
    scene.staff.next().await;
    let press = scene.bo.press(&card, "Reply to the user");
    match platform {
        Platform::Discord => drop(press.modal().await.submit(&[("Reply to the user", "Hello Ana")])),
        Platform::Telegram => drop(scene.bo.reply(&scene.staff.next().await, "Hello Ana")),
    }
    has(&scene.ana.dm().shows("Hello Ana").await.text, "Bo from the team");
    assert!(!scene.ana.dm().texts().concat().contains("private note"));
}

async fn a_question_is_open_again_after_a_long_takeover(platform: Platform) {
    let scene = Scene::new(platform, HOW_MUCH).await;
    scene.project.configure(json!({"support_role": "billing-managers"}));
    let (_server, lobby) = (scene.serve().await, scene.chat.group("lobby"));
    scene.ana.mention(&lobby, "refund");
    lobby.shows("How much?").await;
    scene.ana.command(&lobby, "human", &[]).await;
    let card = scene.staff.next().await;
    scene.execute("update messages set at = at - interval '20 minutes'").await;

    scene.bo.press(&card, "Hand back").answer().await;
    lobby.shows("talking to the bot again").await;
    scene.ana.say_in(&lobby, "40");
    lobby.shows("Refunding 40").await;
}
