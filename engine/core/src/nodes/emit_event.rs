use baton_expr::{Expression, Template};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    limits,
    pipeline::{Behaviour, Fault, Next, NodeResult, Outliner, Visit, evaluate_all, fit_to_store},
};

const RECORDED_CHARACTERS: usize = 500;

/// Broadcasts an event, which wakes waits and starts the pipelines that it triggers.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EmitEvent {
    emit_event: Event,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Event {
    name: Template,
    #[serde(default)]
    payload: IndexMap<String, Expression>,
}

impl Behaviour for EmitEvent {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.template(&["emit_event", "name"], &self.emit_event.name);
        outliner.expressions(&["emit_event", "payload"], &self.emit_event.payload);
        outliner.trigger(&[], "done");
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let name = event_name(visit, &self.emit_event.name)?;
        let payload = event_payload(evaluate_all(&self.emit_event.payload, visit)?.into())?;
        visit.step.did.push(baton_text::shorten(&format!("Emitted {name} {payload}"), RECORDED_CHARACTERS));
        visit.events.push((name, payload));
        Ok(Next::done())
    }
}

pub(super) fn event_name(visit: &Visit, name: &Template) -> Result<String, Fault> {
    Ok(valid_event_name(visit.render(name)?)?)
}

pub fn valid_event_name(name: String) -> Result<String, String> {
    if name.is_empty() || name.len() > limits::NAME_BYTES {
        return Err(format!("an event's name must have 1 to {} bytes", limits::NAME_BYTES));
    }
    Ok(baton_text::clean(name))
}

pub fn event_payload(mut payload: Value) -> Result<Value, String> {
    fit_to_store(&mut payload).map_err(|reason| format!("the payload {reason}"))?;
    if limits::weigh(&payload, limits::VALUE_DEPTH) > Some(limits::EVENT_BYTES) {
        return Err(format!("the payload is larger than {} MiB", limits::EVENT_BYTES >> 20));
    }
    Ok(payload)
}
