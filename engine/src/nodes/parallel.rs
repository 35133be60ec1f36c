use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Behaviour, ChildEnd, Fault, Next, Outcome, Overlay, Visit, Wake, evaluate_all, items, subprocess::ChildCall, weigh,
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

/// Kept as a note with two lists beside it, `items` and `results`. Those are changed in place, so that a child's
/// ending costs the same however many there are.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Tally {
    count: usize,
    started: usize,
    ended: usize,
    /// About how much the results weigh so far.
    bytes: usize,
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
        let tally = Tally { count, started: 0, ended: 0, bytes: 0, deadline: visit.deadline()? };
        visit.remember(&json!({ "items": items, "results": vec![Value::Null; count] }))?;
        self.advance(visit, tally, self.max_concurrency.map_or(DEFAULT_CONCURRENCY, usize::from))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> Outcome {
        let Wake::ChildEnded(child) = wake else { return wake.unhandled(visit) };
        let mut tally = Tally::deserialize(&visit.note()["tally"]).map_err(|error| error.to_string())?;
        let call = self.call(child.slot)?;
        let refusal = call.refusal(&child);
        let outputs = if refusal.is_none() { evaluate_all(&call.outputs, child.scope)? } else { Map::new() };
        let ChildEnd { slot, status, output, error, .. } = child;
        let result =
            json!({ "name": call.name, "status": status, "output": output, "outputs": outputs, "error": error });
        tally.ended += 1;
        tally.bytes = tally.bytes.saturating_add(weigh(&result, limits::VALUE_DEPTH).unwrap_or(usize::MAX));
        if tally.bytes > limits::STATE_BYTES {
            return Err(Fault(format!(
                "the children's results are too deep, or larger than {} MiB",
                limits::STATE_BYTES >> 20
            )));
        }
        visit.note()["results"].get_mut(slot).into_iter().zip([result]).for_each(|(place, result)| *place = result);
        match refusal {
            None => self.advance(visit, tally, 1),
            Some(refusal) => {
                visit.reserved.parallel_tasks = visit.note()["results"].take();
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
    fn advance(&self, visit: &mut Visit, tally: Tally, room: usize) -> Outcome {
        if tally.ended == tally.count {
            let results = visit.note()["results"].as_array_mut().map(std::mem::take).unwrap_or_default();
            return self.join(visit, results);
        }
        let slots = tally.started..tally.count.min(tally.started.saturating_add(room));
        visit.note()["tally"] = json!(Tally { started: slots.end, ..tally });
        let order = |slot: usize| {
            let item = self.r#as.clone().zip(visit.note()["items"].get_mut(slot).map(Value::take));
            self.call(slot)?.order(slot, &Overlay(&item.into_iter().collect(), visit))
        };
        Ok(Next::Children(slots.map(order).collect::<Result<_, _>>()?, tally.deadline))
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
