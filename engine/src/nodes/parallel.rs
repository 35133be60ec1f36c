use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Behaviour, ChildEnd, Fault, Next, Outcome, Overlay, Visit, Wake, evaluate_all, items, subprocess::ChildCall,
};
use crate::{expression::Expression, limits, pipeline::Outliner};

const DEFAULT_CONCURRENCY: usize = 16;

/// Runs children side by side, and joins them. The first that is rejected or fails cancels the rest.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Parallel {
    /// The children, each written as a `subprocess` is.
    #[serde(default)]
    branches: Vec<ChildCall>,
    /// Runs `subprocess` once for each item of this list.
    for_each: Option<Expression>,
    /// The name by which the child's `inputs` read the item.
    r#as: Option<String>,
    /// Each of its `outputs` gets a list, in the order of the items.
    subprocess: Option<ChildCall>,
    /// The most children that are active at once. Default: 16.
    max_concurrency: Option<std::num::NonZeroUsize>,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    items: Vec<Value>,
    started: usize,
    /// One for each child: `nil` until it ends.
    results: Vec<Value>,
    deadline: Option<DateTime<Utc>>,
}

impl Behaviour for Parallel {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.outline.takes_timeout = true;
        for (index, branch) in self.branches.iter().enumerate() {
            branch.outline(outliner, &["branches", &index.to_string()]);
        }
        outliner.expression(&["for_each"], &self.for_each);
        outliner.outline.locals.extend(self.r#as.clone());
        self.subprocess.iter().for_each(|call| call.outline(outliner, &["subprocess"]));
        outliner.trigger(&[], "done");
        let each = [self.for_each.is_some(), self.r#as.is_some(), self.subprocess.is_some()];
        if each != [self.branches.is_empty(); 3] {
            outliner.fault(&[], "`parallel` needs either `branches`, or all of `for_each`, `as` and `subprocess`");
        }
    }

    fn enter(&self, visit: &mut Visit) -> Outcome {
        let items = self.for_each.as_ref().map(|for_each| items(for_each, visit)).transpose()?.unwrap_or_default();
        let count = items.len().max(self.branches.len());
        if count > limits::BRANCHES {
            return Err(Fault(format!("{count} branches are more than the limit of {}", limits::BRANCHES)));
        }
        let progress = Progress { items, started: 0, results: vec![Value::Null; count], deadline: visit.deadline()? };
        self.advance(visit, progress, self.max_concurrency.map_or(DEFAULT_CONCURRENCY, usize::from))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> Outcome {
        let Wake::ChildEnded(child) = wake else { return wake.unhandled(visit) };
        let mut progress: Progress = visit.recall()?;
        let call = self.call(child.slot)?;
        let refusal = call.refusal(&child);
        let outputs = if refusal.is_none() { evaluate_all(&call.outputs, child.scope)? } else { Map::new() };
        let ChildEnd { slot, status, output, error, .. } = child;
        if let Some(result) = progress.results.get_mut(slot) {
            *result =
                json!({ "name": call.name, "status": status, "output": output, "outputs": outputs, "error": error });
        }
        match refusal {
            None => self.advance(visit, progress, 1),
            Some(refusal) => {
                visit.reserved.parallel_tasks = progress.results.into();
                refusal
            }
        }
    }
}

impl Parallel {
    fn call(&self, slot: usize) -> Result<&ChildCall, Fault> {
        self.subprocess.as_ref().or(self.branches.get(slot)).ok_or_else(|| Fault(format!("there is no branch {slot}")))
    }

    /// Starts up to `room` more children, or joins when all have ended.
    fn advance(&self, visit: &mut Visit, mut progress: Progress, room: usize) -> Outcome {
        if !progress.results.iter().any(Value::is_null) {
            return self.join(visit, progress.results);
        }
        let slots = progress.started..progress.results.len().min(progress.started.saturating_add(room));
        progress.started = slots.end;
        let order = |slot: usize| {
            let item = self.r#as.clone().zip(progress.items.get_mut(slot).map(Value::take));
            self.call(slot)?.order(slot, &Overlay(&item.into_iter().collect(), visit))
        };
        let orders = slots.map(order).collect::<Result<_, _>>()?;
        visit.remember(&progress)?;
        Ok(Next::Children(orders, progress.deadline))
    }

    fn join(&self, visit: &mut Visit, results: Vec<Value>) -> Outcome {
        let updates: IndexMap<String, Value> = match &self.subprocess {
            Some(call) => {
                let gather = |key: &String| results.iter().map(|result| result["outputs"][key].clone()).collect();
                call.outputs.keys().map(|key| (key.clone(), gather(key))).collect()
            }
            None => results.iter().filter_map(|result| result["outputs"].as_object().cloned()).flatten().collect(),
        };
        visit.write_all(updates)?;
        visit.give(None, results.iter().map(|result| result["output"].clone()).collect())?;
        visit.reserved.parallel_tasks = results.into();
        Ok(Next::done())
    }
}
