//! The values that expressions compute with: JSON's, and times. Copies are cheap and maps keep their order.

use std::{cmp::Ordering, sync::Arc};

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, Utc};
use indexmap::IndexMap;
use rhai::{Dynamic, ImmutableString};
use serde_json::Value;

use super::Number;

/// A value, or the end of a sentence that says why there is none.
pub(crate) type EvalResult<T = Datum> = Result<T, String>;

/// The largest value that an expression may build, in bytes. Far more than a run's state should hold.
const MAX_WEIGHT: usize = 8 << 20;
/// What each value counts for besides its text.
pub(crate) const ITEM_WEIGHT: usize = 16;

#[derive(Clone, Debug)]
pub(crate) enum Datum {
    Nil,
    Bool(bool),
    Number(Number),
    Text(ImmutableString),
    Time(DateTime<Utc>),
    List(Arc<WithSize<Vec<Datum>>>),
    Map(Arc<WithSize<IndexMap<String, Datum>>>),
}

/// A collection with its size written out, which sharing would otherwise hide.
#[derive(Debug)]
pub(crate) struct WithSize<T> {
    pub items: T,
    weight: usize,
}

pub(super) fn ensure_fits(weight: usize) -> EvalResult<()> {
    if weight > MAX_WEIGHT { Err(format!("it builds a value of more than {} MiB", MAX_WEIGHT >> 20)) } else { Ok(()) }
}

impl Datum {
    pub fn int(number: i128) -> Self {
        Self::Number(Number::int(number))
    }

    pub fn count(count: usize) -> Self {
        Self::int(count as i128)
    }

    pub fn string(text: impl Into<ImmutableString>) -> Self {
        Self::Text(text.into())
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        Self::List(Arc::new(WithSize { weight: items.iter().map(Self::weight).sum(), items }))
    }

    pub fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        let items: IndexMap<_, _> = entries.into_iter().collect();
        let weight = items.iter().map(|(key, value)| key.len() + value.weight()).sum();
        Self::Map(Arc::new(WithSize { items, weight }))
    }

    pub fn weight(&self) -> usize {
        ITEM_WEIGHT
            + match self {
                Self::Text(text) => text.len(),
                Self::List(list) => list.weight,
                Self::Map(map) => map.weight,
                _ => 0,
            }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "a string",
            Self::Time(_) => "a time",
            Self::List(_) => "a list",
            Self::Map(_) => "an object",
        }
    }

    pub fn mismatch<T>(&self, wanted: &str) -> EvalResult<T> {
        Err(format!("expected {wanted}, found {}", self.kind()))
    }

    pub fn boolean(&self) -> EvalResult<bool> {
        match self {
            Self::Bool(value) => Ok(*value),
            other => Err(format!("a condition must be a boolean, but this is {}", other.kind())),
        }
    }

    pub fn number(&self) -> EvalResult<&Number> {
        match self {
            Self::Number(number) => Ok(number),
            other => other.mismatch("a number"),
        }
    }

    pub fn integer(&self) -> EvalResult<i128> {
        match self {
            Self::Number(number) => number.integer(),
            other => other.mismatch("a whole number"),
        }
    }

    pub fn text(&self) -> EvalResult<&str> {
        match self {
            Self::Text(text) => Ok(text),
            other => other.mismatch("a string"),
        }
    }

    /// State is JSON, so a stored time is a string.
    pub fn time(&self) -> EvalResult<DateTime<Utc>> {
        match self {
            Self::Time(time) => Ok(*time),
            Self::Text(text) => text
                .parse()
                .or_else(|_| text.parse().map(|day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc()))
                .map_err(|_| "the string is not a time like 2030-01-31 or 2030-01-31T09:00:00Z".into()),
            other => other.mismatch("a time"),
        }
    }

    pub fn items(&self) -> EvalResult<&[Self]> {
        match self {
            Self::List(list) => Ok(&list.items),
            other => other.mismatch("a list"),
        }
    }

    pub fn entries(&self) -> EvalResult<&IndexMap<String, Self>> {
        match self {
            Self::Map(map) => Ok(&map.items),
            other => other.mismatch("an object"),
        }
    }

    /// As it reads in a message: strings bare, `nil` as nothing, the rest as JSON.
    pub fn display(&self) -> String {
        if let Self::Number(number) = self {
            return number.to_string();
        }
        match self.to_json() {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        }
    }

    pub fn order(&self, other: &Self) -> EvalResult<Ordering> {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => Ok(left.cmp(right)),
            (Self::Text(left), Self::Text(right)) => Ok(left.cmp(right)),
            (Self::Time(_) | Self::Text(_), Self::Time(_) | Self::Text(_)) => Ok(self.time()?.cmp(&other.time()?)),
            _ => Err(format!("{} cannot be ordered against {}", self.kind(), other.kind())),
        }
    }

    /// Fails if JSON would not keep the digits of a number in it.
    pub fn ensure_storable(&self) -> EvalResult<()> {
        match self {
            Self::Number(number) if !number.fits_json() => {
                Err(format!("the number {number} is too large to keep its digits; `string()` keeps them as text"))
            }
            Self::List(list) => list.items.iter().try_for_each(Self::ensure_storable),
            Self::Map(map) => map.items.values().try_for_each(Self::ensure_storable),
            _ => Ok(()),
        }
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Nil => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(number) => number.to_json(),
            Self::Text(text) => baton_text::clean(text.to_string()).into(),
            Self::Time(time) => time.to_rfc3339_opts(SecondsFormat::Secs, true).into(),
            Self::List(list) => list.items.iter().map(Self::to_json).collect(),
            Self::Map(map) => {
                map.items.iter().map(|(key, value)| (baton_text::clean(key.clone()), value.to_json())).collect()
            }
        }
    }

    /// Scalars become Rhai's own, so that it can branch on them; the rest travel as they are.
    pub fn into_dynamic(self) -> Dynamic {
        match self {
            Self::Nil => Dynamic::UNIT,
            Self::Bool(value) => value.into(),
            Self::Number(Number::Int(number)) if let Ok(number) = i64::try_from(number) => Dynamic::from_int(number),
            Self::Number(Number::Float(number)) => number.into(),
            Self::Text(text) => text.into(),
            other => Dynamic::from(other),
        }
    }
}

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Nil, _) | (_, Self::Nil) => false,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::List(left), Self::List(right)) => left.items == right.items,
            (Self::Map(left), Self::Map(right)) => left.items == right.items,
            _ => self.order(other) == Ok(Ordering::Equal),
        }
    }
}

impl From<&Value> for Datum {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Nil,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(number.into()),
            Value::String(text) => Self::string(text),
            Value::Array(items) => Self::list(items.iter().map(Self::from)),
            Value::Object(entries) => Self::map(entries.iter().map(|(key, value)| (key.clone(), value.into()))),
        }
    }
}

impl From<Dynamic> for Datum {
    fn from(value: Dynamic) -> Self {
        if let Ok(number) = value.as_int() {
            Self::Number(Number::Int(number.into()))
        } else if let Ok(value) = value.as_bool() {
            Self::Bool(value)
        } else if let Ok(number) = value.as_float() {
            Self::Number(Number::from_finite(number))
        } else if value.is_string() {
            value.into_immutable_string().map_or(Self::Nil, Self::Text)
        } else if value.is_array() {
            Self::list(value.into_array().unwrap_or_default().into_iter().map(Self::from))
        } else {
            value.try_cast().unwrap_or(Self::Nil)
        }
    }
}
