//! The functions that an expression may call.

use std::{cmp::Ordering, collections::HashSet, fmt::Write, ops::RangeInclusive};

use baton_text::json;
use bigdecimal::RoundingMode;
use chrono::DateTime;
use chrono_tz::Tz;
use serde_json::Value;

use super::{
    Datum, EvalResult, ITEM_WEIGHT, Number,
    datum::ensure_fits,
    operators::{find, object, seconds, shift, slice},
    parse_duration,
};

/// Arguments that were left out are `nil`.
pub(super) type Run = fn(&[Datum; 3]) -> EvalResult;

pub(super) struct Function {
    pub name: &'static str,
    pub usage: &'static str,
    pub arity: RangeInclusive<usize>,
    pub run: Run,
}

const fn function(name: &'static str, usage: &'static str, arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { name, usage, arity, run }
}

/// Functions of a list and an expression over `#`, each as the Rhai that goes through `list`.
pub(super) const LOOPS: [(&str, &str); 9] = [
    ("filter", "let kept = []; for (item, index) in list { if truth(BODY) { kept.append(item); } } go_list(kept)"),
    ("map", "let made = []; for (item, index) in list { made.append(BODY); } go_list(made)"),
    ("any", "let some = false; for (item, index) in list { if truth(BODY) { some = true; break; } } some"),
    ("all", "let each = true; for (item, index) in list { if !truth(BODY) { each = false; break; } } each"),
    ("none", "let some = false; for (item, index) in list { if truth(BODY) { some = true; break; } } !some"),
    ("count", "let total = 0; for (item, index) in list { if truth(BODY) { total += 1; } } total"),
    ("find", "let found = (); for (item, index) in list { if truth(BODY) { found = item; break; } } found"),
    ("sum", "let made = []; for (item, index) in list { made.append(BODY); } go_sum(made)"),
    ("sortBy", "let made = []; for (item, index) in list { made.append([BODY, item]); } go_sort_pairs(made)"),
];

pub(super) static FUNCTIONS: &[Function] = &[
    function("len", "len(value)", 1..=1, |[value, ..]| match value {
        Datum::Nil => Ok(Datum::int(0)),
        Datum::Text(text) => Ok(Datum::count(text.chars().count())),
        Datum::List(list) => Ok(Datum::count(list.items.len())),
        Datum::Map(map) => Ok(Datum::count(map.items.len())),
        other => other.mismatch("a string, a list or an object"),
    }),
    function("lower", "lower(text)", 1..=1, |[text, ..]| Ok(Datum::string(text.text()?.to_lowercase()))),
    function("upper", "upper(text)", 1..=1, |[text, ..]| Ok(Datum::string(text.text()?.to_uppercase()))),
    function("trim", "trim(text, characters?)", 1..=2, |[text, characters, _]| match characters {
        Datum::Nil => Ok(Datum::string(text.text()?.trim())),
        characters => {
            let characters: HashSet<_> = characters.text()?.chars().collect();
            Ok(Datum::string(text.text()?.trim_matches(|next| characters.contains(&next))))
        }
    }),
    function("trimPrefix", "trimPrefix(text, prefix)", 2..=2, |[text, prefix, _]| {
        Ok(text.text()?.strip_prefix(prefix.text()?).map_or_else(|| text.clone(), Datum::string))
    }),
    function("trimSuffix", "trimSuffix(text, suffix)", 2..=2, |[text, suffix, _]| {
        Ok(text.text()?.strip_suffix(suffix.text()?).map_or_else(|| text.clone(), Datum::string))
    }),
    function("hasPrefix", "hasPrefix(text, prefix)", 2..=2, |[text, prefix, _]| {
        Ok(Datum::Bool(text.text()?.starts_with(prefix.text()?)))
    }),
    function("hasSuffix", "hasSuffix(text, suffix)", 2..=2, |[text, suffix, _]| {
        Ok(Datum::Bool(text.text()?.ends_with(suffix.text()?)))
    }),
    function("indexOf", "indexOf(text, part)", 2..=2, |[text, part, _]| {
        let text = text.text()?;
        Ok(text.find(part.text()?).map_or(Datum::int(-1), |at| Datum::count(text[..at].chars().count())))
    }),
    function("replace", "replace(text, old, new)", 3..=3, |[text, old, new]| {
        let (text, old, new) = (text.text()?, old.text()?, new.text()?);
        ensure_fits(text.matches(old).count().saturating_mul(new.len()))?;
        Ok(Datum::string(text.replace(old, new)))
    }),
    function("repeat", "repeat(text, times)", 2..=2, |[text, times, _]| {
        let times = usize::try_from(times.integer()?).map_err(|_| "the count is negative")?;
        ensure_fits(text.text()?.len().saturating_mul(times))?;
        Ok(Datum::string(text.text()?.repeat(times)))
    }),
    function("split", "split(text, separator)", 2..=2, |[text, separator, _]| {
        let (text, separator) = (text.text()?, separator.text()?);
        ensure_fits(text.matches(separator).count() * ITEM_WEIGHT)?;
        let parts = text.split(separator).filter(|part| !(separator.is_empty() && part.is_empty()));
        Ok(Datum::list(parts.map(Datum::string)))
    }),
    function("join", "join(list, separator?)", 1..=2, |[list, separator, _]| {
        let (items, separator) = (list.items()?, separator.display());
        ensure_fits(items.len().saturating_mul(separator.len()))?;
        Ok(Datum::string(items.iter().map(Datum::display).collect::<Vec<_>>().join(&separator)))
    }),
    function("string", "string(value)", 1..=1, |[value, ..]| Ok(Datum::string(value.display()))),
    function("int", "int(value)", 1..=1, |[value, ..]| match value {
        Datum::Time(time) => Ok(Datum::int(time.timestamp().into())),
        value => to_number(value)?.truncated().map(Datum::Number),
    }),
    function("float", "float(value)", 1..=1, |[value, ..]| to_number(value).map(Datum::Number)),
    function("type", "type(value)", 1..=1, |[value, ..]| {
        Ok(Datum::string(value.kind().rsplit(' ').next().unwrap_or_default()))
    }),
    function("toJSON", "toJSON(value)", 1..=1, |[value, ..]| Ok(Datum::string(value.to_json().to_string()))),
    function("fromJSON", "fromJSON(text)", 1..=1, |[text, ..]| {
        let value: Value = json::parse(text.text()?).map_err(|error| format!("it is not JSON: {error}"))?;
        Ok(Datum::from(&value))
    }),
    function("abs", "abs(number)", 1..=1, |[number, ..]| number.number()?.abs().map(Datum::Number)),
    function("floor", "floor(number)", 1..=1, |[number, ..]| round(number, 0, RoundingMode::Floor)),
    function("ceil", "ceil(number)", 1..=1, |[number, ..]| round(number, 0, RoundingMode::Ceiling)),
    function("round", "round(number, decimals?)", 1..=2, |[number, decimals, _]| {
        round(number, if matches!(decimals, Datum::Nil) { 0 } else { decimals.integer()? }, RoundingMode::HalfUp)
    }),
    function("min", "min(a, b…) or min(list)", 1..=1, |[list, ..]| extreme(list, Ordering::Less)),
    function("max", "max(a, b…) or max(list)", 1..=1, |[list, ..]| extreme(list, Ordering::Greater)),
    function("sum", "sum(list)", 1..=1, |[list, ..]| sum(list).map(Datum::Number)),
    function("mean", "mean(list)", 1..=1, |[list, ..]| match list.items()?.len() {
        0 => Ok(Datum::Nil),
        count => sum(list)?.divided_by(&Number::int(count as i128)).map(Datum::Number),
    }),
    function("first", "first(list)", 1..=1, |[list, ..]| Ok(find(list, &Datum::int(0))?.unwrap_or(Datum::Nil))),
    function("last", "last(list)", 1..=1, |[list, ..]| Ok(find(list, &Datum::int(-1))?.unwrap_or(Datum::Nil))),
    function("get", "get(value, key)", 2..=2, |[value, key, _]| Ok(find(value, key)?.unwrap_or(Datum::Nil))),
    function("take", "take(list, count)", 2..=2, |[list, count, _]| slice(list, &Datum::Nil, count)),
    function("reverse", "reverse(list)", 1..=1, |[list, ..]| Ok(Datum::list(list.items()?.iter().rev().cloned()))),
    function("sort", "sort(list)", 1..=1, |[list, ..]| sort(list.items()?.iter().map(|item| (item, item)).collect())),
    function("uniq", "uniq(list)", 1..=1, |[list, ..]| {
        let mut seen = HashSet::new();
        Ok(Datum::list(list.items()?.iter().filter(|item| seen.insert(item.to_json())).cloned()))
    }),
    function("concat", "concat(list, list…)", 1..=1, |[lists, ..]| {
        let lists = lists.items()?.iter().map(Datum::items).collect::<EvalResult<Vec<_>>>()?;
        Ok(Datum::list(lists.concat()))
    }),
    function("keys", "keys(object)", 1..=1, |[map, ..]| Ok(Datum::list(map.entries()?.keys().map(Datum::string)))),
    function("values", "values(object)", 1..=1, |[map, ..]| Ok(Datum::list(map.entries()?.values().cloned()))),
    function("toPairs", "toPairs(object)", 1..=1, |[map, ..]| {
        Ok(Datum::list(map.entries()?.iter().map(|(key, value)| Datum::list([Datum::string(key), value.clone()]))))
    }),
    function("fromPairs", "fromPairs(list)", 1..=1, |[pairs, ..]| {
        object(pairs.items()?.iter().map(|pair| pair.items().unwrap_or_default()))
    }),
    function("date", "date(text or seconds)", 1..=1, |[value, ..]| match value {
        Datum::Number(seconds) => shift(&Datum::Time(DateTime::UNIX_EPOCH), seconds),
        value => value.time().map(Datum::Time),
    }),
    function("duration", "duration(text)", 1..=1, |[text, ..]| {
        let duration = parse_duration(text.text()?).ok_or("it is not a duration like 90s or 2h30m")?;
        seconds(duration.as_secs().into(), duration.subsec_nanos().into())
    }),
    function("formatDate", "formatDate(time, format, timezone?)", 2..=3, |[time, format, zone]| {
        format_date(time, format, zone)
    }),
];

pub(super) fn named(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|function| function.name).chain(LOOPS.map(|(name, _)| name)).chain(["now"])
}

fn to_number(value: &Datum) -> EvalResult<Number> {
    match value {
        Datum::Number(number) => Ok(number.clone()),
        Datum::Text(text) => Number::parse(text.trim()).ok_or_else(|| "the string is not a number".into()),
        other => other.mismatch("a number or a string"),
    }
}

fn round(number: &Datum, decimals: i128, mode: RoundingMode) -> EvalResult {
    number.number()?.round(decimals, mode).map(Datum::Number)
}

fn extreme(list: &Datum, wanted: Ordering) -> EvalResult {
    let Some((first, rest)) = list.items()?.split_first() else { return Ok(Datum::Nil) };
    rest.iter().try_fold(first, |best, next| Ok(if next.order(best)? == wanted { next } else { best })).cloned()
}

fn sum(list: &Datum) -> EvalResult<Number> {
    list.items()?.iter().try_fold(Number::Int(0), |total, next| total.plus(next.number()?))
}

/// Sorts items by their keys, which must all be of one kind.
pub(super) fn sort(mut keyed: Vec<(&Datum, &Datum)>) -> EvalResult {
    for pair in keyed.windows(2) {
        let (left, right) = (pair[0].0, pair[1].0);
        left.order(right)?;
        if left.kind() != right.kind() {
            return right.mismatch(left.kind());
        }
    }
    keyed.sort_by(|(left, _), (right, _)| left.order(right).unwrap_or(Ordering::Equal));
    Ok(Datum::list(keyed.into_iter().map(|(_, item)| item.clone())))
}

pub(crate) fn format_date(time: &Datum, format: &Datum, zone: &Datum) -> EvalResult {
    let zone = match zone {
        Datum::Nil => Tz::UTC,
        zone => zone.text()?.parse().map_err(|_| "the time zone is not a name like Europe/Berlin")?,
    };
    let mut text = String::new();
    write!(text, "{}", time.time()?.with_timezone(&zone).format(format.text()?))
        .map_err(|_| "the format is not one like %Y-%m-%d")?;
    Ok(Datum::string(text))
}
