use baton_expr::Expression;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::pipeline::{Behaviour, Fault, Next, NodeResult, Outliner, Visit, evaluate_all};

/// Evaluates expressions, all of which read the state as it was on entry.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Script {
    script: Expressions,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Expressions {
    /// Gives the trigger to leave by. Default: `done`.
    trigger: Option<Expression>,
    /// The new value of each key.
    #[serde(default)]
    updates: IndexMap<String, Expression>,
}

impl Behaviour for Script {
    fn outline(&self, outliner: &mut Outliner) {
        self.script.outline(outliner);
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        self.script.run(visit)
    }
}

impl Expressions {
    pub(super) fn outline(&self, outliner: &mut Outliner) {
        outliner.expression(&["script", "trigger"], &self.trigger);
        outliner.expressions(&["script", "updates"], &self.updates);
        self.updates.keys().for_each(|key| outliner.writes(&["script", "updates", key], key));
        match &self.trigger {
            Some(trigger) => {
                trigger.literal_results().iter().for_each(|it| outliner.trigger(&["script", "trigger"], it))
            }
            None => outliner.trigger(&[], "done"),
        }
    }

    pub(super) fn run(&self, visit: &mut Visit) -> NodeResult {
        let next = match self.trigger.as_ref().map(|trigger| trigger.evaluate(visit)).transpose()? {
            Some(Value::String(trigger)) => Next::Leave(trigger),
            Some(other) => return Err(Fault(format!("the trigger must be text, not {other}"))),
            None => Next::done(),
        };
        let updates = evaluate_all(&self.updates, visit)?;
        for (expression, value) in self.updates.values().zip(updates.values()) {
            // The author's own string, as opposed to one that was read or put together.
            if let Some(text) = value.as_str().filter(|text| expression.literal_results().iter().any(|it| it == text)) {
                visit.note_markdown(&text.into());
            }
        }
        visit.write_all(updates)?;
        Ok(next)
    }
}
