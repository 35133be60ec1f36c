//! Transitions. There they are a list with guards; here a trigger has one target, so guards become a `router`.

use baton_core::pipeline::END;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{State, Workflow};
use crate::import::{conversion::Conversion, original::Part, text::some_of};

/// Their engine takes the triggers of each list for the same one.
const APPROVALS: [&str; 12] = [
    "approve",
    "approved",
    "accept",
    "accepted",
    "submit",
    "submitted",
    "ok",
    "confirm",
    "confirmed",
    "proceed",
    "continue",
    "pass",
];
const REJECTIONS: [&str; 10] =
    ["reject", "rejected", "deny", "denied", "cancel", "cancelled", "abort", "aborted", "fail", "failed"];

pub fn is_approval(trigger: &str) -> bool {
    APPROVALS.contains(&trigger.to_lowercase().as_str())
}

pub fn is_rejection(trigger: &str) -> bool {
    REJECTIONS.contains(&trigger.to_lowercase().as_str())
}

#[derive(Clone)]
pub struct Transition<'a> {
    pub part: Part<'a>,
    /// Empty for the shorthand `to`.
    pub trigger: String,
    pub guard: Option<Part<'a>>,
    /// More than one is a fork.
    pub targets: Vec<String>,
}

impl<'a> Transition<'a> {
    pub fn read(out: &mut Conversion<'a>, written: &Part<'a>) -> Self {
        let targets = written.either("to_nodes", "to");
        if !targets.exists() {
            out.problem(written, "this transition has no target");
        }
        let (trigger, guard) =
            (written.get("trigger").text().unwrap_or_default(), Some(written.get("guard")).filter(Part::exists));
        Self { trigger, guard, ..Self::to(out, targets) }
    }

    fn to(out: &mut Conversion<'a>, part: Part<'a>) -> Self {
        let target = |target: &Part<'_>| out.target(target, &target.text().unwrap_or_default());
        Self { targets: part.items().iter().map(target).collect(), part, trigger: String::new(), guard: None }
    }
}

impl<'a> State<'a> {
    pub fn read_own_transitions(&mut self, out: &mut Conversion<'a>) {
        self.transitions
            .extend(self.part.get("transitions").items().iter().map(|written| Transition::read(out, written)));
        for (trigger, targets) in [("", self.part.either("to_nodes", "to")), ("else", self.part.get("else_to_nodes"))] {
            self.transitions.extend(
                targets.exists().then(|| Transition { trigger: trigger.to_owned(), ..Transition::to(out, targets) }),
            );
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = &String> {
        self.transitions.iter().flat_map(|transition| &transition.targets)
    }
}

/// The target of each of a state's triggers.
pub struct Exits(pub IndexMap<String, String>);

impl Exits {
    /// Where their engine would go on a trigger.
    pub fn find(&self, trigger: &str) -> Option<String> {
        let is_alike = |other: &str| {
            other.eq_ignore_ascii_case(trigger)
                || (is_approval(other) && is_approval(trigger))
                || (is_rejection(other) && is_rejection(trigger))
        };
        self.0
            .get(trigger)
            .or_else(|| self.0.iter().find(|(other, _)| is_alike(other)).map(|(_, target)| target))
            .cloned()
    }

    /// Where a state that can succeed in only one way goes then: by one of `triggers`, or else by the first route that
    /// is not for a failure.
    pub fn on_success(&self, triggers: &[Option<String>], failures: &[&str]) -> Option<String> {
        let is_failure = |trigger: &str| {
            failures.contains(&trigger) || is_rejection(trigger) || matches!(trigger, "timeout" | "error")
        };
        let first = || self.0.iter().find(|(trigger, _)| !is_failure(trigger)).map(|(_, target)| target.clone());
        triggers
            .iter()
            .flatten()
            .find_map(|trigger| self.find(trigger))
            .or_else(|| self.0.get("").cloned())
            .or_else(first)
    }

    /// `error` is the runtime's, so a person or a model chooses its route by another name.
    pub fn let_choose_error(&mut self) {
        if let Some(target) = self.0.get("error").cloned() {
            self.0.insert("report_error".to_owned(), target);
        }
    }

    /// As `transitions` and `transition`.
    pub fn into_fields(mut self) -> Value {
        let fallback = self.0.shift_remove("");
        json!({ "transitions": some_of(self.0), "transition": fallback })
    }
}

impl<'a> Workflow<'a, '_> {
    pub(super) fn exits(&mut self, state: &State<'a>) -> Exits {
        let mut by_trigger: IndexMap<&str, Vec<_>> = IndexMap::new();
        state
            .transitions
            .iter()
            .for_each(|transition| by_trigger.entry(&transition.trigger).or_default().push(transition));
        if by_trigger.is_empty() {
            self.out.note(&state.part, format!("`{}` has no transition, so the run ends there", state.name));
            return Exits([(String::new(), END.to_owned())].into());
        }
        Exits(
            by_trigger
                .into_iter()
                .map(|(trigger, all)| (trigger.to_owned(), self.first_that_fits(state, trigger, &all)))
                .collect(),
        )
    }

    /// The target of the first transition whose guard holds.
    pub(super) fn first_that_fits(
        &mut self,
        state: &State<'a>,
        trigger: &str,
        transitions: &[&Transition<'a>],
    ) -> String {
        let target =
            |transition: &Transition<'_>| transition.targets.first().cloned().unwrap_or_else(|| END.to_owned());
        let guarded = transitions.iter().take_while(|transition| transition.guard.is_some()).count();
        if let Some(shadowed) = transitions.get(guarded + 1) {
            self.out.note(
                &shadowed.part,
                format!("an earlier transition of `{}` always comes before this one", state.name),
            );
        }
        let default = match transitions.get(guarded) {
            Some(unguarded) => target(unguarded),
            None => self.dead_end(),
        };
        if guarded == 0 {
            return default;
        }
        let route = |transition: &&Transition<'a>| {
            let when = transition.guard.as_ref().and_then(|guard| self.expression(guard));
            json!({ "when": when, "to": target(transition) })
        };
        let routes: Vec<_> = transitions[..guarded].iter().map(route).collect();
        let name = format!("{}.{}", state.name, if trigger.is_empty() { "guards" } else { trigger });
        self.out.add_helper(
            &name,
            &transitions[0].part,
            json!({ "type": "router", "routes": routes, "default": default }),
        )
    }

    pub(super) fn dead_end(&mut self) -> String {
        self.dead_end.get_or_insert_with(|| self.out.new_name("no_transition")).clone()
    }

    /// Routes `timeout` to where `on_timeout` leads, which may name a trigger or a state.
    pub(super) fn route_timeout(&mut self, state: &State<'a>, exits: &mut Exits) {
        let written = state.part.get("on_timeout");
        let Some(name) = written.text() else { return };
        match exits.find(&name).or_else(|| self.out.name_of(&name)) {
            Some(target) => {
                // A trigger that speaks of the timeout is no choice for a person or a model.
                if ["timeout", "timed_out", "timedout", "expire"].iter().any(|word| name.to_lowercase().contains(word))
                {
                    exits.0.shift_remove(&name);
                }
                exits.0.entry("timeout".to_owned()).or_insert(target);
            }
            None if exits.0.contains_key("timeout") => {}
            None => self.out.note(&written, format!("`{name}` has no transition from `{}`", state.name)),
        }
    }
}
