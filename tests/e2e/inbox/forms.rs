//! A form that leads to a whole page keeps what was entered, whatever comes back.

use baton_testkit::{baton::Project, browser::Device};
use serde_json::json;

use super::{
    browser::open,
    team::{Team, column},
};

const NO_ANSWER: &str = "text=No answer from Baton";

/// The next form arrives, and its answer does not.
const LOSE_ANSWER: &str = "{
    const send = fetch;
    window.fetch = async (url, options) => {
        const response = await send(url, options);
        if (!options?.body) return response;
        window.fetch = send;
        throw new TypeError();
    };
    null;
}";

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_run_is_started_once_through_an_outage_and_a_lost_answer() {
    let team = Team::start().await;
    let page = team.page(Device::PHONE, "Maya").await;
    page.goto(&team.url("/runs/new?pipeline=refund")).await;
    page.fill("role=textbox[name='Amount']", "77").await;
    page.set_offline(true).await;
    page.click_button("Start").await;
    page.see(NO_ANSWER).await;
    page.set_offline(false).await;

    page.evaluate(LOSE_ANSWER).await;
    page.click_button("Start").await;
    page.rested().await;
    page.see(NO_ANSWER).await;
    page.click_button("Start").await;
    page.see(".toast:has-text('Started')").await;
    assert_eq!(column(&team.admin, "/api/v1/tasks?status=open", "title").await, ["Refund 77 EUR"]);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_reason_whose_answer_was_lost_is_not_called_unsent() {
    let team = Team::start().await;
    let (task, page) = (team.refund(5).await, team.page(Device::DESKTOP, "Bo").await);
    open(&team, &page, &task).await;
    page.fill("#comment", "Fine").await;
    page.evaluate(LOSE_ANSWER).await;
    page.click_button("Approve").await;
    page.see(".verdict:has-text('Approved by Bo')").await;
    page.gone("#not-sent").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_search_and_signing_in_stay_on_their_page_when_offline() {
    let team = Team::start().await;
    let page = team.page(Device::DESKTOP, "Bo").await;
    page.set_offline(true).await;
    page.fill("[type=search]", "kettle").await;
    page.press("Enter").await;
    page.see("text=No connection to Baton").await;
    page.set_offline(false).await;

    page.goto(&team.url("/me")).await;
    page.click("summary:has-text('Sign out')").await;
    page.click_button("Sign out anyway").await;
    page.fill("#name", "Bo").await;
    page.fill("#password", "wrong horse").await;
    page.set_offline(true).await;
    page.click_button("Sign in").await;
    page.see(NO_ANSWER).await;
    page.set_offline(false).await;
    page.click_button("Sign in").await;
    page.see(".notice.bad").await;
    page.gone(NO_ANSWER).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_second_click_leaves_a_refused_invitation_open() {
    let team = Team::start().await;
    let page = team.page(Device::DESKTOP, "Maya").await;
    for pause in [80, 250, 450] {
        page.goto(&team.url("/people")).await;
        page.click("summary:has-text('Invite')").await;
        page.fill("role=textbox[name='Name']", "Bo").await;
        page.click_twice("text=Make their sign-in link", pause).await;
        page.see(".popup .notice.bad").await;
        page.rested().await;
        assert_eq!(page.texts("details[open] .notice.bad").await.len(), 1, "{pause} ms apart");
    }
    page.fill("role=textbox[name='Name']", "Dee").await;
    page.click_button("Make their").await;
    page.see(".secret").await;
    page.back().await;
    page.see("h1:text-is('People')").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn an_unsaved_role_outlasts_the_pages_other_forms_but_not_a_visit_elsewhere() {
    let team = Team::start().await;
    let (page, address) =
        (team.page(Device::DESKTOP, "Maya").await, team.url(&format!("/people/{}", team.person("Eve").await)));
    page.goto(&address).await;
    page.click("role=checkbox[name='billing']").await;
    for (button, result) in [("Make a link", ".secret"), ("Disable", "text=signed out everywhere")] {
        page.click_button(button).await;
        page.see(result).await;
        page.see("text=Not saved yet").await;
        assert_eq!(page.texts(".boxes label:has(:checked)").await, ["billing", "mods"]);
    }
    page.goto(&address).await;
    assert_eq!(page.texts(".boxes label:has(:checked)").await, ["mods"]);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_list_without_options_says_how_to_type_it() {
    let pipeline = json!({
        "inputs": { "tags": { "type": "list" }, "sizes": { "type": "list", "options": ["S"] }, "extra": { "type": "object" } },
        "entry_point": "done",
        "nodes": [{ "name": "done", "type": "terminal" }],
    });
    let team = Team::with(async |project: &Project| _ = project.pipeline("tag", &format!("{pipeline:#}"))).await;
    let page = team.page(Device::PHONE, "Maya").await;
    page.goto(&team.url("/runs/new?pipeline=tag")).await;
    assert_eq!(page.texts(".field:has-text('One item a line') > label").await, ["Tags"]);
    assert_eq!(page.texts("[name=once]").await.len(), 1);
}
