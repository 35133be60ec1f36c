//! States that run an agent. Their model sees the whole blackboard and may write any of it; ours fills named keys.

use std::{collections::HashSet, sync::LazyLock};

use baton_expr::{Expression, javascript::Script};
use indexmap::IndexSet;
use regex::Regex;
use serde_json::{Value, json};

use super::{State, Workflow};
use crate::import::{
    original::Part,
    text::{mentions, merged, regex, some_of, words},
};

/// Their model leaves out the keys that it does not change, and ours must give them all.
const KEEP_VALUES: &str = "Where you have no reason to change a key, give its present value.";

/// The keys that each state's model is to fill, as far as the instructions and the other states show:
/// those that it is told to set; those that it is the first to speak of; and those that nothing else would set.
pub fn written_by_models(workflow: &mut Workflow<'_, '_>, states: &[State<'_>]) -> Vec<Vec<String>> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"\{\{.*?\}\}"));
    let schema = workflow.root.get("blackboard").get("schema").entries();
    let mut keys: IndexSet<_> = schema.iter().map(|(name, _)| (*name).to_owned()).collect();
    keys.extend(states.iter().flat_map(|state| state.evaluated()).flat_map(|source| names_in(&source)));
    let mut have_values = HashSet::new();
    for name in &keys {
        let converted = workflow.out.keys.name(name);
        let is_given =
            workflow.out.keys.get(&converted).is_none_or(|key| key.is_input || !key.fields["default"].is_null());
        let is_from_chat = !workflow.platforms.is_empty()
            && ["chat_id", "channel_id", "message_text", "username"].contains(&name.as_str());
        have_values.extend((is_given || is_from_chat).then_some(name));
    }

    let mut written = vec![Vec::new(); states.len()];
    for (index, state) in states.iter().enumerate() {
        let instructions = state.part.value["instructions"].as_str().unwrap_or_default();
        let prose = TAG.replace_all(instructions, "");
        for key in &keys {
            let is_first = || {
                !have_values.contains(key)
                    && mentions(&prose, key)
                    && !states[..index].iter().any(|earlier| !earlier.is_prompt() && earlier.may_write(key))
            };
            let is_written =
                state.is_prompt() && (is_told_to_set(&prose, key) || (is_first() && !is_read_out(&prose, key)));
            written[index].extend(is_written.then(|| key.clone()));
        }
        have_values.extend(keys.iter().filter(|key| written[index].contains(key)));
    }
    for key in keys.iter().filter(|key| !have_values.contains(key) && !states.iter().any(|state| state.may_write(key)))
    {
        let reads = |state: &State<'_>| state.evaluated().iter().any(|source| names_in(source).contains(key));
        if let Some(writer) =
            states.iter().position(reads).and_then(|reader| states[..reader].iter().rposition(State::is_prompt))
        {
            written[writer].push(key.clone());
        }
    }
    written.into_iter().map(|keys| keys.iter().map(|key| workflow.out.keys.written(key)).collect()).collect()
}

fn names_in(source: &str) -> Vec<String> {
    Expression::new(source).reads().iter().map(|read| read.name.clone()).collect()
}

/// Whether `key` comes within a few words after one of `verbs`, or after "in" or "into" later in that sentence.
fn follows(prose: &str, key: &str, verbs: &[&str], links: &[&str]) -> bool {
    const FILLERS: [&str; 8] = ["the", "a", "blackboard", "field", "key", "bb", "both", "variable"];
    prose.split(['\n', ';']).flat_map(|line| line.split(". ")).any(|sentence| {
        let (mut has_verb, mut is_next) = (false, false);
        words(sentence).any(|word| {
            let (found, word) = (is_next && word == key, word.to_lowercase());
            has_verb |= verbs.contains(&word.as_str());
            is_next = verbs.contains(&word.as_str())
                || (has_verb && links.contains(&word.as_str()))
                || (is_next && FILLERS.contains(&word.as_str()));
            found
        })
    })
}

fn is_told_to_set(prose: &str, key: &str) -> bool {
    follows(
        prose,
        key,
        &["set", "store", "write", "save", "put", "record", "update", "fill", "populate"],
        &["in", "into", "under", "as"],
    )
}

fn is_read_out(prose: &str, key: &str) -> bool {
    follows(
        prose,
        key,
        &["read", "on", "from", "given", "using", "analyze", "analyse", "review", "summarize", "summarise"],
        &[],
    )
}

impl State<'_> {
    /// The sources of its guards, conditions, scripts, and `{{ }}` that have no fallback.
    fn evaluated(&self) -> Vec<String> {
        static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"\{\{([^|}]*)\}\}"));
        let state = self.part.value;
        let guards =
            self.transitions.iter().filter_map(|transition| transition.guard.as_ref()).map(|guard| guard.value);
        let updates = state["script"]["updates"].as_object().into_iter().flat_map(|updates| updates.values());
        let expressions =
            guards.chain(updates).chain([&state["script"]["trigger"], &state["condition"]]).filter_map(Value::as_str);
        let whole = state.to_string();
        let in_code = Script::new(state["code"]["code"].as_str().unwrap_or_default()).reads();
        let others =
            TAG.captures_iter(&whole).map(|tag| tag[1].to_owned()).chain(in_code.into_iter().map(|read| read.name));
        expressions.map(str::to_owned).chain(others).collect()
    }
}

impl<'a> Workflow<'a, '_> {
    pub(super) fn prompt(&mut self, state: &State<'a>, written: Vec<String>) -> Value {
        let (part, name) = (&state.part, state.part.get("agent").text().unwrap_or_default());
        let is_named = |agent: &Part<'_>| agent.get("name").text().as_ref() == Some(&name);
        let Some(agent) = self.root.get("agents").items().into_iter().find(is_named) else {
            return self.out.placeholder(
                part,
                &part.get("agent"),
                format!("the agent `{name}` is not declared under `agents`"),
            );
        };
        if !self.out.agents.contains_key(&name) {
            let converted = self.agent(&agent);
            self.out.agents.insert(name.clone(), converted);
        }
        self.out.note(
            part,
            "a model fills only the keys under `output`, which were worked out from the instructions: check them",
        );

        let mut exits = self.exits(state);
        self.route_timeout(state, &mut exits);
        exits.let_choose_error();
        // With one way on, there is nothing for the model to choose.
        let choices: Vec<_> =
            exits.0.keys().filter(|trigger| !matches!(trigger.as_str(), "timeout" | "error")).cloned().collect();
        if let [only] = &choices[..]
            && let Some(target) = exits.0.shift_remove(only)
        {
            exits.0.insert(String::new(), target);
        }
        let fields = json!({
            "type": "prompt",
            "agent": name,
            "instructions": self.template_of(&part.get("instructions")),
            "input": some_of(self.out.keys.names()),
            "output": written,
            "tools": some_of(self.tools(part, &agent)),
            "reply": false,
            "timeout": self.duration(&part.get("timeout")).as_deref().unwrap_or("10m"),
            "retry": { "attempts": 3, "backoff": "2s" },
        });
        merged(fields, exits.into_fields())
    }

    fn agent(&mut self, agent: &Part<'a>) -> Value {
        let config = agent.get("config");
        let template = agent.get("prompt_template");
        if template.text().is_some_and(|text| !text.contains(char::is_whitespace)) {
            self.out.problem(&template, "this names a file: put its text in the agent's `system`");
        }
        let rules = agent.get("rules").texts().iter().map(|rule| format!("- {rule}")).collect::<Vec<_>>();
        let rules = (!rules.is_empty()).then(|| format!("Rules:\n{}", rules.join("\n")));
        let parts = [
            self.root.get("metadata").get("system_prompt").text(),
            config.get("prompt").text(),
            template.text(),
            rules,
            Some(KEEP_VALUES.to_owned()),
        ];
        let system = parts.iter().flatten().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n");
        let provider = agent.get("provider").text().or(config.get("provider").text());
        self.out.needs.insert(("providers", provider.clone().unwrap_or("default".to_owned())));
        json!({
            "provider": provider,
            "model": agent.get("model").text(),
            "system": self.template(&system),
            "max_tokens": 4096,
        })
    }

    fn tools(&mut self, state: &Part<'a>, agent: &Part<'a>) -> Vec<String> {
        let mut servers = IndexSet::new();
        for listed in [agent.get("config").get("mcp_servers").items(), agent.get("tools").items()].concat() {
            let text = listed.text().unwrap_or_default();
            servers.extend(
                text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(|name| self.server(&listed, name)),
            );
        }
        for capability in [self.root.get("capabilities").items(), state.get("capabilities").items()].concat() {
            capability.get("type");
            let name =
                if capability.value.is_string() { capability.clone() } else { capability.either("mcp_server", "name") };
            let Some(server) = name.text().map(|written| self.server(&name, &written)) else { continue };
            if let Some(scope) = capability.get("scope").text() {
                self.out.note(
                    &capability.get("scope"),
                    format!("give the MCP server `{server}` credentials that are `{scope}`"),
                );
            }
            servers.insert(server);
        }
        servers.into_iter().collect()
    }
}
