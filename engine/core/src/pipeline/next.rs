//! What a node orders, and what it is woken with.

use std::time::Duration;

use baton_expr::{EvalError, Scope};
use baton_text::markdown::Markdown;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Visit;
use crate::{
    call::{Answer, Failure, FailureKind, Request},
    field::Field,
    limits,
    run_status::RunStatus,
    task::{Priority, RoleQuorum, TaskKind},
};

/// Why a node could not do its job. It leaves by the trigger `error`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault(pub String);

impl From<EvalError> for Fault {
    fn from(error: EvalError) -> Self {
        Self(error.to_string())
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self(message)
    }
}

pub type NodeResult = Result<Next, Fault>;

#[expect(clippy::large_enum_variant, reason = "it is returned and matched at once, never stored")]
pub enum Next {
    /// Leave by this trigger.
    Leave(String),
    /// Leave by the node's timeout trigger, for this reason.
    TimedOut(String),
    /// Go to this node, or `END`, whatever the transitions say.
    Goto(String),
    /// End the run, with this output in place of `result`.
    End(RunStatus, Option<Value>),
    /// Wakes with `Answered`, `Failed` or `Skipped`.
    Call(CallOrder),
    /// Sends the question. Wakes with `Message` or `Deadline`.
    Ask(Question),
    /// Wakes with `Decided` or `Deadline`.
    OpenTask(Box<TaskOrder>),
    /// Wakes with `Event`, `Message`, `Patched` or `Deadline`.
    Sleep(Sleep),
    /// Starts these, and wakes with `ChildEnded` for each, or `Deadline`. Leaving the node cancels those still active.
    Children(Vec<ChildOrder>, Option<DateTime<Utc>>),
    /// Keep waiting as before.
    Stay,
}

impl Next {
    pub fn done() -> Self {
        Self::Leave("done".into())
    }
}

pub enum Wake<'a> {
    Answered(Answer),
    /// The call failed, and its retries are used up.
    Failed(Failure),
    /// An admin chose to carry on without knowing the call's outcome.
    Skipped,
    /// The user's message, which is `input` already.
    Message(String),
    Decided(Verdict),
    Event(Value),
    Patched,
    ChildEnded(ChildEnd<'a>),
    Deadline,
}

impl Wake<'_> {
    /// What a wake means to a node that has no use of its own for it.
    pub fn unhandled(self, visit: &Visit) -> NodeResult {
        match self {
            Self::Failed(Failure { message, kind: FailureKind::TimedOut }) => Ok(Next::TimedOut(message)),
            Self::Failed(failure) => Err(Fault(failure.message)),
            Self::Skipped => Ok(Next::done()),
            Self::Deadline => Ok(Next::TimedOut(format!("`{}` waited until its deadline", visit.node.header.name))),
            _ => Ok(Next::Stay),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallOrder {
    pub request: Request,
    /// Whether making it twice does no harm.
    pub repeatable: bool,
    /// For one try.
    pub timeout: Duration,
    /// Where it goes, for the admin who must judge an unknown outcome. No secrets.
    pub summary: String,
}

impl CallOrder {
    /// The call, with its body or arguments as they are sent.
    pub fn describe(&self) -> Markdown {
        let target = Markdown::from("`").literal(&self.summary).markdown("`");
        let body = match &self.request {
            Request::Http(request) => {
                request.json.as_ref().map(Value::to_string).or(request.body.clone().map(|it| it.text))
            }
            Request::Tool(request) => Some(Value::from(request.arguments.clone()).to_string()),
            _ => None,
        };
        let Some(body) = body else { return target };
        let shown = &body[..body.floor_char_boundary(limits::MESSAGE_BYTES)];
        let call = target.markdown(" with\n\n```\n").literal(shown).markdown("\n```");
        match body.len() - shown.len() {
            0 => call,
            more => call.markdown(&format!("\n\nIt goes on for {more} more bytes, which are not shown.")),
        }
    }
}

pub struct Question {
    pub text: Markdown,
    pub options: Vec<String>,
    pub deadline: Option<DateTime<Utc>>,
}

pub struct Sleep {
    pub deadline: Option<DateTime<Utc>>,
    pub event: Option<EventFilter>,
    pub wakes_on_messages: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventFilter {
    pub name: String,
    /// What the payload must hold.
    pub matching: Map<String, Value>,
}

/// The parts of a task that follow from its form.
#[derive(Default)]
pub struct Card {
    pub title: String,
    pub instructions: Markdown,
    pub priority: Priority,
    pub quorum: u32,
    pub role_quorum: RoleQuorum,
}

pub struct TaskOrder {
    pub kind: TaskKind,
    pub card: Card,
    pub roles: Vec<String>,
    pub outcomes: Vec<String>,
    pub form: Vec<Field>,
    pub forms: std::collections::BTreeMap<String, Vec<Field>>,
    pub allow_self: bool,
    pub excluded: Vec<String>,
    pub remind: Option<Duration>,
    pub escalation: Option<(Duration, Vec<String>)>,
    pub deadline: Option<DateTime<Utc>>,
    pub notice: Notice,
}

impl TaskOrder {
    /// For one person of `roles` to approve or reject, whenever they get to it.
    pub fn new(kind: TaskKind, roles: Vec<String>, title: String, instructions: Markdown) -> Self {
        Self {
            kind,
            card: Card { title, instructions, quorum: 1, ..Card::default() },
            roles,
            outcomes: vec!["approve".into(), "reject".into()],
            form: Vec::new(),
            forms: Default::default(),
            allow_self: false,
            excluded: Vec::new(),
            remind: None,
            escalation: None,
            deadline: None,
            notice: Notice::Usual,
        }
    }
}

/// What the user is told when a task opens.
pub enum Notice {
    Usual,
    Text(Markdown),
    Nothing,
}

pub struct Verdict {
    pub outcome: String,
    /// Every field of the form, as decided.
    pub fields: Map<String, Value>,
}

pub struct ChildOrder {
    /// Comes back in [`ChildEnd`], to tell children apart.
    pub slot: usize,
    pub name: String,
    pub version: Option<u32>,
    /// Since when it has waited for its turn.
    pub queued_at: Option<DateTime<Utc>>,
    pub inputs: Map<String, Value>,
}

pub struct ChildEnd<'a> {
    pub slot: usize,
    pub status: RunStatus,
    pub output: Value,
    pub error: Option<String>,
    /// The child's final state.
    pub scope: &'a (dyn Scope + Sync),
}
