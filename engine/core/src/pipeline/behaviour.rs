//! What every node type has to work with, and must provide.
//!
//! A node is pure. It reads and writes the run through a [`Visit`], and says what should happen [`Next`];
//! if that means waiting, the machine later resumes it with a [`Wake`].

use std::ops::Range;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Card, Fault, Next, NodeEdit, NodeResult, Outliner, Visit, Wake};
use crate::{
    call::{Failure, Services},
    run_status::RunStatus,
};

pub trait Behaviour: std::fmt::Debug + Send + Sync {
    /// Declares what the node reads, writes and names, and what is wrong with its fields.
    fn outline(&self, outliner: &mut Outliner);

    fn enter(&self, visit: &mut Visit) -> NodeResult;

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        wake.unhandled(visit)
    }

    /// Makes the call that [`Visit::call`] has ordered. What it gives comes back as `Answer::Node`.
    fn perform(_arguments: Value, _services: &dyn Services) -> impl Future<Output = Result<Value, Failure>> + Send
    where
        Self: Sized,
    {
        async { Err(Failure::permanent("a node of this type makes no call of its own")) }
    }

    /// The places of the branches that it will read when a child has `ended` so, or else when it is retried.
    fn reads_branches(&self, _note: &Value, _ended: Option<RunStatus>) -> Range<usize> {
        0..0
    }

    /// The wording and quorum of its open task, were the form to hold `edited`. `None` keeps them.
    fn reword(&self, _visit: &Visit, _edited: &Map<String, Value>) -> Result<Option<Card>, Fault> {
        Ok(None)
    }

    /// How a run goes on that was here before `edit`, and is being upgraded. What the node remembered is still there.
    /// It sends nothing, and may be asked only to see whether it would work. The fault says why it cannot.
    fn upgrade(&self, visit: &mut Visit, edit: &NodeEdit) -> NodeResult {
        // A retry enters the node afresh.
        match edit.changes("") && !visit.is_retry {
            true => Err(Fault("the step has changed, and is half done".into())),
            false => Ok(Next::Stay),
        }
    }

    /// The inputs of the child at `slot` that follow from patched keys. A retry gives the child these, and no others.
    fn patched_inputs(&self, _visit: &mut Visit, _slot: usize) -> Vec<String> {
        Vec::new()
    }
}

/// A behaviour with its own YAML fields.
pub(crate) trait NodeType: Behaviour + DeserializeOwned + JsonSchema + 'static {}

impl<T: Behaviour + DeserializeOwned + JsonSchema + 'static> NodeType for T {}

pub(crate) trait NodeTypeVisitor {
    fn visit<T: NodeType>(&mut self, kind: &'static str);
}
