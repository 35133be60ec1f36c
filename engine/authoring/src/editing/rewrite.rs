//! Makes a text read as a new value, by changing only what differs. yaml-edit keeps the rest as it was written.

use baton_core::Refusal;
use baton_text::yaml::Document;
use serde_json::{Map, Value};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use yaml_edit::{Mapping, Sequence, YamlFile, YamlNode};

use super::{
    fragment::{Style, fragment},
    lines::tidy,
};

/// `old` is what `text` reads as. The result is read again, and given only if it is `new`.
pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> Result<String, Refusal> {
    if old == new {
        return Ok(text.to_owned());
    }
    let reads_right = |text: &String| Document::parse("", text).is_ok_and(|read| read.value() == new);
    let attempts = [Style::Block, Style::Flow].into_iter().filter_map(|style| attempt(text, old, new, style));
    attempts.flat_map(|edited| [tidy(text, &edited), edited]).find(reads_right).ok_or_else(|| {
        Refusal::Invalid(
            "This change cannot be made without disturbing something else, such as an anchor that is used \
             elsewhere. Make it in the YAML."
                .into(),
        )
    })
}

fn attempt(text: &str, old: &Value, new: &Value, style: Style) -> Option<String> {
    let file: YamlFile = text.parse().ok()?;
    change_map(&file.document()?.as_mapping()?, old.as_object()?, new.as_object()?, style)?;
    Some(file.to_string())
}

/// Changes the inside of a list or a map, or else has `replace` put the whole of `new` in its place.
fn change(
    node: Option<YamlNode>,
    old: &Value,
    new: &Value,
    style: Style,
    replace: impl FnOnce(YamlNode),
) -> Option<()> {
    match (node, old, new) {
        _ if old == new => Some(()),
        (Some(YamlNode::Mapping(map)), Value::Object(old), Value::Object(new))
            if !old.is_empty() && !new.is_empty() =>
        {
            change_map(&map, old, new, style)
        }
        (Some(YamlNode::Sequence(list)), Value::Array(old), Value::Array(new))
            if !old.is_empty() && !new.is_empty() =>
        {
            change_list(&list, old, new, style)
        }
        _ => fragment(new, style).map(replace),
    }
}

fn change_map(map: &Mapping, old: &Map<String, Value>, new: &Map<String, Value>, style: Style) -> Option<()> {
    let style = if map.is_flow_style() { Style::Flow } else { style };
    // A key may be written as a number, or come from a merge and not be written here at all.
    let written = |name: &str| map.keys().find(|key| key.as_scalar().is_some_and(|key| key.as_string() == name));
    let key = |name: &str| written(name).or_else(|| fragment(&name.into(), Style::Flow));
    let mut previous: Option<YamlNode> = None;
    for (index, (name, value)) in new.iter().enumerate() {
        let renamed = || old.iter().nth(index).filter(|(was, same)| !new.contains_key(*was) && *same == value);
        let key = key(name)?;
        if let Some(before) = old.get(name) {
            change(map.get(&key), before, value, style, |value| map.set(&key, value))?;
        } else if let Some(was) = renamed().and_then(|(was, _)| written(was)) {
            map.rename_key(was, &key);
        } else if let Some(previous) = &previous {
            map.insert_after(previous, &key, fragment(value, style)?);
        } else {
            map.insert_at_index(0, &key, fragment(value, style)?);
        }
        previous = written(name).or(previous);
    }
    old.keys().filter(|name| !new.contains_key(*name)).filter_map(|name| written(name)).for_each(|key| {
        map.remove(key);
    });
    Some(())
}

fn change_list(list: &Sequence, old: &[Value], new: &[Value], style: Style) -> Option<()> {
    let style = if list.is_flow_style() { Style::Flow } else { style };
    let identities =
        |items: &[Value]| -> Vec<_> { items.iter().map(|item| item.get("name").unwrap_or(item).to_string()).collect() };
    let runs = match old.len() == new.len() {
        true => vec![(DiffTag::Equal, 0..old.len(), 0..new.len())],
        false => {
            let changes = capture_diff_slices(Algorithm::Myers, &identities(old), &identities(new));
            changes.iter().map(|change| change.as_tag_tuple()).collect()
        }
    };
    // All before `at` is as it should be.
    let mut at = 0;
    for (_, was, is) in runs {
        let (was, is) = (&old[was], &new[is]);
        for (index, value) in is.iter().enumerate() {
            match was.get(index) {
                Some(before) if before == value => {}
                Some(before) => change(list.get(at), before, value, style, |value| _ = list.set(at, value))?,
                None => list.insert(at, fragment(value, style)?),
            }
            at += 1;
        }
        for _ in is.len()..was.len() {
            list.remove(at);
        }
    }
    Some(())
}
