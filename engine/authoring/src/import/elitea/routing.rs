//! How a run gets from one node to the next, pauses for the user, and ends with its answer.

use baton_core::pipeline::END;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Graph, Node, clean};
use crate::import::{
    original::Part,
    text::{literal, verbatim},
};

pub const CONTINUE: &str = "_Send any message to continue._";

/// The template that shows a value as they do: text as it is, and the rest as JSON in a fence.
fn show(value: &str) -> String {
    let printed = format!("{{{{ {value} }}}}");
    format!("{{% if {value} is string %}}{printed}{{% elif {value} is not none %}}```json\n{printed}\n```{{% endif %}}")
}

/// What a node has made.
pub struct Answer {
    /// The expression that gives it, straight after the node.
    pub value: String,
    pub is_text: bool,
}

impl Answer {
    fn template(&self) -> String {
        if self.is_text { format!("{{{{ {} }}}}", self.value) } else { show(&self.value) }
    }
}

impl<'a> Graph<'a, '_> {
    /// Where an edge leads, or `default` if it is not set.
    pub(super) fn target(&mut self, written: &Part<'a>, default: &str) -> String {
        let Some(id) = written.text() else { return default.to_owned() };
        let name = self.resolve(&id).unwrap_or_else(|| self.out.target(written, &id));
        self.pauses.get(&name).cloned().unwrap_or(name)
    }

    pub(super) fn is_interrupted_after(&self, node: &Node<'a>) -> bool {
        self.root.get("interrupt_after").texts().iter().any(|id| self.resolve(id).as_ref() == Some(&node.name))
    }

    /// The old `condition` or `decision` that a node may have in place of a `transition`.
    pub(super) fn own_routing(&self, node: &Node<'a>) -> Option<Part<'a>> {
        let routing = node.part.either("condition", "decision");
        (routing.value.is_object() && !node.part.get("transition").exists()).then_some(routing)
    }

    /// Whether the run ends with nothing after this node.
    pub(super) fn is_last(&self, node: &Node<'a>) -> bool {
        let goes_on = node.part.get("transition").text().is_some_and(|id| self.resolve(&id).as_deref() != Some(END));
        !goes_on && self.own_routing(node).is_none()
    }

    /// Whether the node's answer can be the turn's although other nodes come between it and the end.
    pub(super) fn must_carry_answer(&self, node: &Node<'a>) -> bool {
        let chooses = |node: &Node<'a>| matches!(node.kind.as_str(), "router" | "decision" | "hitl");
        node.produces()
            && !self.is_last(node)
            && !self.is_interrupted_after(node)
            && self.following(self.successors(node), chooses).contains(END)
    }

    pub(super) fn plan_answer(&mut self) {
        if self.nodes.iter().any(|node| self.must_carry_answer(node)) {
            self.answer_key = Some(self.new_key("answer"));
            self.reply = Some(self.out.new_name("reply"));
        }
    }

    /// A key that the original does not have.
    pub(super) fn new_key(&mut self, wanted: &str) -> String {
        let whole = self.root.value.to_string();
        let is_free = |name: &String| !whole.contains(&format!("\"{name}\""));
        let name = (0..).map(|underscores| format!("{wanted}{}", "_".repeat(underscores))).find(is_free);
        self.out.keys.written(&name.unwrap_or_default())
    }

    pub(super) fn add_reply(&mut self) {
        let (Some(name), Some(key)) = (&self.reply, &self.answer_key) else { return };
        if self.out.nodes.values().any(|node| node.fields.to_string().contains(&format!(":\"{name}\""))) {
            self.out.add(
                name,
                &self.root,
                json!({ "type": "terminal", "text": (!self.is_child).then(|| show(key)), "output": key }),
            );
        }
    }

    /// As [`Self::target`], for a node that only chooses: its end is where the answer so far is sent.
    fn branch(&mut self, written: &Part<'a>) -> String {
        let target = self.target(written, END);
        self.or_reply(target)
    }

    fn or_reply(&self, target: String) -> String {
        self.reply.clone().filter(|_| target == END).unwrap_or(target)
    }

    /// What follows a node that has one way on. `answer` is what the user is to see if the run pauses or ends there.
    pub(super) fn next(&mut self, node: &Node<'a>, answer: Option<&Answer>) -> String {
        let name = |suffix: &str| format!("{}.{suffix}", node.name);
        if self.is_last(node) {
            let Some(answer) = answer else { return END.to_owned() };
            let output = Some(&answer.value).filter(|value| *value != "result");
            return self.out.add_helper(
                &name("reply"),
                &node.part,
                json!({ "type": "terminal", "text": (!self.is_child).then(|| answer.template()), "output": output }),
            );
        }
        let pause =
            self.is_interrupted_after(node).then(|| self.out.add_helper(&name("after"), &node.part, Value::Null));
        let next = match self.own_routing(node) {
            Some(routing) => {
                let name = self.out.add_helper(&name("choose"), &routing, Value::Null);
                let fields = if node.part.get("condition").exists() {
                    routing.get("condition_input").take();
                    self.condition(
                        &name,
                        &routing,
                        &routing.get("condition_definition"),
                        &routing.get("conditional_outputs"),
                    )
                } else {
                    self.decision(node, &routing)
                };
                self.out.add(&name, &routing, fields);
                name
            }
            None => self.target(&node.part.get("transition"), END),
        };
        let Some(pause) = pause else { return next };
        let text = answer.map_or(CONTINUE.to_owned(), Answer::template);
        self.out.add(&pause, &node.part, json!({ "type": "ask", "text": text, "transition": next }));
        pause
    }

    pub(super) fn router(&mut self, node: &Node<'a>) -> Value {
        self.condition(&node.name, &node.part, &node.part.get("condition"), &node.part.get("routes"))
    }

    /// Their condition is a template that gives the next node's id: it is rendered, and a router compares.
    fn condition(&mut self, name: &str, whole: &Part<'a>, condition: &Part<'a>, routes: &Part<'a>) -> Value {
        let (source, key) = (condition.text().unwrap_or_default(), self.new_key("next_node"));
        let listed = routes.items().into_iter().map(|route| (route.text().unwrap_or_default(), self.branch(&route)));
        let mut spellings: IndexMap<String, IndexSet<String>> = IndexMap::new();
        for (id, target) in listed.collect::<Vec<_>>() {
            spellings.entry(target).or_default().insert(id);
        }
        // It may spell an id in any way that cleans to the same, and the old form need not list its routes.
        for id in source.split(['{', '}', '\n', '"', '\'']).map(str::trim) {
            let Some(name) = self.resolve(id) else { continue };
            let target = self.or_reply(self.pauses.get(&name).cloned().unwrap_or(name));
            if !routes.exists() || id == END || spellings.contains_key(&target) {
                spellings.entry(target).or_default().insert(id.to_owned());
            }
        }
        let route = |(target, mut ids): (String, IndexSet<String>)| {
            // An id that is computed, and so not in the source, may come out cleaned.
            ids.extend(ids.iter().filter(|id| !source.contains(*id)).map(|id| clean(id)).collect::<Vec<_>>());
            let when = match ids.iter().map(|id| literal(&id.as_str().into())).collect::<Vec<_>>().as_slice() {
                [only] => format!("trim({key}) == {only}"),
                all => format!("trim({key}) in [{}]", all.join(", ")),
            };
            json!({ "when": when, "to": target })
        };
        let default = self.branch(&whole.get("default_output"));
        let routes: Vec<_> = spellings.into_iter().filter(|(target, _)| *target != default).map(route).collect();
        let router = self.out.add_helper(
            &format!("{name}.route"),
            whole,
            json!({ "type": "router", "routes": routes, "default": default }),
        );
        let lines: Vec<_> = source.lines().map(str::trim).collect();
        json!({ "type": "transform", "template": self.jinja(&lines.join("\n")), "output": key, "transition": router })
    }

    pub(super) fn decision(&mut self, node: &Node<'a>, decision: &Part<'a>) -> Value {
        let route = |route: &Part<'a>| {
            let about = verbatim(&route.text().unwrap_or_default());
            json!({ "about": about, "to": self.branch(route) })
        };
        let routes: Vec<_> = decision.get("nodes").items().iter().map(route).collect();
        let mut input = decision.either("decisional_inputs", "input").texts();
        if input.is_empty() {
            input.push("messages".to_owned());
        }
        json!({
            "type": "decision",
            "agent": self.agent(&node.name, None),
            "instructions": decision.get("description").text().map(|text| self.format_string(&text)),
            "input": input.iter().map(|key| self.out.keys.name(key)).collect::<Vec<_>>(),
            "routes": routes,
            "default": self.branch(&decision.get("default_output")),
        })
    }

    pub(super) fn printer(&mut self, node: &Node<'a>) -> Value {
        if self.is_child {
            node.part.take();
            self.out.note(&node.part, "a printer does nothing in a child, as there");
            return json!({ "type": "script", "script": {}, "transition": self.next(node, None) });
        }
        let mapping = node.part.get("input_mapping").get("printer");
        let text = self.template(&mapping).unwrap_or_default();
        let is_list = mapping.value["type"] == "variable"
            && mapping.value["value"]
                .as_str()
                .and_then(|key| self.out.keys.get(key))
                .is_some_and(|key| key.fields["type"] == "list");
        let text = if is_list { text.replace(" }}", " | join(', ') }}") } else { text };
        let closing = node.part.get("final_message").text().map(|text| format!("_{}_", verbatim(text.trim())));
        let paragraphs = |closing: Option<String>| {
            [Some(text.trim_end().to_owned()), closing].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
        };
        if self.is_last(node) {
            self.out.note(
                &node.part,
                "a printer before the end no longer waits, so the user's next message starts a new run",
            );
            return json!({ "type": "send", "text": paragraphs(closing), "transition": END });
        }
        let text = paragraphs(closing.or(Some(CONTINUE.to_owned())));
        json!({ "type": "ask", "text": text, "transition": self.next(node, None) })
    }

    /// There, it is the user who decides, so this is a question with buttons and not a task for staff.
    pub(super) fn hitl(&mut self, node: &Node<'a>) -> Value {
        let (routes, edited) = (node.part.get("routes"), node.part.get("edit_state_key").text());
        let mut actions = Vec::new();
        for (action, route) in routes.entries().into_iter().filter(|(_, route)| route.exists()) {
            match action {
                "approve" => actions.push((action, route)),
                "reject" | "reject_with_comment" | "block_with_comment" => actions.push(("reject", route)),
                "edit" if edited.is_some() => actions.push((action, route)),
                "edit" => self.out.note(&route, "`edit` is not offered, because the node has no `edit_state_key`"),
                _ => self.out.note(&route, format!("`{action}` is not one of their actions, and is left out")),
            }
        }
        if actions.is_empty() {
            return self.out.placeholder(&node.part, &routes, "this `hitl` node has no routes");
        }
        // The answer to an `ask` becomes `input`, but their buttons leave it alone. So it is put back where it is read.
        let needs_input = |graph: &Self, route: &Part<'a>| {
            graph.is_read_from(route.text().and_then(|id| graph.resolve(&id)).into_iter().collect(), "input")
        };
        let kept = actions.iter().any(|(_, route)| needs_input(self, route)).then(|| self.new_key("request"));
        let ask = kept.as_ref().map(|_| self.out.add_helper(&format!("{}.ask", node.name), &node.part, Value::Null));

        let mut transitions = IndexMap::new();
        for (action, route) in actions {
            let mut next = if action == "reject" { self.target(&route, END) } else { self.branch(&route) };
            if needs_input(self, &route) && !(action == "edit" && edited.as_deref() == Some("input")) {
                let fields =
                    json!({ "type": "script", "script": { "updates": { "input": kept } }, "transition": next });
                next = self.out.add_helper(&format!("{}.after_{action}", node.name), &route, fields);
            }
            if let Some(key) = edited.as_ref().filter(|_| action == "edit") {
                let (text, output) =
                    (format!("Send the new {}.", verbatim(&key.replace('_', " "))), self.out.keys.written(key));
                let fields = json!({ "type": "ask", "text": text, "output": output, "transition": next });
                next = self.out.add_helper(&format!("{}.edit", node.name), &route, fields);
            }
            transitions.insert(action, next);
        }
        let text = self.template(&node.part.get("user_message")).unwrap_or("Please choose how to go on.".to_owned());
        let options: Vec<_> = transitions.keys().collect();
        let fields = json!({ "type": "ask", "text": text, "options": options, "transitions": transitions });
        let Some((kept, ask)) = kept.zip(ask) else { return fields };
        self.out.add(&ask, &node.part, fields);
        json!({ "type": "script", "script": { "updates": { kept: "input" } }, "transition": ask })
    }
}
