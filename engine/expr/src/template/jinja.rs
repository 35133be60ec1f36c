//! The Jinja environment that every template shares: its limits, its filters, and how values print.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use baton_text::{json, shorten};
use indexmap::IndexMap;
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, HtmlEscape, Output, State, UndefinedBehavior, Value,
    value::{Enumerator, Kwargs, Object, StringInput, ValueKind},
};

use super::{arithmetic, marking, ordering, printf};
use crate::expression::{Datum, functions};

/// The work that a unit of fuel stands for.
pub(super) const BYTES_PER_FUEL: usize = 64;
/// One instruction or 64 bytes each: some milliseconds and about 20 MB, since a batch waits for every render.
const FUEL: u64 = 300_000;
/// Macros can call themselves, and must fit the stack of any thread.
const MAX_RECURSION: usize = 100;

/// Left in a URL where a value was empty. A value cannot hold it, being percent-encoded.
pub(super) const EMPTY_VALUE: &str = "\u{1}";
/// Set when a URL is rendered, to whether its first value stays as it is. No template can spell this name.
const URL_MODE: &str = "url mode";
/// Set when a request's body is rendered, to its media type.
const BODY_MODE: &str = "body mode";

pub(super) type Context = BTreeMap<String, Value>;

pub(super) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(MAX_RECURSION);
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(print);
    environment.set_unknown_method_callback(call_method);
    for name in ["none", "None", "nil", "null"] {
        environment.add_test(name, |value: &Value| value.is_none() || value.is_undefined());
    }
    arithmetic::register(&mut environment);
    marking::register(&mut environment);
    ordering::register(&mut environment);
    environment.add_filter("~", |state: &mut State, left: &Value, right: &Value| {
        Ok::<_, Error>(display(state, left)? + display(state, right)?.as_str())
    });
    environment.add_filter("format", printf::format);
    environment.add_filter("join", join);
    environment.add_filter("string", display);
    environment.add_filter("truncate", |text: String, length: Option<usize>| shorten(&text, length.unwrap_or(255)));
    environment.add_filter("wordcount", |text: String| text.split_whitespace().count());
    environment.add_filter("fromJSON", |text: String| {
        json::parse(&text)
            .map(|value| from_json(&value))
            .map_err(|error| fault(format!("the text is not JSON: {error}")))
    });
    environment.add_filter("length", length);
    environment.add_filter("count", length);
    environment.add_filter("formatDate", |time: String, format: String, zone: Option<String>| {
        functions::format_date(&Datum::string(time), &Datum::string(format), &zone.map_or(Datum::Nil, Datum::string))
            .map(|text| text.display())
            .map_err(fault)
    });
    environment
});

pub(super) fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "it loops too long or makes too much text".to_owned(),
        (_, Some(detail)) => detail.to_owned(),
        (kind, None) => kind.to_string(),
    }
}

pub(super) fn fault(reason: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

pub(super) fn pay_for_bytes(state: &State, bytes: usize) -> Result<(), Error> {
    state.consume_fuel((bytes / BYTES_PER_FUEL) as u64)
}

/// A value's type, in the words that expressions use.
pub(super) fn kind(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => "nil",
        ValueKind::Bool => "a boolean",
        ValueKind::String => "a string",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        _ if arithmetic::to_number(value).is_some() => "a number",
        _ => "an object",
    }
}

/// What a filter's `attribute`, such as `price` or `lines.0.price`, gives for an item. Without one, the item.
pub(super) fn attribute_of(item: Value, attribute: Option<&str>) -> Value {
    attribute.into_iter().flat_map(|path| path.split('.')).fold(item, |value, step| {
        step.parse().map_or_else(|_| value.get_attr(step), |index| value.get_item_by_index(index)).unwrap_or_default()
    })
}

pub(super) fn url_mode(first_value_is_configured: bool) -> Context {
    Context::from([(URL_MODE.to_owned(), first_value_is_configured.into())])
}

pub(super) fn body_mode(media_type: &str) -> Context {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    Context::from([(BODY_MODE.to_owned(), essence.into())])
}

pub(super) fn from_json(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::UNDEFINED,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => arithmetic::from_number(number.into()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(entries) => {
            Value::from_object(OrderedMap(entries.iter().map(|(key, value)| (key.clone(), from_json(value))).collect()))
        }
    }
}

#[derive(Debug)]
struct OrderedMap(IndexMap<String, Value>);

impl Object for OrderedMap {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.get(key.as_str()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().map(|key| key.as_str().into()).collect())
    }
}

fn length(value: &Value) -> Result<usize, Error> {
    if value.is_undefined() { Ok(0) } else { minijinja::filters::length(value) }
}

/// Joins items as they print.
fn join(
    state: &mut State,
    items: &Value,
    joiner: Option<StringInput<'_>>,
    attribute: Option<&str>,
    options: Kwargs,
) -> Result<Value, Error> {
    let items = match attribute.is_some() || options.has("attribute") {
        true => items.clone(),
        false => state.apply_filter("map", &[items.clone(), "string".into()])?,
    };
    minijinja::filters::join(state, &items, joiner, attribute, options)
}

/// Values print as they do in an expression's `string()`: collections as JSON, and no `.0`, `None` or `True`.
pub(super) fn display(state: &mut State, value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number if let Some(number) = arithmetic::to_number(value) => number.to_string(),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
            // The filter pays for its work, but escapes for HTML.
            let text = state.apply_filter("tojson", std::slice::from_ref(value))?.to_string();
            json::parse::<serde_json::Value>(&text).map_or(text, |value| Datum::from(&value).display())
        }
        _ => value.to_string(),
    })
}

#[derive(Default)]
struct ValuesPrinted(usize);

fn print(output: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let text = display(state, value)?;
    if let Some(media_type) = state.lookup(BODY_MODE).as_ref().and_then(Value::as_str).filter(|_| !value.is_safe()) {
        return Ok(match media_type {
            _ if media_type.ends_with("json") && value.as_str().is_some() => {
                let quoted = serde_json::Value::from(text).to_string();
                output.write_str(&quoted[1..quoted.len() - 1])
            }
            _ if media_type.ends_with("xml") || media_type.ends_with("html") => write!(output, "{}", HtmlEscape(&text)),
            "application/x-www-form-urlencoded" => write!(output, "{}", baton_text::percent_encoded(&text)),
            _ => output.write_str(&text),
        }?);
    }
    let Some(first_is_configured) = state.lookup(URL_MODE).filter(|mode| !mode.is_undefined()) else {
        return Ok(output.write_str(&text)?);
    };
    let printed = state.get_or_insert_extension_with(ValuesPrinted::default);
    printed.0 += 1;
    if printed.0 == 1 && first_is_configured.is_true() {
        Ok(output.write_str(&text)?)
    } else if text.is_empty() {
        Ok(output.write_str(EMPTY_VALUE)?)
    } else {
        Ok(write!(output, "{}", baton_text::percent_encoded(&text))?)
    }
}

/// The Python methods that Jinja templates commonly call.
fn call_method(state: &mut State, value: &Value, method: &str, arguments: &[Value]) -> Result<Value, Error> {
    let all = [std::slice::from_ref(value), arguments].concat();
    match (method, arguments) {
        ("items" | "lower" | "upper" | "title" | "capitalize" | "replace" | "split", _) => {
            state.apply_filter(method, &all)
        }
        ("strip", _) => state.apply_filter("trim", &all),
        ("keys", []) => state.apply_filter("list", &all),
        ("values", []) => {
            value.try_iter()?.map(|key| value.get_item(&key)).collect::<Result<Vec<_>, _>>().map(Value::from)
        }
        ("startswith", _) => state.perform_test("startingwith", &all).map(Value::from),
        ("endswith", _) => state.perform_test("endingwith", &all).map(Value::from),
        ("get", [key, fallback @ ..]) => {
            let found = value.get_item(key).ok().filter(|found| !found.is_undefined());
            Ok(found.or(fallback.first().cloned()).unwrap_or_default())
        }
        _ => Err(ErrorKind::UnknownMethod.into()),
    }
}
