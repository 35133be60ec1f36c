//! Whatever is refused says why, and leaves a way on.

use baton_testkit::{
    browser::{Device, Session},
    chat::Draft,
};
use serde_json::json;

use super::team::{Team, act, flash, has, html, lacks, redirect, text};

#[tokio::test]
async fn an_invited_person_is_asked_for_a_password() {
    let team = Team::start().await;
    let (link, stranger) = (Session::link_for(&team.admin, "Bo").await, Session::stranger(team.server.url()));
    has(&stranger.page(&link).await, "Choose a password");
    has(&html(stranger.post(&link, &[("password", "short")]).await, 422), "8 to 1024");
    let bo = stranger.signed_in_by(&stranger.post(&link, &[("password", "long enough")]).await).await;
    stranger.post("/sign-in", &[("name", "Bo"), ("password", "long enough")]).await.expect(303);
    has(&flash(&bo.get(&link).await), "You are signed in as Bo");
    lacks(&stranger.page(&Session::link_for(&team.admin, "Bo").await).await, "Choose a password");
}

#[tokio::test]
async fn nobody_is_told_to_sign_out_who_could_not_sign_in_again() {
    let team = Team::with(async |project| _ = project.user_token("Dee", &["--link", "telegram:77"]).await).await;
    let (bo, dee) = (team.session("Bo").await, team.session("Dee").await);
    let mut db = team.project.database().connect().await;
    sqlx::query("update passes set issued_at = now() - interval '1 hour'").execute(&mut db).await.unwrap();
    has(&html(dee.post("/me/password", &[("password", "long enough")]).await, 409), "Send /login to the bot");

    has(&bo.page("/me").await, "Sign out anyway");
    bo.post("/me/password", &[("password", "long enough")]).await.expect(303);
    lacks(&bo.page("/me").await, "Sign out anyway");
}

#[tokio::test]
async fn a_new_link_or_code_voids_the_old() {
    let team = Team::start().await;
    let (stranger, others) = (Session::stranger(team.server.url()), Session::link_for(&team.admin, "Cy").await);
    let (old, new) = (Session::link_for(&team.admin, "Bo").await, Session::link_for(&team.admin, "Bo").await);
    stranger.post(&old, &[]).await.expect(410);
    stranger.post(&others, &[]).await.expect(303);
    let bo = stranger.signed_in_by(&stranger.post(&new, &[]).await).await;

    let (old, new, account) = (bo.link_code().await, bo.link_code().await, team.telegram.user("Bo"));
    account.say(&format!("/link {old}"));
    account.dm().shows("wrong or has expired").await;
    account.say(&format!("/link {new}"));
    account.dm().shows("now counts as Bo").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn unlinking_is_confirmed_first() {
    let team = Team::with(async |project| _ = project.user_token("Dee", &["--link", "telegram:77"]).await).await;
    let page = team.page(Device::PHONE, "Maya").await;
    page.goto(&team.url(&format!("/people/{}", team.person("Dee").await))).await;
    page.click_twice("text='Unlink'", 80).await;
    page.click_button("Yes, unlink it").await;
    page.see("text=Unlinked").await;
}

#[tokio::test]
async fn the_role_admins_cannot_be_given_by_name_but_can_be_taken_away() {
    let team = Team::start().await;
    let (maya, eve) = (team.session("Maya").await, format!("/people/{}", team.person("Eve").await));
    let roles = format!("{eve}/roles");
    has(&html(maya.post(&roles, &[("new_role", "legal, Admins ")]).await, 422), "Make them an admin instead");
    team.admin.post("/api/v1/people", json!({ "name": "Zed", "roles": ["admins"] })).await.expect(422);

    let stored = "update people set roles = '{admins}' where name = 'Eve'";
    sqlx::query(stored).execute(&mut team.project.database().connect().await).await.unwrap();
    has(&maya.page(&eve).await, "value=\"admins\" checked");
    maya.post(&roles, &[("seen_role", "admins")]).await.expect(303);
    has(&maya.page(&eve).await, "No role yet");
}

#[tokio::test]
async fn a_chat_that_is_held_offers_no_takeover_and_a_late_one_says_who_has_it() {
    let team = Team::start().await;
    let (ana, bo, eve) = (team.telegram.user("Ana"), team.session("Bo").await, team.session("Eve").await);
    let refund = team.ask(&ana, Draft::new("Refund of 5")).await;
    let chat = text(&act(&team.api("Cy").await, &refund, "takeover", json!({})).await.expect(200)["id"]);
    let (path, takeover) = (format!("/tasks/{refund}"), format!("/tasks/{refund}/takeover"));
    has(&bo.page(&path).await, "Open the live chat");
    has(&flash(&bo.post(&takeover, &[]).await), "Cy has this chat already");

    act(&team.admin, &refund, "reassign", json!({ "role": "mods" })).await.expect(200);
    let page = html(eve.post(&takeover, &[]).await, 409);
    ["Another team has this conversation", "Refund 5 EUR"].iter().for_each(|part| has(&page, part));
    ["Take over the chat", &chat].iter().for_each(|part| lacks(&page, part));
}

#[tokio::test]
async fn a_refusal_keeps_the_menu_and_a_forms_address_leads_to_its_page() {
    let team = Team::start().await;
    let (task, maya) = (team.refund(5).await, team.session("Maya").await);
    let run = format!("/runs/{}", text(&team.task(&task).await["run_id"]));
    let page = html(maya.post(&format!("{run}/retry"), &[]).await, 409);
    ["Only a failed run", "id=\"places\"", &format!("href=\"{run}\">Go back")].iter().for_each(|part| has(&page, part));

    for (form, page) in [("/me/tokens", "/me"), ("/tasks/bulk", "/tasks"), ("/replies/delete", "/replies")] {
        assert_eq!(redirect(&maya.get(form).await), page);
    }
    assert_eq!(
        redirect(&maya.get(&format!("/tasks/{task}/decision?view=all")).await),
        format!("/tasks/{task}?view=all")
    );
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn approving_after_the_session_has_ended_says_so_and_leads_back_to_the_task() {
    let team = Team::with(async |project| project.add_user("Dee", "correct horse", &["--role", "billing"]).await).await;
    let (task, mut db) = (team.refund(120).await, team.project.database().connect().await);
    let page = team.page(Device::PHONE, "Dee").await;
    // The page must not notice by itself, as it would with the next change.
    page.evaluate(
        "{ const send = fetch; fetch = (url, it) => (it?.headers ? new Promise(() => {}) : send(url, it)); null }",
    )
    .await;
    page.click("a.row").await;
    page.fill("role=textbox[name='Amount']", "100").await;
    sqlx::query("update passes set expires_at = now() - interval '1 minute'").execute(&mut db).await.unwrap();
    page.click_button("Approve").await;

    page.see(".notice:has-text('nothing was decided')").await;
    page.fill("#name", "Dee").await;
    page.fill("#password", "correct horse").await;
    page.click_button("Sign in").await;
    page.see(".toast:has-text('nothing was decided')").await;
    page.see("text=Was 120").await;
    assert_eq!(page.value("role=textbox[name='Amount']").await, "100");
    assert_eq!(team.task(&task).await["status"], "open");
}
