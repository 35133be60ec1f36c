//! How a wait's `match` names the fields of an event's payload: by path, such as `data.items.0.id`.

use serde_json::{Map, Value};

use crate::limits;

/// Every field is indexed when its event is stored, so long lists are indexed only this far.
const LIST_ITEMS: usize = 10;

/// Each field of `payload` that can be matched, with its path.
pub fn fields(payload: &Value) -> Vec<(String, &Value)> {
    let path_of = |key: &String| normal_path(key).unwrap_or_else(|_| key.clone());
    let mut found: Vec<_> =
        payload.as_object().into_iter().flatten().map(|(key, value)| (path_of(key), value)).collect();
    let (top_level, mut next) = (found.len(), 0);
    while let Some((path, value)) = found.get(next) {
        let entries = value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value));
        let items = value.as_array().into_iter().flatten().take(LIST_ITEMS).enumerate();
        let inner = entries.chain(items.map(|(index, item)| (index.to_string(), item)));
        let inner = inner.filter(|(key, _)| path.len() + key.len() < limits::NAME_BYTES);
        let inner: Vec<_> = inner.map(|(key, value)| (format!("{path}.{key}"), value)).collect();
        found.extend(inner);
        next += 1;
    }
    // A `match` names an inner object by its fields, never as a whole.
    let mut index = 0..;
    found.retain(|(_, value)| index.next() < Some(top_level) || !has_fields(value));
    found
}

pub fn field_at<'a>(payload: &'a Value, path: &str) -> Option<&'a Value> {
    payload.get(path).or_else(|| fields(payload).into_iter().find(|(it, _)| it == path).map(|(_, value)| value))
}

fn has_fields(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty())
}

/// The evaluated `match`, as the value that each path must have, in the order of the paths.
pub(super) fn by_path(wanted: Map<String, Value>) -> Result<Map<String, Value>, String> {
    let (mut pending, mut paths) = (Vec::from_iter(wanted), Map::new());
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Null => return Err(format!("`match.{path}` is nil, so no event could ever match")),
            Value::Object(inner) if !inner.is_empty() => {
                pending.extend(inner.into_iter().map(|(key, value)| (format!("{path}.{key}"), value)));
            }
            Value::Array(items) if items.len() <= LIST_ITEMS && items.iter().any(has_fields) => {
                pending.extend(items.into_iter().enumerate().map(|(index, item)| (format!("{path}.{index}"), item)));
            }
            value => _ = paths.insert(normal_path(&path)?, value),
        }
    }
    paths.sort_keys();
    Ok(paths)
}

/// Writes `items[0].id` and `items[0]['id']` as `items.0.id`, and refuses a path that no event is indexed by.
pub(super) fn normal_path(path: &str) -> Result<String, String> {
    if path.contains(['.', '[']) && path.len() > limits::NAME_BYTES {
        return Err(format!("a path in `match` can have at most {} bytes", limits::NAME_BYTES));
    }
    let mut parts = path.split('[');
    let mut normal = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(']').and_then(|(index, rest)| Some((index.parse::<usize>().ok()?, rest))) {
            Some((index, rest)) if index < LIST_ITEMS => normal += &format!(".{index}{rest}"),
            Some(_) => {
                return Err(format!(
                    "`match.{path}` can never match: it reaches only a list's first {LIST_ITEMS} items"
                ));
            }
            None if let Some((key, rest)) = quoted_key(part) => normal += &format!(".{key}{rest}"),
            None => normal += &format!("[{part}"),
        }
    }
    Ok(normal)
}

fn quoted_key(part: &str) -> Option<(&str, &str)> {
    let (key, rest) = part.split_once(']')?;
    Some((key.strip_prefix(['\'', '"'])?.strip_suffix(['\'', '"'])?, rest))
}

/// Why `path` is unlikely to match. It is no fault, since a field can have any name.
pub(super) fn doubt_about(path: &str) -> Option<String> {
    let is_far = |part: &str| part.parse::<usize>().is_ok_and(|index| index >= LIST_ITEMS);
    if path.starts_with("$.") || ["[-", "[*]", "[]", ".*"].iter().any(|mark| path.contains(mark)) {
        Some("this is read as a field's own name; a path has only names and places, such as `items[0].id`".into())
    } else {
        path.split('.').skip(1).any(is_far).then(|| format!("a path reaches only a list's first {LIST_ITEMS} items"))
    }
}
