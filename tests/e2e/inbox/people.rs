//! Signing in, and that changes to people count at once.

use baton_testkit::{baton::Reply, browser::Session};
use futures::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::team::{Team, column, has, html, items, redirect, text};

#[tokio::test]
async fn a_link_survives_previews_and_signs_in_once() {
    let team = Team::start().await;
    let (link, stranger) = (Session::link_for(&team.admin, "Bo").await, Session::stranger(team.server.url()));
    for _ in 0..2 {
        let preview = stranger.get(&link).await;
        assert!(!preview.headers.contains_key("set-cookie"));
        has(&html(preview, 200), "Welcome, Bo");
    }
    let presses = join_all((0..6).map(|_| stranger.post(&link, &[]))).await;
    let (accepted, spent): (Vec<_>, Vec<_>) = presses.iter().partition(|reply| reply.status == 303);
    assert_eq!((accepted.len(), spent.iter().filter(|reply| reply.status == 410).count()), (1, 5));

    let bo = stranger.signed_in_by(accepted[0]).await;
    bo.post("/sign-out", &[]).await.expect(303);
    assert_eq!(redirect(&bo.get("/tasks?view=done").await), "/sign-in?next=%2Ftasks%3Fview%3Ddone");
}

#[tokio::test]
async fn links_and_sessions_expire_and_no_secret_is_stored() {
    let team = Team::start().await;
    let (bo, link, token) =
        (team.session("Bo").await, Session::link_for(&team.admin, "Cy").await, team.project.token("Bo").await);
    let mut db = team.project.database().connect().await;
    let everything =
        "select concat((select json_agg(passes) from passes), (select json_agg(api_tokens) from api_tokens),
                                    (select json_agg(activity) from activity))";
    let stored: String = sqlx::query_scalar(everything).fetch_one(&mut db).await.unwrap();
    for secret in [link.rsplit('/').next().unwrap(), &token["baton_".len()..]] {
        assert!(!stored.contains(secret) && !team.server.logs().contains(secret));
    }
    sqlx::query("update passes set expires_at = now() - interval '1 minute'").execute(&mut db).await.unwrap();
    bo.get("/tasks").await.expect(303);
    bo.post(&link, &[]).await.expect(410);
}

#[tokio::test]
async fn a_password_signs_in_and_guessing_is_throttled() {
    let web = json!({ "web": { "public_url": "https://inbox.test", "trusted_proxies": 1 } });
    let team = Team::with(async |project| project.configure(web).add_user("Dee", "correct horse", &[]).await).await;
    let stranger = Session::stranger(team.server.url());
    let attempt = async |name: &str, password: &str, from: &str, next: &str| {
        let form = stranger.form("/sign-in", &[("name", name), ("password", password), ("next", next)]);
        Reply::to(form.header("x-forwarded-for", from)).await
    };
    let accepted = attempt("dee", "correct horse", "192.0.2.1", "/tasks?view=done").await;
    assert_eq!(redirect(&accepted), "/tasks?view=done");
    let cookie = accepted.headers["set-cookie"].to_str().unwrap();
    ["__Host-", "HttpOnly", "Secure", "SameSite=Lax"].iter().for_each(|part| has(cookie, part));
    assert_eq!(redirect(&attempt("Dee", "correct horse", "192.0.2.1", "//elsewhere.test").await), "/");
    for name in ["Bo", "Nobody", "\0"] {
        attempt(name, "", "192.0.2.1", "/").await.expect(401);
    }

    let guesses = join_all((0..12).map(|_| attempt("Dee", "wrong", "192.0.2.9", "/"))).await;
    assert_eq!(guesses.iter().filter(|reply| reply.status == 401).count(), 8);
    attempt("Dee", "correct horse", "192.0.2.9", "/").await.expect(429);
    attempt("Dee", "correct horse", "192.0.2.1", "/").await.expect(303);
}

#[tokio::test]
async fn a_password_or_a_link_code_needs_a_fresh_session_and_a_password_ends_the_others() {
    let team = Team::start().await;
    let (here, elsewhere) = (team.session("Bo").await, team.session("Bo").await);
    has(&html(here.post("/me/password", &[("password", "short")]).await, 422), "8 to 1024");
    here.post("/me/password", &[("password", "long enough")]).await.expect(303);
    elsewhere.get("/me").await.expect(303);
    elsewhere.post("/sign-in", &[("name", "Bo"), ("password", "long enough")]).await.expect(303);

    let mut db = team.project.database().connect().await;
    sqlx::query("update passes set issued_at = now() - interval '1 hour'").execute(&mut db).await.unwrap();
    has(&html(here.post("/me/password", &[("password", "another one")]).await, 409), "Sign out and in again");
    has(&html(here.post("/me/link-code", &[]).await, 409), "Sign out and in again");
    team.api("Bo").await.post("/api/v1/me/link-code", json!({})).await.expect(404);
}

#[tokio::test]
async fn a_link_code_that_was_refused_is_of_no_use_to_whoever_saw_it() {
    let team = Team::start().await;
    let (cy, onlooker) = (team.telegram.user("Cy"), team.telegram.user("Zed"));
    cy.say(&format!("/link {}", team.session("Cy").await.link_code().await));
    cy.dm().shows("now counts as Cy").await;

    let command = format!("/link {}", team.session("Bo").await.link_code().await);
    cy.say(&command);
    cy.dm().shows("belongs to Cy").await;
    onlooker.say(&command);
    has(&onlooker.dm().next().await.text, "wrong or has expired");
}

#[tokio::test]
async fn unlinking_an_account_takes_away_all_that_its_holder_could_have_made() {
    let options = ["--link", "telegram:77"];
    let team = Team::with(async |project| project.add_user("Dee", "correct horse", &options).await).await;
    let (session, api, colleague) = (team.session("Dee").await, team.api("Dee").await, team.api("Bo").await);
    let sign_in = async || session.post("/sign-in", &[("name", "Dee"), ("password", "correct horse")]).await;
    sign_in().await.expect(303);
    api.get("/api/v1/me").await.expect(200);

    let account = format!("/api/v1/people/{}/accounts/telegram:77", team.person("Dee").await);
    Reply::to(team.admin.request(Method::DELETE, &account)).await.expect(204);
    session.get("/me").await.expect(303);
    api.get("/api/v1/me").await.expect(401);
    sign_in().await.expect(401);
    colleague.get("/api/v1/me").await.expect(200);
}

#[tokio::test]
async fn losing_a_role_a_token_or_everything_counts_at_once() {
    let team = Team::start().await;
    let (session, api, task) = (team.session("Bo").await, team.api("Bo").await, team.refund(5).await);
    let mut stream = session.request(Method::GET, "/live").send().await.unwrap();
    team.change("Bo", json!({ "roles": ["mods"] })).await;
    session.get(&format!("/tasks/{task}")).await.expect(403);
    api.decide(&json!(task), "approve").await.expect(403);

    let second =
        team.server.api(&text(&api.post("/api/v1/me/tokens", json!({ "label": "CI" })).await.expect(201)["secret"]));
    let tokens = format!("/api/v1/people/{}/tokens", team.person("Bo").await);
    let first = text(&items(&second.get(&tokens).await.expect(200))[0]["id"]);
    Reply::to(second.request(Method::DELETE, &format!("{tokens}/{first}"))).await.expect(204);
    api.get("/api/v1/me").await.expect(401);

    team.change("Bo", json!({ "disabled": true })).await;
    second.get("/api/v1/me").await.expect(401);
    while stream.chunk().await.unwrap().is_some() {}
    team.change("Bo", json!({ "disabled": false })).await;
    session.get("/tasks").await.expect(303);

    let by_maya = format!("/api/v1/audit?action=person_changed&person={}", team.person("Maya").await);
    assert_eq!(column(&team.admin, &by_maya, "actor_name").await, ["Maya"; 3]);
}

#[tokio::test]
async fn an_admin_cannot_lock_themselves_out_or_reuse_a_name() {
    let team = Team::start().await;
    let own = format!("/api/v1/people/{}", team.person("Maya").await);
    team.admin.patch(&own, json!({ "admin": false })).await.expect(409);
    team.admin.patch(&own, json!({ "disabled": true })).await.expect(409);
    team.admin.post("/api/v1/people", json!({ "name": " BO " })).await.expect(409);
    team.admin.post("/api/v1/people", json!({ "name": "a\nb" })).await.expect(422);
    team.admin.post("/api/v1/people", json!({ "name": "Zed", "accounts": ["telegram:1"] })).await.expect(422);
}
