//! From a value to a Rust type, with every fault and its place.
//!
//! serde stops at the first fault. So each fault is noted, the part at fault is dropped, and the rest is read again.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Diagnostics, Document, child, closest,
    fault::{Fault, Kind},
    reader::read,
    split,
};

/// Each fault costs one more reading, and nobody mends more than this at once.
pub(super) const MAX_FAULTS: usize = 50;

/// What becomes of a map that lacks a key which it must have.
#[derive(Clone, Copy, PartialEq)]
pub enum Incomplete {
    Dropped,
    /// The key gets an empty value, so that the others can be looked at. The result is not fit to be used.
    Filled,
}

/// As much of a value as could be read.
pub struct Recovery<T> {
    pub typed: Option<T>,
    pub faults: Diagnostics,
    /// The places, from the value down, that were left out, are missing, or were meant by a misspelt key.
    pub gaps: HashSet<String>,
}

impl Document {
    /// Reads `value`, which was written at `pointer`, leaving out and reporting each part that does not fit.
    pub fn recovery<T: DeserializeOwned>(
        &self,
        pointer: &str,
        mut value: Value,
        incomplete: Incomplete,
    ) -> Recovery<T> {
        let (mut faults, mut gaps) = (Diagnostics::default(), HashSet::new());
        // Items dropped from lists, which moved those after them.
        let mut dropped = Vec::new();
        for _ in 0..MAX_FAULTS {
            let fault = match read::<T>(&value) {
                Ok(typed) => return Recovery { typed: Some(typed), faults, gaps },
                Err(fault) => fault,
            };
            let at = if fault.is_exact { fault.at.clone() } else { narrow::<T>(&value, &fault) };
            let written =
                dropped.iter().rev().fold(at.clone(), |at, (list, index): &(String, _)| unshift(at, list, *index));
            match &fault.kind {
                Kind::Missing(key) if gaps.contains(&written) || gaps.contains(&child(&written, key)) => {}
                Kind::Other(_) if gaps.iter().any(|inner: &String| inner.starts_with(&format!("{written}/"))) => {}
                kind => faults.push(kind.diagnose(self, &format!("{pointer}{written}"))),
            }
            match (&fault.kind, split(&written)) {
                (Kind::Missing(key), _) if incomplete == Incomplete::Filled && fill::<T>(&mut value, &at, key) => {
                    gaps.insert(child(&written, key));
                    continue;
                }
                (Kind::UnknownKey(key, known), Some((parent, _))) => {
                    gaps.extend(closest(key, known.iter().copied()).map(|meant| child(parent, meant)));
                }
                _ => {}
            }
            gaps.insert(written);
            let Some(item) = remove(&mut value, &at) else { break };
            dropped.extend(item);
        }
        Recovery { typed: None, faults, gaps }
    }
}

/// Gives `key`, in the map at `pointer`, an empty value of whichever kind it takes.
fn fill<T: DeserializeOwned>(value: &mut Value, pointer: &str, key: &str) -> bool {
    [json!(""), json!([]), json!({})].into_iter().any(|empty| {
        let Some(Value::Object(entries)) = value.pointer_mut(pointer) else { return false };
        entries.insert(key.to_owned(), empty);
        let is_refused = |fault: Fault| fault.at == child(pointer, key) && !matches!(fault.kind, Kind::Missing(_));
        !read::<T>(value).is_err_and(is_refused)
    })
}

/// Removes a part, and tells the list and index if it was an item. `None` for the whole.
fn remove(value: &mut Value, pointer: &str) -> Option<Option<(String, usize)>> {
    let (parent, step) = split(pointer)?;
    match value.pointer_mut(parent)? {
        Value::Object(entries) => entries.shift_remove(&step).map(|_| None),
        Value::Array(items) => {
            let index = step.parse().ok().filter(|index| *index < items.len())?;
            items.remove(index);
            Some(Some((parent.to_owned(), index)))
        }
        _ => None,
    }
}

/// What a pointer was before an item was dropped from `list`.
fn unshift(pointer: String, list: &str, dropped: usize) -> String {
    let Some(rest) = pointer.strip_prefix(list).and_then(|rest| rest.strip_prefix('/')) else { return pointer };
    let (index, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    match index.parse::<usize>() {
        Ok(index) if index >= dropped => format!("{list}/{}{rest}", index + 1),
        _ => pointer,
    }
}

/// Tagged and flattened types read a copy of their value, so a fault is known only to be somewhere inside it. It is in
/// the innermost part without which it goes away.
fn narrow<T: DeserializeOwned>(whole: &Value, fault: &Fault) -> String {
    let mut at = fault.at.clone();
    loop {
        let mut parts: Vec<_> = match whole.pointer(&at) {
            Some(Value::Object(entries)) => entries.iter().map(|(key, value)| (child(&at, key), value)).collect(),
            Some(Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| (child(&at, index), item)).collect()
            }
            _ => return at,
        };
        // Without its tag, a value has another fault wherever this one is.
        let is_tag = |pointer: &str| pointer.ends_with("/type");
        parts.sort_by_key(|(pointer, _)| is_tag(pointer));
        let is_culprit = |(pointer, part): &(String, &Value)| {
            let is_possible = match &fault.kind {
                Kind::Missing(_) => part.is_object() || part.is_array(),
                Kind::UnknownKey(key, _) if *pointer == child(&at, key) => return true,
                Kind::UnknownKey(..) => part.is_object() || part.is_array(),
                Kind::Other(_) => !is_tag(pointer),
                Kind::UnknownChoice(..) | Kind::Mismatch(_) => true,
            };
            let mut without = whole.clone();
            is_possible
                && remove(&mut without, pointer).is_some()
                && read::<T>(&without).err().is_none_or(|other| other.kind != fault.kind || other.at != fault.at)
        };
        match (parts.into_iter().take(MAX_FAULTS).find(is_culprit), &fault.kind) {
            (Some((pointer, _)), Kind::UnknownKey(key, _)) if pointer == child(&at, key) => return pointer,
            (Some((pointer, _)), _) => at = pointer,
            (None, _) => return at,
        }
    }
}
