//! Which node each state becomes, and the states that need little more than new words.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{State, Workflow, chat_key, exits::Exits, version};
use crate::import::{
    keys::Keys,
    original::Part,
    text::{literal, merged, some_of},
};

/// How long they let a `hitl` or a `wait` last.
pub const DEFAULT_WAIT: &str = "24h";

impl State<'_> {
    /// Their engine goes by a state's fields as much as by its type.
    pub fn is_prompt(&self) -> bool {
        !matches!(self.kind.as_str(), "terminal" | "wait" | "hitl") && self.part.get("agent").exists()
    }
}

impl<'a> Workflow<'a, '_> {
    /// `written` is what the state's model is to write.
    pub(super) fn state(&mut self, state: &State<'a>, all: &[State<'a>], written: Vec<String>) -> Value {
        let part = &state.part;
        match state.kind.as_str() {
            "terminal" => self.terminal(),
            "wait" => self.wait(state),
            "hitl" => self.hitl(state),
            _ if state.is_prompt() => self.prompt(state, written),
            _ if part.get("script").exists() => self.script(state, all),
            "initial" => {
                let target = self.first_that_fits(state, "", &state.transitions.iter().collect::<Vec<_>>());
                let is_first = self.out.entry_point == state.name;
                let (kind, script) = if is_first { ("initial", None) } else { ("script", Some(Map::new())) };
                json!({ "type": kind, "script": script, "transition": target })
            }
            "code" => self.code(state),
            "subprocess" | "skill_call" => self.subprocess(state),
            "emit_event" => self.emit_event(state),
            "telegram_output" => self.send(state, "telegram"),
            "discord_output" => self.send(state, "discord"),
            "action" => self.action(state),
            "prompt" | "intermediate" | "script" | "" => {
                self.out.note(part, format!("`{}` waits for a trigger from outside, which is now a task", state.name));
                self.hitl(state)
            }
            other => {
                self.out.placeholder(part, &part.get("type"), format!("Chain Nodes has no state of type `{other}`"))
            }
        }
    }

    fn terminal(&mut self) -> Value {
        let listed = self.root.get("outputs").items().into_iter().filter_map(|output| {
            output.take();
            output.get("name").text()
        });
        let schema = self.root.get("blackboard").get("schema").entries();
        let marked =
            schema.iter().filter(|(_, key)| key.get("is_output").is_true()).map(|(name, _)| (*name).to_owned());
        let output: IndexMap<_, _> =
            listed.chain(marked).map(|name| (name.clone(), self.out.keys.read(&name))).collect();
        json!({ "type": "terminal", "output": some_of(output) })
    }

    fn wait(&mut self, state: &State<'a>) -> Value {
        let (part, mut exits) = (&state.part, self.exits(state));
        let (condition, event) = (self.expression(&part.get("condition")), self.template_of(&part.get("on_event")));
        let seconds = part
            .get("wait_time")
            .text()
            .map(|time| if time.parse::<u64>().is_ok() { format!("{time}s") } else { time });
        let timeout = self.duration(&part.get("timeout")).or(seconds);
        if condition.is_none() && event.is_none() {
            let Some(timeout) = timeout else {
                self.out.note(part, format!("`{}` waits for a trigger from outside, which is now a task", state.name));
                return self.hitl_with(state, exits);
            };
            let next = exits.on_success(&[part.get("on_timeout").text(), Some("timeout".into())], &[]);
            return merged(json!({ "type": "wait", "timeout": timeout }), self.only_exit(state, &exits, next, []));
        }

        let on_timeout = part.get("on_timeout").text().unwrap_or_default();
        let (on_condition, on_event) = (part.get("on_condition").text(), part.get("on_event_match").text());
        let on_condition = condition
            .as_ref()
            .and_then(|_| exits.on_success(&[on_condition, Some("condition_met".into())], &[&on_timeout]));
        let on_event = event
            .as_ref()
            .and_then(|_| exits.on_success(&[on_event, Some("event_received".into()), event.clone()], &[&on_timeout]));
        self.route_timeout(state, &mut exits);
        let taken = [&on_condition, &on_event, &exits.0.get("timeout").cloned()].map(Clone::clone);
        self.note_untaken(state, &exits, &taken);
        let [on_condition, on_event, on_timeout] = taken;
        let on_condition = condition.as_ref().map(|_| on_condition.unwrap_or_else(|| self.dead_end()));
        let on_event = event.as_ref().map(|_| self.merge_payload(state, on_event));
        json!({
            "type": "wait",
            "condition": condition,
            "on_condition": on_condition.as_ref().map(|_| "condition_met"),
            "event": event,
            "on_event": on_event.as_ref().map(|_| "event_received"),
            "timeout": timeout.as_deref().unwrap_or(DEFAULT_WAIT),
            "transitions": { "condition_met": on_condition, "event_received": on_event, "timeout": on_timeout },
        })
    }

    /// There, an event's payload is merged into the blackboard.
    fn merge_payload(&mut self, state: &State<'a>, next: Option<String>) -> String {
        let next = next.unwrap_or_else(|| self.dead_end());
        let names = self.out.keys.names();
        let update = |name: String| {
            let update = format!("get(result, {}) ?? {}", literal(&name.as_str().into()), self.out.keys.read(&name));
            (name, update)
        };
        let updates: IndexMap<_, _> = names.into_iter().map(update).collect();
        if updates.is_empty() {
            return next;
        }
        let fields = json!({ "type": "script", "script": { "updates": updates }, "transition": next });
        self.out.add_helper(&format!("{}.payload", state.name), &state.part, fields)
    }

    /// The exits of a state that has one way to succeed, and perhaps ways to fail.
    fn only_exit<const N: usize>(
        &mut self,
        state: &State<'a>,
        exits: &Exits,
        next: Option<String>,
        failures: [(&str, Option<String>); N],
    ) -> Value {
        let taken: Vec<_> = failures.iter().map(|(_, target)| target.clone()).chain([next.clone()]).collect();
        self.note_untaken(state, exits, &taken);
        let failures = failures.into_iter().filter_map(|(trigger, target)| Some((trigger.to_owned(), target?)));
        Exits(failures.chain([(String::new(), next.unwrap_or_else(|| self.dead_end()))]).collect()).into_fields()
    }

    fn note_untaken(&mut self, state: &State<'a>, exits: &Exits, taken: &[Option<String>]) {
        for (trigger, _) in exits.0.iter().filter(|(_, target)| !taken.iter().flatten().any(|taken| taken == *target)) {
            self.out.note(
                &state.part,
                format!("`{}` never gives the trigger `{trigger}`, so its transition is left out", state.name),
            );
        }
    }

    fn subprocess(&mut self, state: &State<'a>) -> Value {
        let (call, mut exits) = (state.part.either("subprocess", "skill_call"), self.exits(state));
        let reference =
            Some(call.either("process_ref", "name")).filter(Part::exists).unwrap_or_else(|| call.get("skill_ref"));
        let Some(written) = reference.text() else {
            return self.out.placeholder(&state.part, &call, "this subprocess names no workflow");
        };
        // The child's keys are renamed by the same rule as ours, without becoming ours.
        let mut child_keys = Keys::new(self.out.original.dialect);
        let mut inputs = IndexMap::new();
        for (key, source) in [call.get("input_mappings").entries(), call.get("inputs").entries()].concat() {
            inputs.insert(child_keys.written(key), self.expression(&source));
        }
        let mut outputs = IndexMap::new();
        for (key, destination) in call.get("output_mappings").entries() {
            outputs.insert(self.out.keys.written(&destination.text().unwrap_or(key.to_owned())), child_keys.read(key));
        }
        let failure = call.get("failure_trigger").text().unwrap_or("subprocess_failed".to_owned());
        let on_failure = exits.find(&failure).or_else(|| exits.find("failed")).or_else(|| exits.find("error"));
        let next = exits.on_success(&[call.get("completion_trigger").text(), Some("done".into())], &[&failure]);
        let timeout = self.duration(&state.part.get("timeout"));
        self.route_timeout(state, &mut exits);
        let on_timeout = timeout.as_ref().and_then(|_| exits.find("timeout").or(on_failure.clone()));
        let subprocess = json!({
            "name": self.out.child(&reference, &written).0,
            "version": version(&call.either("process_version", "version")),
            "inputs": some_of(inputs),
            "outputs": some_of(outputs),
        });
        let failures = [("error", on_failure.clone()), ("reject", on_failure), ("timeout", on_timeout)];
        merged(
            json!({ "type": "subprocess", "subprocess": subprocess, "timeout": timeout }),
            self.only_exit(state, &exits, next, failures),
        )
    }

    fn emit_event(&mut self, state: &State<'a>) -> Value {
        let (event, exits) = (state.part.get("emit_event"), self.exits(state));
        let Some(name) = self.template_of(&event.either("event_name", "name")) else {
            return self.out.placeholder(&state.part, &event, "this event has no name");
        };
        let mut fields = event.get("payload_fields").texts();
        if fields.is_empty() && !event.get("payload").exists() {
            fields = self.out.keys.names();
        }
        let mut payload: IndexMap<_, _> =
            fields.iter().map(|key| (self.out.keys.name(key), Some(self.out.keys.read(key)))).collect();
        payload.extend(
            event.get("payload").entries().iter().map(|(key, source)| ((*key).to_owned(), self.expression(source))),
        );
        let next = exits.on_success(&[event.get("completion_trigger").text(), Some("event_emitted".into())], &[]);
        merged(
            json!({ "type": "emit_event", "emit_event": { "name": name, "payload": payload } }),
            self.only_exit(state, &exits, next, []),
        )
    }

    fn send(&mut self, state: &State<'a>, platform: &str) -> Value {
        let (output, exits, key) = (state.part.get(&state.kind), self.exits(state), chat_key(platform));
        let Some(text) = self.template_of(&output.get("message_text")) else {
            return self.out.placeholder(&state.part, &output, "this message has no `message_text`");
        };
        // The chat that the trigger named is the run's own conversation.
        let chat = output.get(key).text();
        let has_trigger = self.platforms.iter().any(|it| it == platform);
        let to =
            chat.map(|chat| self.template(&chat)).filter(|chat| !(has_trigger && *chat == format!("{{{{ {key} }}}}")));
        let next = exits.on_success(&[output.get("completion_trigger").text(), Some("sent".into())], &[]);
        let fields = json!({ "type": "send", "to": to.map(|chat| format!("{platform}:{chat}")), "text": text });
        merged(fields, self.only_exit(state, &exits, next, []))
    }

    fn action(&mut self, state: &State<'a>) -> Value {
        let (action, mut exits) = (state.part.get("action"), self.exits(state));
        let (Some(server), Some(tool)) = (action.get("mcp_server").text(), action.get("tool").text()) else {
            return self.out.placeholder(&state.part, &action, "this action needs both `mcp_server` and `tool`");
        };
        let output = action.get("output_path").text();
        let output = output.as_deref().map(|path| path.trim_start_matches("bb.").trim_start_matches("blackboard."));
        if output.is_some_and(|path| path.contains('.')) {
            return self.out.placeholder(
                &state.part,
                &action.get("output_path"),
                "a tool's result goes to a key, not to a path inside one",
            );
        }
        let output = output.map(|key| self.out.keys.declare(key)).map(|(name, key)| {
            key.fields["type"] = "any".into();
            name
        });
        let arguments: IndexMap<_, _> =
            action.get("inputs").entries().iter().map(|(name, source)| (*name, self.expression(source))).collect();
        let failure = action.get("on_error").text().unwrap_or("error".to_owned());
        let (on_error, next) = (exits.find(&failure), exits.on_success(&[], &[&failure]));
        self.route_timeout(state, &mut exits);
        let failures = [("error", on_error.clone()), ("timeout", exits.find("timeout").or(on_error))];
        let tool =
            json!({ "server": self.server(&action.get("mcp_server"), &server), "name": tool, "arguments": arguments });
        let timeout = self.duration(&state.part.get("timeout"));
        let fields = json!({ "type": "tool", "tool": tool, "output": output, "timeout": timeout });
        merged(fields, self.only_exit(state, &exits, next, failures))
    }

    /// There, a server is a name or a URL. The URL may hold a credential, so only its host is repeated.
    pub(super) fn server(&mut self, at: &Part<'_>, written: &str) -> String {
        let Some(host) = url::Url::parse(written).ok().and_then(|url| url.host_str().map(str::to_owned)) else {
            return self.out.server(written);
        };
        let name = self.out.server(&host);
        self.out.note(at, format!("give this URL to the MCP server `{name}` in baton.yaml"));
        name
    }
}
