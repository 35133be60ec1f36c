//! `script` and `code` states.

use baton_expr::{Expression, javascript::Script};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    State, Workflow,
    exits::{Exits, is_approval, is_rejection},
};
use crate::import::text::{mentions, merged, regex, some_of};

impl<'a> Workflow<'a, '_> {
    pub(super) fn script(&mut self, state: &State<'a>, all: &[State<'a>]) -> Value {
        let script = state.part.get("script");
        let trigger = self.expression(&script.get("trigger"));
        let mut updates = IndexMap::new();
        for (key, source) in script.get("updates").entries() {
            updates.insert(self.out.keys.written(key), self.expression(&source).unwrap_or("nil".to_owned()));
        }
        let exits = match &trigger {
            Some(trigger) => self.exits_for(state, Expression::new(trigger).literal_results()),
            None => {
                let next = self.exits(state).on_success(&[Some("done".into())], &[]);
                Exits([(String::new(), next.unwrap_or_else(|| self.dead_end()))].into())
            }
        };

        // All of a script reads the old state. Where a key can have no old value, its author meant the new one.
        let reads = |source: &str, key: &str| Expression::new(source).reads().iter().any(|read| read.name == key);
        let is_new = |key: &str| {
            let has_value = self.out.keys.get(key).is_some_and(|key| key.is_input || !key.fields["default"].is_null());
            let is_named_elsewhere = || all.iter().any(|other| other.name != state.name && other.may_write(key));
            !has_value && !reads(&updates[key], key) && !is_named_elsewhere()
        };
        let sources = || updates.values().chain(&trigger);
        let needed: Vec<_> =
            updates.keys().filter(|key| sources().any(|source| reads(source, key)) && is_new(key)).cloned().collect();
        let (later, first): (IndexMap<_, _>, IndexMap<_, _>) =
            updates.clone().into_iter().partition(|(_, source)| needed.iter().any(|key| reads(source, key)));
        let node = |trigger: Option<String>, updates: IndexMap<String, String>| json!({ "type": "script", "script": { "trigger": trigger, "updates": some_of(updates) } });
        if needed.is_empty() {
            return merged(node(trigger, updates), exits.into_fields());
        }
        self.out.note(
            &script,
            format!("`{}` reads `{}`, which only it sets, so it is now two steps", state.name, needed.join("`, `")),
        );
        let second = self.out.add_helper(
            &format!("{}.then", state.name),
            &state.part,
            merged(node(trigger, later), exits.into_fields()),
        );
        merged(node(None, first), json!({ "transition": second }))
    }

    /// The exits of a state that is known to give `triggers`, each going where their engine would take it.
    fn exits_for(&mut self, state: &State<'a>, triggers: Vec<String>) -> Exits {
        let mut exits = self.exits(state);
        for trigger in triggers.into_iter().filter(|trigger| !trigger.is_empty()) {
            // From the first state, an approval takes the only transition that is not a rejection.
            let others: Vec<_> = exits.0.iter().filter(|(other, _)| !is_rejection(other)).map(|(_, to)| to).collect();
            let only = others
                .first()
                .copied()
                .filter(|_| others.len() == 1 && is_approval(&trigger) && state.kind == "initial");
            let target = exits.find(&trigger).or_else(|| exits.find("")).or(only.cloned()).unwrap_or_else(|| {
                self.out.note(
                    &state.part,
                    format!("the trigger `{trigger}` of `{}` has no transition, and fails the run", state.name),
                );
                self.dead_end()
            });
            exits.0.insert(trigger, target);
        }
        exits
    }

    pub(super) fn code(&mut self, state: &State<'a>) -> Value {
        let code = state.part.get("code");
        let language = code.get("language").text().unwrap_or("javascript".to_owned());
        let source = match code.get("code").text() {
            Some(source) if matches!(language.to_lowercase().as_str(), "javascript" | "js") => {
                self.out.keys.script(&source)
            }
            Some(_) => {
                return self.out.placeholder(
                    &state.part,
                    &code.get("language"),
                    format!("{language} code must be rewritten in JavaScript"),
                );
            }
            None => return self.out.placeholder(&state.part, &code, "this state has no code"),
        };
        let calls = regex(r#"\btrigger\(\s*["']([^"'\\]*)["']\s*\)"#);
        let mut triggers = Script::new(&source).literal_triggers();
        triggers.extend(calls.captures_iter(&source).map(|call| call[1].to_owned()));
        let mut exits = self.exits_for(state, triggers);
        self.route_timeout(state, &mut exits);
        // Code that names no trigger leaves by its only transition.
        if !mentions(&source, "trigger") {
            let next = exits.on_success(&[Some("done".into())], &[]).unwrap_or_else(|| self.dead_end());
            exits.0.insert(String::new(), next);
        }
        if regex(r"\bdelete\s+bb\b").is_match(&source) {
            self.out.note(&code, "deleting a key from `bb` now unsets it");
        }
        let fields = json!({
            "type": "code",
            "code": { "language": "javascript", "code": self.with_their_calls(source) },
            "timeout": self.duration(&state.part.get("timeout")).as_deref().unwrap_or("60s"),
        });
        merged(fields, exits.into_fields())
    }

    /// Their code can also leave by calling `trigger(name)`, return `blackboard_updates`, and return what nobody reads.
    fn with_their_calls(&mut self, source: String) -> String {
        let (calls_trigger, returns_updates) =
            (regex(r"\btrigger\s*\(").is_match(&source), source.contains("blackboard_updates"));
        let returns_other = regex(r"\breturn[ \t]*[^\s;}]").is_match(&source) && !mentions(&source, "trigger");
        if !calls_trigger && !returns_updates && !returns_other {
            return source;
        }
        // Indenting would change a template literal that spans lines.
        let indent = if source.contains('`') { "" } else { "  " };
        let body: String = source.lines().map(|line| format!("{indent}{line}\n")).collect();
        let mut lines = vec![format!("function original() {{\n{body}}}")];
        if calls_trigger {
            lines.push("function trigger(name) { throw { exit: { trigger: name } }; }".to_owned());
            lines.push("let returned;".to_owned());
            lines.push(
                "try { returned = original(); } catch (thrown) { if (!(returned = thrown?.exit)) throw thrown; }"
                    .to_owned(),
            );
        } else {
            lines.push("const returned = original();".to_owned());
        }
        if returns_updates {
            let reserved = ["result", "output"]
                .into_iter()
                .filter(|key| regex(&format!(r#"\b{key}["']?\s*[:,}}]"#)).is_match(&source));
            reserved.for_each(|key| drop(self.out.keys.declare(key)));
            let renamed: IndexMap<_, _> =
                self.out.keys.renamed().into_iter().filter(|(old, _)| mentions(&source, old)).collect();
            lines.push(if renamed.is_empty() {
                "Object.assign(bb, returned?.blackboard_updates);".to_owned()
            } else {
                let updates = "Object.entries(returned?.blackboard_updates ?? {})";
                format!("for (const [key, value] of {updates}) bb[{}[key] ?? key] = value;", json!(renamed))
            });
        }
        lines.push("return { trigger: returned?.trigger, reasoning: returned?.reasoning };\n".to_owned());
        lines.join("\n")
    }
}

impl State<'_> {
    /// Whether it names the key in a field that can write it.
    pub fn may_write(&self, key: &str) -> bool {
        let state = self.part.value;
        let is_in = |field: &Value| mentions(&field.to_string().replace("\\n", " "), key);
        let fields = [
            &state["code"],
            &state["form_schema"],
            &state["subprocess"]["output_mappings"],
            &state["action"]["output_path"],
        ];
        state["script"]["updates"].get(key).is_some()
            || fields.into_iter().any(is_in)
            || (self.is_prompt() && is_in(&state["instructions"]))
    }
}
