//! Lists that are longer than a page, and their filters.

use baton_testkit::browser::Device;
use futures::future::join_all;

use super::{
    browser::{open, shows_task},
    team::{Team, attribute, column, has, lacks, redirect},
};

/// In the order of the queue.
async fn refunds(team: &Team, count: u32) -> Vec<String> {
    join_all((1..=count).map(|amount| team.refund(amount))).await;
    column(&team.admin, "/api/v1/tasks?", "id").await
}

fn link(page: &str, rel: &str) -> String {
    attribute(page, &format!("rel=\"{rel}\" href=\""))
}

#[tokio::test]
async fn every_list_leads_forward_and_back_a_page_with_its_filter() {
    let team = Team::start().await;
    refunds(&team, 101).await;
    let maya = team.session("Maya").await;
    for first in ["/tasks?view=all&role=billing", "/runs?pipeline=refund", "/audit?action=run_started"] {
        let second = link(&maya.page(first).await, "next");
        let page = maya.page(&second).await;
        assert_eq!(link(&page, "prev"), first);
        let last = maya.page(&link(&page, "next")).await;
        assert_eq!(link(&last, "prev"), second);
        lacks(&last, "rel=\"next\"");
    }
}

#[tokio::test]
async fn working_off_the_last_page_leads_to_the_tasks_before_it() {
    let team = Team::start().await;
    let (tasks, bo) = (refunds(&team, 51).await, team.session("Bo").await);
    let last_page = link(&bo.page("/tasks").await, "next");
    let decision = last_page.replace("/tasks", &format!("/tasks/{}/decision", tasks[50]));
    let decided = bo.post(&decision, &[("outcome", "approve"), ("revision", "1")]).await;
    assert_eq!(redirect(&decided), format!("/tasks/{}", tasks[0]));
    let page = bo.page(&last_page).await;
    has(&page, &tasks[49]);
    lacks(&page, "All caught up");
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn j_and_k_cross_from_page_to_page() {
    let team = Team::start().await;
    let (tasks, page) = (refunds(&team, 52).await, team.page(Device::DESKTOP, "Bo").await);
    let titles = column(&team.admin, "/api/v1/tasks?", "title").await;
    open(&team, &page, &tasks[49]).await;
    page.hover("a.row >> nth=0").await;
    for (key, row) in [("j", 50), ("j", 51), ("k", 50), ("k", 49)] {
        page.press(key).await;
        shows_task(&page, &titles[row]).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn search_and_filters_keep_each_other_and_back_shows_what_is_applied() {
    let team = Team::start().await;
    team.refund(7).await;
    let page = team.page(Device::DESKTOP, "Maya").await;
    page.goto(&team.url("/tasks?view=all&role=mods")).await;
    page.fill("[type=search]", "refund").await;
    page.press("Enter").await;
    page.see("text=Nothing found").await;
    page.click("role=link[name='Clear filters']").await;
    page.see("a.row").await;
    assert_eq!(page.value("[type=search]").await, "refund");

    page.goto(&team.url("/runs")).await;
    page.select("[name=status]", "Failed").await;
    page.see("text=No run fits").await;
    page.back().await;
    page.see("tr[data-row]").await;
    assert_eq!(page.value("[name=status]").await, "");
}
