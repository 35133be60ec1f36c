//! The inbox in a real browser.

use baton_testkit::{
    baton::{Project, until},
    browser::{Device, Page},
    chat::{Draft, FakeChat, Platform},
};
use serde_json::json;

use super::team::{Team, act, has, text};

pub const LIVE: &str = "body[data-connection=live]";

pub async fn open(team: &Team, page: &Page, task: &str) {
    page.goto(&team.url(&format!("/tasks/{task}"))).await;
    page.see(LIVE).await;
}

pub async fn shows_task(page: &Page, title: &str) {
    page.see(&format!("#task-title:text-is('{title}')")).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_demos_refund_is_asked_for_in_try_it_and_approved() {
    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    let server = project.command(&["demo"]).serve().await;
    let page = Page::open(Device::DESKTOP).await;
    page.goto(&server.sign_in_link().await).await;
    page.click_button("Sign in").await;
    page.click("text=Try it as a customer").await;
    page.see(LIVE).await;
    page.fill("#text", "Refund 300").await;
    page.press("Enter").await;
    page.click("text=Open the task").await;

    shows_task(&page, "Refund of 300").await;
    page.see(LIVE).await;
    page.fill("role=textbox[name='Amount']", "250").await;
    page.see("text=Was 300").await;
    page.click_button("Approve").await;
    page.click("text=See the customer’s side").await;
    page.see("text=Your refund of 250 is approved.").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_chat_users_refund_is_approved_after_a_kill_and_every_card_closes() {
    for asking_on in [0, 1] {
        let chats = [FakeChat::start(Platform::Discord).await, FakeChat::start(Platform::Telegram).await];
        let rooms = chats.each_ref().map(|chat| chat.group("staff"));
        let (ana, outsider) = (chats[asking_on].user("Ana"), chats[asking_on].user("Zed"));
        let role = json!({ "members": [ana.account()], "channels": rooms.each_ref().map(|room| room.address()) });
        let mut team = Team::with(async |project| {
            chats.iter().for_each(|chat| _ = project.configure(chat.config()));
            project.configure(json!({ "roles": { "billing": {}, "mods": {}, "leads": {}, "billing-managers": role } }));
            project.pipeline("refund", include_str!("../../pipelines/refund.yaml"));
        })
        .await;
        team.change("Bo", json!({ "roles": ["billing-managers"] })).await;
        let page = team.page(Device::DESKTOP, "Bo").await;
        chats[asking_on].connected().await;

        ana.say("Refund 300 please");
        let cards = [rooms[0].next().await, rooms[1].next().await];
        page.click("a.row:has-text('Refund of 300')").await;
        shows_task(&page, "Refund of 300").await;
        has(&outsider.press(&cards[asking_on], "Approve").answer().await, "don't have the role");
        has(&ana.press(&cards[asking_on], "Approve").answer().await, "You asked for this");

        let mut db = team.project.database().connect().await;
        let mut is_all_sent = async || sqlx::query("select from outbox").fetch_all(&mut db).await.unwrap().is_empty();
        until("the cards to be recorded", &mut is_all_sent).await;
        team.server.kill().await;
        page.see("text=Connection lost").await;
        team.server.restart().await;
        page.gone("text=Connection lost").await;
        page.click_button("Approve").await;

        page.see("text=Approved by Bo").await;
        assert_eq!(ana.dm().next().await.text, "Handled refund for 300");
        for (room, card) in rooms.iter().zip(&cards) {
            has(&room.edited(card, |card| card.labels().is_empty()).await.text, "Approved by Bo");
        }
        until("everything to be sent", &mut is_all_sent).await;
        assert_eq!([ana.dm().sent().len(), rooms[0].sent().len(), rooms[1].sent().len()], [1, 1, 1]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn two_people_on_one_task_see_each_other() {
    let team = Team::start().await;
    let task = team.refund(900).await;
    let (bo, cy) = (team.page(Device::DESKTOP, "Bo").await, team.page(Device::DESKTOP, "Cy").await);
    open(&team, &bo, &task).await;
    open(&team, &cy, &task).await;
    bo.see("text=Cy is here").await;
    cy.see("text=Bo is here").await;

    cy.fill("#text", "Half a thought").await;
    cy.select("role=combobox[name='Refund to']", "Store credit").await;
    bo.click_button("Claim").await;
    cy.see("#about >> text=Claimed by Bo").await;
    bo.click("#text").await;
    bo.type_text("Please look, @c").await;
    bo.press("Enter").await;
    bo.press("Control+Enter").await;
    cy.see(".note:has-text('Please look, @Cy')").await;
    cy.see("#place-mentions:has-text('1')").await;

    bo.see(".note").await;
    bo.fill("role=textbox[name='Amount']", "500").await;
    bo.click_button("Approve").await;
    shows_task(&cy, "Refund 500 EUR").await;
    assert_eq!(cy.value("role=textbox[name='Amount']").await, "500");
    assert_eq!(cy.value("role=combobox[name='Refund to']").await, "Store credit");
    cy.select("role=combobox[name='Refund to']", "Original card").await;
    cy.click_button("Approve").await;
    cy.see("#still-unsent").await;
    cy.click_button("Approve").await;

    bo.see(".verdict:has-text('Approved by Bo and Cy in the inbox')").await;
    assert_eq!(cy.value("#text").await, "Half a thought");
    let closed: chrono::DateTime<chrono::Utc> = text(&team.task(&task).await["closed_at"]).parse().unwrap();
    has(&bo.texts(".verdict").await[0], &(closed + chrono::TimeDelta::hours(9)).format("%H:%M").to_string());
    cy.goto(&team.url("/me")).await;
    bo.gone("text=Cy is here").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_queue_is_worked_through_by_keyboard_alone() {
    let team = Team::start().await;
    let tasks = [team.refund(1).await, team.refund(2).await, team.refund(3).await];
    let page = team.page(Device::DESKTOP, "Bo").await;
    page.see(LIVE).await;
    page.press("?").await;
    page.see("role=dialog").await;
    page.press("Escape").await;
    for (key, title) in [("j", "Refund 1 EUR"), ("j", "Refund 2 EUR"), ("k", "Refund 1 EUR")] {
        page.press(key).await;
        shows_task(&page, title).await;
    }
    page.press("c").await;
    page.see("#about >> text=Claimed by Bo").await;

    page.press("n").await;
    page.type_text("j13c?/").await;
    page.press("Escape").await;
    page.press("j").await;
    shows_task(&page, "Refund 2 EUR").await;
    page.press("k").await;
    shows_task(&page, "Refund 1 EUR").await;
    assert_eq!(page.value("#text").await, "j13c?/");
    page.press("1").await;
    page.see("#still-unsent").await;
    page.rested().await;

    page.hold("1").await;
    shows_task(&page, "Refund 2 EUR").await;
    page.rested().await;
    page.hold("1").await;
    page.hold("1").await;
    page.press("3").await;
    shows_task(&page, "Refund 3 EUR").await;
    for (task, outcome) in tasks.iter().zip([json!("approve"), json!("reject"), json!(null)]) {
        assert_eq!(team.task(task).await["outcome"], outcome);
    }

    page.press("/").await;
    page.type_text("refund 2").await;
    page.press("Enter").await;
    page.see("h1:text-is('Search')").await;
    assert_eq!(page.texts("a.row .title").await, ["Refund 2 EUR"]);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn updates_move_no_row_under_the_pointer_and_keep_a_refused_form() {
    let team = Team::start().await;
    let (first, second) = (team.refund(1).await, team.refund(2).await);
    let page = team.page(Device::DESKTOP, "Bo").await;
    open(&team, &page, &second).await;
    page.fill("role=textbox[name='Amount']", "lots").await;
    page.click_button("Approve").await;
    page.see("[aria-invalid=true]:focus").await;

    page.hover("a.row:has-text('Refund 2')").await;
    team.refund(3).await;
    act(&team.api("Cy").await, &first, "decision", json!({ "outcome": "approve" })).await.expect(200);
    page.see("a.row.gone").await;
    assert_eq!(page.texts("a.row .title").await, ["Refund 1 EUR", "Refund 2 EUR"]);
    page.hover("#task-title").await;
    page.gone("a.row.gone").await;
    assert_eq!(page.texts("a.row .title").await, ["Refund 2 EUR", "Refund 3 EUR"]);
    assert_eq!(page.value("[aria-invalid=true]").await, "lots");

    team.change("Bo", json!({ "disabled": true })).await;
    page.see("text=Sign in to Baton").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_draft_outlasts_an_error_page_but_not_signing_out() {
    let team = Team::start().await;
    let (task, forbidden) = (team.refund(1).await, text(&team.admin.start("access", json!({})).await["task_id"]));
    let page = team.page(Device::DESKTOP, "Bo").await;
    open(&team, &page, &task).await;
    page.fill("#text", "Half a thought").await;
    page.goto(&team.url(&format!("/tasks/{forbidden}"))).await;
    page.see("text=Go to the inbox").await;
    open(&team, &page, &task).await;
    assert_eq!(page.value("#text").await, "Half a thought");

    team.change("Bo", json!({ "disabled": true })).await;
    page.see("text=Sign in to Baton").await;
    until("the drafts to go", async || page.evaluate("sessionStorage.length").await == 0).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn no_words_of_the_note_box_are_cut_off_on_a_laptop() {
    let team = Team::start().await;
    let task = team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 5")).await;
    let cut_off = "[...document.querySelectorAll('.composer footer > *')]
        .filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.outerHTML)";
    for width in [1280, 1440] {
        let page = team.page(Device { width, ..Device::DESKTOP }, "Bo").await;
        open(&team, &page, &task).await;
        assert_eq!(page.evaluate(cut_off).await, json!([]), "at {width} px");
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_slow_form_leaves_no_draft_behind_and_hides_no_edit() {
    let team = Team::start().await;
    let (first, second) = (team.refund(1).await, team.refund(900).await);
    let page = team.page(Device::DESKTOP, "Bo").await;
    open(&team, &page, &first).await;
    page.hold_posts().await;
    page.fill("#text", "Looks fine").await;
    page.press("Control+Enter").await;
    page.click("a.row:has-text('Refund 900')").await;
    shows_task(&page, "Refund 900 EUR").await;
    page.release_posts().await;
    let has_draft = "Object.values(sessionStorage).join().includes('Looks fine')";
    until("the draft to go", async || page.evaluate(has_draft).await == false).await;

    for notes in 1..=2 {
        page.fill("#text", "Any news?").await;
        page.press("Control+Enter").await;
        page.see(&format!(":nth-match(.note, {notes})")).await;
        until("the box to empty", async || page.value("#text").await.is_empty()).await;
    }

    page.hold_posts().await;
    page.click_button("Claim").await;
    let edit = json!({ "outcome": "approve", "fields": { "amount": 500 } });
    act(&team.api("Cy").await, &second, "decision", edit).await.expect(200);
    page.release_posts().await;
    page.see("text=This task has just changed.").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_cards_link_is_opened_and_decided_on_a_phone() {
    let team = Team::with(async |project| project.add_user("Dee", "correct horse", &["--role", "billing"]).await).await;
    let task = team.refund(120).await;
    let page = Page::open(Device::PHONE).await;
    page.goto(&team.url(&format!("/tasks/{task}"))).await;
    page.fill("#name", "Dee").await;
    page.fill("#password", "correct horse").await;
    page.click_button("Sign in").await;

    shows_task(&page, "Refund 120 EUR").await;
    page.gone("a.row").await;
    let out_of_view =
        "[...document.querySelectorAll('#task-title, .fields .input, .actions .button')].filter((part) => {
        const box = part.getBoundingClientRect();
        return box.left < 0 || box.right > 375 || box.bottom > innerHeight || !box.height;
    }).map((part) => part.outerHTML)";
    assert_eq!(page.evaluate(out_of_view).await, json!([]));
    page.click_button("Approve").await;
    page.see("text=Approved by Dee").await;
    page.click("role=link[name='Back to the list']").await;
    page.click_button("Menu").await;
    page.click("#place-done").await;
    page.see("a.row:has-text('Refund 120 EUR')").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_task_is_decided_without_javascript_and_its_fields_keep_their_types() {
    let team = Team::start().await;
    team.change("Bo", json!({ "roles": ["leads"] })).await;
    let run = team.admin.start("access", json!({})).await;
    let page = team.page(Device { javascript: false, ..Device::DESKTOP }, "Bo").await;
    page.click("a.row").await;
    page.fill("role=textbox[name='Ticket']", "x").await;
    page.click_button("Approve").await;
    page.see("[aria-invalid=true]").await;

    page.fill("role=textbox[name='Ticket']", "1497549923779084389").await;
    // If this approved, the edits below would come too late.
    page.press("Enter").await;
    page.click("role=checkbox[name='Logs']").await;
    page.select("role=combobox[name='Read only']", "No").await;
    page.click_button("Approve").await;
    page.see("text=Approved by Bo").await;
    let state = json!({
        "input": "",
        "systems": ["Database", "Logs"],
        "read_only": false,
        "ticket": 1_497_549_923_779_084_389_u64,
        "reason": "Slow checkout\nsince Friday",
    });
    assert_eq!(team.admin.run_when(&run, "completed").await["state"], state);
    assert_eq!(page.texts(".change").await.len(), 3, "the untouched text is no edit");
}
