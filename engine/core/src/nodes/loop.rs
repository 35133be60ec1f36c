use baton_expr::Expression;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pipeline::{Behaviour, Fault, Next, NodeEdit, NodeResult, Outliner, Visit, items};

/// Goes to `body`, which leads back here, until it is done; then leaves by `transition`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Loop {
    /// Goes round while this holds.
    r#while: Option<Expression>,
    /// Goes round once for each item of this list, as it was on first entry.
    for_each: Option<Expression>,
    /// The key that gets the item.
    r#as: Option<String>,
    body: String,
    /// Needing more rounds than this is an `error`. Default: 100.
    max_iterations: Option<u32>,
}

/// The node's note. It is changed in place, so that a round costs the same however many items there are.
#[derive(Serialize)]
struct Progress {
    rounds: u32,
    /// The items still to come, last first.
    remaining: Vec<Value>,
}

impl Behaviour for Loop {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.expression(&["while"], &self.r#while);
        outliner.expression(&["for_each"], &self.for_each);
        self.r#as.iter().for_each(|key| outliner.writes(&["as"], key));
        outliner.target(&["body"], &self.body, Some("body"));
        outliner.trigger(&[], "done");
        if self.r#while.is_some() == self.for_each.is_some() {
            outliner.fault(&[], "a loop needs either `while` or `for_each`");
        } else if self.for_each.is_some() != self.r#as.is_some() {
            outliner.fault(&[], "`for_each` and `as` go together");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        visit.forget_inner_loops();
        let mut rounds = visit.note()["rounds"].as_u64().unwrap_or_default();
        if rounds == 0 || self.begins_again(visit) {
            let items = self.for_each.as_ref().map(|for_each| items(for_each, visit)).transpose()?.unwrap_or_default();
            visit.remember(&Progress { rounds: 0, remaining: items.into_iter().rev().collect() })?;
            rounds = 0;
        }
        if visit.is_retry {
            // A loop that ran out of rounds gets new ones, for the items that are left.
            rounds = 0;
        }
        let item = visit.note()["remaining"].as_array().and_then(|remaining| remaining.last()).cloned();
        if !self.r#while.as_ref().map_or(Ok(item.is_some()), |condition| condition.holds(visit))? {
            return Ok(Next::done());
        }
        let most = self.max_iterations.unwrap_or(100);
        if rounds >= most.into() {
            return Err(Fault(format!("the loop is not done after its `max_iterations` of {most}")));
        }
        if let (Some(key), Some(item)) = (&self.r#as, item) {
            visit.write(key, item)?;
        }
        let progress = visit.note();
        progress["rounds"] = (rounds + 1).into();
        progress["remaining"].as_array_mut().and_then(Vec::pop);
        Ok(Next::Goto(self.body.clone()))
    }

    fn upgrade(&self, _: &mut Visit, edit: &NodeEdit) -> NodeResult {
        if edit.changes("/as") { Err(Fault("the loop's `as` has changed".into())) } else { Ok(Next::Stay) }
    }
}

impl Loop {
    /// Whether the body left early last time, and the run has come back from outside it. A body that can be
    /// entered without the loop, as in draft, review, loop, has no outside to come from.
    fn begins_again(&self, visit: &Visit) -> bool {
        let is_outside = |node: &str| visit.context.pipeline.reaches_avoiding(node, &visit.node.header.name);
        is_outside(visit.came_from) && !is_outside(&self.body)
    }
}
