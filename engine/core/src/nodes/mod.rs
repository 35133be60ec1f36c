//! The node types. Each file holds one type's fields, and its [`Behaviour`](crate::pipeline::Behaviour).

mod action;
mod ask;
mod code;
mod decision;
mod emit_event;
mod files;
mod guardrail;
mod hitl;
mod http;
mod initial;
mod r#loop;
mod matching;
mod model_answer;
mod model_request;
mod parallel;
mod prompt;
mod router;
mod script;
mod search;
mod send;
mod subprocess;
mod terminal;
mod tool;
mod transform;
mod wait;

use std::pin::Pin;

use serde_json::Value;

pub use self::{
    emit_event::{event_payload, valid_event_name},
    matching::{field_at, fields},
};
use crate::{
    call::{Failure, NodeRequest, Services},
    pipeline::{NodeType, NodeTypeVisitor},
};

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
    visitor.visit::<search::SearchNode>("search");
    visitor.visit::<tool::Tool>("tool");
    visitor.visit::<http::Http>("http");
    visitor.visit::<guardrail::Guardrail>("guardrail");
    visitor.visit::<send::Send>("send");
    visitor.visit::<action::ActionNode>("action");
    visitor.visit::<ask::Ask>("ask");
    visitor.visit::<hitl::Hitl>("hitl");
    visitor.visit::<wait::Wait>("wait");
    visitor.visit::<emit_event::EmitEvent>("emit_event");
    visitor.visit::<subprocess::Subprocess>("subprocess");
    visitor.visit::<parallel::Parallel>("parallel");
    visitor.visit::<terminal::Terminal>("terminal");
}

/// Hands a call to the type of node that ordered it.
pub async fn perform(request: &NodeRequest, services: &dyn Services) -> Result<Value, Failure> {
    type Performing<'a> = Pin<Box<dyn Future<Output = Result<Value, Failure>> + Send + 'a>>;
    struct Finder<'a>(&'a NodeRequest, &'a dyn Services, Option<Performing<'a>>);

    impl NodeTypeVisitor for Finder<'_> {
        fn visit<T: NodeType>(&mut self, kind: &'static str) {
            if kind == self.0.kind {
                self.2 = Some(Box::pin(T::perform(self.0.arguments.clone(), self.1)));
            }
        }
    }

    let mut finder = Finder(request, services, None);
    each_node_type(&mut finder);
    finder.2.ok_or_else(|| Failure::permanent(format!("there is no node type `{}`", request.kind)))?.await
}
