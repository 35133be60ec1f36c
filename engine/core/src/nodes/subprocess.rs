use baton_expr::{Expression, Scope};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    pipeline::{
        Behaviour, ChildEnd, ChildOrder, ChildUse, Fault, Next, NodeEdit, NodeResult, Outliner, Visit, Wake,
        evaluate_all,
    },
    run_status::RunStatus,
};

/// How the error of a parent whose child did not complete begins.
pub(super) const FAILED_CHILD: &str = "the child";

/// Runs another pipeline as a durable child, in the same conversation.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Subprocess {
    subprocess: ChildCall,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChildCall {
    pub name: String,
    /// Default: the highest that was being served when this run began.
    version: Option<u32>,
    /// The child's keys, each with an expression over this run's state.
    #[serde(default)]
    inputs: IndexMap<String, Expression>,
    /// This run's keys, each with an expression over the child's final state.
    #[serde(default)]
    pub outputs: IndexMap<String, Expression>,
}

impl Behaviour for Subprocess {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.outline.takes_timeout = true;
        self.subprocess.outline(outliner, &["subprocess"]);
        outliner.trigger(&[], "done");
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        Ok(Next::Children(vec![self.subprocess.order(0, visit)?], visit.deadline()?))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let Wake::ChildEnded(child) = wake else { return wake.unhandled(visit) };
        if let Some(refusal) = self.subprocess.refusal(&child) {
            return refusal;
        }
        visit.write_all(evaluate_all(&self.subprocess.outputs, child.scope)?)?;
        visit.give(None, child.output)?;
        Ok(Next::done())
    }

    fn upgrade(&self, _: &mut Visit, edit: &NodeEdit) -> NodeResult {
        match edit.changes("/subprocess/name") || edit.changes("/subprocess/inputs") {
            true => Err(Fault("its child has begun, and it now starts another or gives it other inputs".into())),
            false => Ok(Next::Stay),
        }
    }

    fn patched_inputs(&self, visit: &mut Visit, _: usize) -> Vec<String> {
        self.subprocess.inputs_that_read(visit.patched)
    }
}

pub(super) fn reads_any(expression: &Expression, keys: &[String]) -> bool {
    expression.reads().iter().any(|read| keys.contains(&read.name))
}

impl ChildCall {
    pub(super) fn outline(&self, outliner: &mut Outliner, path: &[&str]) {
        let under = |field: &str, key: &str| Outliner::path(&[path, &[field, key]].concat());
        outliner.expressions(&[path, &["inputs"]].concat(), &self.inputs);
        outliner.outline.writes.extend(self.outputs.keys().map(|key| (under("outputs", key), key.clone())));
        outliner.outline.children.push(ChildUse {
            path: Outliner::path(&[path, &["name"]].concat()),
            name: self.name.clone(),
            version: self.version,
            optional: false,
            inputs: self.inputs.keys().map(|key| (under("inputs", key), key.clone())).collect(),
            outputs: self.outputs.iter().map(|(key, value)| (under("outputs", key), value.clone())).collect(),
        });
    }

    pub(super) fn order(&self, slot: usize, scope: &dyn Scope) -> Result<ChildOrder, Fault> {
        Ok(ChildOrder {
            queued_at: None,
            slot,
            name: self.name.clone(),
            version: self.version,
            inputs: evaluate_all(&self.inputs, scope)?,
        })
    }

    pub(super) fn inputs_that_read(&self, keys: &[String]) -> Vec<String> {
        self.inputs.iter().filter(|(_, input)| reads_any(input, keys)).map(|(name, _)| name.clone()).collect()
    }

    /// How the parent leaves, if the child did not complete.
    pub(super) fn refusal(&self, child: &ChildEnd) -> Option<NodeResult> {
        match (child.status, &child.error) {
            (RunStatus::Completed, _) => None,
            (RunStatus::Rejected, _) => Some(Ok(Next::Leave("reject".into()))),
            (RunStatus::Failed, Some(error)) => {
                Some(Err(Fault(format!("{FAILED_CHILD} `{}` failed: {error}", self.name))))
            }
            (status, _) => Some(Err(Fault(format!("{FAILED_CHILD} `{}` ended as {status}", self.name)))),
        }
    }
}
