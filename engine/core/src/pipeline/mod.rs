//! A pipeline as its author wrote it: state, triggers and nodes.

mod agent;
mod behaviour;
mod branches;
mod budget;
mod catalog;
mod duration;
mod edits;
mod input;
mod next;
mod node;
mod outline;
mod required;
mod reserved;
mod state_values;
mod step;
mod trigger;
mod view;
mod visit;

use std::sync::OnceLock;

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::{
    agent::{Agent, ToolGrant},
    behaviour::{NodeType, NodeTypeVisitor},
    budget::Work,
    duration::DurationTemplate,
    next::{Card, ChildEnd, ChildOrder, Next, Notice, Question, Sleep, TaskOrder, Verdict, Wake},
    outline::ChildUse,
    state_values::{admit, fit_to_store},
    trigger::MessageTrigger,
    view::{Overlay, RunContext, View},
    visit::{Outgoing, evaluate_all, items, sendable},
};
pub use self::{
    behaviour::Behaviour,
    branches::{BranchPart, Branches},
    catalog::{Bundle, Catalog},
    duration::FixedDuration,
    edits::{Edit, NodeEdit, Renames},
    input::{Beginning, Cause, RunInput, Words},
    next::{CallOrder, EventFilter, Fault, NodeResult},
    node::{Node, NodeHeader},
    outline::{ActionUse, ModelUse, Outline, Outliner, Path},
    reserved::{JoinedRequest, RESERVED_KEYS, Reserved, is_reserved},
    step::Step,
    trigger::{ButtonTrigger, CommandTrigger, JoinTrigger, ScheduleTrigger, Trigger, WebhookTrigger},
    visit::Visit,
};
use crate::field::{Input, Key};

/// The target that ends a run.
pub const END: &str = "END";

/// A pipeline's file, as it is stored with the runs that use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The file's name, whose stem is the pipeline's default name.
    pub file: String,
    pub text: String,
}

/// Everything in a pipeline's file but `nodes`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    /// The name by which the API and other pipelines start it. Default: the file's stem.
    pub name: Option<String>,
    /// The number that `subprocess.version` asks for. Default: 1.
    pub version: Option<u32>,
    pub description: Option<String>,
    /// What starts a run. With none, only the API, the inbox or a parent does.
    pub triggers: Vec<Trigger>,
    /// The keys that nodes write.
    pub state: IndexMap<String, Key>,
    /// The keys that a person fills in.
    pub inputs: IndexMap<String, Input>,
    pub agents: IndexMap<String, Agent>,
    /// The first node. May be left out when one node has `type: initial`.
    pub entry_point: Option<String>,
    /// A node that runs once however the run ends.
    pub finally: Option<String>,
    /// The most steps between two waits for a person, event or timer. Default: 1,000.
    pub max_steps: Option<u32>,
    #[serde(skip)]
    defaults: OnceLock<Map<String, Value>>,
}

impl Header {
    /// A key's declaration, under `state` or `inputs`.
    pub fn key(&self, name: &str) -> Option<&Key> {
        self.state.get(name).or_else(|| self.inputs.get(name).map(|input| &input.key))
    }

    pub fn keys(&self) -> impl Iterator<Item = (&String, &Key)> {
        self.state.iter().chain(self.inputs.iter().map(|(name, input)| (name, &input.key)))
    }

    /// The state with which a run begins: each key that has a default.
    pub fn defaults(&self) -> &Map<String, Value> {
        let default = |(name, key): (&String, &Key)| Some((name.clone(), key.kind.admit(key.default.clone()?).ok()?));
        self.defaults.get_or_init(|| self.keys().filter_map(default).collect())
    }
}

#[derive(Debug)]
pub struct Pipeline {
    pub name: String,
    pub version: u32,
    pub header: Header,
    pub nodes: IndexMap<String, Node>,
    pub source: Source,
    /// What each node does, as a value, once the pipeline has been compared with another.
    written: OnceLock<IndexMap<String, Value>>,
}

impl Pipeline {
    /// Fills in the defaults. Whether the result makes sense is for the checker to say.
    pub(crate) fn assemble(source: Source, header: Header, nodes: impl IntoIterator<Item = Node>) -> Self {
        let stem = std::path::Path::new(&source.file).file_stem().unwrap_or_default().to_string_lossy();
        Self {
            name: header.name.clone().unwrap_or_else(|| stem.into_owned()),
            version: header.version.unwrap_or(1),
            nodes: nodes.into_iter().map(|node| (node.header.name.clone(), node)).collect(),
            header,
            source,
            written: OnceLock::new(),
        }
    }

    pub fn entry(&self) -> Option<&str> {
        let initial = || self.nodes.values().find(|node| node.kind == "initial").map(|node| &*node.header.name);
        self.header.entry_point.as_deref().or_else(initial)
    }

    pub fn max_steps(&self) -> u32 {
        self.header.max_steps.unwrap_or(1_000)
    }

    /// Whether some way leads from the entry point to `node` without passing `avoided`.
    pub(crate) fn reaches_avoiding(&self, node: &str, avoided: &str) -> bool {
        self.reachable(self.entry(), Some(avoided)).contains(node)
    }

    /// The nodes to which some way leads from `starts`, those included, without passing `avoided`.
    pub(crate) fn reachable<'a>(
        &'a self,
        starts: impl IntoIterator<Item = &'a str>,
        avoided: Option<&str>,
    ) -> IndexSet<&'a str> {
        let is_passed = |name: &&str| self.nodes.contains_key(*name) && Some(*name) != avoided;
        crate::graph::reachable(starts.into_iter().filter(is_passed), |name| {
            self.nodes[*name].targets().filter(is_passed)
        })
    }

    pub fn children(&self) -> impl Iterator<Item = &ChildUse> {
        self.nodes.values().flat_map(|node| &node.outline.children)
    }
}
