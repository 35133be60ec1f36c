//! A served project with the usual cast: Maya is the admin, Bo and Cy do billing, and Eve moderates.

use baton_testkit::{
    baton::{Api, Project, Reply, Server, eventually},
    browser::{Device, Page, Session},
    chat::{Draft, FakeChat, Platform, User},
};
use serde_json::{Value, json};

pub struct Team {
    pub server: Server,
    pub admin: Api,
    pub telegram: FakeChat,
    pub project: Project,
}

impl Team {
    pub async fn start() -> Self {
        Self::with(async |_| {}).await
    }

    /// `adjust` runs before the server starts.
    pub async fn with(adjust: impl AsyncFnOnce(&Project)) -> Self {
        let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
        let telegram = FakeChat::start(Platform::Telegram).await;
        project
            .configure(telegram.config())
            .configure(json!({ "roles": { "billing": {}, "mods": {}, "leads": {} }, "support_role": "billing" }))
            .pipeline("refund", include_str!("pipelines/refund.yaml"))
            .pipeline("appeal", include_str!("pipelines/appeal.yaml"))
            .pipeline("access", include_str!("pipelines/access.yaml"))
            .pipeline("payout", include_str!("pipelines/payout.yaml"));
        adjust(&project).await;
        let token = project.user_token("Maya", &["--admin"]).await;
        let server = project.serve().await;
        let team = Self { admin: server.api(&token), server, telegram, project };
        for (name, role) in [("Bo", "billing"), ("Cy", "billing"), ("Eve", "mods")] {
            team.admin.post("/api/v1/people", json!({ "name": name, "roles": [role] })).await.expect(201);
        }
        team
    }

    pub async fn api(&self, name: &str) -> Api {
        self.server.api(&self.project.token(name).await)
    }

    pub async fn session(&self, name: &str) -> Session {
        Session::of(self.server.url(), &self.admin, name).await
    }

    /// Signs `name` in by a link, in a page of their own.
    pub async fn page(&self, device: Device, name: &str) -> Page {
        let page = Page::open(device).await;
        page.goto(&self.url(&Session::link_for(&self.admin, name).await)).await;
        page.click_button("Sign in").await;
        page.see("#queue-title").await;
        page
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.server.url())
    }

    pub async fn person(&self, name: &str) -> String {
        let people = self.admin.get("/api/v1/people").await.expect(200);
        text(&items(&people).iter().find(|person| person["name"] == name).unwrap()["id"])
    }

    pub async fn change(&self, name: &str, change: Value) {
        self.admin.patch(&format!("/api/v1/people/{}", self.person(name).await), change).await.expect(200);
    }

    /// Maya starts a refund, and this is its task's id.
    pub async fn refund(&self, amount: u32) -> String {
        text(&self.admin.start("refund", json!({ "amount": amount })).await["task_id"])
    }

    /// `user` writes on Telegram, and this is the id of the task that it opens.
    pub async fn ask(&self, user: &User, draft: Draft) -> String {
        let open = async || items(&self.admin.get("/api/v1/tasks?status=open&limit=500").await.expect(200));
        let before: Vec<_> = open().await.iter().map(|task| task["id"].clone()).collect();
        user.send(&user.dm(), draft);
        let is_theirs =
            |task: &&Value| !before.contains(&task["id"]) && task["requester"]["identity"] == user.account();
        eventually("a new task", async || open().await.iter().find(is_theirs).map(|task| text(&task["id"]))).await
    }

    pub async fn task(&self, id: &str) -> Value {
        self.admin.get(&format!("/api/v1/tasks/{id}")).await.expect(200)
    }
}

pub async fn act(api: &Api, task: &str, action: &str, body: Value) -> Reply {
    api.post(&format!("/api/v1/tasks/{task}/{action}"), body).await
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

pub fn items(page: &Value) -> Vec<Value> {
    page["items"].as_array().unwrap().clone()
}

/// One field of every item of a list, following `next` to its end.
pub async fn column(api: &Api, path: &str, field: &str) -> Vec<String> {
    let (mut values, mut after) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("{path}&after={after}")).await.expect(200);
        values.extend(items(&page).iter().map(|item| text(&item[field])));
        match page["next"].as_str() {
            Some(next) => after = next.to_owned(),
            None => return values,
        }
    }
}

pub fn html(reply: Reply, status: u16) -> String {
    text(&reply.expect(status))
}

#[track_caller]
pub fn redirect(reply: &Reply) -> &str {
    assert_eq!(reply.status, 303, "{}", reply.body);
    reply.headers["location"].to_str().unwrap()
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text}");
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in {text}");
}

/// What the page after this redirect is going to say.
pub fn flash(reply: &Reply) -> String {
    let cookies = reply.headers.get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap());
    let mut pairs =
        cookies.flat_map(|cookie| url::form_urlencoded::parse(cookie.split(';').next().unwrap().as_bytes()));
    pairs.find(|(name, _)| name == "baton_flash").expect("a flash").1.into_owned()
}

/// The attribute's value that follows `start` in a page.
#[track_caller]
pub fn attribute(page: &str, start: &str) -> String {
    let Some((_, rest)) = page.split_once(start) else { panic!("expected {start:?} in {page}") };
    rest.split('"').next().unwrap().replace("&#38;", "&").replace("&amp;", "&")
}
