//! ELITEA: a LangGraph of nodes, which answers once for each message.

mod flow;
mod mapping;
mod routing;
mod work;

use std::{collections::HashMap, sync::LazyLock};

use baton_core::{
    field::Kind,
    pipeline::{END, is_reserved},
};
use regex::Regex;
use serde_json::{Value, json};

use super::{
    conversion::Conversion,
    original::{Original, Part},
    text::{merged, regex, slug, some_of},
};

/// Their limit on the steps of one turn, unless the file says otherwise.
const STEP_LIMIT: u64 = 25;
/// The most nodes of ours that one of theirs becomes on any path.
const NODES_PER_STEP: u64 = 4;

/// Their test files leave `${NAME}` to be filled in by a harness.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\{(\w+)(?::[^}]*)?\}"));

struct Node<'a> {
    part: Part<'a>,
    /// Its name in Baton.
    name: String,
    kind: String,
}

impl Node<'_> {
    /// Whether it makes something that can be the turn's answer.
    fn produces(&self) -> bool {
        !matches!(self.kind.as_str(), "router" | "decision" | "hitl" | "printer" | "end")
    }
}

struct Graph<'a, 'c> {
    out: &'c mut Conversion<'a>,
    root: Part<'a>,
    nodes: &'c [Node<'a>],
    /// The pause that comes before each node that has one.
    pauses: HashMap<String, String>,
    /// The key that carries an answer past routers to the end, once one is needed.
    answer_key: Option<String>,
    /// The node that sends it.
    reply: Option<String>,
    /// Another pipeline calls it, so its answer goes to that one and not to the user.
    is_child: bool,
}

/// An id as their engine compares it.
fn clean(id: &str) -> String {
    id.replace(|next: char| !next.is_alphanumeric() && !"_.-".contains(next), "").replace('.', "_")
}

/// Whether a pipeline beside this one calls it.
fn note_parent(out: &mut Conversion<'_>) -> bool {
    let name = out.original.name();
    let calls_it = |node: &Part<'_>| {
        node.value["type"] == "agent"
            && node.get("tool").text().is_some_and(|tool| slug(&tool).eq_ignore_ascii_case(&name))
    };
    let parent = out
        .neighbours()
        .iter()
        .find(|other| other.name() != name && other.root().get("nodes").items().iter().any(calls_it));
    let Some(parent) = parent.map(Original::name) else { return false };
    out.note(&out.original.root(), format!("`{parent}` calls this, so it answers its parent and not users' messages"));
    true
}

pub fn convert(out: &mut Conversion<'_>) {
    let root = out.original.root();
    let mut nodes = Vec::new();
    for part in root.get("nodes").items() {
        let Some(name) = out.register(&part.get("id"), part.get("id").text().as_deref().map(clean)) else { continue };
        nodes.push(Node { kind: part.get("type").text().unwrap_or("function".to_owned()), part, name });
    }
    let is_child = note_parent(out);
    let mut graph = Graph { is_child, out, root, nodes: &nodes, pauses: HashMap::new(), answer_key: None, reply: None };
    graph.header();
    graph.declare_keys();
    if nodes.is_empty() && !graph.out.original.body.is_empty() {
        return graph.plain_agent();
    }
    for listed in graph.root.get("interrupt_before").items() {
        let name = graph.out.target(&listed, &clean(&listed.text().unwrap_or_default()));
        graph.pauses.insert(name.clone(), graph.out.new_name(&format!("{name}.before")));
    }
    let entry = graph.root.get("entry_point");
    if !entry.exists() {
        graph.out.problem(&entry, "the pipeline has no `entry_point`");
    }
    graph.out.entry_point = graph.target(&entry, END);
    graph.plan_answer();
    nodes.iter().for_each(|node| graph.node(node));
    graph.add_reply();
}

impl<'a> Graph<'a, '_> {
    fn header(&mut self) {
        let (root, settings) = (&self.root, self.root.get("pipeline_settings"));
        for unused in [root.get("agent_type"), root.get("version"), settings.get("nodes"), settings.get("edges")] {
            unused.take();
        }
        let (trigger, name) = (settings.get("trigger"), self.out.original.name());
        let kind = if trigger.value.is_string() { trigger.text() } else { trigger.get("type").text() };
        let schedule = Some(trigger.get("schedule")).filter(|it| it.value.is_object()).unwrap_or(trigger.clone());
        let trigger = match kind.as_deref() {
            Some("schedule") => {
                let (cron, timezone) = (schedule.get("cron").text(), schedule.get("timezone").text());
                json!({ "type": "schedule", "cron": cron, "timezone": timezone })
            }
            Some("webhook") => self.out.webhook(&trigger, &name),
            Some("chat_message") | None => json!({ "type": "message" }),
            Some(other) => {
                self.out.problem(&trigger, format!("a trigger of type `{other}` has no counterpart"));
                json!({ "type": "message" })
            }
        };
        let steps = self.root.get("step_limit").value.as_u64().filter(|steps| *steps > 0).unwrap_or(STEP_LIMIT);
        self.out.header["description"] = self.root.get("description").text().map(|text| text.trim().to_owned()).into();
        self.out.header["triggers"] = json!((!self.is_child || trigger["type"] != "message").then_some([trigger]));
        self.out.header["max_steps"] = steps.saturating_mul(NODES_PER_STEP).into();
    }

    fn declare_keys(&mut self) {
        let is_built_in = |name: &str| {
            matches!(name, "input" | "messages") || (is_reserved(name) && !matches!(name, "result" | "output"))
        };
        for (name, written) in self.root.get("state").entries() {
            if is_built_in(name) {
                written.take();
                continue;
            }
            let (kind, default) = self.type_and_default(&written);
            // There, a conversation's state outlives each turn.
            self.out.keys.declare(name).1.fields = json!({ "type": kind, "default": default, "keep": true });
            if written.get("reducer").text().is_some_and(|reducer| reducer != "overwrite") {
                self.out.problem(
                    &written.get("reducer"),
                    format!("writes replace a key: combine the values of `{name}` in the nodes that write it"),
                );
            }
        }
        for variable in self.root.get("variables").items() {
            let Some(name) = variable.get("name").text() else { continue };
            self.out.keys.declare(&name).1.fields = json!({ "type": "any", "default": variable.get("value").take() });
        }
    }

    fn type_and_default(&mut self, written: &Part<'a>) -> (&'static str, Value) {
        let kind = if written.value.is_string() { written.text() } else { written.get("type").text() };
        let (kind, empty) = match kind.unwrap_or_default().to_lowercase().as_str() {
            "str" | "string" => (Kind::String, json!("")),
            "int" | "integer" | "number" => (Kind::Integer, json!(0)),
            "float" => (Kind::Number, json!(0)),
            "bool" | "boolean" => (Kind::Boolean, json!(false)),
            "list" => (Kind::List, json!([])),
            "dict" | "json" => (Kind::Object, json!({})),
            _ => return ("any", written.get("value").take().clone()),
        };
        let value = written.get("value");
        let Some(text) = value.text() else { return (kind.as_str(), empty) };
        if PLACEHOLDER.is_match(&text) {
            self.out.note(&value, format!("put a real value in place of `{text}`"));
        }
        // A default may be written as text, in Python's spelling.
        let as_json =
            || text.replace('\'', "\"").replace("True", "true").replace("False", "false").replace("None", "null");
        match kind.admit(value.value.clone()).or_else(|_| kind.parse(&text)).or_else(|_| kind.parse(&as_json())) {
            Ok(default) => (kind.as_str(), default),
            Err(_) => ("any", value.value.clone()),
        }
    }

    /// An export of an agent that is not a pipeline: its instructions are the body of the file.
    fn plain_agent(&mut self) {
        let system = self.jinja(&self.out.original.body.clone());
        let toolkits = self.root.get("toolkits").items();
        let tools: Vec<_> = toolkits
            .iter()
            .flat_map(|toolkit| self.tools_of(toolkit.either("toolkit", "name").text(), toolkit.get("tools").texts()))
            .collect();
        let fields = json!({
            "type": "prompt",
            "agent": self.agent("agent", Some(system)),
            "input": ["messages"],
            "tools": some_of(tools),
            "reply": self.is_child.then_some(false),
            "transition": END,
        });
        self.out.entry_point = self.out.add_helper("answer", &self.root.clone(), fields);
    }

    fn node(&mut self, node: &Node<'a>) {
        let part = &node.part;
        if let Some(pause) = self.pauses.get(&node.name).cloned() {
            self.out.add(&pause, part, json!({ "type": "ask", "text": routing::CONTINUE, "transition": node.name }));
        }
        // Its place in the file comes before the nodes that it needs beside it.
        self.out.add(&node.name, part, Value::Null);
        // These only say which keys a node may see, and here it sees those that it names.
        part.get("input").take();
        let fields = match node.kind.as_str() {
            "llm" => self.llm(node),
            "toolkit" | "mcp" | "function" => self.tool(node),
            "tool" => self.tool_by_model(node),
            "agent" => self.child(node),
            "state_modifier" => self.state_modifier(node),
            "router" => self.router(node),
            "decision" => self.decision(node, &Some(part.get("decision")).filter(Part::exists).unwrap_or(part.clone())),
            "printer" => self.printer(node),
            "hitl" => self.hitl(node),
            "end" => return drop(self.out.nodes.shift_remove(&node.name)),
            "code" => self.refuse(node, "Python code must be rewritten as a JavaScript `code` node"),
            "loop" | "loop_from_tool" => self.refuse(
                node,
                format!("a `{}` node is a legacy loop that a model drives; write a `loop` over a list", node.kind),
            ),
            "pipeline" | "subgraph" | "custom" => {
                self.refuse(node, format!("ELITEA itself no longer runs a `{}` node", node.kind))
            }
            "parallel" | "map" => self.refuse(
                node,
                format!("a `{}` node's workers must become pipelines of their own, under a `parallel` node", node.kind),
            ),
            other => self.refuse(node, format!("a node of type `{other}` has no counterpart")),
        };
        self.out.add(&node.name, part, fields);
    }

    fn refuse(&mut self, node: &Node<'a>, reason: impl Into<String>) -> Value {
        for key in node.part.get("output").texts() {
            self.out.keys.written(&key);
        }
        let placeholder = self.out.placeholder(&node.part, &node.part.get("type"), reason);
        merged(placeholder, json!({ "transition": self.next(node, None) }))
    }
}
