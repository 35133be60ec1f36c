//! The names in a template: which are its own, which are state keys, and which mean nothing.

use std::{collections::BTreeSet, ops::Range};

use super::jinja::ENVIRONMENT;
use crate::expression::{Name, SyntaxError, blackboard_needs_key, is_blackboard};

#[derive(Default)]
pub(super) struct Names {
    /// What the template has certainly set by this point, for each part that is open.
    scopes: Vec<BTreeSet<String>>,
    pub uses_now: bool,
    /// What is read somewhere without having been set, and so comes from the state.
    free: BTreeSet<String>,
    mentions: Vec<Name>,
    blackboard_keys: Vec<Name>,
    fault: Option<SyntaxError>,
}

impl Names {
    pub fn open_scope(&mut self) {
        self.scopes.push(BTreeSet::new());
    }

    /// Gives what was set in it.
    pub fn close_scope(&mut self) -> BTreeSet<String> {
        self.scopes.pop().unwrap_or_default()
    }

    pub fn declare(&mut self, name: &str) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name.to_owned());
        }
    }

    fn is_declared(&self, name: &str) -> bool {
        self.scopes.iter().any(|scope| scope.contains(name))
    }

    pub fn assign(&mut self, name: &str, span: Range<usize>) {
        self.declare(name);
        self.mentions.push(Name { name: name.to_owned(), span });
    }

    pub fn read(&mut self, name: &str, span: Range<usize>) {
        if self.is_blackboard(name) {
            return self.refuse(blackboard_needs_key(name, span));
        }
        if !self.is_declared(name) {
            self.free.insert(name.to_owned());
        }
        self.mentions.push(Name { name: name.to_owned(), span });
    }

    pub fn is_blackboard(&self, name: &str) -> bool {
        is_blackboard(name) && !self.is_declared(name)
    }

    pub fn read_from_blackboard(&mut self, key: &str, span: Range<usize>) {
        self.blackboard_keys.push(Name { name: key.to_owned(), span });
    }

    pub fn uses_blackboard(&self) -> bool {
        !self.blackboard_keys.is_empty()
    }

    pub fn call(&mut self, name: &str, span: Range<usize>) {
        if self.is_declared(name) || ENVIRONMENT.globals().any(|(global, _)| global == name) {
            return;
        }
        self.uses_now |= name == "now";
        if name != "now" {
            let message = format!("templates have no function `{name}`; use a filter, as in `items | length`");
            self.refuse(SyntaxError::new(message, span));
        }
    }

    pub fn filter(&mut self, name: &str, start: usize) {
        if !minijinja::tests::is_filter(&ENVIRONMENT.empty_state(), name) {
            self.refuse(SyntaxError::new(format!("there is no filter `{name}`"), start..start + name.len()));
        }
    }

    pub fn test(&mut self, name: &str, start: usize) {
        if !minijinja::tests::is_test(&ENVIRONMENT.empty_state(), name) {
            self.refuse(SyntaxError::new(format!("there is no test `{name}`"), start..start + name.len()));
        }
    }

    fn refuse(&mut self, fault: SyntaxError) {
        self.fault.get_or_insert(fault);
    }

    /// Every mention of a state key, in the order of the source.
    pub fn into_reads(self) -> Result<Vec<Name>, SyntaxError> {
        let mut reads = self.blackboard_keys;
        reads.extend(self.mentions.into_iter().filter(|mention| self.free.contains(&mention.name)));
        reads.sort_by_key(|read| read.span.start);
        self.fault.map_or(Ok(reads), Err)
    }
}
