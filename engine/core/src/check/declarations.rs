//! A pipeline's own name, its state keys and inputs, and its agents.

use baton_text::yaml::child;
use serde_json::Map;

use super::{Checker, Section};
use crate::{
    field::{Field, Input, Key, Kind},
    pipeline::is_reserved,
};

/// Names are indexed, and shown on cards and in addresses.
pub(super) const MAX_NAME_BYTES: usize = 128;

impl Checker<'_> {
    pub(super) fn check_declarations(&mut self) {
        let (name, header) = (&self.pipeline.name, &self.pipeline.header);
        if name.trim().is_empty()
            || name.len() > MAX_NAME_BYTES
            || name.contains(|next: char| next == '/' || next.is_control())
        {
            self.error(
                "/name",
                format!("a pipeline's name has 1 to {MAX_NAME_BYTES} bytes, on one line and without `/`"),
            );
        }
        for (field, number) in [("version", header.version), ("max_steps", header.max_steps)] {
            if number == Some(0) {
                self.error(&child("", field), format!("`{field}` must be 1 or more"));
            }
        }
        for (name, key) in &header.state {
            self.check_key(&child("/state", name), name, key);
        }
        for (name, input) in &header.inputs {
            let pointer = child("/inputs", name);
            self.check_key(&pointer, name, &input.key);
            self.check_input(&pointer, input);
            self.check_against_rules(&pointer, name, input);
            if header.state.contains_key(name) {
                let fault = self.document.error_at_key(&pointer, format!("`{name}` is declared under `state` too"));
                self.found.push(fault.with_help("an input is a state key already; keep only this one"));
            }
        }
        for (name, agent) in &header.agents {
            let pointer = child("/agents", name);
            if let Some(system) = &agent.system {
                self.check_template(&child(&pointer, "system"), system, &[]);
            }
            if let Some(provider) = &agent.provider {
                self.expect_configured(&child(&pointer, "provider"), Section::Providers, provider);
            }
        }
    }

    fn check_key(&mut self, pointer: &str, name: &str, key: &Key) {
        let fault = match (name, key.kind) {
            _ if is_reserved(name) => Some("belongs to the runtime, and cannot be declared"),
            ("bb" | "blackboard" | "secrets", _) => Some("has a meaning of its own, and cannot be a key"),
            ("input", kind) if kind != Kind::String => Some("is built in, and is a `string`"),
            ("messages", kind) if kind != Kind::List => Some("is built in, and is a `list`"),
            _ => None,
        };
        self.found.extend(fault.map(|fault| self.document.error_at_key(pointer, format!("`{name}` {fault}"))));
        if let Some(Err(reason)) = key.default.clone().map(|default| key.kind.admit(default)) {
            self.error(&child(pointer, "default"), format!("the default of `{name}` {reason}"));
        }
    }

    /// Holds the default and the options to the input's own rules, where those rules make sense.
    fn check_against_rules(&mut self, pointer: &str, name: &str, input: &Input) {
        let mut field = Field::of(name, input, &Map::new());
        field.options.take_if(|_| input.options_from.is_some());
        field.pattern.take_if(|pattern| baton_expr::pattern(pattern).is_err());
        if let Ok(Err(reason)) = field.kind.admit(field.value.clone()).map(|default| field.obeys_rules(&default)) {
            self.error(&child(pointer, "default"), format!("the default of `{name}` {reason}"));
        }
        field.options = None;
        for (index, option) in input.options.iter().enumerate().filter(|_| field.kind != Kind::List) {
            if let Err(reason) = field.obeys_rules(option) {
                self.warn(&child(&child(pointer, "options"), index), format!("nobody can choose this: it {reason}"));
            }
        }
    }

    fn check_input(&mut self, pointer: &str, input: &Input) {
        if input.min.zip(input.max).is_some_and(|(min, max)| min > max) {
            self.error(&child(pointer, "max"), "`max` is less than `min`");
        }
        if let Some(Err(reason)) = input.pattern.as_deref().map(baton_expr::pattern) {
            self.error(&child(pointer, "pattern"), reason);
        }
        if let Some(key) = &input.options_from {
            self.check_read(&child(pointer, "options_from"), key);
            if !input.options.is_empty() {
                self.error(&child(pointer, "options_from"), "give either `options` or `options_from`");
            }
        }
        // The options of a list are its possible items.
        for (index, option) in input.options.iter().enumerate().filter(|_| input.key.kind != Kind::List) {
            if let Err(reason) = input.key.kind.admit(option.clone()) {
                self.error(&child(&child(pointer, "options"), index), format!("this option {reason}"));
            }
        }
    }
}
