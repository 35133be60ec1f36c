//! The places in `*.test.yaml` files that name something which an edit has renamed or removed.

use std::collections::HashSet;

use baton_core::pipeline::Pipeline;
use baton_text::yaml::{Diagnostic, Document, child};
use serde_json::Value;

use crate::graph::state_table;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Noun {
    Node,
    Key,
    Outcome,
}

type Name = (Noun, String);

/// `refund.test.yaml` for `refund.yaml`.
pub fn tests_of(file: &str) -> String {
    file.rsplit_once('.').map(|(stem, extension)| format!("{stem}.test.{extension}")).unwrap_or_default()
}

fn names(pipeline: &Pipeline) -> HashSet<Name> {
    let nodes = pipeline.nodes.keys().map(|name| (Noun::Node, name.clone()));
    let keys = state_table(pipeline).into_iter().map(|row| (Noun::Key, row.name));
    let tasks = pipeline.nodes.values().filter(|node| node.outline.opens_tasks);
    let outcomes = tasks.flat_map(|node| &node.outline.triggers).map(|(_, outcome)| (Noun::Outcome, outcome.clone()));
    nodes.chain(keys).chain(outcomes).collect()
}

/// A warning at the first mention in `tests` of each name that `before` has, and neither `after` nor `tested` has.
/// `tested` is the pipeline that the tests are for: the edited one, or a parent of it.
pub(super) fn lost_names(tests: &Document, tested: &Pipeline, before: &Pipeline, after: &Pipeline) -> Vec<Diagnostic> {
    let mut lost = &(&names(before) - &names(after)) - &names(tested);
    let steps =
        items("/tests", &tests.value()["tests"]).flat_map(|(at, test)| items(&child(&at, "steps"), &test["steps"]));
    let first_mentions = steps.flat_map(|(at, step)| mentions(&at, step)).filter(|(_, name)| lost.remove(name));
    let warn = |(at, (noun, name)): (String, Name)| {
        let noun = match noun {
            Noun::Node => "node",
            Noun::Key => "key",
            Noun::Outcome => "outcome",
        };
        let message = format!("{} names the {noun} `{name}`, which is no longer there", tests.file());
        tests.error(&at, message).with_help("change it there too, or that test will fail").into_warning()
    };
    first_mentions.map(warn).collect()
}

fn items<'a>(at: &str, list: &'a Value) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
    let at = at.to_owned();
    list.as_array().into_iter().flatten().enumerate().map(move |(index, item)| (child(&at, index), item))
}

/// What one step of a test names, each with its place.
fn mentions(at: &str, step: &Value) -> Vec<(String, Name)> {
    let mut found = Vec::new();
    for (kind, body) in step.as_object().into_iter().flatten() {
        let at = child(at, kind);
        let fields = body.as_object().into_iter().flatten().map(|(field, value)| (child(&at, field), field, value));
        for (at, field, value) in fields.chain([(at.clone(), kind, body)]) {
            let noun = match field.as_str() {
                "node" | "path" => Noun::Node,
                "state" | "fields" | "form" | "payload" | "patch" => Noun::Key,
                "decide" | "outcome" | "outcomes" => Noun::Outcome,
                _ => continue,
            };
            let named: Vec<_> = match value {
                Value::String(name) => vec![name.as_str()],
                Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
                Value::Object(values) if noun == Noun::Key => values.keys().map(String::as_str).collect(),
                _ => Vec::new(),
            };
            found.extend(named.into_iter().map(|name| (at.clone(), (noun, name.to_owned()))));
        }
    }
    found
}
