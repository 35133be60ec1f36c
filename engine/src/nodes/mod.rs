//! The node types. Each file holds one type's fields, checks and behaviour.
//!
//! A node is pure. It reads and writes the run through a [`Visit`], and says what should happen [`Next`];
//! if that means waiting, the machine later resumes it with a [`Wake`].

mod ask;
mod blackboard;
mod code;
mod consult;
mod decision;
mod emit_event;
mod guardrail;
mod hitl;
mod http;
mod initial;
mod r#loop;
mod orders;
mod parallel;
mod prompt;
mod router;
mod script;
mod send;
mod subprocess;
mod terminal;
mod tool;
mod transform;
mod visit;
mod wait;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub(crate) use self::{
    blackboard::*,
    emit_event::{event_payload, valid_event_name},
    orders::*,
    visit::*,
};
pub use self::{
    orders::{Priority, RunStatus, TaskKind},
    visit::Step,
};
use crate::pipeline::Outliner;

/// A new node type is one new file, and one line here.
pub(crate) fn each_node_type(visitor: &mut impl NodeTypeVisitor) {
    visitor.visit::<initial::Initial>("initial");
    visitor.visit::<script::Script>("script");
    visitor.visit::<code::Code>("code");
    visitor.visit::<transform::Transform>("transform");
    visitor.visit::<router::Router>("router");
    visitor.visit::<decision::Decision>("decision");
    visitor.visit::<r#loop::Loop>("loop");
    visitor.visit::<prompt::Prompt>("prompt");
    visitor.visit::<tool::Tool>("tool");
    visitor.visit::<http::Http>("http");
    visitor.visit::<guardrail::Guardrail>("guardrail");
    visitor.visit::<send::Send>("send");
    visitor.visit::<ask::Ask>("ask");
    visitor.visit::<hitl::Hitl>("hitl");
    visitor.visit::<wait::Wait>("wait");
    visitor.visit::<emit_event::EmitEvent>("emit_event");
    visitor.visit::<subprocess::Subprocess>("subprocess");
    visitor.visit::<parallel::Parallel>("parallel");
    visitor.visit::<terminal::Terminal>("terminal");
}

pub(crate) trait Behaviour: std::fmt::Debug + Send + Sync {
    /// Declares what the node reads, writes and names, and what is wrong with its fields.
    fn outline(&self, outliner: &mut Outliner);

    fn enter(&self, visit: &mut Visit) -> Outcome;

    fn resume(&self, visit: &mut Visit, wake: Wake) -> Outcome {
        wake.unhandled(visit)
    }

    /// The wording and quorum of its open task, were the form to hold `edited`. `None` keeps them.
    fn reword(&self, _visit: &Visit, _edited: &Map<String, Value>) -> Result<Option<Card>, Fault> {
        Ok(None)
    }
}

/// A behaviour with its own YAML fields.
pub(crate) trait NodeType: Behaviour + DeserializeOwned + JsonSchema + 'static {}

impl<T: Behaviour + DeserializeOwned + JsonSchema + 'static> NodeType for T {}

pub(crate) trait NodeTypeVisitor {
    fn visit<T: NodeType>(&mut self, kind: &'static str);
}
