//! What stands beside the graph: one node's form, the pipeline's own, or its state.

use std::collections::{BTreeSet, HashMap};

use askama::Template;
use baton_authoring::{
    editing::{self, Edit, UNREADABLE, description},
    graph::{KeyRow, Origin, state_table},
};
use baton_core::{
    check::ConfiguredNames,
    load::{Draft, schema},
    pipeline::{END, Node, Path},
};
use baton_text::yaml::child;
use serde::Deserialize;
use serde_json::Value;

use super::{
    canvas::look,
    findings::{Finding, Findings},
    form::{Control, Form, id, step},
    markup,
};
use crate::problem::Answer;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    #[default]
    Node,
    Pipeline,
    States,
    Try,
}

#[derive(Template)]
#[template(path = "editor/node.html")]
struct NodePanel<'a> {
    name: &'a str,
    kind: &'a str,
    about: &'a str,
    is_entry: bool,
    name_id: String,
    name_findings: Vec<Finding>,
    controls: Vec<Control>,
    /// Those that are about no one field.
    findings: Vec<Finding>,
}

#[derive(Template)]
#[template(path = "editor/pipeline.html")]
struct PipelinePanel {
    controls: Vec<Control>,
}

#[derive(Template)]
#[template(path = "editor/states.html")]
struct StatesPanel<'a> {
    draft: &'a Draft,
    rows: Vec<KeyRow>,
    controls: Vec<Control>,
}

#[derive(Template)]
#[template(path = "editor/idle.html")]
pub struct IdlePanel {
    pub is_readable: bool,
}

pub struct Panels<'a> {
    pub draft: &'a Draft,
    pub findings: &'a Findings,
    pub configured_names: &'a ConfiguredNames,
}

impl<'a> Panels<'a> {
    pub fn render(&self, tab: Tab, node: Option<&str>) -> Answer<String> {
        match (tab, node.and_then(|name| self.draft.pipeline.nodes.get(name))) {
            (Tab::Node, Some(node)) => markup(&self.node(node)),
            (Tab::Node | Tab::Try, _) => markup(&IdlePanel { is_readable: true }),
            (Tab::Pipeline, _) => markup(&self.pipeline()),
            (Tab::States, _) => markup(&self.states()),
        }
    }

    fn form(&self, node: Option<&str>) -> Form<'a> {
        let findings =
            self.findings.all.iter().filter(|it| it.is_here && it.found.line > 0 && it.node.as_deref() == node);
        let (pipeline, ConfiguredNames { roles, providers, servers, secrets, bases }) =
            (&self.draft.pipeline, self.configured_names);
        let listed = |names: &BTreeSet<String>| names.iter().cloned().collect();
        let keys = state_table(pipeline).into_iter().map(|row| row.name).collect();
        Form {
            document: &self.draft.document,
            findings: findings.cloned().collect(),
            choices: HashMap::new(),
            suggestions: vec![
                (&["/assignee", "/escalate/to", "/allow"], listed(roles)),
                (&["/provider"], listed(providers)),
                (&["/server"], listed(servers)),
                (&["/secret"], listed(secrets)),
                (&["/knowledge"], listed(bases)),
                (&["/form"], pipeline.header.inputs.keys().cloned().collect()),
                (&["/input", "/output", "/as", "/options_from"], keys),
            ],
            usage: HashMap::new(),
        }
    }

    fn node(&self, node: &'a Node) -> NodePanel<'a> {
        let (pipeline, outline, name) = (&self.draft.pipeline, &node.outline, node.header.name.as_str());
        let at = self.draft.pointers.get(name).map_or("", String::as_str);
        let pointer = |path: &Path| editing::pointer(at, path);
        let mut form = self.form(Some(name));

        let targets: Vec<_> = pipeline.nodes.keys().cloned().chain([END.to_owned()]).collect();
        let ways_out = outline.targets.iter().map(|(path, ..)| pointer(path)).chain([child(at, "transition")]);
        form.choices.extend(ways_out.map(|at| (at, targets.clone())));
        form.choices.insert(child(at, "agent"), pipeline.header.agents.keys().cloned().collect());

        let wanted = |field: &str, is_written: bool| match field {
            "name" | "position" => false,
            _ if is_written || node.kind == UNREADABLE => true,
            "timeout" | "on_timeout" => outline.takes_timeout,
            "retry" => outline.takes_retry,
            "transition" => !outline.ends && !outline.routes_itself,
            "transitions" => !outline.ends && (!outline.routes_itself || outline.takes_retry),
            _ => true,
        };
        let controls = form.fields(at, &schema::schema()["properties"]["nodes"]["items"], wanted);
        NodePanel {
            name,
            kind: node.kind,
            about: schema::node_schema(node.kind).and_then(description).unwrap_or_default(),
            is_entry: pipeline.entry() == Some(name),
            name_id: id(&child(at, "name")),
            name_findings: form.take_findings(&child(at, "name")),
            controls,
            findings: form.findings,
        }
    }

    fn pipeline(&self) -> PipelinePanel {
        let (mut form, nodes) = (self.form(None), &self.draft.pipeline.nodes);
        let starts = nodes.iter().filter(|(_, node)| editing::can_start(node.kind)).map(|(name, _)| name.clone());
        form.choices.insert("/entry_point".into(), starts.collect());
        form.choices.insert("/finally".into(), nodes.keys().cloned().collect());
        let wanted = |field: &str, _| !matches!(field, "nodes" | "state" | "inputs");
        PipelinePanel { controls: form.fields("", schema::schema(), wanted) }
    }

    fn states(&self) -> StatesPanel<'a> {
        let (mut form, mut rows) = (self.form(None), Vec::new());
        for row in state_table(&self.draft.pipeline) {
            match row.origin {
                Origin::State => drop(form.usage.insert(child("/state", &row.name), row)),
                Origin::Inputs => drop(form.usage.insert(child("/inputs", &row.name), row)),
                _ => rows.push(row),
            }
        }
        let controls = form.fields("", schema::schema(), |field, _| matches!(field, "state" | "inputs"));
        StatesPanel { draft: self.draft, rows, controls }
    }
}

impl NodePanel<'_> {
    fn rename(&self) -> Value {
        step(Edit::RenameNode { node: self.name.to_owned(), text: String::new() })
    }
}

impl<'a> StatesPanel<'a> {
    /// Each node that asks a model, whether it is shown `key`, and the step that changes that.
    fn audience(&self, key: &str) -> Vec<(&'a str, bool, Value)> {
        let nodes = self.draft.pipeline.nodes.iter().filter(|(_, node)| editing::can_be_shown_keys(node.kind));
        let switch = |(name, node): (&'a String, &Node)| {
            let is_input = |path: &Path| path.first().is_some_and(|field| field == "input");
            let is_on = node.outline.reads.iter().any(|(path, read)| is_input(path) && read == key);
            (name.as_str(), is_on, step(Edit::Show { node: name.clone(), key: key.to_owned(), on: !is_on }))
        };
        nodes.map(switch).collect()
    }

    fn declare(&self, key: &str) -> Value {
        step(Edit::Set { at: child(&child("/state", key), "type"), text: "any".into() })
    }
}
