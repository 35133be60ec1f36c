//! Questions with buttons, modals on Discord, and guided replies on Telegram.

use baton_testkit::chat::Platform;

use super::scene::{Scene, has, ready, task_pipeline, timeline};

on_both_platforms!(
    options_are_buttons_for_the_asker_alone,
    a_form_that_cannot_fit_links_to_the_inbox,
    the_comment_button_asks_for_the_text
);

const COLOUR: &str = "
triggers: [{type: message}]
state: {colour: string}
entry_point: ask
nodes:
  - {name: ask, type: ask, text: Which colour?, options: [Red, Blue], output: colour, transition: tell}
  - {name: tell, type: send, text: '{{ colour }} it is', transition: END}
";

fn with_form() -> String {
    task_pipeline("title: Refund, form: [amount, method]", "Paying {{ amount + 1 }} by {{ method }}")
}

async fn options_are_buttons_for_the_asker_alone(platform: Platform) {
    let scene = Scene::new(platform, COLOUR).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    scene.ana.mention(&lobby, "paint it");
    let question = lobby.next().await;
    assert_eq!(question.labels(), ["Red", "Blue"]);

    has(&scene.eve.press(&question, "Red").answer().await, "not meant for you");
    scene.ana.press(&question, "Blue").acknowledged().await;
    assert_eq!(lobby.next().await.text, "Blue it is");
    let closed = lobby.edited(&question, |question| question.buttons.is_empty()).await;
    assert!(closed.text.contains('✓') && closed.text.contains("Blue"), "{}", closed.text);
    has(&scene.ana.press(&question, "Red").answer().await, "no longer open");

    scene.ana.mention(&lobby, "again");
    lobby.next().await;
    scene.eve.say_in(&lobby, "blue");
    scene.ana.say_in(&lobby, "red");
    assert_eq!(lobby.next().await.text, "Red it is");
}

#[tokio::test]
async fn a_tasks_form_is_a_modal_on_discord() {
    let scene = Scene::new(Platform::Discord, &with_form()).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    has(&card.text, "Amount: `500`");
    has(&scene.eve.press(&card, "Approve").answer().await, "don't have the role");

    let modal = scene.bo.press(&card, "Approve").modal().await;
    assert_eq!(modal.fields(), [("Amount", "500"), ("Method", "card")]);
    has(&modal.submit(&[("Amount", "-5")]).answer().await, "Amount must be at least 0");
    let modal = scene.bo.press(&card, "Approve").modal().await;
    has(&modal.submit(&[("Amount", "50"), ("Method", "Voucher")]).answer().await, "Done");
    assert_eq!(scene.ana.dm().next().await.text, "Paying 51 by voucher");
    has(&scene.closed(&card).await.text, "Amount: `50`");
}

#[tokio::test]
async fn a_modal_that_was_opened_before_an_edit_is_refused() {
    let scene = Scene::new(Platform::Discord, &task_pipeline("form: [amount], quorum: 2", "Paying {{ amount }}")).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    let (bos, cys) = (scene.bo.press(&card, "Approve").modal().await, scene.cy.press(&card, "Approve").modal().await);

    has(&bos.submit(&[("Amount", "5000")]).answer().await, "More votes");
    has(&cys.submit(&[]).answer().await, "has changed");
    let card = scene.staff.edited(&card, |card| card.text.contains("5000")).await;
    has(&scene.cy.press(&card, "Approve").modal().await.submit(&[]).answer().await, "Done");
}

#[tokio::test]
async fn a_tasks_form_is_guided_replies_on_telegram_and_survives_a_kill() {
    let scene = Scene::new(Platform::Telegram, &with_form()).await;
    let mut server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    scene.bo.press(&card, "Approve").acknowledged().await;
    let amount = scene.staff.next().await;
    has(&amount.text, "Amount\nNow: 500");
    has(&scene.cy.press(&amount, "Keep the rest").answer().await, "not meant for you");
    scene.bo.say_in(&scene.staff, "9000");
    scene.bo.reply(&amount, "-5");
    let amount = scene.staff.next().await;
    has(&amount.text, "Amount must be at least 0");
    scene.bo.reply(&amount, "50");
    let method = scene.staff.next().await;
    assert_eq!(method.labels(), ["card", "voucher", "Keep", "Cancel"]);

    scene.chat.drained().await;
    scene.settled().await;
    server.restart().await;
    ready(&server).await;
    scene.bo.press(&method, "voucher");
    assert_eq!(scene.ana.dm().next().await.text, "Paying 51 by voucher");
    has(&scene.closed(&card).await.text, "Amount: 50\n");
}

#[tokio::test]
async fn a_guided_form_can_be_cancelled_or_kept_as_it_is() {
    let scene = Scene::new(Platform::Telegram, &with_form()).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    scene.bo.press(&card, "Approve");
    has(&scene.bo.press(&scene.staff.next().await, "Cancel").answer().await, "Left as it was");
    assert_eq!(scene.open_tasks().await, 1);
    scene.bo.press(&card, "Approve");
    scene.bo.press(&scene.staff.next().await, "Keep the rest");
    assert_eq!(scene.ana.dm().next().await.text, "Paying 501 by card");
}

async fn a_form_that_cannot_fit_links_to_the_inbox(platform: Platform) {
    let names: Vec<_> = (0..11).map(|index| format!("field{index}")).collect();
    let inputs: String = names.iter().map(|name| format!("\n  {name}: string")).collect();
    let pipeline =
        task_pipeline(&format!("form: [{}]", names.join(", ")), "Done").replace("inputs:", &format!("inputs:{inputs}"));
    let scene = Scene::new(platform, &pipeline).await;
    let server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    has(&scene.bo.press(&card, "Approve").answer().await, &format!("{}/tasks/", server.url()));
    has(&scene.bo.press(&card, "Reject").answer().await, "Done");
}

async fn the_comment_button_asks_for_the_text(platform: Platform) {
    let scene = Scene::new(platform, &with_form()).await;
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    let press = scene.bo.press(&scene.ask_for_refund().await, "Comment");

    let told = match platform {
        Platform::Discord => press.modal().await.submit(&[("Comment", "Seen\0it")]).answer().await,
        Platform::Telegram => {
            scene.bo.reply(&scene.staff.next().await, "Seen\0it");
            scene.staff.next().await.text
        }
    };
    has(&told, "Your comment is saved");
    let api = server.api(&token);
    assert_eq!(timeline(&api, &api.open_tasks(1).await[0]).await["activity"][0]["text"], "Seen\u{FFFD}it");
}

#[tokio::test]
async fn an_answer_that_no_form_takes_goes_to_no_pipeline() {
    let scene = Scene::new(Platform::Telegram, &with_form()).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    scene.bo.press(&card, "Comment");
    scene.cy.reply(&scene.staff.next().await, "a private note");
    has(&scene.staff.next().await.text, "not meant for you");
    assert_eq!(scene.count("messages where author = 'user'").await, 1);
}
