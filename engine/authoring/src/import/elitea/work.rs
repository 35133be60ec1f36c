//! The nodes that make something: models, tools, children and templates.

use baton_core::pipeline::END;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Graph, Node, PLACEHOLDER, routing::Answer};
use crate::import::text::{literal, merged, some_of};

/// How many turns they let a model spend on tools, and for how long a tool may run.
const TOOL_TURNS: u8 = 25;
const TOOL_TIMEOUT: &str = "900s";

type Updates = IndexMap<String, String>;

impl<'a> Graph<'a, '_> {
    /// The keys that a node writes, apart from `messages`.
    fn outputs(&mut self, node: &Node<'a>) -> Vec<String> {
        node.part
            .get("output")
            .texts()
            .iter()
            .filter(|key| *key != "messages")
            .map(|key| self.out.keys.written(key))
            .collect()
    }

    fn kind_of(&self, key: &str) -> &str {
        self.out.keys.get(key).and_then(|key| key.fields["type"].as_str()).unwrap_or("string")
    }

    /// They never check what is written to a key, so one that may get anything loses its type.
    fn untype(&mut self, key: &str) {
        if self.out.keys.get(key).is_some() {
            self.out.keys.declare(key).1.fields["type"] = "any".into();
        }
    }

    /// The node to go on to: by way of a script if there are `updates`, or if the answer is needed later.
    fn then(&mut self, node: &Node<'a>, mut updates: Updates, answer: &Answer, joins_messages: bool) -> String {
        // All of one script reads the old state, so it cannot read the answer from a key that it sets.
        let fresh =
            updates.iter().find(|(key, _)| **key == answer.value).map_or(&answer.value, |(_, source)| source).clone();
        if let Some(key) = self.answer_key.clone().filter(|_| self.must_carry_answer(node)) {
            updates.insert(key, fresh.clone());
        }
        // What a pause shows joins the conversation by itself.
        if joins_messages && !self.is_interrupted_after(node) && self.needs_messages_after(node) {
            updates
                .insert("messages".to_owned(), format!("messages + [{{role: 'assistant', content: string({fresh})}}]"));
        }
        if updates.is_empty() {
            return self.next(node, Some(answer));
        }
        let name = self.out.add_helper(&format!("{}.save", node.name), &node.part, Value::Null);
        let fields =
            json!({ "type": "script", "script": { "updates": updates }, "transition": self.next(node, Some(answer)) });
        self.out.add(&name, &node.part, fields);
        name
    }

    fn answer_in(&mut self, keys: &[String]) -> Answer {
        match keys {
            [] => Answer { value: "result".to_owned(), is_text: false },
            [key] => Answer { value: self.out.keys.read(key), is_text: self.kind_of(key) == "string" },
            _ => {
                let entries: Vec<_> = keys
                    .iter()
                    .map(|key| format!("{}: {}", literal(&key.as_str().into()), self.out.keys.read(key)))
                    .collect();
                Answer { value: format!("({{{}}})", entries.join(", ")), is_text: false }
            }
        }
    }

    /// The name of an agent with this system prompt and the pipeline's model, if there is anything to say.
    pub(super) fn agent(&mut self, name: &str, system: Option<String>) -> Option<String> {
        self.out.needs.insert(("providers", "default".to_owned()));
        let agent = json!({
            "model": self.root.get("model").text().filter(|model| !PLACEHOLDER.is_match(model)),
            "temperature": self.root.get("temperature").value.as_f64(),
            "max_tokens": self.root.get("max_tokens").value.as_u64().filter(|tokens| *tokens > 0),
            "system": system,
        });
        agent.as_object()?.values().find(|value| !value.is_null())?;
        let known = self.out.agents.iter().find(|(_, known)| **known == agent).map(|(name, _)| name.clone());
        known.or_else(|| {
            self.out.agents.insert(name.to_owned(), agent);
            Some(name.to_owned())
        })
    }

    fn server(&mut self, toolkit: &str) -> String {
        let name = PLACEHOLDER
            .replace_all(toolkit, |found: &regex::Captures<'_>| found[1].to_lowercase().replace("_toolkit_name", ""));
        self.out.note(&self.root.get("toolkits"), "each toolkit is now an MCP server, which must offer the same tools");
        for listed in self
            .root
            .get("toolkits")
            .items()
            .iter()
            .filter(|listed| listed.either("toolkit", "name").text().as_deref() == Some(toolkit))
        {
            for used in ["id", "type", "tools"] {
                listed.get(used).take();
            }
        }
        self.out.server(&name)
    }

    pub(super) fn tools_of(&mut self, toolkit: Option<String>, tools: Vec<String>) -> Vec<String> {
        let Some(server) = toolkit.map(|toolkit| self.server(&toolkit)) else { return Vec::new() };
        if tools.is_empty() { vec![server] } else { tools.iter().map(|tool| format!("{server}.{tool}")).collect() }
    }

    /// The toolkit that a node names, or else the one that has the tool.
    fn server_with(&mut self, node: &Node<'a>, tool: &str) -> String {
        let toolkits = self.root.get("toolkits").items();
        let listed = toolkits
            .iter()
            .find(|toolkit| toolkits.len() == 1 || toolkit.get("tools").texts().iter().any(|it| it == tool));
        let toolkit = node.part.get("toolkit_name").text().or_else(|| listed?.either("toolkit", "name").text());
        if toolkit.is_none() {
            self.out.note(
                &node.part,
                format!("no toolkit is named for `{tool}`, so it is looked for on the server `tools`"),
            );
        }
        self.server(toolkit.as_deref().unwrap_or("tools"))
    }

    pub(super) fn llm(&mut self, node: &Node<'a>) -> Value {
        let (mapping, old) = (node.part.get("input_mapping"), node.part.get("prompt"));
        let (system, history) = (self.template(&mapping.get("system")), mapping.get("chat_history"));
        let mut task = self.template(&mapping.get("task"));
        let mut input = Vec::new();
        if task.is_none() && system.is_none() {
            task = self.template(&old);
            input.extend((old.value["type"] != "fstring").then(|| "messages".to_owned()));
        } else if old.get("value").exists() {
            self.out.note(&old, "`prompt` is no longer read where there is an `input_mapping`, and is left out");
        }
        old.take();
        match (history.get("type").text().as_deref(), history.get("value").text()) {
            (Some("fixed"), Some(_)) => {
                self.out.problem(&history, "a fixed `chat_history` must be written into `instructions`")
            }
            (Some(_), Some(key)) => input.push(self.out.keys.name(&key)),
            _ if task.is_none() => input.push("messages".to_owned()),
            _ => {}
        }
        input.dedup();

        let mut tools = Vec::new();
        let names = node.part.get("tool_names");
        for (toolkit, listed) in names.entries() {
            tools.extend(self.tools_of(Some(toolkit.to_owned()), listed.texts()));
        }
        for tool in if names.value.is_array() { names.texts() } else { Vec::new() } {
            tools.push(format!("{}.{tool}", self.server_with(node, &tool)));
        }
        let agent = self.agent(&node.name, system);
        self.prompt(node, json!({ "agent": agent, "instructions": task, "input": some_of(input) }), tools)
    }

    /// The old `tool` node, in which the model writes the arguments.
    pub(super) fn tool_by_model(&mut self, node: &Node<'a>) -> Value {
        let Some(tool) = node.part.get("tool").text() else {
            return self.refuse(node, "this node does not say which `tool` it calls");
        };
        let task =
            self.template(&node.part.get("task")).map(|task| format!("{}\n\n", task.trim_end())).unwrap_or_default();
        let input = some_of(node.part.get("input").texts()).unwrap_or(vec!["messages".to_owned()]);
        let fields = json!({
            "agent": self.agent(&node.name, None),
            "instructions": format!("{task}Call the tool `{tool}` once, and answer with its result, unchanged."),
            "input": input.iter().map(|key| self.out.keys.name(key)).collect::<Vec<_>>(),
        });
        self.out.note(
            &node.part,
            format!("a model calls `{tool}` and repeats its result; a `tool` node with `arguments` would be surer"),
        );
        let tool = format!("{}.{tool}", self.server_with(node, &tool));
        self.prompt(node, fields, vec![tool])
    }

    fn prompt(&mut self, node: &Node<'a>, fields: Value, tools: Vec<String>) -> Value {
        let mut outputs = self.outputs(node);
        // A key that is not text was meant to get JSON, whatever the flag says.
        let is_structured = node.part.get("structured_output").is_true()
            || outputs.first().is_some_and(|key| !matches!(self.kind_of(key), "string" | "any"));
        node.part.get("structured_output_dict").take();
        let (mut updates, mut answer) = (Updates::new(), Answer { value: "result".to_owned(), is_text: true });
        if is_structured && !outputs.is_empty() {
            answer = self.answer_in(&outputs);
        } else {
            updates.extend(outputs.drain(..).next().map(|key| (key, "result".to_owned())));
        }
        let replies_itself = !self.is_child && self.is_last(node) && updates.is_empty() && outputs.is_empty();
        let next = if replies_itself { END.to_owned() } else { self.then(node, updates, &answer, true) };
        self.out.note(
            &node.part,
            "a model that keeps failing now fails the run, where theirs went on with an error message",
        );

        let timeout = node
            .part
            .get("tool_execution_timeout")
            .text()
            .map_or(TOOL_TIMEOUT.to_owned(), |seconds| format!("{seconds}s"));
        let sets_keys = fields["instructions"].as_str().is_some_and(|text| text.contains("Set "));
        let rest = json!({
            "output": Some(outputs).filter(|outputs| sets_keys || !outputs.is_empty()),
            "max_turns": (!tools.is_empty()).then_some(TOOL_TURNS),
            "timeout": (!tools.is_empty()).then_some(timeout),
            "tools": some_of(tools),
            "reply": (!replies_itself).then_some(false),
            "transition": next,
        });
        self.with_settings(node, merged(merged(json!({ "type": "prompt" }), fields), rest))
    }

    pub(super) fn tool(&mut self, node: &Node<'a>) -> Value {
        let Some(tool) = node.part.get("tool").text() else {
            return self.refuse(node, "this node does not say which `tool` it calls");
        };
        let arguments: Updates = node
            .part
            .get("input_mapping")
            .entries()
            .iter()
            .map(|(name, mapping)| ((*name).to_owned(), self.expression(mapping)))
            .collect();
        let (listed, mut outputs) = (node.part.get("output").texts(), self.outputs(node));
        let joins_messages = listed.is_empty() || listed.len() > outputs.len();
        for unused in ["structured_output", "continue_on_error"] {
            node.part.get(unused);
        }
        outputs.truncate(if joins_messages { usize::MAX } else { 1 });
        for key in &outputs {
            if joins_messages || self.kind_of(key) != "string" {
                self.untype(key);
            }
        }
        let (output, mut updates) = (outputs.first().filter(|_| !joins_messages), Updates::new());
        for key in outputs.iter().filter(|_| joins_messages) {
            updates.insert(
                key.clone(),
                format!("(type(result) == 'object' ? result[{}] : nil) ?? result", literal(&key.as_str().into())),
            );
        }
        let answer = self.answer_in(if joins_messages { &[] } else { &outputs });
        let next = self.then(node, updates, &answer, joins_messages);
        let call = json!({ "server": self.server_with(node, &tool), "name": tool, "arguments": some_of(arguments) });
        let mut fields =
            json!({ "type": "tool", "tool": call, "output": output, "timeout": TOOL_TIMEOUT, "transition": next });

        // There, a tool's failure becomes its result, and the run goes on.
        if !self.is_last(node) && !node.part.get("settings").get("on_error").exists() {
            let message = "'Error: ' + last_error.message";
            let mut updates: Updates = outputs.iter().map(|key| (key.clone(), message.to_owned())).collect();
            let mut after = next;
            if joins_messages
                && let Some(save) = self.out.nodes.get(&after).filter(|_| after == format!("{}.save", node.name))
            {
                let saved = save.fields["script"]["updates"].as_object().into_iter().flatten();
                updates.extend(saved.map(|(key, _)| match key.as_str() {
                    "messages" => (key.clone(), format!("messages + [{{role: 'assistant', content: {message}}}]")),
                    _ => (key.clone(), message.to_owned()),
                }));
                after = save.fields["transition"].as_str().unwrap_or(END).to_owned();
            }
            if !updates.is_empty() {
                let failed = json!({ "type": "script", "script": { "updates": updates }, "transition": after });
                after = self.out.add_helper(&format!("{}.failed", node.name), &node.part, failed);
            }
            fields["transitions"] = json!({ "error": after });
        }
        self.with_settings(node, fields)
    }

    /// The retries, time limit and error route of their newer files.
    fn with_settings(&mut self, node: &Node<'a>, mut fields: Value) -> Value {
        let settings = node.part.get("settings");
        if settings.get("retry_on_fail").is_true() {
            let (attempts, pause) =
                (settings.get("max_tries").value.as_u64(), settings.get("wait_between_tries_ms").value.as_u64());
            fields["retry"] =
                json!({ "attempts": attempts.unwrap_or(3), "backoff": format!("{}ms", pause.unwrap_or(1000)) });
        }
        if let Some(timeout) = settings.get("timeout_ms").value.as_u64() {
            fields["timeout"] = format!("{timeout}ms").into();
        }
        let on_error = match settings.get("on_error").text().as_deref() {
            Some("continue") => fields["transition"].clone(),
            Some("error_output") => self.target(&settings.get("error_transition"), END).into(),
            _ => return fields,
        };
        merged(fields, json!({ "transitions": { "error": on_error, "timeout": on_error } }))
    }

    /// An `agent` node, which calls another agent or pipeline with a task.
    pub(super) fn child(&mut self, node: &Node<'a>) -> Value {
        let (tool, mapping) = (node.part.get("tool"), node.part.get("input_mapping"));
        let Some(written) = tool.text() else {
            return self.refuse(node, "this node does not say which agent it calls");
        };
        let (name, file) = self.out.child(&tool, &written);
        mapping.get("chat_history").take();
        let task =
            if mapping.get("task").exists() { self.expression(&mapping.get("task")) } else { "input".to_owned() };
        // A child's conversation is its task alone.
        let mut inputs = Updates::from([
            ("messages".to_owned(), format!("[{{role: 'user', content: {task}}}]")),
            ("input".to_owned(), task),
        ]);
        let own = self.outputs(node);
        let mut outputs: Updates = own.iter().map(|key| (key.clone(), "output".to_owned())).collect();
        // Keys that both have go down and come back by name.
        let theirs =
            file.as_ref().and_then(|file| file["state"].as_object()).into_iter().flat_map(|state| state.keys());
        for key in theirs
            .filter(|key| !matches!(key.as_str(), "input" | "messages") && self.root.value["state"].get(key).is_some())
        {
            let (name, read) = (self.out.keys.name(key), self.out.keys.read(key));
            inputs.insert(name.clone(), read.clone());
            outputs.insert(name, read);
        }
        outputs.iter().filter(|(_, source)| *source == "output").for_each(|(key, _)| self.untype(key));
        let next = self.then(node, Updates::new(), &Answer { value: "result".to_owned(), is_text: false }, true);
        let call = json!({ "name": name, "inputs": inputs, "outputs": some_of(outputs) });
        json!({ "type": "subprocess", "subprocess": call, "transition": next })
    }

    pub(super) fn state_modifier(&mut self, node: &Node<'a>) -> Value {
        let mut cleaned = Updates::new();
        for key in node.part.get("variables_to_clean").texts() {
            let key = self.out.keys.written(&key);
            let empty = match self.kind_of(&key) {
                _ if key == "messages" => "[]",
                "list" => "[]",
                "object" => "{}",
                "integer" | "number" => "0",
                "boolean" => "false",
                _ => "''",
            };
            cleaned.insert(key, empty.to_owned());
        }
        let (listed, template) = (node.part.get("output").texts(), node.part.get("template").text());
        let (Some(first), Some(template)) = (listed.first(), template) else {
            return json!({ "type": "script", "script": { "updates": cleaned }, "transition": self.next(node, None) });
        };
        let output = if first == "messages" { self.new_key("note") } else { self.out.keys.written(first) };
        let (template, answer) = (self.jinja(&template), self.answer_in(std::slice::from_ref(&output)));
        let next = self.then(node, cleaned, &answer, first == "messages");
        json!({ "type": "transform", "template": template, "output": output, "transition": next })
    }
}
