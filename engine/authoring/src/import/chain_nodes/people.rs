//! `hitl` states and their forms.

use serde_json::{Value, json};

use super::{
    State, Workflow,
    exits::{Exits, is_approval, is_rejection},
    kind_of,
    states::DEFAULT_WAIT,
};
use crate::import::{
    original::Part,
    text::{merged, some_of},
};

impl<'a> Workflow<'a, '_> {
    pub(super) fn hitl(&mut self, state: &State<'a>) -> Value {
        let exits = self.exits(state);
        self.hitl_with(state, exits)
    }

    pub(super) fn hitl_with(&mut self, state: &State<'a>, mut exits: Exits) -> Value {
        let part = &state.part;
        self.route_timeout(state, &mut exits);
        if part.get("on_timeout").text().is_some_and(|trigger| is_approval(&trigger)) {
            self.out.note(
                &part.get("on_timeout"),
                format!("when nobody decides `{}`, it goes on as if approved", state.name),
            );
        }
        exits.let_choose_error();
        // Their inbox always offers to reject, and that ends the run where it has no transition.
        let has_approval = exits.0.keys().any(|trigger| is_approval(trigger));
        if has_approval && !exits.0.contains_key("") && !exits.0.keys().any(|trigger| is_rejection(trigger)) {
            exits.0.insert("rejected".to_owned(), self.rejected(state));
        }

        let assignee = self.template_of(&part.get("assignee"));
        match &assignee {
            Some(role) if !role.contains("{{") => drop(self.out.needs.insert(("roles", role.clone()))),
            Some(_) => {}
            None => self.out.note(part, "a task with no `assignee` goes to the admins"),
        }
        self.out.note(part, "whoever starts a run cannot decide its tasks, unless the node has `allow_self: true`");
        let fields = json!({
            "type": "hitl",
            "assignee": assignee.as_deref().unwrap_or("admins"),
            "instructions": self.template_of(&part.get("instructions")),
            "form": some_of(self.form(state)),
            "timeout": self.duration(&part.get("timeout")).as_deref().unwrap_or(DEFAULT_WAIT),
        });
        merged(fields, exits.into_fields())
    }

    fn rejected(&mut self, state: &State<'a>) -> String {
        self.out.add_helper(
            &format!("{}.rejected", state.name),
            &state.part,
            json!({ "type": "terminal", "status": "rejected" }),
        )
    }

    fn form(&mut self, state: &State<'a>) -> Vec<String> {
        let schema = state.part.get("form_schema");
        schema.get("type");
        let required = schema.get("required").texts();
        let field = |(name, written): (&str, Part<'a>)| {
            let options_from = written.get("enum_from_blackboard").text().map(|key| self.options_from(&key));
            let (kind, is_required) = (
                kind_of(&written.get("type")),
                required.iter().any(|it| it == name) || written.get("required").is_true(),
            );
            let (name, key) = self.out.keys.declare(name);
            key.is_input = true;
            let fields = [
                ("type", (key.fields["type"] == "any" && key.fields["default"].is_null()).then_some(kind).into()),
                ("label", written.get("title").text().into()),
                ("description", written.get("description").text().into()),
                ("default", written.get("default").take().clone()),
                ("required", is_required.then_some(true).into()),
                ("options", written.get("enum").take().clone()),
                ("options_from", options_from.into()),
                ("min", written.either("minimum", "minLength").take().clone()),
                ("max", written.either("maximum", "maxLength").take().clone()),
                (
                    "multiline",
                    (written.value["format"] == "textarea" && written.get("format").exists()).then_some(true).into(),
                ),
            ];
            fields
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .for_each(|(field, value)| key.fields[field] = value);
            name
        };
        schema.get("properties").entries().into_iter().map(field).collect()
    }

    /// Their choices are `{value, label}`, and ours only values, which are picked out before the task opens.
    fn options_from(&mut self, key: &str) -> String {
        let (source, values) = (self.out.keys.read(key), self.out.keys.written(&format!("{key}_values")));
        let update = format!("map({source} ?? [], type(#) == 'object' ? #.value : #)");
        self.preparation.insert(values.clone(), update.into());
        values
    }
}
