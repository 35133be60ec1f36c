use baton_expr::{Expression, Template};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{emit_event::event_name, matching};
use crate::pipeline::{
    Behaviour, EventFilter, Fault, Next, NodeEdit, NodeResult, Outliner, Sleep, Visit, Wake, evaluate_all, is_reserved,
};

/// Sleeps until a condition holds, an event comes, or its `timeout` passes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// Checked on entry, and again whenever the state changes.
    condition: Option<Expression>,
    /// The trigger when the condition holds. Default: `done`.
    on_condition: Option<String>,
    /// The event to hear. Its payload goes to `result`, and to the keys that the condition reads.
    event: Option<Template>,
    /// What the payload must hold for the event to be meant for this run. Nested fields are written nested, or as `a.b`.
    #[serde(default)]
    r#match: IndexMap<String, Expression>,
    /// The trigger when the event comes. With a `condition` and no `on_event`, the run sleeps on until that holds.
    on_event: Option<String>,
    /// The conversation goes on meanwhile, as if the run were not there.
    #[serde(default)]
    background: bool,
}

impl Behaviour for Wait {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.outline.takes_timeout = true;
        outliner.outline.background = self.background;
        if self.background && self.wakes_on_messages() {
            outliner
                .fault(&["background"], "a wait in the `background` gets no messages, and this `condition` reads them");
        }
        outliner.expression(&["condition"], &self.condition);
        outliner.template(&["event"], &self.event);
        outliner.expressions(&["match"], &self.r#match);
        for path in self.r#match.keys() {
            matching::normal_path(path).err().into_iter().for_each(|fault| outliner.fault(&["match", path], fault));
            matching::doubt_about(path).into_iter().for_each(|doubt| outliner.warning(&["match", path], doubt));
        }
        for (field, trigger) in [("on_condition", &self.on_condition), ("on_event", &self.on_event)] {
            trigger.iter().for_each(|trigger| outliner.trigger(&[field], trigger));
        }
        let named = if self.condition.is_some() { &self.on_condition } else { &self.on_event };
        if named.is_none() && !(self.is_plain_sleep() && outliner.node.on_timeout.is_some()) {
            outliner.trigger(&[], "done");
        }
        if self.is_plain_sleep() && outliner.node.timeout.is_none() {
            outliner.fault(&[], "a wait needs a `condition`, an `event` or a `timeout`");
        }
        if self.condition.is_none() && self.on_condition.is_some() {
            outliner.fault(&["on_condition"], "`on_condition` needs a `condition`");
        }
        if self.event.is_none() && (self.on_event.is_some() || !self.r#match.is_empty()) {
            outliner.fault(&[], "`match` and `on_event` need an `event`");
        }
        if self.event.is_some() {
            self.keys_from_payload().for_each(|key| outliner.writes(&["event"], key));
        }
        if self.event.is_some() && self.r#match.is_empty() {
            outliner.warning(&["event"], "with no `match`, this event wakes every run that waits here");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        if let Some(next) = self.satisfied(visit)? {
            return Ok(next);
        }
        let wakes_on_messages = self.wakes_on_messages();
        Ok(Next::Sleep(Sleep { deadline: visit.deadline()?, event: self.filter(visit)?, wakes_on_messages }))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        match wake {
            Wake::Event(payload) => self.take_event(visit, payload),
            Wake::Message(_) | Wake::Patched => Ok(self.satisfied(visit)?.unwrap_or(Next::Stay)),
            Wake::Deadline if self.is_plain_sleep() && visit.node.header.on_timeout.is_none() => Ok(Next::done()),
            other => other.unhandled(visit),
        }
    }

    fn upgrade(&self, visit: &mut Visit, _: &NodeEdit) -> NodeResult {
        if visit.is_retry { Ok(Next::Stay) } else { self.enter(visit) }
    }
}

impl Wait {
    fn wakes_on_messages(&self) -> bool {
        self.condition_reads().any(|key| matches!(key, "input" | "messages"))
    }

    fn is_plain_sleep(&self) -> bool {
        self.condition.is_none() && self.event.is_none()
    }

    fn condition_reads(&self) -> impl Iterator<Item = &str> {
        self.condition.iter().flat_map(Expression::reads).map(|read| &*read.name)
    }

    fn keys_from_payload(&self) -> impl Iterator<Item = &str> {
        self.condition_reads().filter(|key| !is_reserved(key) && !matches!(*key, "input" | "messages"))
    }

    fn satisfied(&self, visit: &Visit) -> Result<Option<Next>, Fault> {
        let holds = self.condition.as_ref().map_or(Ok(false), |condition| condition.holds(visit))?;
        Ok(holds.then(|| self.on_condition.clone().map_or_else(Next::done, Next::Leave)))
    }

    fn filter(&self, visit: &Visit) -> Result<Option<EventFilter>, Fault> {
        let Some(event) = &self.event else { return Ok(None) };
        let matching = matching::by_path(evaluate_all(&self.r#match, visit)?)?;
        Ok(Some(EventFilter { name: event_name(visit, event)?, matching }))
    }

    fn take_event(&self, visit: &mut Visit, payload: Value) -> NodeResult {
        let updates: Vec<_> =
            self.keys_from_payload().filter_map(|key| Some((key.to_owned(), payload.get(key)?.clone()))).collect();
        visit.write_all(updates)?;
        visit.give(None, payload)?;
        Ok(match (self.satisfied(visit)?, &self.on_event) {
            (Some(next), _) => next,
            (None, Some(trigger)) => Next::Leave(trigger.clone()),
            (None, None) if self.condition.is_some() => Next::Stay,
            (None, None) => Next::done(),
        })
    }
}
