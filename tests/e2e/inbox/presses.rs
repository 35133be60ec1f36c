//! One intent, one action: a second click or key neither acts twice nor on something unseen.

use baton_testkit::browser::Device;
use serde_json::json;

use super::{
    browser::{LIVE, open, shows_task},
    team::{Team, column, items},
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
