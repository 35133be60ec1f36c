use std::{collections::HashSet, ops::Range};

use baton_expr::Expression;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::subprocess::{ChildCall, FAILED_CHILD, reads_any};
use crate::{
    limits,
    pipeline::{
        Behaviour, BranchPart, Branches, ChildEnd, ChildOrder, Fault, Next, NodeEdit, NodeResult, Outliner, Overlay,
        Visit, Wake, evaluate_all, fit_to_store, items,
    },
    run_status::RunStatus,
};

const DEFAULT_CONCURRENCY: usize = 16;
/// Items are read this many at a time.
const PAGE: usize = 32;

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

/// The node's note. The items and results are in its [`Branches`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    tally: Tally,
    /// The places that an earlier try has done.
    done: Vec<Range<usize>>,
    /// The places of the items that a patch has changed before a retry.
    changed: Vec<usize>,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    count: usize,
    /// The first place that no child has been ordered for.
    started: usize,
    ended: usize,
    /// About how much the results weigh so far.
    bytes: usize,
    began: Option<DateTime<Utc>>,
    deadline: Option<DateTime<Utc>>,
}

impl Progress {
    fn unstarted(&self) -> impl Iterator<Item = usize> {
        (self.tally.started..self.tally.count).filter(|slot| !self.done.iter().any(|done| done.contains(slot)))
    }
}

#[derive(Default)]
struct Lists {
    items: Vec<Value>,
    results: Vec<Value>,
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

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let earlier = if visit.is_retry { self.earlier_try(visit)? } else { Lists::default() };
        let (Lists { items, results }, changed) = self.lists(visit, earlier)?;
        let finished: Vec<_> = (0..results.len()).filter(|slot| is_completed(&results[*slot])).collect();
        let tally = Tally {
            count: results.len(),
            started: 0,
            ended: finished.len(),
            bytes: finished.iter().filter_map(|slot| limits::weigh(&results[*slot], limits::VALUE_DEPTH)).sum(),
            began: Some(visit.context.now),
            deadline: visit.deadline()?,
        };
        let done = finished.chunk_by(|slot, next| slot + 1 == *next).map(|run| run[0]..run[0] + run.len()).collect();
        visit.branches.load(Branches::ALL, []);
        for (part, list) in [(BranchPart::Item, items), (BranchPart::Result, results)] {
            list.into_iter().enumerate().for_each(|(slot, value)| visit.branches.set(part, slot, value));
        }
        let room = self.max_concurrency.map_or(DEFAULT_CONCURRENCY, usize::from);
        self.advance(visit, Progress { tally, done, changed }, room)
    }

    fn reads_branches(&self, note: &Value, ended: Option<RunStatus>) -> Range<usize> {
        let progress = Progress::deserialize(note).unwrap_or_default();
        if ended != Some(RunStatus::Completed) || progress.tally.ended + 1 == progress.tally.count {
            return Branches::ALL;
        }
        let page = progress.unstarted().next().filter(|_| self.for_each.is_some()).map(|slot| slot - slot % PAGE);
        page.map_or(0..0, |first| first..first + PAGE)
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let mut progress: Progress = visit.recall()?;
        let Wake::ChildEnded(child) = wake else {
            if matches!(wake, Wake::Deadline) {
                self.show_results_so_far(visit, progress.tally.count);
            }
            return wake.unhandled(visit);
        };
        let tally = &mut progress.tally;
        let call = self.call(child.slot)?;
        let refusal = call.refusal(&child);
        let outputs = if refusal.is_none() { evaluate_all(&call.outputs, child.scope)? } else { Map::new() };
        let ChildEnd { slot, status, output, error, .. } = child;
        let result =
            json!({ "name": call.name, "status": status, "output": output, "outputs": outputs, "error": error });
        tally.ended += 1;
        tally.bytes = tally.bytes.saturating_add(limits::weigh(&result, limits::VALUE_DEPTH).unwrap_or(usize::MAX));
        if tally.bytes > limits::STATE_BYTES {
            return Err(Fault(format!(
                "the children's results are too deep, or larger than {} MiB",
                limits::STATE_BYTES >> 20
            )));
        }
        visit.branches.set(BranchPart::Result, slot, result);
        if let Some(refusal) = refusal {
            self.show_results_so_far(visit, tally.count);
            return refusal;
        }
        self.advance(visit, progress, 1)
    }

    fn upgrade(&self, visit: &mut Visit, edit: &NodeEdit) -> NodeResult {
        let calls = (0..=self.branches.len()).map(|slot| format!("/branches/{slot}")).chain(["/subprocess".into()]);
        let changes = |field: &str| calls.clone().any(|call| edit.changes(&format!("{call}/{field}")));
        if changes("name") || changes("inputs") {
            return Err(Fault("its children have begun, and it now starts others or gives them other inputs".into()));
        }
        if changes("outputs") && visit.recall::<Progress>()?.tally.ended > 0 {
            return Err(Fault("`outputs` has changed, and some children have given theirs already".into()));
        }
        Ok(Next::Stay)
    }

    fn patched_inputs(&self, visit: &mut Visit, slot: usize) -> Vec<String> {
        let is_changed = visit.note()["changed"].as_array().is_some_and(|slots| slots.contains(&slot.into()));
        let keys: Vec<_> = visit.patched.iter().chain(self.r#as.iter().filter(|_| is_changed)).cloned().collect();
        self.call(slot).map(|call| call.inputs_that_read(&keys)).unwrap_or_default()
    }
}

fn is_completed(result: &Value) -> bool {
    result["status"] == RunStatus::Completed.as_str()
}

impl Parallel {
    /// What the try that failed has left: its branches, or else the results that it showed when a child failed.
    fn earlier_try(&self, visit: &mut Visit) -> Result<Lists, Fault> {
        let count = visit.recall::<Progress>()?.tally.count;
        let items = visit.branches.list(BranchPart::Item, if self.for_each.is_some() { count } else { 0 });
        let mut results = visit.branches.list(BranchPart::Result, count);
        let error = &visit.reserved.last_error;
        let child_failed = error["message"].as_str().is_some_and(|message| message.starts_with(FAILED_CHILD));
        if results.is_empty() && child_failed && error["node"] == visit.node.header.name {
            results = visit.reserved.parallel_tasks.as_array().cloned().unwrap_or_default();
        }
        Ok(Lists { items, results })
    }

    /// The node is being left, so the children that have not ended are cancelled, or never start.
    fn show_results_so_far(&self, visit: &mut Visit, count: usize) {
        let mut results = visit.branches.list(BranchPart::Result, count);
        for (slot, result) in results.iter_mut().enumerate().filter(|(_, result)| result.is_null()) {
            let name = self.call(slot).ok().map(|call| &call.name);
            *result =
                json!({ "name": name, "status": RunStatus::Cancelled, "output": null, "outputs": {}, "error": null });
        }
        visit.reserved.parallel_tasks = results.into();
    }

    fn call(&self, slot: usize) -> Result<&ChildCall, Fault> {
        self.subprocess.as_ref().or(self.branches.get(slot)).ok_or_else(|| Fault(format!("there is no branch {slot}")))
    }

    /// The items, and the results that an `earlier` try has got already; and the places of the items that have changed.
    fn lists(&self, visit: &Visit, earlier: Lists) -> Result<(Lists, Vec<usize>), Fault> {
        let Lists { items: old_items, mut results } = earlier;
        let mut items = match &self.for_each {
            Some(list) if old_items.is_empty() || reads_any(list, visit.patched) => items(list, visit)?,
            _ => old_items.clone(),
        };
        items.iter_mut().try_for_each(fit_to_store).map_err(|reason| format!("an item {reason}"))?;
        let count = items.len().max(self.branches.len());
        if count > limits::BRANCHES {
            return Err(Fault(format!("{count} branches are more than the limit of {}", limits::BRANCHES)));
        }
        // Children are known by their places, so in a shorter or longer list one could be taken for another.
        if !results.is_empty() && results.len() != count {
            let before = results.len();
            return Err(Fault(format!(
                "the list had {before} items and now has {count}; a retry needs each in its place"
            )));
        }
        results.iter_mut().filter(|result| !is_completed(result)).for_each(|result| *result = Value::Null);
        results.resize(count, Value::Null);
        let changed: Vec<_> = (0..old_items.len()).filter(|slot| items.get(*slot) != old_items.get(*slot)).collect();
        let replaced: HashSet<_> = changed.iter().map(|slot| old_items[*slot].to_string()).collect();
        for &slot in &changed {
            if items.get(slot).is_some_and(|item| replaced.contains(&item.to_string())) {
                return Err(Fault(format!(
                    "item {} has come from another place; a retry needs each in its place",
                    slot + 1
                )));
            }
            // 0.1.0 did not keep the items that were done.
            if !results[slot].is_null() && !old_items[slot].is_null() {
                return Err(Fault(format!("item {} is done already, so a retry cannot change it", slot + 1)));
            }
        }
        Ok((Lists { items, results }, changed))
    }

    /// Starts up to `room` more children, or joins when all have ended.
    fn advance(&self, visit: &mut Visit, mut progress: Progress, room: usize) -> NodeResult {
        let Tally { count, ended, began, deadline, .. } = progress.tally;
        let slots: Vec<_> = progress.unstarted().take(room).collect();
        progress.tally.started = slots.last().map_or(count, |last| last + 1);
        visit.remember(&progress)?;
        if ended == count {
            return self.join(visit, visit.branches.list(BranchPart::Result, count));
        }
        let order = |slot: usize| {
            let item = self.r#as.clone().map(|name| (name, visit.branches.get(BranchPart::Item, slot)));
            let order = self.call(slot)?.order(slot, &Overlay(&item.into_iter().collect(), visit));
            order.map(|order| ChildOrder { queued_at: began, ..order })
        };
        Ok(Next::Children(slots.into_iter().map(order).collect::<Result<_, _>>()?, deadline))
    }

    fn join(&self, visit: &mut Visit, results: Vec<Value>) -> NodeResult {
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
