//! One stay of a run at one node: all that the node can see and do.

use std::{borrow::Cow, time::Duration};

use baton_expr::{Expression, Scope, Template};
use baton_text::markdown::Markdown;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Branches, Bundle, CallOrder, Fault, Next, Node, Reserved, RunContext, Step, View, admit, fit_to_store};
use crate::{
    call::{NodeRequest, Request},
    chat::{Attachment, Destination},
    field::Field,
    limits,
    masking::{self, Mask},
    phrases::Phrases,
};

/// A message for the machine to store and send.
pub struct Outgoing {
    pub seq: i64,
    pub text: Markdown,
    /// Another chat than the conversation's.
    pub to: Option<Destination>,
    /// The earlier message that it replaces.
    pub replaces: Option<i64>,
    /// A model wrote it, from the conversation as it stood when the call began.
    pub from_model: bool,
    pub files: Vec<Attachment>,
}

pub struct Visit<'a> {
    pub node: &'a Node,
    /// The node before this one.
    pub came_from: &'a str,
    /// The run had ended at this node, and goes on. What the node remembered is still there.
    pub is_retry: bool,
    /// The keys that an admin has changed since it ended.
    pub patched: &'a [String],
    pub bundle: &'a Bundle,
    pub context: RunContext<'a>,
    pub phrases: &'a Phrases,
    pub state: &'a mut Map<String, Value>,
    /// About the size of `state`, once a write has needed it. It saves weighing a large state at every step.
    pub state_bytes: &'a mut Option<usize>,
    pub reserved: &'a mut Reserved,
    pub step: &'a mut Step,
    /// What nodes remember, by node: cleared when the node is left, unless by `Goto` or in failure.
    pub notes: &'a mut Map<String, Value>,
    pub branches: &'a mut Branches,
    pub masks: &'a mut Vec<Mask>,
    pub last_seq: &'a mut i64,
    pub outgoing: Vec<Outgoing>,
    pub events: Vec<(String, Value)>,
    /// For the audit log: an action, a text and the details.
    pub audited: Vec<(&'static str, Option<String>, Value)>,
    /// `None` if the conversation has no open ticket.
    pub closes_ticket: Option<bool>,
}

impl Scope for Visit<'_> {
    fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        let value = self.unmasked().read(name)?;
        Some(if self.node.outline.asks_a_model { masking::for_model(self.masks, name, value) } else { value })
    }

    fn now(&self) -> DateTime<Utc> {
        self.context.now
    }

    fn spend(&self, work: usize) -> bool {
        self.context.work.spend(work)
    }
}

impl Visit<'_> {
    /// The run with nothing masked, which a node that asks a model otherwise does not see.
    pub(crate) fn unmasked(&self) -> View<'_> {
        View { state: self.state, reserved: self.reserved, context: self.context }
    }

    /// Writes all of `updates`, or none.
    pub fn write_all(&mut self, updates: impl IntoIterator<Item = (String, Value)>) -> Result<(), Fault> {
        let header = &self.context.pipeline.header;
        let admit = |(key, value): (String, Value)| Ok((admit(header, &key, value)?, baton_text::clean(key)));
        let updates = updates.into_iter().map(admit).collect::<Result<Vec<_>, String>>()?;
        self.check_room(&updates)?;
        for (value, key) in updates {
            if key == "messages" {
                self.reserved.messages = Some((value.as_array().cloned().unwrap_or_default(), *self.last_seq));
            } else if self.state.get(&key) != Some(&value) {
                self.step.changes.insert(key.clone(), value.clone());
                self.state.insert(key, value);
            }
        }
        Ok(())
    }

    fn check_room(&mut self, updates: &[(Value, String)]) -> Result<(), Fault> {
        let size = |value: &Value| limits::weigh(value, limits::VALUE_DEPTH).unwrap_or_default();
        let added: usize = updates.iter().map(|(value, _)| size(value)).sum();
        let freed: usize = updates.iter().filter_map(|(_, key)| self.state.get(key)).map(size).sum();
        let held = || limits::weigh_entries(self.state, limits::VALUE_DEPTH).unwrap_or_default();
        let after = |held: usize| (held + added).saturating_sub(freed);
        let estimate = self.state_bytes.map(after).filter(|bytes| *bytes <= limits::STATE_BYTES);
        let bytes = estimate.or_else(|| (added > freed).then(|| after(held())));
        if bytes.is_some_and(|bytes| bytes > limits::STATE_BYTES) {
            return Err(Fault(format!("the state would grow past {} MiB", limits::STATE_BYTES >> 20)));
        }
        *self.state_bytes = bytes;
        Ok(())
    }

    pub fn write(&mut self, key: &str, value: Value) -> Result<(), Fault> {
        self.write_all([(key.to_owned(), value)])
    }

    /// Sets `result`, and the key `output` too if the node names one.
    pub fn give(&mut self, output: Option<&str>, mut value: Value) -> Result<(), Fault> {
        fit_to_store(&mut value).map_err(|reason| format!("the result {reason}"))?;
        if let Some(key) = output {
            self.write(key, value.clone())?;
        }
        self.reserved.result = value;
        Ok(())
    }

    pub fn render(&self, template: &Template) -> Result<String, Fault> {
        Ok(baton_text::clean(template.render(self)?))
    }

    /// For a text that people are shown, in which a value is only text unless it is known to be Markdown.
    pub fn render_markdown(&self, template: &Template) -> Result<Markdown, Fault> {
        self.render_markdown_in(template, self)
    }

    pub(crate) fn render_markdown_in(&self, template: &Template, scope: &dyn Scope) -> Result<Markdown, Fault> {
        let mut known = self.reserved.markdown.clone();
        let defaults = self.context.pipeline.header.state.values().filter_map(|key| key.default.as_ref()?.as_str());
        defaults.for_each(|default| known.add(&default.into()));
        Ok(template.render_markdown(scope, known)?)
    }

    /// Has later templates show `text` as it is laid out; but not a piece of the user's message, whoever copied it.
    pub(crate) fn note_markdown(&mut self, text: &Markdown) {
        if !self.state.get("input").and_then(Value::as_str).is_some_and(|input| input.contains(text.as_str())) {
            self.reserved.markdown.add(text);
        }
    }

    /// Queues a reply to the user, and gives its place in the conversation. Blank text is not sent.
    pub fn say(&mut self, text: Markdown, from_model: bool) -> Result<Option<i64>, Fault> {
        self.send((text, Vec::new()), None, None, from_model)
    }

    pub fn send(
        &mut self,
        (text, files): (Markdown, Vec<Attachment>),
        to: Option<Destination>,
        replaces: Option<i64>,
        from_model: bool,
    ) -> Result<Option<i64>, Fault> {
        if text.as_str().trim().is_empty() && files.is_empty() {
            return Ok(None);
        }
        let text = sendable(text)?;
        *self.last_seq += 1;
        self.reserved.printer_output = text.as_str().into();
        self.note_markdown(&text);
        self.outgoing.push(Outgoing { seq: *self.last_seq, text, to, replaces, from_model, files });
        Ok(Some(*self.last_seq))
    }

    /// Orders a call that the node's own `perform` makes, and that is safe to repeat.
    pub fn call(&self, arguments: Value, timeout: Duration) -> Next {
        let request = Request::Node(NodeRequest { kind: self.node.kind.to_string(), arguments });
        Next::Call(CallOrder { request, repeatable: true, timeout, summary: self.node.header.name.clone() })
    }

    pub fn audit(&mut self, action: &'static str, text: Option<String>, detail: Value) {
        self.audited.push((action, text.filter(|text| !text.is_empty()), detail));
    }

    /// Says whether there is a ticket. It closes once the run has nothing more to do at once.
    pub fn close_ticket(&mut self) -> bool {
        self.closes_ticket = self.closes_ticket.map(|_| true);
        self.closes_ticket.is_some()
    }

    /// The node's `timeout`, if it has one.
    pub fn timeout(&self) -> Result<Option<Duration>, Fault> {
        Ok(self.node.header.timeout.as_ref().map(|timeout| timeout.resolve(self)).transpose()?)
    }

    pub fn deadline(&self) -> Result<Option<DateTime<Utc>>, Fault> {
        Ok(self.timeout()?.map(|timeout| self.context.now + timeout))
    }

    /// The fields for names from `inputs`, prefilled from the state.
    pub fn form(&self, names: &[String]) -> Vec<Field> {
        let inputs = &self.context.pipeline.header.inputs;
        names.iter().filter_map(|name| Some(Field::of(name, inputs.get(name)?, self))).collect()
    }

    /// Anything remembered since this node's note belongs to inner loops that were left early.
    pub(crate) fn forget_inner_loops(&mut self) {
        if let Some(place) = self.notes.keys().position(|node| *node == self.node.header.name) {
            *self.notes = std::mem::take(self.notes).into_iter().take(place + 1).collect();
        }
    }

    /// What this node last remembered.
    pub(crate) fn recall<T: DeserializeOwned + Default>(&mut self) -> Result<T, Fault> {
        self.forget_inner_loops();
        let note = self.notes.get(&self.node.header.name).map(T::deserialize).transpose();
        Ok(note.map_err(|error| format!("the node's stored progress cannot be read: {error}"))?.unwrap_or_default())
    }

    /// What this node remembers, to change in place.
    pub fn note(&mut self) -> &mut Value {
        self.notes.entry(&self.node.header.name).or_insert(Value::Null)
    }

    /// Keeps `progress` with the run, for when the node resumes.
    pub fn remember(&mut self, progress: &impl Serialize) -> Result<(), Fault> {
        let mut note = serde_json::to_value(progress).map_err(|error| error.to_string())?;
        fit_to_store(&mut note).map_err(|reason| format!("what the node must remember {reason}"))?;
        self.notes.insert(self.node.header.name.clone(), note);
        Ok(())
    }
}

pub(crate) fn sendable(text: Markdown) -> Result<Markdown, Fault> {
    if text.as_str().len() > limits::MESSAGE_BYTES {
        return Err(Fault(format!("the message is longer than {} KiB", limits::MESSAGE_BYTES >> 10)));
    }
    Ok(text)
}

pub(crate) fn evaluate_all(
    expressions: &IndexMap<String, Expression>,
    scope: &dyn Scope,
) -> Result<Map<String, Value>, Fault> {
    expressions.iter().map(|(name, expression)| Ok((name.clone(), expression.evaluate(scope)?))).collect()
}

/// The items of a `for_each`. An unset key has none.
pub(crate) fn items(for_each: &Expression, scope: &dyn Scope) -> Result<Vec<Value>, Fault> {
    match for_each.evaluate(scope)? {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(Vec::new()),
        other => {
            Err(Fault(format!("`for_each` must give a list, not {}", baton_text::shorten(&other.to_string(), 60))))
        }
    }
}
