//! Chain Nodes: states, and a list of transitions between them.

mod exits;
mod forks;
mod people;
mod prompts;
mod scripts;
mod states;

use std::sync::LazyLock;

use baton_core::field::Kind;
use baton_expr::Template;
use regex::Regex;
use serde_json::{Map, Value, json};

use self::exits::Transition;
use super::{
    conversion::Conversion,
    original::Part,
    text::{merged, regex, slug, some_of, verbatim},
};

struct State<'a> {
    part: Part<'a>,
    /// Its name in Baton.
    name: String,
    kind: String,
    transitions: Vec<Transition<'a>>,
}

struct Workflow<'a, 'c> {
    out: &'c mut Conversion<'a>,
    root: Part<'a>,
    /// The chat platforms whose messages start it.
    platforms: Vec<String>,
    /// The node for when no transition fits, once one needs it.
    dead_end: Option<String>,
    /// Updates that must come before the state being converted.
    preparation: Map<String, Value>,
}

pub fn convert(out: &mut Conversion<'_>) {
    let root = out.original.root();
    let metadata = root.get("metadata");
    for unused in [root.get("apiVersion"), root.get("kind")] {
        unused.take();
    }
    let description = [metadata.get("description").text(), metadata.get("process_description").text()];
    let description = description
        .into_iter()
        .flatten()
        .map(|text| text.trim().to_owned())
        .reduce(|first, second| format!("{first}\n\n{second}"));
    out.header["version"] = version(&metadata.get("version")).into();
    out.header["description"] = description.into();
    if metadata.get("reusable").is_true() {
        out.note(&metadata.get("reusable"), "a pipeline is a tool only for the nodes that list it under `tools`");
    }

    let mut workflow = Workflow { out, root, platforms: Vec::new(), dead_end: None, preparation: Map::new() };
    workflow.declare_keys();
    let mut states = workflow.states();
    workflow.triggers();
    forks::put_in_sequence(workflow.out, &mut states);
    workflow.entry(&states);
    let written = prompts::written_by_models(&mut workflow, &states);
    for (state, written) in states.iter().zip(written) {
        // Its place in the file comes before the nodes that it needs beside it.
        workflow.out.add(&state.name, &state.part, Value::Null);
        let fields = workflow.state(state, &states, written);
        let position = state.part.get("position");
        let coordinate = |axis| position.get(axis).value.as_f64().unwrap_or(0.0);
        let position = position.exists().then(|| json!({ "x": coordinate("x"), "y": coordinate("y") }));
        let description = state.part.get("description").text();
        let mut fields = merged(fields, json!({ "description": description, "position": position }));
        if !workflow.preparation.is_empty() {
            let itself = workflow.out.add_helper(&format!("{}.task", state.name), &state.part, fields);
            let updates = std::mem::take(&mut workflow.preparation);
            fields = json!({ "type": "script", "script": { "updates": updates }, "transition": itself });
        }
        workflow.out.add(&state.name, &state.part, fields);
    }
    if let Some(name) = workflow.dead_end {
        let description = "No transition fits, which fails the run.";
        workflow.out.add(
            &name,
            &workflow.root,
            json!({ "type": "terminal", "description": description, "status": "failed" }),
        );
    }
}

/// `v2` and `2.1.0` are both version 2.
fn version(written: &Part<'_>) -> Option<u32> {
    let text = written.text()?;
    text.trim_start_matches(['v', 'V']).split('.').next()?.parse().ok().map(|major: u32| major.max(1))
}

/// Their `object` holds lists too, and a `file` is whatever describes one.
fn kind_of(written: &Part<'_>) -> &'static str {
    match written.text().unwrap_or_default().as_str() {
        "string" => "string",
        "number" | "float" => "number",
        "integer" | "int" => "integer",
        "bool" | "boolean" => "boolean",
        "array" | "list" => "list",
        _ => "any",
    }
}

impl<'a> Workflow<'a, '_> {
    fn declare_keys(&mut self) {
        // What starts a run from outside may fill any key there, and only `inputs` here.
        let has_webhook = self.root.get("triggers").items().iter().any(|trigger| trigger.value["type"] == "webhook");
        for (name, written) in self.root.get("blackboard").get("schema").entries() {
            let kind = kind_of(&if written.value.is_string() { written.clone() } else { written.get("type") });
            let default = written.get("default").take();
            let fits = kind.parse().is_ok_and(|kind: Kind| kind.admit(default.clone()).is_ok());
            let key = self.out.keys.declare(name).1;
            let (kind, description) = (if fits { kind } else { "any" }, written.get("description").text());
            key.fields = json!({ "type": kind, "default": default, "description": description });
            key.is_input = written.get("required").is_true();
            written.get("is_output");
            if has_webhook && !key.is_input {
                self.out.note(
                    &written,
                    "a webhook fills only `inputs`: move there any other key that its payload should set",
                );
            }
        }
        for input in self.root.get("inputs").items() {
            let Some(name) = input.get("name").text() else { continue };
            let (kind, key) = (kind_of(&input.get("type")), self.out.keys.declare(&name).1);
            if key.fields["default"].is_null() && key.fields["type"] == "any" {
                key.fields["type"] = kind.into();
            }
            key.is_input = true;
            key.fields["description"] =
                input.get("description").text().map_or(key.fields["description"].take(), Value::from);
            key.fields["required"] = input.get("required").is_true().then_some(true).into();
        }
    }

    fn states(&mut self) -> Vec<State<'a>> {
        let mut states = Vec::new();
        for part in self.root.get("states").items() {
            let Some(name) = self.out.register(&part.get("name"), part.get("name").text()) else { continue };
            states.push(State {
                kind: part.get("type").text().unwrap_or_default(),
                part,
                name,
                transitions: Vec::new(),
            });
        }
        for written in self.root.get("transitions").items() {
            let from = self.out.target(&written.get("from"), &written.get("from").text().unwrap_or_default());
            let transition = Transition::read(self.out, &written);
            states
                .iter_mut()
                .filter(|state| state.name == from)
                .for_each(|state| state.transitions.push(transition.clone()));
        }
        states.iter_mut().for_each(|state| state.read_own_transitions(self.out));
        states
    }

    fn triggers(&mut self) {
        let mut triggers = Vec::new();
        let schedule = |cron: String| json!({ "type": "schedule", "cron": cron });
        triggers.extend(self.root.get("metadata").get("schedule").text().map(schedule));
        for trigger in self.root.get("triggers").items() {
            let (config, name) = (trigger.get("config"), trigger.get("name").text());
            match trigger.get("type").text().unwrap_or_default().as_str() {
                platform @ ("telegram" | "discord") => {
                    let token = config.get("bot_token_env").text().unwrap_or_else(|| "the bot's token".to_owned());
                    self.out.needs.insert((
                        if platform == "discord" { "discord" } else { "telegram" },
                        format!("token, from {token}"),
                    ));
                    self.platforms.push(platform.to_owned());
                }
                "webhook" => {
                    let path = config.get("path").text().map(|path| path.trim_matches('/').to_owned());
                    let name = slug(&path.unwrap_or_else(|| {
                        format!("{}.{}", self.out.original.name(), name.unwrap_or("webhook".into()))
                    }));
                    triggers.push(self.out.webhook(&trigger, &name));
                }
                "cron" | "schedule"
                    if let Some(cron) =
                        config.either("schedule", "cron").text().or(config.get("expression").text()) =>
                {
                    triggers.push(schedule(cron));
                }
                "manual" => {}
                other => {
                    self.out.problem(&trigger.get("type"), format!("a trigger of type `{other}` has no counterpart"))
                }
            }
        }
        triggers
            .extend((!self.platforms.is_empty()).then(|| json!({ "type": "message", "platforms": self.platforms })));
        self.out.header["triggers"] = some_of(triggers).into();
    }

    fn entry(&mut self, states: &[State<'a>]) {
        let initial: Vec<_> = states.iter().filter(|state| state.kind == "initial").collect();
        if initial.len() != 1 {
            self.out.problem(
                &self.root.get("states"),
                format!("a workflow has exactly one `initial` state, and this has {}", initial.len()),
            );
        }
        let Some(first) = initial.first().copied().or(states.first()) else { return };
        self.out.entry_point.clone_from(&first.name);
        if self.platforms.is_empty() {
            return;
        }
        let chats = self.platforms.iter().map(|platform| (chat_key(platform), "context_info.chat_id"));
        let mut updates = Map::new();
        for (key, source) in chats.chain([("message_text", "input"), ("username", "context_info.user_name")]) {
            let (name, declared) = self.out.keys.declare(key);
            declared.fields["required"] = Value::Null;
            updates.insert(name, format!("{key} ?? {source}").into());
        }
        let fields = json!({ "type": "script", "script": { "updates": updates }, "transition": first.name });
        self.out.entry_point = self.out.add_helper("read_message", &self.root.get("triggers"), fields);
    }

    fn expression(&mut self, written: &Part<'_>) -> Option<String> {
        static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
            regex(r#"("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\.\w+)|\b(?:bb|blackboard)\.([A-Za-z_]\w*)"#)
        });
        // An empty list or map is a value too.
        let source = written
            .text()
            .or_else(|| (written.value.is_array() || written.value.is_object()).then(|| written.value.to_string()))?;
        Some(self.out.keys.expression(&PREFIX.replace_all(source.trim(), "$1$2")))
    }

    /// Their templates have only `{{ key }}`, so anything else that Jinja would act on is text.
    fn template(&mut self, text: &str) -> String {
        static TAG: LazyLock<Regex> =
            LazyLock::new(|| regex(r"\{\{\s*\.?(?:(?:bb|blackboard)\.)?([A-Za-z_][^{}]*?)\s*\}\}"));
        let (mut template, mut copied) = (String::new(), 0);
        for found in TAG.captures_iter(text) {
            let (tag, whole) = (format!("{{{{ {} }}}}", found[1].replace("||", "or")), found.get_match());
            if Template::new(&tag).syntax_error().is_none() {
                template.extend([verbatim(&text[copied..whole.start()]), self.out.keys.template(&tag)]);
                copied = whole.end();
            }
        }
        template.push_str(&verbatim(&text[copied..]));
        template
    }

    fn template_of(&mut self, written: &Part<'_>) -> Option<String> {
        written.text().map(|text| self.template(&text))
    }

    /// Their durations are Go's, and a bad one means the default.
    fn duration(&mut self, written: &Part<'_>) -> Option<String> {
        let text = written.text()?;
        if humantime::parse_duration(&text).is_ok() {
            return Some(text);
        }
        self.out.note(written, format!("`{text}` is not a duration, so the default applies"));
        None
    }
}

/// The key in which a platform's trigger puts the chat.
fn chat_key(platform: &str) -> &'static str {
    if platform == "discord" { "channel_id" } else { "chat_id" }
}
