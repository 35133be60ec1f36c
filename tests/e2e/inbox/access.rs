//! Every route, as a stranger, a member of the wrong role, an assignee and an admin.

use std::{collections::BTreeSet, sync::LazyLock};

use baton_testkit::{baton::Reply, browser::Session, chat::Draft};
use regex::Regex;
use reqwest::Method;
use serde_json::{Value, json};

use super::team::{Team, items, redirect, text};

/// A request, its body, and the statuses that the wrong role, an assignee and an admin get.
type Row = (&'static str, &'static str, [u16; 3]);

#[rustfmt::skip]
const API: &[Row] = &[
    ("GET /api/v1/tasks", "", [200, 200, 200]),
    ("GET /api/v1/tasks/{task}", "", [403, 200, 200]),
    ("GET /api/v1/tasks/{task}/timeline", "", [403, 200, 200]),
    ("GET /api/v1/tasks/{task}/files/{seq}/{file}", "", [403, 200, 200]),
    ("POST /api/v1/tasks/{task}/decision", r#"{"outcome": "approve"}"#, [403, 200, 403]),
    ("POST /api/v1/tasks/{task}/claim", "", [403, 200, 403]),
    ("POST /api/v1/tasks/{task}/release", "", [403, 200, 200]),
    ("POST /api/v1/tasks/{task}/reassign", r#"{"person": "Cy"}"#, [403, 200, 200]),
    ("POST /api/v1/tasks/{task}/comments", r#"{"text": "hm"}"#, [403, 200, 200]),
    ("POST /api/v1/tasks/{task}/replies", r#"{"text": "hi"}"#, [403, 200, 403]),
    ("POST /api/v1/tasks/{task}/takeover", "", [403, 200, 200]),
    ("POST /api/v1/tasks/{task}/files?name=a.txt", "text", [403, 201, 403]),
    ("POST /api/v1/tasks/{task}/snooze", r#"{"until": "2999-01-01T00:00:00Z"}"#, [403, 200, 403]),
    ("POST /api/v1/tasks/{task}/unsnooze", "", [403, 200, 403]),
    ("POST /api/v1/tasks/{task}/close", "", [403, 409, 403]),
    ("GET /api/v1/unread", "", [200, 200, 200]),
    ("GET /api/v1/conversations", "", [403, 200, 200]),
    ("GET /api/v1/conversations/{chat}", "", [403, 200, 200]),
    ("GET /api/v1/conversations/{chat}/timeline", "", [403, 200, 200]),
    ("GET /api/v1/conversations/{chat}/files/{seq}/{file}", "", [403, 200, 200]),
    ("POST /api/v1/conversations/{chat}/takeover", "", [403, 200, 200]),
    ("POST /api/v1/conversations/{chat}/close", "", [403, 409, 409]),
    ("GET /api/v1/contacts/{contact}", "", [403, 200, 200]),
    ("POST /api/v1/contacts/{contact}/notes", r#"{"text": "hm"}"#, [403, 200, 200]),
    ("POST /api/v1/contacts/{contact}/block", "", [403, 200, 200]),
    ("POST /api/v1/contacts/{contact}/unblock", "", [403, 200, 200]),
    ("POST /api/v1/contacts/{contact}/erase", "", [403, 403, 200]),
    ("GET /api/v1/saved-replies", "", [200, 200, 200]),
    ("POST /api/v1/saved-replies", r#"{"name": "hi", "text": "Hi"}"#, [403, 200, 200]),
    ("DELETE /api/v1/saved-replies/{nothing}", "", [403, 404, 404]),
    ("GET /api/v1/knowledge", "", [200, 200, 200]),
    ("GET /api/v1/knowledge/{nothing}/search?q=a", "", [404, 404, 404]),
    ("POST /api/v1/knowledge/{nothing}/articles", r#"{"title": "a", "text": "b"}"#, [403, 404, 404]),
    ("GET /api/v1/articles", "", [403, 200, 200]),
    ("POST /api/v1/articles/{absent}", r#"{"title": "a", "text": "b"}"#, [403, 404, 404]),
    ("DELETE /api/v1/articles/{absent}", "", [403, 404, 404]),
    ("GET /api/v1/questions", "", [403, 200, 200]),
    ("POST /api/v1/questions/dismiss", r#"{"ids": [1]}"#, [403, 204, 204]),
    ("POST /api/v1/conversations/{chat}/messages/{seq}/article", "", [403, 404, 404]),
    ("POST /api/v1/tasks/{task}/suggestion", "", [403, 409, 403]),
    ("POST /api/v1/runs", r#"{"pipeline": "refund"}"#, [403, 403, 201]),
    ("GET /api/v1/runs", "", [403, 403, 200]),
    ("GET /api/v1/runs/{run}", "", [403, 403, 200]),
    ("GET /api/v1/runs/{run}/steps", "", [403, 403, 200]),
    ("GET /api/v1/runs/{run}/steps/{seq}", "", [403, 403, 200]),
    ("POST /api/v1/runs/{run}/upgrade", "", [403, 403, 200]),
    ("POST /api/v1/pipelines/{nothing}/upgrade", "", [403, 403, 404]),
    ("POST /api/v1/runs/{run}/cancel", "", [403, 403, 200]),
    ("PATCH /api/v1/runs/{failed}/state", r#"{"account": "A"}"#, [403, 403, 200]),
    ("POST /api/v1/runs/{failed}/retry", "", [403, 403, 200]),
    ("POST /api/v1/runs/{failed}/dismiss", "", [403, 403, 204]),
    ("POST /api/v1/events", r#"{"name": "x"}"#, [403, 403, 202]),
    ("GET /api/v1/pipelines", "", [403, 403, 200]),
    ("GET /api/v1/problems", "", [403, 403, 200]),
    ("POST /api/v1/deliveries/{nothing}/{remedy}", "", [403, 403, 404]),
    ("GET /api/v1/test-chat", "", [403, 403, 200]),
    ("POST /api/v1/test-chat", r#"{"text": "/status"}"#, [403, 403, 200]),
    ("GET /api/v1/audit", "", [403, 403, 200]),
    ("GET /api/v1/audit.csv", "", [403, 403, 200]),
    ("GET /api/v1/overview", "", [403, 403, 200]),
    ("GET /api/v1/me", "", [200, 200, 200]),
    ("POST /api/v1/me/tokens", "{}", [201, 201, 201]),
    ("GET /api/v1/people", "", [403, 403, 200]),
    ("POST /api/v1/people", r#"{"name": "Zed"}"#, [403, 403, 201]),
    ("PATCH /api/v1/people/{person}", r#"{"admin": true}"#, [403, 403, 200]),
    ("POST /api/v1/people/{person}/sign-in-link", "", [403, 403, 201]),
    ("GET /api/v1/people/{person}/tokens", "", [403, 403, 200]),
    ("DELETE /api/v1/people/{person}/tokens/{token}", "", [403, 403, 204]),
    ("DELETE /api/v1/people/{person}/accounts/{account}", "", [403, 403, 204]),
];

#[rustfmt::skip]
const PAGES: &[Row] = &[
    ("GET /", "", [303, 303, 303]),
    ("GET /tasks", "", [200, 200, 200]),
    ("GET /tasks/{task}", "", [403, 200, 200]),
    ("GET /tasks/{task}/files/{seq}/{file}", "", [403, 200, 200]),
    ("GET /live?task={task}", "", [403, 200, 200]),
    ("POST /tasks/{task}/decision", "outcome=approve&revision=1", [403, 303, 403]),
    ("POST /tasks/{task}/claim", "", [403, 303, 403]),
    ("POST /tasks/{task}/release", "", [403, 303, 303]),
    ("POST /tasks/{task}/reassign", "to=role:billing", [403, 303, 303]),
    ("POST /tasks/{task}/messages", "kind=note&text=hm", [403, 303, 303]),
    ("POST /tasks/{task}/messages", "kind=reply&text=hi", [403, 303, 403]),
    ("POST /tasks/{task}/takeover", "", [403, 303, 303]),
    ("POST /tasks/{task}/snooze", "until=1", [403, 303, 403]),
    ("POST /tasks/{task}/close", "", [403, 409, 403]),
    ("POST /tasks/bulk", "do=claim", [303, 303, 303]),
    ("GET /unread", "", [200, 200, 200]),
    ("GET /conversations", "", [403, 200, 200]),
    ("GET /conversations/{chat}", "", [403, 200, 200]),
    ("GET /conversations/{chat}/files/{seq}/{file}", "", [403, 200, 200]),
    ("POST /conversations/{chat}/takeover", "", [403, 303, 303]),
    ("POST /conversations/{chat}/close", "", [403, 303, 303]),
    ("GET /contacts/{contact}", "", [403, 200, 200]),
    ("POST /contacts/{contact}/{erase}", "sure=on", [403, 403, 303]),
    ("GET /replies", "", [403, 200, 200]),
    ("POST /replies", "name=hi&text=Hi", [403, 303, 303]),
    ("POST /replies/delete", "name=absent", [403, 404, 404]),
    ("GET /knowledge", "", [403, 200, 200]),
    ("GET /knowledge/new", "", [403, 200, 200]),
    ("POST /knowledge/new", "seq=1", [404, 404, 404]),
    ("POST /knowledge/dismiss", "questions=1", [403, 303, 303]),
    ("GET /knowledge/articles/{absent}", "", [403, 404, 404]),
    ("POST /knowledge/articles/{absent}", "base=none&title=a&text=b", [403, 404, 404]),
    ("POST /knowledge/articles/{absent}/delete", "", [403, 404, 404]),
    ("POST /tasks/{task}/suggestion", "", [403, 409, 403]),
    ("GET /overview", "", [403, 403, 200]),
    ("GET /runs", "", [403, 403, 200]),
    ("GET /runs/new", "", [403, 403, 200]),
    ("POST /runs/new?pipeline=refund", "", [403, 403, 303]),
    ("GET /runs/{run}", "", [403, 403, 200]),
    ("GET /runs/{run}/steps/{seq}", "", [403, 403, 200]),
    ("GET /runs/{run}/messages/{seq}", "", [403, 403, 303]),
    ("POST /runs/{run}/test", "", [403, 403, 200]),
    ("POST /runs/{run}/test/save", "file=refund.yaml&text=5", [403, 403, 422]),
    ("GET /upgrade?run={run}", "", [403, 403, 200]),
    ("POST /upgrade", "pipeline=refund", [403, 403, 303]),
    ("POST /runs/{run}/cancel", "", [403, 403, 303]),
    ("POST /runs/{failed}/retry", "", [403, 403, 303]),
    ("GET /problems", "", [403, 403, 200]),
    ("POST /problems/runs/{failed}/{resolution}", "", [403, 403, 303]),
    ("POST /problems/deliveries/{nothing}/{resolution}", "", [403, 403, 404]),
    ("GET /audit", "", [403, 403, 200]),
    ("GET /audit.csv", "", [403, 403, 200]),
    ("GET /try", "", [403, 403, 200]),
    ("POST /try", "text=/status", [403, 403, 303]),
    ("GET /people", "", [403, 403, 200]),
    ("POST /people", "name=Zed", [403, 403, 200]),
    ("GET /people/{person}", "", [403, 403, 200]),
    ("POST /people/{person}/roles", "admin=on", [403, 403, 303]),
    ("POST /people/{person}/sign-in-link", "", [403, 403, 200]),
    ("POST /people/{person}/tokens/{token}/revoke", "", [403, 403, 303]),
    ("POST /people/{person}/accounts/{account}/unlink", "", [403, 403, 303]),
    ("POST /people/{person}/disabled", "disabled=true", [403, 403, 303]),
    ("GET /me", "", [200, 200, 200]),
    ("POST /me/tokens", "", [200, 200, 200]),
    ("POST /me/link-code", "", [200, 200, 200]),
    ("POST /me/password", "password=long-enough", [303, 303, 303]),
    ("POST /sign-out", "", [303, 303, 303]),
];

/// Those that need no sign-in have tests of their own, and so has the editor.
const ELSEWHERE: &[&str] = &["/sign-in", "/static/", "/hooks/", "/pipelines"];

async fn team() -> Team {
    Team::with(async |project| _ = project.user_token("Dee", &["--link", "telegram:77"]).await).await
}

/// The row's method and path, with a fresh task or run wherever it names one.
async fn prepare(team: &Team, request: &str) -> (Method, String) {
    let (method, path) = request.split_once(' ').unwrap();
    let mut values = vec![
        ("nothing", "0".to_owned()),
        ("absent", uuid::Uuid::nil().to_string()),
        ("remedy", "retry".into()),
        ("erase", "erase".into()),
        ("resolution", "retry".into()),
        ("account", "telegram:77".into()),
    ];
    if ["{task}", "{run}", "{chat}", "{contact}"].iter().any(|name| path.contains(name)) {
        let ana = team.telegram.user("Ana");
        let task = team.ask(&ana, Draft::new("refund").with_file("a.pdf", "application/pdf", "%PDF")).await;
        let message = team.admin.get(&format!("/api/v1/tasks/{task}/timeline")).await.expect(200)["messages"][0].take();
        values.extend([("seq", message["seq"].to_string()), ("file", text(&message["attachments"][0]["id"]))]);
        values.extend([("chat", text(&team.task(&task).await["conversation_id"])), ("contact", ana.account())]);
        values.extend([("run", text(&team.task(&task).await["run_id"])), ("task", task)]);
    }
    if path.contains("{failed}") {
        values.push(("failed", text(&team.admin.start("payout", json!({})).await["id"])));
    }
    if path.contains("{person}") {
        let person = team.person("Dee").await;
        let tokens = team.admin.get(&format!("/api/v1/people/{person}/tokens")).await.expect(200);
        values.extend(items(&tokens).first().map(|token| ("token", text(&token["id"]))));
        values.push(("person", person));
    }
    let path = values.iter().fold(path.to_owned(), |path, (name, value)| path.replace(&format!("{{{name}}}"), value));
    (method.parse().unwrap(), path)
}

/// Without its query and the names of its parameters.
fn shape(request: &str) -> String {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\w+\}").unwrap());
    PARAMETER.replace_all(request.split('?').next().unwrap(), "{}").into_owned()
}

fn is_elsewhere(path: &str) -> bool {
    ELSEWHERE.iter().any(|prefix| path.starts_with(prefix))
}

#[tokio::test]
async fn the_api_admits_only_whom_it_should() {
    let team = team().await;
    let (wrong, assignee) = (team.api("Eve").await, team.api("Bo").await);
    for (request, body, expected) in API {
        let (method, path) = prepare(&team, request).await;
        let status = async |api: &baton_testkit::baton::Api| {
            Reply::to(api.request(method.clone(), &path).body(*body)).await.status
        };
        assert_eq!(status(&team.server.api("baton_made_up")).await, 401, "{request}");
        assert_eq!(
            Reply::to(Session::stranger(team.server.url()).request(method.clone(), &path)).await.status,
            401,
            "{request}"
        );
        assert_eq!([status(&wrong).await, status(&assignee).await, status(&team.admin).await], *expected, "{request}");
    }
    assert_eq!(team.session("Maya").await.get("/api/v1/runs").await.status, 401, "a cookie is no token");

    let document = Session::stranger(team.server.url()).get("/api/v1/openapi.json").await.expect(200);
    let paths = document["paths"].as_object().unwrap().iter().filter(|(path, _)| !is_elsewhere(path));
    let operations = |(path, item): (&String, &Value)| {
        item.as_object()
            .unwrap()
            .keys()
            .map(|method| shape(&format!("{} {path}", method.to_uppercase())))
            .collect::<Vec<_>>()
    };
    assert_eq!(paths.flat_map(operations).collect::<BTreeSet<_>>(), API.iter().map(|row| shape(row.0)).collect());

    let whole = document.to_string();
    for reference in Regex::new("#/components/schemas/([^\"]+)").unwrap().captures_iter(&whole) {
        assert!(document["components"]["schemas"].get(&reference[1]).is_some(), "{} is not defined", &reference[1]);
    }
}

#[tokio::test]
async fn pages_admit_only_whom_they_should() {
    let team = team().await;
    let sessions = [team.session("Eve").await, team.session("Bo").await, team.session("Maya").await];
    for (request, body, expected) in PAGES {
        let (method, path) = prepare(&team, request).await;
        let fields: Vec<_> = body.split('&').filter_map(|pair| pair.split_once('=')).collect();
        let build = |session: &Session| {
            if method == Method::GET { session.request(Method::GET, &path) } else { session.form(&path, &fields) }
        };
        let stranger = Reply::to(build(&Session::stranger(team.server.url()))).await;
        let is_stream_refused = (path.starts_with("/live") || path == "/unread") && stranger.status == 401;
        assert!(is_stream_refused || redirect(&stranger).starts_with("/sign-in?"), "{request}");

        let mut statuses = Vec::new();
        for session in &sessions {
            if method == Method::POST {
                let without_token = session.request(Method::POST, &path).form(&fields);
                let from_elsewhere = build(session).header("sec-fetch-site", "cross-site");
                assert_eq!(
                    [Reply::to(without_token).await.status, Reply::to(from_elsewhere).await.status],
                    [403; 2],
                    "{request}"
                );
            }
            statuses.push(build(session).send().await.unwrap().status().as_u16());
        }
        assert_eq!(statuses, expected, "{request}");
    }
}

/// An upload is no form, and has its token in a header.
#[tokio::test]
async fn an_upload_is_only_for_an_assignee_on_our_own_page() {
    let team = team().await;
    let (_, path) = prepare(&team, "POST /tasks/{task}/files?name=a.txt").await;
    for (name, has_token, site, status) in [
        ("Eve", true, "same-origin", 403),
        ("Bo", false, "same-origin", 403),
        ("Bo", true, "cross-site", 403),
        ("Bo", true, "same-origin", 200),
    ] {
        let session = team.session(name).await;
        let request = session.request(Method::POST, &path).header("sec-fetch-site", site).body("text");
        let token = if has_token { &*session.csrf } else { "" };
        assert_eq!(Reply::to(request.header("x-csrf-token", token)).await.status, status, "{name} {has_token} {site}");
    }
}

#[test]
fn every_page_is_in_the_table() {
    let (route, listed) = (Regex::new(r#"\.route\(\s*"([^"]+)""#).unwrap(), |path: &str| {
        PAGES.iter().any(|row| shape(row.0.split_once(' ').unwrap().1) == shape(path))
    });
    let (mut pending, mut routes) =
        (vec![std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("inbox-web/src/pages")], 0);
    while let Some(path) = pending.pop() {
        let Ok(source) = std::fs::read_to_string(&path) else {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        };
        for found in route.captures_iter(&source).filter(|found| !is_elsewhere(&found[1])) {
            assert!(listed(&found[1]) || found[1].ends_with("/files"), "{} is not in the table", &found[1]);
            routes += 1;
        }
    }
    assert!(routes > 30, "only {routes} routes were found");
}
