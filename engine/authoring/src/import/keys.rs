//! The state keys of the converted pipeline. Both products let any name be read, and Baton only those it knows.

use baton_core::pipeline::is_reserved;
use baton_expr::{Expression, Name, Template, javascript::Script};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{original::Dialect, text::some_of};

pub struct Keys {
    dialect: Dialect,
    /// By their names in Baton.
    declared: IndexMap<String, Key>,
    renamed: IndexMap<String, String>,
}

pub struct Key {
    pub fields: Value,
    pub is_input: bool,
}

impl Keys {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, declared: IndexMap::new(), renamed: IndexMap::new() }
    }

    /// Whether the name means the same to the original's runtime as to Baton's.
    fn is_built_in(&self, name: &str) -> bool {
        let shared: &[&str] = match self.dialect {
            Dialect::ChainNodes => &["last_error"],
            Dialect::Elitea => &[
                "input",
                "messages",
                "router_output",
                "printer_output",
                "elitea_response",
                "state_types",
                "hitl_decisions",
                "_pipeline_blocked",
                "chat_history",
                "thread_id",
            ],
        };
        shared.contains(&name) && !self.renamed.contains_key(name)
    }

    /// A key that is declared or written. It is untyped until its `fields` say otherwise.
    pub fn declare(&mut self, original: &str) -> (String, &mut Key) {
        let is_taken =
            is_reserved(original) || matches!(original, "input" | "messages" | "bb" | "blackboard" | "secrets");
        let name = if is_taken { format!("own_{}", original.trim_start_matches('_')) } else { original.to_owned() };
        if is_taken {
            self.renamed.insert(original.to_owned(), name.clone());
        }
        (
            name.clone(),
            self.declared.entry(name).or_insert_with(|| Key { fields: json!({ "type": "any" }), is_input: false }),
        )
    }

    /// A key's name in Baton.
    pub fn name(&mut self, original: &str) -> String {
        if self.is_built_in(original) { original.to_owned() } else { self.declare(original).0 }
    }

    /// The name of a key that a node writes. Of the built-in keys, only `input` and `messages` can be written.
    pub fn written(&mut self, original: &str) -> String {
        if is_reserved(original) { self.declare(original).0 } else { self.name(original) }
    }

    /// An expression that reads a key.
    pub fn read(&mut self, original: &str) -> String {
        let name = self.name(original);
        let is_plain = Expression::new(&name).reads().first().is_some_and(|read| read.span == (0..name.len()));
        if is_plain { name } else { format!("bb[{}]", Value::from(name)) }
    }

    pub fn get(&self, name: &str) -> Option<&Key> {
        self.declared.get(name)
    }

    pub fn names(&self) -> Vec<String> {
        self.declared.keys().cloned().collect()
    }

    pub fn renamed(&self) -> IndexMap<String, String> {
        self.renamed.clone()
    }

    pub fn expression(&mut self, source: &str) -> String {
        self.adopt(source, Expression::new(source).reads().to_vec())
    }

    pub fn template(&mut self, source: &str) -> String {
        self.adopt(source, Template::new(source).reads().to_vec())
    }

    pub fn script(&mut self, source: &str) -> String {
        let script = Script::new(source);
        self.adopt(source, [script.reads(), script.writes()].concat())
    }

    /// Declares the keys that a source names, and gives it with their names in Baton.
    fn adopt(&mut self, source: &str, mut names: Vec<Name>) -> String {
        names.sort_by_key(|name| name.span.start);
        names.dedup();
        let (mut adopted, mut copied) = (String::new(), 0);
        for Name { name, span } in names {
            adopted.push_str(&source[copied..span.start]);
            adopted.push_str(&source[span.clone()].replace(&name, &self.name(&name)));
            copied = span.end;
        }
        adopted.push_str(&source[copied..]);
        adopted
    }

    /// The `state` and `inputs` sections.
    pub fn declarations(&self) -> Value {
        let section = |is_input: bool| {
            let keys = self.declared.iter().filter(|(_, key)| key.is_input == is_input);
            let declarations: Map<_, _> = keys.map(|(name, key)| (name.clone(), key.fields.clone())).collect();
            some_of(declarations)
        };
        json!({ "state": section(false), "inputs": section(true) })
    }
}
