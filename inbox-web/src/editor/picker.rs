//! Questions with a list of answers: which type of node, which node, which way out.

use askama::Template;
use baton_authoring::editing::{Edit, Exit, description};
use baton_core::{
    load::schema,
    pipeline::{END, Pipeline},
};
use serde_json::{Value, json};

use super::canvas::look;

#[derive(Template)]
#[template(path = "editor/picker.html")]
pub struct Picker {
    title: String,
    options: Vec<Choice>,
    /// The step that takes whatever was typed, if anything may be.
    other: Option<Value>,
}

struct Choice {
    label: String,
    about: String,
    look: (&'static str, &'static str),
    /// What the browser sends when this is chosen.
    step: Value,
}

impl Picker {
    /// The new node is then joined to `from`.
    pub fn kinds(from: Option<&str>) -> Self {
        let choice = |kind: &str| Choice {
            label: kind.to_owned(),
            about: schema::node_schema(kind).and_then(description).unwrap_or_default().to_owned(),
            look: look(kind),
            step: json!({ "edit": Edit::AddNode { kind: kind.to_owned() }, "from": from, "focus": "node-name" }),
        };
        let title = from.map_or("Add a node".into(), |from| format!("Add a node after {from}"));
        Self { title, options: schema::node_types().into_iter().map(choice).collect(), other: None }
    }

    /// A node to go to, or with `from`, one to connect that to.
    pub fn nodes(pipeline: &Pipeline, from: Option<&str>) -> Self {
        let choice = |name: &str, about: &str, look| Choice {
            label: name.to_owned(),
            about: about.to_owned(),
            look,
            step: from.map_or(json!({ "select": name }), |from| json!({ "from": from, "to": name })),
        };
        let nodes = pipeline.nodes.iter().map(|(name, node)| choice(name, node.kind, look(node.kind)));
        let end = from.map(|_| choice(END, "Ends the run", look("terminal")));
        let title = from.map_or("Go to a node".into(), |from| format!("Connect {from} to"));
        Self { title, options: nodes.chain(end).collect(), other: None }
    }

    pub fn exits(from: &str, to: &str, exits: Vec<Exit>) -> Self {
        let connect = |field: &str| json!({ "edit": Edit::Connect { node: from.into(), field: field.into(), text: None, to: to.into() } });
        let other = exits.iter().any(|exit| exit.field == "/transition").then(|| connect("/transitions"));
        let choice = |exit: Exit| Choice {
            step: connect(&exit.field),
            about: exit.target.map(|target| format!("Now leads to {target}")).unwrap_or_default(),
            label: exit.label,
            look: ("next", "plain"),
        };
        Self { title: format!("When does {from} go to {to}?"), options: exits.into_iter().map(choice).collect(), other }
    }
}
