//! What somebody types is never taken for a shortcut, and never goes missing without a word.

use baton_testkit::{
    browser::{Device, Page},
    chat::Draft,
};
use serde_json::{Value, json};

use super::{
    browser::{open, shows_task},
    team::{Team, act, text},
};

const NOT_SENT: &str = "#not-sent >> text=has not been sent";

async fn assert_no_key_acted(page: &Page) {
    // Buttons rest from the moment that one is pressed.
    assert_eq!(page.texts("[aria-disabled=true], .toast:has-text('Approved')").await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn typing_goes_on_in_a_copy_of_a_field_whose_task_has_closed() {
    let team = Team::start().await;
    let (other, cy) = (team.refund(1).await, team.api("Cy").await);
    for (device, name, begun) in [(Device::DESKTOP, "Reason (optional)", "Fine, "), (Device::PHONE, "Amount", "25")] {
        let (task, page) = (team.refund(2).await, team.page(device, "Bo").await);
        open(&team, &page, &task).await;
        page.fill(&format!("role=textbox[name='{name}']"), begun).await;
        cy.decide(&json!(task), "reject").await.expect(200);
        page.see(NOT_SENT).await;
        page.type_text("ok to 100").await;
        assert_eq!(page.value("#not-sent textarea").await, format!("{begun}ok to 100"));
        assert_eq!(page.accessibility_faults().await, [""; 0]);
        shows_task(&page, "Refund 2 EUR").await;
    }
    assert_eq!(team.task(&other).await["outcome"], Value::Null);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn keys_stay_off_until_escape_once_an_empty_field_has_gone() {
    let team = Team::start().await;
    let (_, task, page) = (team.refund(1).await, team.refund(2).await, team.page(Device::DESKTOP, "Bo").await);
    open(&team, &page, &task).await;
    page.click("#comment").await;
    team.api("Cy").await.decide(&json!(task), "reject").await.expect(200);
    page.see(".verdict").await;
    page.type_text("jk").await;
    page.see("text=Press Esc to use the shortcuts").await;
    shows_task(&page, "Refund 2 EUR").await;
    page.press("Escape").await;
    page.press("j").await;
    shows_task(&page, "Refund 1 EUR").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_colleagues_edit_leaves_the_focus_in_the_reason() {
    let team = Team::start().await;
    let (task, page) = (team.refund(900).await, team.page(Device::DESKTOP, "Bo").await);
    open(&team, &page, &task).await;
    page.fill("#comment", "Fine ").await;
    let edit = json!({ "outcome": "approve", "fields": { "amount": 500 } });
    act(&team.api("Cy").await, &task, "decision", edit).await.expect(200);
    page.see("text=This task has just changed.").await;
    page.rested().await;
    page.type_text("up to 100").await;
    assert_eq!(page.value("#comment").await, "Fine up to 100");
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_reply_stays_in_view_when_its_task_goes_to_another_role() {
    let team = Team::start().await;
    for (device, name) in [(Device::DESKTOP, "Ana"), (Device::PHONE, "Kai")] {
        let task = team.ask(&team.telegram.user(name), Draft::new("Refund of 5")).await;
        let page = team.page(device, "Bo").await;
        open(&team, &page, &task).await;
        page.press("r").await;
        page.type_text("Dear ").await;
        act(&team.admin, &task, "reassign", json!({ "role": "mods" })).await.expect(200);
        page.see("text=You can no longer see this task").await;
        page.see(NOT_SENT).await;
        page.gone("text=Refund 5 EUR").await;
        page.type_text("customer").await;
        assert_eq!(page.value("#not-sent textarea").await, "Dear customer");
        assert_eq!(page.accessibility_faults().await, [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn deciding_with_an_unsent_reply_warns_first() {
    let team = Team::start().await;
    let task = team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 5")).await;
    let page = team.page(Device::PHONE, "Bo").await;
    open(&team, &page, &task).await;
    page.click("#kind-reply").await;
    page.fill("#text", "We will refund by Friday").await;
    page.click_twice("button[value=approve]", 80).await;
    page.see("text=Your note or reply has not been sent").await;
    page.rested().await;
    assert_eq!(team.task(&task).await["outcome"], Value::Null);

    page.click_button("Send reply").await;
    page.see(".entry >> text=We will refund by Friday").await;
    page.gone("#still-unsent").await;
    page.click_button("Approve").await;
    page.see("text=Approved by Bo").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn no_key_decides_from_a_checkbox_or_under_an_open_menu() {
    let team = Team::start().await;
    team.change("Bo", json!({ "roles": ["leads"] })).await;
    let task = text(&team.admin.start("access", json!({})).await["task_id"]);
    let page = team.page(Device::DESKTOP, "Bo").await;
    open(&team, &page, &task).await;
    for control in ["role=checkbox[name='Logs']", "#reassign summary"] {
        page.click(control).await;
        page.press("1").await;
        assert_no_key_acted(&page).await;
        page.press("Escape").await;
    }
    page.press("2").await;
    page.see("text=Rejected by Bo").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_customers_spaces_and_indentation_are_shown() {
    let team = Team::start().await;
    let words = "appeal  qty    price\n  2      10\n\n\n    end";
    let task = team.ask(&team.telegram.user("Ana"), Draft::new(words)).await;
    let page = team.page(Device::PHONE, "Eve").await;
    open(&team, &page, &task).await;
    assert_eq!(page.texts("#request .prose").await, [words]);
}
