//! One intent, one action: a second click or key neither acts twice nor on something unseen.

use baton_testkit::browser::{Device, Page, Session};
use serde_json::json;

use super::{
    browser::{LIVE, open, shows_task},
    team::{Team, attribute, column, flash, has, html, items, redirect, text},
};

/// The pause between two presses, and the network's delay, in milliseconds.
const PACES: [(u32, u32); 3] = [(80, 0), (300, 0), (350, 200)];

async fn audited(team: &Team, action: &str) -> usize {
    column(&team.admin, &format!("/api/v1/audit?action={action}"), "action").await.len()
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_second_key_or_click_does_not_decide_the_next_task() {
    let team = Team::start().await;
    let mut tasks = Vec::new();
    for amount in 1..=7 {
        tasks.push(team.refund(amount).await);
    }
    let page = team.page(Device::DESKTOP, "Bo").await;
    open(&team, &page, &tasks[0]).await;
    let presses = PACES.into_iter().flat_map(|pace| [(pace, true), (pace, false)]);
    for (decided, ((pause, delay), by_key)) in (1..).zip(presses) {
        page.delay_network(delay).await;
        match by_key {
            true => page.press_twice("1", pause).await,
            false => page.click_twice("button[value=approve]", pause).await,
        }
        page.rested().await;
        assert_eq!(audited(&team, "decided").await, decided, "{pause} ms apart");
        shows_task(&page, &format!("Refund {} EUR", decided + 1)).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_second_click_does_not_hit_the_problem_that_moves_up() {
    let team = Team::start().await;
    for _ in 0..=PACES.len() {
        team.admin.start("payout", json!({})).await;
    }
    let page = team.page(Device::PHONE, "Maya").await;
    page.goto(&team.url("/problems")).await;
    page.see(LIVE).await;
    for (done, (pause, delay)) in (1..).zip(PACES) {
        page.delay_network(delay).await;
        page.click_twice("role=button[name='Dismiss'] >> nth=0", pause).await;
        page.rested().await;
        page.click_twice("role=button[name='Retry'] >> nth=0", pause).await;
        page.rested().await;
        assert_eq!([audited(&team, "run_dismissed").await, audited(&team, "run_retried").await], [done; 2]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_second_click_revokes_no_second_token_and_closes_no_menu() {
    let team = Team::start().await;
    for label in ["one", "two", "three"] {
        team.admin.post("/api/v1/me/tokens", json!({ "label": label })).await.expect(201);
    }
    let tokens = format!("/api/v1/people/{}/tokens", team.person("Maya").await);
    let page = team.page(Device::DESKTOP, "Maya").await;
    for (left, (pause, delay)) in (1..=3).rev().zip(PACES) {
        page.goto(&team.url("/me")).await;
        page.delay_network(delay).await;
        page.click_twice("role=button[name='Revoke'] >> nth=1", pause).await;
        page.see("text=Token revoked").await;
        assert_eq!(items(&team.admin.get(&tokens).await.expect(200)).len(), left);
    }
    page.goto(&team.url("/people")).await;
    page.click_twice("summary:has-text('Invite')", 80).await;
    page.see("role=textbox[name='Name']").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn an_invitation_is_made_and_used_once_with_or_without_scripts() {
    let team = Team::start().await;
    for (name, javascript, (pause, delay)) in
        [("Dee", true, (80, 200)), ("Flo", false, (80, 200)), ("Gus", false, (300, 0))]
    {
        let device = Device { javascript, ..Device::DESKTOP };
        let maya = team.page(device, "Maya").await;
        maya.goto(&team.url("/people")).await;
        maya.click("summary:has-text('Invite')").await;
        maya.fill("role=textbox[name='Name']", name).await;
        maya.delay_network(delay).await;
        maya.click_twice("text=Make their sign-in link", pause).await;
        maya.see(".secret").await;
        let link = maya.texts(".secret").await.remove(0);
        maya.reload().await;

        let invited = Page::open(device).await;
        invited.goto(&link).await;
        invited.delay_network(delay).await;
        invited.click_twice("role=button[name='Sign in']", pause).await;
        invited.see(&format!(".sidebar >> text={name}")).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn without_scripts_a_second_click_does_not_decide_the_next_task() {
    let team = Team::start().await;
    for amount in 1..=4 {
        team.refund(amount).await;
    }
    let page = team.page(Device { javascript: false, ..Device::DESKTOP }, "Bo").await;
    page.click("a.row >> nth=0").await;
    for (decided, (pause, delay)) in (1..).zip(PACES) {
        page.delay_network(delay).await;
        page.click_twice("button[value=approve]", pause).await;
        shows_task(&page, &format!("Refund {} EUR", decided + 1)).await;
        assert_eq!(audited(&team, "decided").await, decided, "{pause} ms apart");
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_second_tap_on_a_row_does_not_decide_the_task_that_it_opens() {
    let team = Team::start().await;
    for amount in 1..=9 {
        team.refund(amount).await;
    }
    let page = team.page(Device::PHONE, "Bo").await;
    // The ninth row lies where the task's buttons come.
    page.click_twice("a.row >> nth=8", 300).await;
    shows_task(&page, "Refund 9 EUR").await;
    page.rested().await;
    assert_eq!(audited(&team, "decided").await, 0);
}

#[tokio::test]
async fn a_form_that_is_sent_again_makes_no_second_token() {
    let team = Team::start().await;
    let bo = team.session("Bo").await;
    let fields = [("label", "CI"), ("once", "a")];
    let (first, second) = tokio::join!(bo.post("/me/tokens", &fields), bo.post("/me/tokens", &fields));
    let secret = |reply| attribute(&html(reply, 200), "<code class=\"secret\">");
    assert_eq!(secret(first), secret(second));

    // Another process has no answer to give again, any more than this one has after a while.
    let elsewhere = team.project.serve().await;
    let reload = bo.at(elsewhere.url()).post("/me/tokens", &fields).await;
    assert_eq!(redirect(&reload), "/me");
    has(&flash(&reload), "nothing more was made");
    assert_eq!(audited(&team, "token_created").await, 2, "Maya's and this one");
}

#[tokio::test]
async fn a_spent_link_answers_only_the_form_that_spent_it() {
    let team = Team::start().await;
    let (link, stranger) = (Session::link_for(&team.admin, "Bo").await, Session::stranger(team.server.url()));
    for _ in 0..2 {
        stranger.signed_in_by(&stranger.post(&link, &[("once", "a")]).await).await;
    }
    stranger.post(&link, &[("once", "b")]).await.expect(410);
    assert_eq!(audited(&team, "signed_in").await, 1);
}

#[tokio::test]
async fn a_retry_is_for_the_failure_that_was_seen() {
    let team = Team::start().await;
    let (run, maya) = (team.admin.start("payout", json!({})).await, team.session("Maya").await);
    let id = text(&run["id"]);
    let seen = attribute(&maya.page("/problems").await, "name=\"ended\" value=\"");
    maya.post(&format!("/problems/runs/{id}/retry"), &[("ended", &seen)]).await.expect(303);
    team.admin.run_when(&run, "failed").await;
    for path in
        [format!("/problems/runs/{id}/retry"), format!("/problems/runs/{id}/dismiss"), format!("/runs/{id}/retry")]
    {
        has(&html(maya.post(&path, &[("ended", &seen)]).await, 409), "retried since you saw it");
    }
    assert_eq!(audited(&team, "run_retried").await, 1);
}

#[tokio::test]
async fn two_forms_of_one_page_are_no_repeat() {
    let team = Team::start().await;
    let (task, bo) = (team.refund(5).await, team.session("Bo").await);
    bo.post(&format!("/tasks/{task}/claim"), &[("once", "a")]).await.expect(303);
    let fields = [("once", "a"), ("outcome", "approve"), ("revision", "1")];
    bo.post(&format!("/tasks/{task}/decision"), &fields).await.expect(303);
    assert_eq!(team.task(&task).await["outcome"], "approve");
}
