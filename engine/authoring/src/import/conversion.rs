//! The Baton pipeline as it is being built, with the notes and problems met on the way.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, HashSet},
};

use baton_core::graph::reachable;
use baton_core::{load::UNCONVERTED, pipeline::END};
use baton_text::{
    plain,
    yaml::{Diagnostic, Diagnostics},
};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    keys::Keys,
    original::{FROM_ENVIRONMENT, Original, Part},
    text::{slug, words},
};

pub struct Node {
    /// All but its name. Null ones are not written.
    pub fields: Value,
    /// The pointer to what it was made from.
    pub origin: String,
    /// Nothing leads to it, so it is written as a comment.
    pub is_unreachable: bool,
}

impl Node {
    fn targets(&self) -> Vec<String> {
        let by_trigger = self.fields["transitions"].as_object().into_iter().flat_map(Map::values);
        let by_route = self.fields["routes"].as_array().into_iter().flatten().map(|route| &route["to"]);
        let all = by_trigger.chain(by_route).chain([&self.fields["transition"], &self.fields["default"]]);
        all.filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

pub struct Conversion<'a> {
    pub original: &'a Original,
    /// The top-level fields that come before the state.
    pub header: Value,
    pub keys: Keys,
    pub agents: Map<String, Value>,
    pub entry_point: String,
    pub nodes: IndexMap<String, Node>,
    pub notes: Diagnostics,
    pub problems: Diagnostics,
    /// The problems that belong to no one node.
    pub unconverted: Vec<String>,
    /// What `baton.yaml` must have, by section.
    pub needs: BTreeSet<(&'static str, String)>,
    /// Each of the original's nodes by its name there, and its name here.
    names: HashMap<String, String>,
    taken_names: HashSet<String>,
    neighbours: OnceCell<Vec<Original>>,
}

impl<'a> Conversion<'a> {
    pub fn new(original: &'a Original) -> Self {
        Self {
            original,
            header: json!({ "name": original.name() }),
            keys: Keys::new(original.dialect),
            agents: Map::new(),
            entry_point: String::new(),
            nodes: IndexMap::new(),
            notes: original.repeated_keys.clone(),
            problems: Diagnostics::default(),
            unconverted: Vec::new(),
            needs: BTreeSet::new(),
            names: HashMap::new(),
            taken_names: HashSet::from([END.to_owned()]),
            neighbours: OnceCell::new(),
        }
    }

    fn finding(&self, pointer: &str, message: impl Into<String>) -> Diagnostic {
        self.original.document.error_at_key(pointer, message)
    }

    /// The same note is given once, at its first place.
    pub fn note(&mut self, at: &Part<'_>, message: impl Into<String>) {
        let note = self.finding(&at.pointer, message).into_warning();
        if !self.notes.iter().any(|known| known.message == note.message) {
            self.notes.push(note);
        }
    }

    /// Records a problem, and gives the words of its mark.
    fn mark(&mut self, pointer: &str, message: String) -> String {
        let problem = self.finding(pointer, &message);
        let mark = format!("{message} (line {} of the original)", problem.line);
        self.problems.push(problem);
        mark
    }

    /// A problem that is marked at the top of the file.
    pub fn problem(&mut self, at: &Part<'_>, message: impl Into<String>) {
        let mark = self.mark(&at.pointer, message.into());
        self.unconverted.push(mark);
    }

    /// The fields of a node that stands in for one that cannot be converted. They hold all that was written.
    pub fn placeholder(&mut self, node: &Part<'_>, at: &Part<'_>, message: impl Into<String>) -> Value {
        json!({ UNCONVERTED: self.mark(&at.pointer, message.into()), "original": node.take() })
    }

    /// Takes a name for a node: `wanted`, or else the like with a number.
    pub fn new_name(&mut self, wanted: &str) -> String {
        let wanted = slug(wanted);
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let name = std::iter::once(wanted.clone())
            .chain(numbered)
            .find(|name| !self.taken_names.contains(name))
            .unwrap_or_default();
        self.taken_names.insert(name.clone());
        name
    }

    /// Names one of the original's nodes, which edges know as `id`. `None` when the id is missing or used twice.
    pub fn register(&mut self, at: &Part<'_>, id: Option<String>) -> Option<String> {
        match id {
            None => self.problem(at, "this node has no name"),
            Some(id) if self.names.contains_key(&id) => self.problem(at, format!("there are two nodes called `{id}`")),
            Some(id) => {
                let name = self.new_name(&at.text().unwrap_or_default());
                self.names.insert(id, name.clone());
                return Some(name);
            }
        }
        None
    }

    pub fn name_of(&self, id: &str) -> Option<String> {
        self.names.get(id).cloned()
    }

    /// As [`Self::name_of`], with a problem for an edge that leads nowhere.
    pub fn target(&mut self, at: &Part<'_>, id: &str) -> String {
        self.name_of(id).unwrap_or_else(|| {
            self.problem(at, format!("there is no node `{}`", plain(at.value)));
            END.to_owned()
        })
    }

    pub fn add(&mut self, name: &str, origin: &Part<'_>, fields: Value) {
        self.nodes.insert(name.to_owned(), Node { fields, origin: origin.pointer.clone(), is_unreachable: false });
    }

    /// Adds a node that has no counterpart in the original, and gives its name.
    pub fn add_helper(&mut self, wanted: &str, origin: &Part<'_>, fields: Value) -> String {
        let name = self.new_name(wanted);
        self.add(&name, origin, fields);
        name
    }

    /// The name of an MCP server, which the configuration must have.
    pub fn server(&mut self, written: &str) -> String {
        let name = slug(written).replace('.', "_");
        self.needs.insert(("mcp", name.clone()));
        name
    }

    pub fn neighbours(&self) -> &[Original] {
        self.neighbours.get_or_init(|| self.original.neighbours())
    }

    /// A webhook trigger, with a secret of its own.
    pub fn webhook(&mut self, at: &Part<'_>, name: &str) -> Value {
        let secret = format!("{}_SECRET", name.to_uppercase().replace(|next: char| !next.is_ascii_alphanumeric(), "_"));
        self.note(at, format!("the webhook is now `POST /hooks/{name}`, and must be signed"));
        self.needs.insert(("secrets", secret.clone()));
        json!({ "type": "webhook", "name": name, "secret": secret })
    }

    /// The name of a child, and its file if that is beside this one. Without it, the pipeline cannot pass the check.
    pub fn child(&mut self, at: &Part<'_>, written: &str) -> (String, Option<Value>) {
        let name = slug(written);
        match self.neighbours().iter().find(|other| other.name().eq_ignore_ascii_case(&name)) {
            Some(child) => {
                let (name, value) = (child.name(), child.document.value().clone());
                self.note(at, format!("import the child `{name}` into the same folder"));
                (name, Some(value))
            }
            None => {
                let problem = self.finding(&at.pointer, format!("it calls `{written}`, which is not beside this file"));
                self.problems
                    .push(problem.with_help(format!("import or write a pipeline called `{name}` in the same folder")));
                (name, None)
            }
        }
    }

    /// What holds for both dialects, once the nodes are there.
    pub fn finish(&mut self) {
        let root = self.original.root();
        for (old, new) in self.keys.renamed() {
            self.note(&root, format!("the key `{old}` has a meaning of its own in Baton, and is now `{new}`"));
        }
        for (pointer, key) in self.original.unseen() {
            self.notes
                .push(self.finding(&pointer, format!("`{key}` has no counterpart, and is left out")).into_warning());
        }
        let nodes = self.nodes.values().map(|node| (node.origin.clone(), node.fields.to_string()));
        let rest = (String::new(), json!([self.header, self.agents, self.keys.declarations()]).to_string());
        for (origin, written) in nodes.chain([rest]).collect::<Vec<_>>() {
            for name in written.split(FROM_ENVIRONMENT).skip(1).filter_map(|rest| words(rest).next()) {
                let message = format!(
                    "a pipeline cannot read the environment: put the value in place of `{FROM_ENVIRONMENT}{name}`"
                );
                let mark = self.mark(&origin, message);
                self.unconverted.push(mark);
            }
        }
        if self.problems.is_empty() {
            self.set_aside_unreachable();
        }
    }

    fn set_aside_unreachable(&mut self) {
        let targets = |name: &String| self.nodes.get(name).map(Node::targets).unwrap_or_default();
        let reached = reachable([self.entry_point.clone()], targets);
        for (name, node) in self.nodes.iter_mut().filter(|(name, _)| !reached.contains(*name)) {
            node.is_unreachable = true;
            let message = format!("nothing leads to `{name}`, so it is kept as a comment");
            self.notes.push(self.original.document.error_at_key(&node.origin, message).into_warning());
        }
    }
}
