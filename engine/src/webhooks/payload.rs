//! From a webhook's body to its event's payload.

use baton_core::{Refusal, field::Kind, limits};
use baton_text::json;
use http::HeaderMap;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::signature::header;

/// A form has only text, so its fields are read as the types that `kind_of` gives for their names.
pub(super) fn read(
    headers: &HeaderMap,
    body: &[u8],
    kind_of: impl Fn(&str) -> Option<Kind>,
) -> Result<Map<String, Value>, Refusal> {
    let body = str::from_utf8(body).map_err(not_text)?.trim_start_matches('\u{FEFF}');
    let kind = header(headers, "content-type").unwrap_or_default().to_ascii_lowercase();
    // `curl -d` calls anything a form.
    let is_form = kind.starts_with("application/x-www-form-urlencoded")
        && body.contains('=')
        && !body.trim_start().starts_with(['{', '[']);
    if !is_form {
        return from_json(body);
    }
    let pairs = body.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let fields = pairs.map(|(name, value)| Ok((decode(name)?, decode(value)?))).collect::<Result<Vec<_>, Refusal>>()?;
    match &fields[..] {
        // GitHub's form.
        [(name, json)] if name == "payload" => from_json(json),
        _ => within_limit(body).map(|()| typed(from_fields(fields), kind_of)),
    }
}

fn not_text(error: std::str::Utf8Error) -> Refusal {
    Refusal::Invalid(format!("The body must be text in UTF-8: {error}."))
}

fn within_limit(text: &str) -> Result<(), Refusal> {
    match text.len() <= limits::EVENT_BYTES {
        true => Ok(()),
        false => Err(Refusal::Invalid(format!("The body is larger than {} MiB.", limits::EVENT_BYTES >> 20))),
    }
}

fn from_json(text: &str) -> Result<Map<String, Value>, Refusal> {
    within_limit(text)?;
    json::parse(text).map_err(|error| Refusal::Invalid(format!("The body must be a JSON object: {error}.")))
}

/// `form_urlencoded` would silently replace what is not UTF-8.
fn decode(part: &str) -> Result<String, Refusal> {
    Ok(baton_text::clean(percent_decode_str(&part.replace('+', " ")).decode_utf8().map_err(not_text)?.into_owned()))
}

/// A name that comes several times gives a list.
fn from_fields(fields: Vec<(String, String)>) -> Map<String, Value> {
    let mut payload = Map::new();
    for (name, text) in fields {
        match payload.entry(name).or_insert(Value::Null) {
            unset @ Value::Null => *unset = text.into(),
            Value::Array(earlier) => earlier.push(text.into()),
            first => *first = vec![first.take(), text.into()].into(),
        }
    }
    payload
}

/// Text that is not of its type stays text, for the input's rules to refuse.
fn typed(mut fields: Map<String, Value>, kind_of: impl Fn(&str) -> Option<Kind>) -> Map<String, Value> {
    for (name, value) in &mut fields {
        *value = match (kind_of(name), value.as_str()) {
            (None | Some(Kind::String | Kind::Any), _) | (_, None) => continue,
            (_, Some("")) => Value::Null,
            (Some(Kind::List), Some(text)) => Kind::List.parse(text).unwrap_or_else(|_| vec![text].into()),
            (Some(kind), Some(text)) => kind.parse(text).unwrap_or_else(|_| text.into()),
        };
    }
    fields
}
