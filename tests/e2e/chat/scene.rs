//! A project on a fake platform, with the usual cast.

use baton_testkit::{
    baton::{Api, Project, Reply, Server, until},
    chat::{FakeChat, Message, Platform, Room, User},
    model::FakeModel,
};
use reqwest::Method;
use serde_json::{Value, json};

pub const REFUND: &str = include_str!("../../pipelines/refund.yaml");
pub const ASSISTANT: &str = include_str!("../../pipelines/assistant.yaml");
pub const PICTURE: &[u8] = b"\x89PNG\0a screenshot";
pub const ECHO: &str = "
triggers: [{type: message}]
entry_point: echo
nodes: [{name: echo, type: send, text: 'You said: {{ input }}', transition: END}]
";
pub const HOW_MUCH: &str = "
triggers: [{type: message}]
state: {amount: string}
entry_point: ask
nodes:
  - {name: ask, type: ask, text: How much?, output: amount, transition: tell}
  - {name: tell, type: send, text: 'Refunding {{ amount }}', transition: END}
";

/// [`ECHO`] for every message in the chat with this address.
pub fn echo_in(address: &str) -> String {
    ECHO.replace("type: message", &format!("type: message, chats: ['{address}']"))
}

/// A pipeline that opens a task for `billing-managers` with these fields, and then says `afterwards`.
pub fn task_pipeline(fields: &str, afterwards: &str) -> String {
    format!(
        "
triggers: [{{type: message}}]
inputs:
  amount: {{type: number, label: Amount, default: 500, min: 0}}
  method: {{type: string, label: Method, default: card, options: [card, voucher]}}
entry_point: review
nodes:
  - {{name: review, type: hitl, assignee: billing-managers, notice: false, transition: tell, {fields}}}
  - {{name: tell, type: send, text: '{afterwards}', transition: END}}
"
    )
}

/// One platform's people: Ana asks, Bo and Cy are managers whose cards go to `staff`, and Eve is nobody.
pub struct Cast {
    pub chat: FakeChat,
    pub ana: User,
    pub bo: User,
    pub cy: User,
    pub eve: User,
    pub staff: Room,
}

impl Cast {
    pub async fn on(platform: Platform) -> Self {
        let chat = FakeChat::start(platform).await;
        let [ana, bo, cy, eve] = ["Ana", "Bo", "Cy", "Eve"].map(|name| chat.user(name));
        Self { staff: chat.group("staff"), chat, ana, bo, cy, eve }
    }

    /// Ana asks for a refund of 300, and this is its card.
    pub async fn ask_for_refund(&self) -> Message {
        self.ana.say("Refund 300 please");
        self.staff.next().await
    }

    /// The card, once it has no button left to press.
    pub async fn closed(&self, card: &Message) -> Message {
        self.staff.edited(card, |card| card.labels().is_empty()).await
    }
}

/// Every test also proves that Baton broke none of the platform's rules.
impl Drop for Cast {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.chat.refusals(), [""; 0]);
        }
    }
}

pub struct Scene {
    cast: Cast,
    pub project: Project,
    /// Of the latest server.
    url: parking_lot::Mutex<String>,
    admin_token: tokio::sync::OnceCell<String>,
}

impl std::ops::Deref for Scene {
    type Target = Cast;

    fn deref(&self) -> &Cast {
        &self.cast
    }
}

impl Scene {
    pub async fn new(platform: Platform, pipeline: &str) -> Self {
        let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
        let scene =
            Self { cast: Cast::on(platform).await, project, url: Default::default(), admin_token: Default::default() };
        scene.project.pipeline("main", pipeline).configure(scene.chat.config());
        scene.set_managers(&[scene.bo.account(), scene.cy.account()], &[scene.staff.address()]);
        scene
    }

    /// Adds the other platform, whose managers and staff room count too.
    pub async fn with_other_platform(&self) -> Cast {
        let other =
            Cast::on(if self.chat.platform() == Platform::Discord { Platform::Telegram } else { Platform::Discord })
                .await;
        self.project.configure(other.chat.config());
        let managers = [&self.bo, &self.cy, &other.bo, &other.cy].map(User::account);
        self.set_managers(&managers, &[self.staff.address(), other.staff.address()]);
        other
    }

    pub async fn with_model(&self) -> FakeModel {
        let model = FakeModel::start().await;
        self.project.configure_yaml(&model.config());
        model
    }

    pub fn set_managers(&self, members: &[String], channels: &[String]) {
        self.project.configure(json!({"roles": {"billing-managers": {"members": members, "channels": channels}}}));
    }

    /// The token of Dee, a manager who works on the web.
    pub async fn web_manager(&self) -> String {
        self.project.user_token("Dee", &["--role", "billing-managers"]).await
    }

    /// Makes the managers the support role too, and gives Dee's token.
    pub async fn with_support(&self) -> String {
        self.project.configure(json!({"support_role": "billing-managers"}));
        self.web_manager().await
    }

    /// Where the live chat with this card is relayed.
    pub async fn relay_of(&self, card: &Message) -> Room {
        match self.chat.platform() {
            Platform::Discord => self.staff.thread_on(card).await,
            Platform::Telegram => self.staff.clone(),
        }
    }

    pub async fn serve(&self) -> Server {
        let server = self.project.serve().await;
        *self.url.lock() = server.url().to_owned();
        ready(&server).await;
        self.chat.connected().await;
        server
    }

    /// The list called `list` in what the API gives an admin at `path`.
    async fn listed(&self, path: &str, list: &str) -> Vec<Value> {
        let token = self.admin_token.get_or_init(|| self.project.user_token("Observer", &["--admin"])).await;
        let api = Api::new(&self.url.lock(), token);
        api.get(&format!("/api/v1/{path}")).await.expect(200)[list].as_array().unwrap().clone()
    }

    /// Newest first.
    pub async fn runs(&self) -> Vec<Value> {
        self.listed("runs", "items").await
    }

    pub async fn open_tasks(&self) -> usize {
        self.listed("tasks?status=open", "items").await.len()
    }

    /// How many messages Problems lists as undelivered, for a cause that has these words in it.
    pub async fn undelivered(&self, cause: &str) -> usize {
        let listed = self.listed("problems", "undelivered").await;
        listed.iter().filter(|it| it["cause"].as_str().unwrap().contains(cause)).count()
    }

    /// Changes the database behind Baton's back.
    pub async fn execute(&self, statement: &'static str) {
        sqlx::query(statement).execute(&mut self.project.database().connect().await).await.unwrap();
    }

    /// For what the API does not show.
    pub async fn count(&self, rows: &'static str) -> i64 {
        let mut db = self.project.database().connect().await;
        sqlx::query_scalar(sqlx::AssertSqlSafe(format!("select count(*) from {rows}")))
            .fetch_one(&mut db)
            .await
            .unwrap()
    }

    /// Waits until nothing is left to do or to send, after which what has not been said never will be.
    pub async fn settled(&self) {
        let work = "(select from outbox union all select from calls union all select from parked_updates) work";
        until("the outbox to empty", async || self.count(work).await == 0).await;
    }
}

pub async fn readiness(server: &Server) -> Value {
    Api::new(server.url(), "").get("/readyz").await.body
}

pub async fn ready(server: &Server) {
    until("every platform to be ready", async || readiness(server).await["status"] == "ready").await;
}

pub async fn timeline(api: &Api, task: &Value) -> Value {
    api.get(&format!("/api/v1/tasks/{}/timeline", task["id"].as_str().unwrap())).await.expect(200)
}

pub async fn act(api: &Api, task: &Value, action: &str, body: Value) {
    let reply = api.post(&format!("/api/v1/tasks/{}/{action}", task["id"].as_str().unwrap()), body).await;
    assert!(reply.status < 300, "{action}: {}", reply.body);
}

pub async fn upload(api: &Api, task: &Value, name: &str, media_type: &str, bytes: Vec<u8>) -> Reply {
    let request =
        api.request(Method::POST, &format!("/api/v1/tasks/{}/files?name={name}", task["id"].as_str().unwrap()));
    Reply::to(request.header("content-type", media_type).body(bytes)).await
}

#[track_caller]
pub fn lacks(texts: &[String], part: &str) {
    assert!(texts.iter().all(|text| !text.contains(part)), "did not expect {part:?} in {texts:#?}");
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}
