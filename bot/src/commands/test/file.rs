//! The format of a `*.test.yaml` file.

use std::{num::NonZeroU16, time::Duration};

use baton_core::{
    RunStatus,
    chat::{Chat, Destination},
    load::schema::node_types,
    people::Roles,
    pipeline::FixedDuration,
    task::Priority,
};
use baton_engine::conversations::Feedback;
use baton_expr::Template;
use baton_text::yaml::{Diagnostics, Document};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

/// Steps that can be written as one value, and the field which that value is.
pub const SHORT_FORMS: [(&str, &str); 8] = [
    ("join", "chat"),
    ("action", "action"),
    ("press", "label"),
    ("reply", "text"),
    ("user", "text"),
    ("decide", "outcome"),
    ("model", "answer"),
    ("bot", "text"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestFile {
    /// Each name's roles.
    #[serde(default)]
    pub people: IndexMap<String, Vec<String>>,
    pub support_role: Option<String>,
    /// As in the configuration, for `hours` and `anonymous`.
    #[serde(default)]
    pub roles: Roles,
    /// Stand-ins, for the few that a URL cannot do without.
    #[serde(default)]
    pub secrets: IndexMap<String, String>,
    pub tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub name: String,
    /// Besides those of the file.
    #[serde(default)]
    pub people: IndexMap<String, Vec<String>>,
    pub steps: Vec<TestStep>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStep {
    User(UserMessage),
    Command(Command),
    Press(Press),
    Join(Join),
    Rate(Feedback),
    Reply(StaffReply),
    Start(Start),
    Decide(Decision),
    Event(Event),
    Webhook(Event),
    Patch(Map<String, Value>),
    Wait(Wait),
    Cancel,
    Retry,

    Model(ModelReply),
    Tool(ToolReply),
    Http(HttpReply),
    /// Answers a call that a node makes itself. It is written under that node's type.
    Call(NodeReply),
    Bot(BotMessage),
    Task(OpenTask),
    Expect(ExpectedEnd),
}

impl TestStep {
    /// Whether it makes something happen, and neither answers a call nor checks anything.
    pub fn is_action(&self) -> bool {
        !matches!(
            self,
            Self::Model(_)
                | Self::Tool(_)
                | Self::Http(_)
                | Self::Call(_)
                | Self::Bot(_)
                | Self::Task(_)
                | Self::Expect(_)
        )
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserMessage {
    pub text: String,
    #[serde(rename = "as")]
    pub person: Option<String>,
    /// Such as `discord:4004`, for a trigger with `chats` or `platforms`.
    pub chat: Option<Chat>,
    pub language: Option<String>,
    #[serde(default)]
    pub files: Vec<File>,
}

/// A file of the user's, as the text that is read from it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub name: String,
    pub text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub language: Option<String>,
    pub name: String,
    /// For a `message_command`.
    pub target: Option<Target>,
    #[serde(default)]
    pub fields: Map<String, Value>,
    #[serde(rename = "as")]
    pub person: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub text: String,
    pub by: String,
}

/// Somebody joins, or asks to.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    pub chat: Chat,
    #[serde(rename = "as")]
    pub person: Option<String>,
    pub language: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct NodeReply {
    pub kind: String,
    pub node: Option<String>,
    pub times: Option<NonZeroU16>,
    pub fails: Option<CallFailure>,
    #[serde(default)]
    pub result: Value,
    pub error: Option<String>,
    /// What the call must have.
    #[serde(flatten)]
    pub arguments: Map<String, Value>,
}

/// A press on a panel's button.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Press {
    pub language: Option<String>,
    pub label: String,
    #[serde(default)]
    pub fields: Map<String, Value>,
    #[serde(rename = "as")]
    pub person: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StaffReply {
    pub text: String,
    /// Default: somebody who has the task's role.
    pub by: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Start {
    pub input: Option<String>,
    pub state: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub outcome: String,
    /// Default: somebody new who has the task's role.
    pub by: Option<String>,
    /// Which task, if several are open.
    pub node: Option<String>,
    #[serde(default)]
    pub fields: Map<String, Value>,
    pub comment: Option<String>,
    /// The decision is expected to be turned down.
    #[serde(default)]
    pub refused: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub name: String,
    #[serde(default)]
    pub payload: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub enum Wait {
    For(Duration),
    /// Until the next slot.
    Schedule,
}

impl TryFrom<String> for Wait {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "schedule" {
            return Ok(Self::Schedule);
        }
        let duration = FixedDuration::try_from(Template::new(&text));
        duration.map(|duration| Self::For(duration.0)).map_err(|fault| format!("{fault}, or `schedule`"))
    }
}

/// How a call can go wrong without an answer.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallFailure {
    Unreachable,
    NoAnswer,
    Timeout,
    Refused,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelReply {
    pub node: Option<String>,
    pub times: Option<NonZeroU16>,
    pub fails: Option<CallFailure>,
    pub sees: Vec<String>,
    pub never_sees: Vec<String>,
    /// Text, or the keys that it fills.
    pub answer: Value,
    pub calls: Vec<ModelToolCall>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelToolCall {
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolReply {
    pub node: Option<String>,
    pub times: Option<NonZeroU16>,
    pub fails: Option<CallFailure>,
    pub name: Option<String>,
    pub arguments: Option<Value>,
    pub result: Value,
    pub error: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpReply {
    pub node: Option<String>,
    pub times: Option<NonZeroU16>,
    pub fails: Option<CallFailure>,
    pub method: Option<String>,
    pub url: Option<String>,
    pub json: Option<Value>,
    /// The `urlencoded` or `body` that is sent.
    pub sent: Option<String>,
    pub status: Option<u16>,
    pub body: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BotMessage {
    #[serde(default)]
    pub text: String,
    /// Their names.
    pub files: Option<Vec<String>>,
    pub to: Option<Destination>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpenTask {
    pub node: Option<String>,
    pub title: Option<String>,
    pub instructions: Option<String>,
    pub roles: Option<Vec<String>>,
    pub priority: Option<Priority>,
    pub quorum: Option<u32>,
    pub outcomes: Option<Vec<String>>,
    pub form: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedEnd {
    pub status: Option<RunStatus>,
    pub path: Option<Vec<String>>,
    pub state: Option<Value>,
    #[serde(deserialize_with = "even_null")]
    pub output: Option<Value>,
    pub error: Option<String>,
    pub replies: Option<Vec<String>>,
    pub open_tasks: Option<usize>,
    pub open_tickets: Option<usize>,
    pub runs: Option<usize>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl TestFile {
    pub fn read(document: &mut Document) -> Result<Self, Diagnostics> {
        let tests = document.value_mut().get_mut("tests").and_then(Value::as_array_mut).into_iter().flatten();
        for step in tests.filter_map(|test| test.get_mut("steps")?.as_array_mut()).flatten() {
            for (name, field) in SHORT_FORMS {
                if let Some(short) = step.get_mut(name).filter(|value| !value.is_object()) {
                    *short = json!({ field: baton_text::plain(short) });
                }
            }
            let is_own_call = |kind: &&str| !matches!(*kind, "tool" | "http" | "wait") && step[*kind].is_object();
            if let Some(kind) = node_types().iter().copied().find(is_own_call) {
                step[kind]["kind"] = kind.into();
                *step = json!({ "call": step[kind].take() });
            }
        }
        let file: Self = document.deserialize("")?;
        let mut faults = Diagnostics::default();
        for (index, test) in file.tests.iter().enumerate() {
            if !test.steps.first().is_some_and(TestStep::is_action) {
                let message = "a test begins by making something happen, as `user`, `command` and `start` do";
                faults.push(document.error(&format!("/tests/{index}/steps"), message));
            }
        }
        if file.tests.is_empty() {
            faults.push(document.error("/tests", "there are no tests here"));
        }
        if faults.is_empty() { Ok(file) } else { Err(faults) }
    }
}
