//! The Jinja environment that every template shares: its limits, its filters, and how values print.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::datum::{Datum, whole};
use super::functions::format_date;
use crate::text::shorten;

/// One instruction or 64 bytes each: some milliseconds and about 20 MB, since a batch waits for every render.
const FUEL: u64 = 300_000;
/// Macros can call themselves, and must fit the stack of any thread.
const MAX_RECURSION: usize = 100;

/// Left in a URL where a value was empty. A value cannot hold it, being percent-encoded.
pub(super) const EMPTY_VALUE: &str = "\u{1}";
/// Set when a URL is rendered, to whether its first value stays as it is. No template can spell this name.
const URL_MODE: &str = "url mode";
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) type Context = BTreeMap<String, Value>;

static SHARED: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(MAX_RECURSION);
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(print);
    environment.set_unknown_method_callback(call_method);
    environment.add_test("none", |value: &Value| value.is_none() || value.is_undefined());
    environment.add_filter("string", display);
    environment.add_filter("truncate", |text: String, length: Option<usize>| shorten(&text, length.unwrap_or(255)));
    environment.add_filter("wordcount", |text: String| text.split_whitespace().count());
    environment.add_filter("fromJSON", |text: String| {
        let value = serde_json::from_str(&text).map(|value| from_json(&value));
        value.map_err(|error| Error::new(ErrorKind::InvalidOperation, format!("the text is not JSON: {error}")))
    });
    environment.add_filter("length", length);
    environment.add_filter("count", length);
    environment.add_filter("formatDate", |time: String, format: String, zone: Option<String>| {
        format_date(&Datum::string(time), &Datum::string(format), &zone.map_or(Datum::Nil, Datum::string))
            .map(|text| text.display())
            .map_err(|reason| Error::new(ErrorKind::InvalidOperation, reason))
    });
    environment
});

pub(super) fn environment() -> Environment<'static> {
    SHARED.clone()
}

pub(super) fn is_filter(name: &str) -> bool {
    minijinja::tests::is_filter(&SHARED.empty_state(), name)
}

pub(super) fn url_mode(first_value_is_configured: bool) -> Context {
    Context::from([(URL_MODE.to_owned(), first_value_is_configured.into())])
}

pub(super) fn from_json(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::UNDEFINED,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => match (number.as_u64(), number.as_i64().or(number.as_f64().and_then(whole))) {
            (_, Some(number)) => number.into(),
            (Some(number), _) => number.into(),
            _ => number.as_f64().into(),
        },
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

/// Values print as they do in an expression's `string()`: collections as JSON, and no `.0`, `None` or `True`.
fn display(state: &mut State, value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number => {
            let number = value.to_string();
            number.strip_suffix(".0").unwrap_or(&number).to_owned()
        }
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
            // The filter pays for its work, but escapes for HTML.
            let json = state.apply_filter("tojson", std::slice::from_ref(value))?.to_string();
            serde_json::from_str::<serde_json::Value>(&json).map_or(json, |value| Datum::from(&value).display())
        }
        _ => value.to_string(),
    })
}

#[derive(Default)]
struct ValuesPrinted(usize);

fn print(output: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let text = display(state, value)?;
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
        Ok(write!(output, "{}", utf8_percent_encode(&text, RESERVED_IN_URLS))?)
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
