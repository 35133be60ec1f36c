//! The one rule for every way of starting a run: a required input is needed, unless a form of the pipeline asks for it.

use serde_json::{Map, Value};

use super::{Node, Pipeline, Trigger};
use crate::field::{Entries, Entry, Field, FieldFault};

impl Pipeline {
    /// Whether a run that begins by `trigger` must have a value for the input `name`.
    pub fn needs(&self, name: &str, trigger: &str) -> bool {
        // These cannot bring whatever they like, so a pipeline may work the value out instead.
        let may_be_written = matches!(
            trigger,
            "message" | "command" | "button" | "message_command" | "member_joined" | "join_request" | "schedule"
        );
        let fills = |node: &Node| {
            let outline = &node.outline;
            let is_asked =
                |path: &[String]| outline.asks || path.first().is_some_and(|field| field == "form" || field == "forms");
            let mut in_code = outline.scripts.iter().flat_map(|(_, script)| script.writes());
            outline.writes.iter().any(|(path, key)| key == name && (may_be_written || is_asked(path)))
                || (may_be_written && in_code.any(|key| key.name == name))
        };
        self.header.inputs.get(name).is_some_and(|input| input.required) && !self.nodes.values().any(fills)
    }

    /// The inputs that such a run needs, and that neither `given` nor a default fills.
    pub fn missing_inputs(&self, given: &Map<String, Value>, trigger: &str) -> Vec<Field> {
        let is_blank = |name: &str| {
            let value = given.get(name).filter(|value| !value.is_null()).or(self.header.defaults().get(name));
            value.is_none_or(|value| value.as_str().is_some_and(|text| text.trim().is_empty()))
        };
        let inputs = self.header.inputs.iter();
        let missing = inputs.filter(|(name, input)| input.required && is_blank(name) && self.needs(name, trigger));
        missing.map(|(name, input)| Field::before_run(name, input, self.header.defaults())).collect()
    }

    /// Whether a ticket's form asks for the input `name`. If that is required, messages start runs only in tickets.
    pub fn ticket_brings(&self, name: &str) -> bool {
        self.header.triggers.iter().any(|it| it.ticket_life().is_some() && it.form().iter().any(|field| field == name))
    }

    /// What a command or a button asks for.
    pub fn form_of(&self, trigger: &Trigger) -> Vec<Field> {
        let inputs = trigger.form().iter().filter_map(|name| self.header.inputs.get_key_value(name));
        inputs.map(|(name, input)| Field::before_run(name, input, &Map::new())).collect()
    }

    /// The inputs whose default somebody has deleted from a form. One that the run needs cannot be left so.
    pub fn cleared_inputs(&self, entries: &Entries, trigger: &str) -> Result<Vec<String>, Vec<FieldFault>> {
        let (mut cleared, mut faults, defaults) = (Vec::new(), Vec::new(), self.header.defaults());
        for (name, input) in &self.header.inputs {
            let field = Field { required: self.needs(name, trigger), ..Field::before_run(name, input, defaults) };
            if matches!(entries.get(name), Some(Entry::Text(text)) if text.trim().is_empty())
                && !field.text().is_empty()
            {
                faults.extend(field.accept(&Entry::Value(Value::Null)).err());
                cleared.push(name.clone());
            }
        }
        if faults.is_empty() { Ok(cleared) } else { Err(faults) }
    }

    /// Says of each missing input that it is required.
    pub fn check_inputs(&self, given: &Map<String, Value>, trigger: &str) -> Result<(), Vec<FieldFault>> {
        let missing = self.missing_inputs(given, trigger).into_iter();
        let faults: Vec<_> = missing.filter_map(|field| field.accept(&Entry::Value(Value::Null)).err()).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}
