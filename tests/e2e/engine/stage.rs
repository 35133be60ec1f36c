//! An engine with a cast: customers, staff, and an outside service that does what the test says.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_calls::{CallContext, CallSettings, Caller, LiveCaller, Workers};
use baton_core::{
    Refusal, RunStatus, Settings,
    call::{Answer, Failure, HttpAnswer, ModelAnswer, Request},
    chat::{Author, Content, Inbound, Received, Speaker, UserCommand, UserMessage},
    check::check_sources,
    field::{Entries, Entry},
    ids::{RunId, TaskId},
    machine::{Acted, RunView},
    people::Actor,
    pipeline::Source,
    task::{Ballot, Task, TaskAction},
};
use baton_engine::{Engine, Error, runs::StartRun};
use baton_testkit::baton::{DEADLINE, TestDatabase, eventually, until};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use uuid::Uuid;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);

pub struct Stage {
    pub engine: Engine,
    pub database: Arc<TestDatabase>,
    pub service: Arc<Service>,
    files: Vec<(String, String)>,
}

/// Managers are `telegram:1` to `telegram:29`; the lead is `telegram:30`, support `telegram:40`, the admin `telegram:50`.
pub fn settings() -> Settings {
    let managers: Vec<_> = (1..30).map(|id| format!("telegram:{id}")).collect();
    let roles = json!({
        "managers": { "members": managers, "channels": ["telegram:-100"] },
        "leads": { "members": ["telegram:30"] },
        "support": { "members": ["telegram:40"], "channels": ["telegram:-400"] },
        "admins": { "members": ["telegram:50"] },
    });
    Settings {
        roles: serde_json::from_value(roles).unwrap(),
        support_role: Some("support".into()),
        ..Settings::default()
    }
}

pub fn staff(id: u32) -> Actor {
    Actor::account(format!("telegram:{id}").parse().unwrap(), format!("Staff {id}"), Some(Vec::new()))
}

pub fn entries(values: Value) -> Entries {
    values.as_object().unwrap().iter().map(|(key, value)| (key.clone(), Entry::Value(value.clone()))).collect()
}

pub fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> Refusal {
    match result {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, and got {other:?}"),
    }
}

impl Stage {
    pub async fn new(files: &[(&str, &str)]) -> Self {
        let files = files.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned())).collect();
        Self::open(Arc::new(TestDatabase::new().await), files, Arc::new(Service::new()), Duration::ZERO).await
    }

    async fn open(
        database: Arc<TestDatabase>,
        files: Vec<(String, String)>,
        service: Arc<Service>,
        ahead: Duration,
    ) -> Self {
        let engine = Engine::open(database.url(), settings()).await.unwrap();
        engine.clock().advance(ahead);
        let stage = Self { engine, database, service, files };
        stage.serve_files().await;
        stage.engine.start(stage.service.clone());
        stage
    }

    async fn serve_files(&self) {
        let sources = self.files.iter().map(|(name, text)| Source { file: format!("{name}.yaml"), text: text.clone() });
        let report = check_sources(sources.collect(), None);
        assert!(!report.diagnostics.has_errors(), "{}", report.diagnostics);
        self.engine.set_pipelines(report.pipelines).await.unwrap();
    }

    pub async fn replace_files(&mut self, files: &[(&str, &str)]) {
        self.files = files.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned())).collect();
        self.serve_files().await;
    }

    fn ahead(&self) -> Duration {
        (self.engine.clock().now() - chrono::Utc::now()).to_std().unwrap_or_default()
    }

    /// Another process on the same database.
    pub async fn second_process(&self) -> Self {
        Self::open(self.database.clone(), self.files.clone(), self.service.clone(), self.ahead()).await
    }

    pub async fn restart_after(&mut self, outage: Duration) {
        self.engine.stop().await;
        *self =
            Self::open(self.database.clone(), self.files.clone(), self.service.clone(), self.ahead() + outage).await;
        self.idle().await;
    }

    pub async fn idle(&self) {
        tokio::time::timeout(DEADLINE, self.engine.idle()).await.expect("work is stuck").unwrap();
    }

    pub async fn pass(&self, time: Duration) {
        self.engine.clock().advance(time);
        self.idle().await;
    }

    /// Gives the run at its first commit.
    pub async fn begin(&self, pipeline: &str, state: Value) -> RunId {
        let request = StartRun { pipeline: pipeline.into(), state: entries(state), ..StartRun::default() };
        self.engine.operator().start_run(request).await.unwrap().run.id
    }

    /// Gives the run once nothing more is due.
    pub async fn start(&self, pipeline: &str, state: Value) -> RunView {
        self.run(self.begin(pipeline, state).await).await
    }

    pub async fn run(&self, id: RunId) -> RunView {
        self.idle().await;
        self.engine.operator().run(id).await.unwrap().run
    }

    pub async fn status(&self, id: RunId) -> RunStatus {
        self.run(id).await.status
    }

    pub async fn task_of(&self, run: RunId) -> Task {
        self.engine
            .operator()
            .task(self.run(run).await.task_id.expect("the run has an open task"))
            .await
            .unwrap()
            .into_inner()
    }

    /// The newest task that is open.
    pub async fn open_task(&self) -> Task {
        let newest = "select id::text from tasks where status = 'open' order by id desc limit 1";
        let id = eventually("a task to open", async || self.column(newest).await.pop()).await;
        self.engine.operator().task(id.parse().unwrap()).await.unwrap().into_inner()
    }

    pub async fn vote(&self, task: &Task, by: u32, outcome: &str) -> Result<Acted, Error> {
        self.vote_on(task.id, by, outcome).await
    }

    pub async fn vote_on(&self, task: TaskId, by: u32, outcome: &str) -> Result<Acted, Error> {
        self.engine.client(staff(by)).act(task, TaskAction::Decide(Ballot::of(outcome))).await
    }

    pub async fn emit(&self, name: &str, payload: Value) {
        self.engine.operator().emit_event(name, payload.as_object().unwrap().clone(), None).await.unwrap();
    }

    pub async fn column(&self, sql: &'static str) -> Vec<String> {
        sqlx::query_scalar(sql).fetch_all(&mut self.database.connect().await).await.unwrap()
    }

    /// A user in a private Telegram chat.
    pub fn customer(&self, id: u32) -> Customer {
        let chat = format!("telegram:{id}").parse().unwrap();
        let speaker = Speaker { chat, user_id: id.to_string(), user_name: format!("User {id}") };
        Customer { engine: self.engine.clone(), speaker, heard: 0 }
    }
}

pub struct Customer {
    pub engine: Engine,
    pub speaker: Speaker,
    heard: i64,
}

impl Customer {
    pub fn inbound(&self, content: Content) -> Inbound {
        let (speaker, id, sent_at) = (self.speaker.clone(), Uuid::new_v4().to_string(), self.engine.clock().now());
        Inbound::new(speaker, id, sent_at, content)
    }

    pub fn message(&self, text: &str) -> Inbound {
        self.inbound(Content::Message(UserMessage { text: text.into(), addressed: true, ..UserMessage::default() }))
    }

    pub async fn says(&self, text: &str) -> Received {
        self.engine.receive(self.message(text)).await.unwrap()
    }

    pub async fn commands(&self, command: UserCommand) -> String {
        match self.engine.receive(self.inbound(Content::Command { command, private: true })).await.unwrap() {
            Received::Answered(answer) => answer,
            other => panic!("a command gave {other:?}"),
        }
    }

    /// What has been said to them since they last looked.
    pub async fn news(&mut self) -> Vec<String> {
        let messages = self.engine.messages_after(self.speaker.conversation(), self.heard, 10_000).await.unwrap();
        self.heard = messages.last().map_or(self.heard, |message| message.seq);
        messages.into_iter().filter(|message| message.author != Author::User).map(|message| message.text).collect()
    }
}

/// Stands in for the model, and for whatever `http` nodes call. JavaScript runs for real.
pub struct Service {
    live: LiveCaller,
    script: Mutex<VecDeque<oneshot::Receiver<Result<Value, Failure>>>>,
    keys: Mutex<Vec<String>>,
    urls: Mutex<Vec<String>>,
}

impl Service {
    fn new() -> Self {
        let live = LiveCaller::new(CallSettings::default(), Workers::new(env!("CARGO_BIN_EXE_baton").into()));
        Self { live, script: Mutex::default(), keys: Mutex::default(), urls: Mutex::default() }
    }

    /// The next request hangs until the test answers it.
    pub fn hold(&self) -> oneshot::Sender<Result<Value, Failure>> {
        let (answer, answered) = oneshot::channel();
        self.script.lock().unwrap().push_back(answered);
        answer
    }

    pub fn will_give(&self, outcome: Result<Value, Failure>) {
        self.hold().send(outcome).unwrap();
    }

    /// The idempotency key of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.keys.lock().unwrap().clone()
    }

    /// The URL and the body of each HTTP request since this was last asked.
    pub fn take_urls(&self) -> Vec<String> {
        std::mem::take(&mut self.urls.lock().unwrap())
    }

    pub async fn has_had(&self, requests: usize) {
        until("the request to arrive", async || self.requests().len() >= requests).await;
    }
}

#[async_trait::async_trait]
impl Caller for Service {
    async fn call(&self, request: &Request, context: &dyn CallContext) -> Result<Answer, Failure> {
        if matches!(request, Request::Code(_)) {
            return self.live.call(request, context).await;
        }
        let scripted = self.script.lock().unwrap().pop_front();
        self.keys.lock().unwrap().push(context.idempotency_key());
        if let Request::Http(request) = request {
            self.urls.lock().unwrap().push(format!(
                "{} {}",
                request.url,
                request.json.as_ref().map(baton_text::plain).unwrap_or_default()
            ));
        }
        let body = match scripted {
            Some(answer) => answer.await.unwrap_or_else(|_| Err(Failure::unknown("the connection dropped")))?,
            None => Value::Null,
        };
        Ok(match request {
            Request::Model(_) => Answer::Model(ModelAnswer { text: "A thought".into(), ..ModelAnswer::default() }),
            _ => Answer::Http(HttpAnswer { body }),
        })
    }
}
