//! Renaming a node, and what a rename would change besides the name. Expressions, templates and code are never rewritten.

use baton_core::{Refusal, load::Draft, pipeline::END};
use baton_text::{shorten, yaml::child};
use serde_json::Value;

use super::edit::{Work, invalid, pointer};
use crate::graph::state_table;

/// The keys in which the runtime hands a node's name to the pipeline.
const NAMING_KEYS: [&str; 4] = ["router_output", "last_error", "hitl_decisions", "hitl_interrupt"];

impl Work<'_> {
    pub fn rename_node(&mut self, old: &str, new: &str) -> Result<(), Refusal> {
        if new.is_empty() || new == END {
            return Err(invalid("A node needs a name, and it cannot be END."));
        }
        if new != old && self.draft.pointers.contains_key(new) {
            return Err(invalid(format!("There is already a node called “{}”.", shorten(new, 64))));
        }
        if new != old {
            self.edited.notice = check_node_rename(self.draft, old)?;
        }
        self.edited.node = Some(new.to_owned());
        self.redirect(old, Some(new))?;
        self.put(&child(self.place_of(old)?, "name"), new.into())
    }

    /// Changes every reference to a node.
    pub fn redirect(&mut self, old: &str, new: Option<&str>) -> Result<(), Refusal> {
        for (name, node) in &self.draft.pipeline.nodes {
            for (path, _, _) in &node.outline.targets {
                let at = pointer(self.place_of(name)?, path);
                if let Some(target) = self.value.pointer_mut(&at).filter(|target| *target == old) {
                    *target = new.unwrap_or(END).into();
                }
            }
        }
        for at in ["/entry_point", "/finally"] {
            if self.value.pointer(at).is_some_and(|target| target == old) {
                self.put(at, new.into())?;
            }
        }
        Ok(())
    }
}

/// Refuses where the pipeline looks for the node by its name. Otherwise it gives what else reads the name, if anything
/// does, to be told to whoever renames it.
fn check_node_rename(draft: &Draft, node: &str) -> Result<Option<String>, Refusal> {
    let (file, nodes) = (draft.document.value(), &draft.pipeline.nodes);
    let written = |name: &str| draft.pointers.get(name).and_then(|at| file.pointer(at)).unwrap_or(&Value::Null);

    if let Some(key) = NAMING_KEYS.into_iter().find(|key| says(file, key)) {
        let quotes_it = |value: &Value| ["'", "\"", "`"].iter().any(|mark| says(value, &format!("{mark}{node}{mark}")));
        if !quotes_it(file) {
            return Ok(Some(format!("Renamed. This pipeline reads {key}, which will hold the new name.")));
        }
        let place = nodes.keys().find(|name| quotes_it(written(name))).map_or("the pipeline", String::as_str);
        return Err(Refusal::Invalid(format!(
            "“{node}” is quoted in {place}, and may be compared with {key}. Rename it in the YAML, and there too."
        )));
    }
    let mut choosers = nodes.iter().filter(|(_, other)| other.kind == "decision");
    if let Some((chooser, _)) = choosers.find(|(_, other)| other.outline.targets.iter().any(|(_, to, _)| to == node)) {
        return Ok(Some(format!("Renamed. The model in {chooser} chooses by this name, so check its instructions.")));
    }
    let own = written(node);
    let is_title = own["type"] == "hitl" && own["title"].is_null() && own["instructions"].is_null();
    Ok(is_title.then(|| "Renamed. Its tasks have no title, so they will show the new name.".into()))
}

/// Nodes would go on writing the old key, which is allowed, without its type, default or `keep`. A key that is only
/// read needs no such care: reading what nothing declares is an error, which stops the save.
pub(super) fn check_key_rename(draft: &Draft, key: &str) -> Result<(), Refusal> {
    let row = state_table(&draft.pipeline).into_iter().find(|row| row.name == key);
    match row.and_then(|row| row.writers.into_iter().next()) {
        Some(writer) => {
            Err(Refusal::Invalid(format!("“{key}” is written by {writer}. Rename it in the YAML, and there too.")))
        }
        None => Ok(()),
    }
}

/// Whether any text in `value` contains `words`.
fn says(value: &Value, words: &str) -> bool {
    match value {
        Value::String(text) => text.contains(words),
        Value::Array(items) => items.iter().any(|item| says(item, words)),
        Value::Object(map) => map.values().any(|item| says(item, words)),
        _ => false,
    }
}
