//! What the operators, literals and subscripts of an expression mean.

use bigdecimal::RoundingMode;
use chrono::{Datelike, TimeDelta};

use super::{
    Datum, EvalResult, ITEM_WEIGHT, Number,
    datum::ensure_fits,
    functions::{Function, Run, sort},
    patterns::is_match,
};

const fn operator(name: &'static str, arity: usize, run: Run) -> Function {
    Function { name, usage: "", arity: arity..=arity, run }
}

pub(super) static OPERATORS: &[Function] = &[
    operator("add", 2, |[left, right, _]| add(left, right)),
    operator("subtract", 2, |[left, right, _]| subtract(left, right)),
    operator("multiply", 2, |[left, right, _]| arithmetic("*", left, right, Number::times)),
    operator("divide", 2, |[left, right, _]| arithmetic("/", left, right, Number::divided_by)),
    operator("remainder", 2, |[left, right, _]| arithmetic("%", left, right, Number::remainder)),
    operator("power", 2, |[left, right, _]| arithmetic("**", left, right, Number::power)),
    operator("negate", 1, |[number, ..]| number.number()?.negated().map(Datum::Number)),
    operator("equal", 2, |[left, right, _]| Ok(Datum::Bool(left == right))),
    operator("unequal", 2, |[left, right, _]| Ok(Datum::Bool(left != right))),
    operator("less", 2, |[left, right, _]| Ok(Datum::Bool(left.order(right)?.is_lt()))),
    operator("at_most", 2, |[left, right, _]| Ok(Datum::Bool(left.order(right)?.is_le()))),
    operator("greater", 2, |[left, right, _]| Ok(Datum::Bool(left.order(right)?.is_gt()))),
    operator("at_least", 2, |[left, right, _]| Ok(Datum::Bool(left.order(right)?.is_ge()))),
    operator("in", 2, |[part, whole, _]| contains(whole, part).map(Datum::Bool)),
    operator("contains", 2, |[whole, part, _]| contains(whole, part).map(Datum::Bool)),
    operator("startsWith", 2, |[text, part, _]| Ok(Datum::Bool(searched(text)?.starts_with(part.text()?)))),
    operator("endsWith", 2, |[text, part, _]| Ok(Datum::Bool(searched(text)?.ends_with(part.text()?)))),
    operator("matches", 2, |[text, regex, _]| is_match(regex.text()?, searched(text)?).map(Datum::Bool)),
    operator("range", 2, |[from, to, _]| {
        let (from, to) = (from.integer()?, to.integer()?);
        ensure_fits(usize::try_from(to.saturating_sub(from).max(0)).unwrap_or(usize::MAX).saturating_mul(ITEM_WEIGHT))?;
        Ok(Datum::list((from..=to).map(Datum::int)))
    }),
    operator("at", 2, |[value, key, _]| at(value, key)),
    operator("slice", 3, |[value, from, to]| slice(value, from, to)),
    operator("optional_slice", 3, |[value, from, to]| match value {
        Datum::Nil => Ok(Datum::Nil),
        value => slice(value, from, to),
    }),
    operator("sort_pairs", 1, |[pairs, ..]| {
        let pairs = pairs.items()?.iter().filter_map(|pair| pair.items().ok()?.first_chunk());
        sort(pairs.map(|[key, item]| (key, item)).collect())
    }),
    operator("list", 1, |[items, ..]| Ok(items.clone())),
    operator("object", 1, |[flat, ..]| object(flat.items()?.chunks_exact(2))),
];

/// The name in [`OPERATORS`] for an infix operator.
pub(super) fn function_for(operator: &str) -> &str {
    match operator {
        "+" => "add",
        "-" => "subtract",
        "*" => "multiply",
        "/" => "divide",
        "%" => "remainder",
        "**" | "^" => "power",
        "==" => "equal",
        "!=" => "unequal",
        "<" => "less",
        "<=" => "at_most",
        ">" => "greater",
        ">=" => "at_least",
        ".." => "range",
        word => word,
    }
}

fn arithmetic(
    symbol: &str,
    left: &Datum,
    right: &Datum,
    compute: fn(&Number, &Number) -> EvalResult<Number>,
) -> EvalResult {
    match (left, right) {
        (Datum::Number(left), Datum::Number(right)) => compute(left, right).map(Datum::Number),
        _ => {
            let is_text = matches!(left, Datum::Text(_)) || matches!(right, Datum::Text(_));
            let advice =
                if is_text { "convert one with `string()` or `float()`" } else { "`??` gives a key a default" };
            Err(format!("`{symbol}` does not work on {} and {}; {advice}", left.kind(), right.kind()))
        }
    }
}

fn add(left: &Datum, right: &Datum) -> EvalResult {
    match (left, right) {
        (Datum::Text(left), Datum::Text(right)) => Ok(Datum::Text(left + right)),
        (Datum::List(left), Datum::List(right)) => Ok(Datum::list(left.items.iter().chain(&right.items).cloned())),
        (Datum::Time(_), seconds) => shift(left, seconds.number()?),
        _ => arithmetic("+", left, right, Number::plus),
    }
}

fn subtract(left: &Datum, right: &Datum) -> EvalResult {
    match (left, right) {
        (Datum::Time(_), Datum::Time(_) | Datum::Text(_)) | (Datum::Text(_), Datum::Time(_)) => {
            let between = left.time()? - right.time()?;
            seconds(between.num_seconds().into(), between.subsec_nanos().into())
        }
        (Datum::Time(_), seconds) => shift(left, &seconds.number()?.negated()?),
        _ => arithmetic("-", left, right, Number::minus),
    }
}

pub(super) fn seconds(whole: i128, nanoseconds: i128) -> EvalResult {
    const NANOSECONDS: i128 = 1_000_000_000;
    Number::int(whole * NANOSECONDS + nanoseconds).divided_by(&Number::Int(NANOSECONDS)).map(Datum::Number)
}

pub(super) fn shift(time: &Datum, seconds: &Number) -> EvalResult {
    let time = time.time()?;
    let milliseconds = seconds.times(&Number::Int(1000))?.round(0, RoundingMode::Down)?.to_f64();
    let shifted = TimeDelta::try_milliseconds(milliseconds as i64).and_then(|by| time.checked_add_signed(by));
    let shifted = shifted.filter(|time| (0..=9999).contains(&time.year()));
    shifted.map(Datum::Time).ok_or_else(|| "the time is out of range; numbers are seconds, not milliseconds".into())
}

/// Nothing is found in `nil`.
fn searched(text: &Datum) -> EvalResult<&str> {
    if matches!(text, Datum::Nil) { Ok("") } else { text.text() }
}

fn contains(whole: &Datum, part: &Datum) -> EvalResult<bool> {
    match whole {
        Datum::Nil => Ok(false),
        Datum::Text(text) => Ok(text.as_str().contains(part.text()?)),
        Datum::List(list) => Ok(list.items.contains(part)),
        Datum::Map(_) if matches!(part, Datum::Nil) => Ok(false),
        Datum::Map(map) => Ok(map.items.contains_key(&part.display())),
        other => other.mismatch("a list, an object or a string to search"),
    }
}

pub(super) fn object<'a>(pairs: impl Iterator<Item = &'a [Datum]>) -> EvalResult {
    let entry = |pair: &[Datum]| match pair {
        [key @ (Datum::Text(_) | Datum::Number(Number::Int(_))), value] => Ok((key.display(), value.clone())),
        [key, _] => key.mismatch("a string as a key"),
        _ => Err("a pair is a list of a key and a value".into()),
    };
    pairs.map(entry).collect::<EvalResult<Vec<_>>>().map(Datum::map)
}

/// A negative index counts from the end.
fn from_start(index: i128, length: usize) -> i128 {
    if index < 0 { index + length as i128 } else { index }
}

/// The value at a key or an index, if there is one.
pub(super) fn find(value: &Datum, key: &Datum) -> EvalResult<Option<Datum>> {
    let position = |index: &i128, length| usize::try_from(from_start(*index, length)).unwrap_or(usize::MAX);
    match (value, key) {
        (Datum::Nil, _) => Ok(None),
        (Datum::Map(map), Datum::Text(key)) => Ok(map.items.get(key.as_str()).cloned()),
        (Datum::Map(map), Datum::Number(Number::Int(_)) | Datum::Nil) => Ok(map.items.get(&key.display()).cloned()),
        (Datum::List(list), Datum::Number(Number::Int(index))) => {
            Ok(list.items.get(position(index, list.items.len())).cloned())
        }
        (Datum::Text(text), Datum::Number(Number::Int(index))) => {
            Ok(text.chars().nth(position(index, text.chars().count())).map(|found| Datum::string(found.to_string())))
        }
        (Datum::List(_) | Datum::Text(_), Datum::Text(key)) if key == "length" => {
            Err("use `len(…)` for a length".into())
        }
        _ => Err(format!("{} cannot be looked up by {}", value.kind(), key.kind())),
    }
}

fn at(value: &Datum, key: &Datum) -> EvalResult {
    match (find(value, key)?, value) {
        (Some(found), _) => Ok(found),
        (None, Datum::Map(_)) => Ok(Datum::Nil),
        (None, Datum::Nil) => Err(format!("nil has no `{}`; `?.` allows for that", key.display())),
        (None, _) => Err(format!("index {} is out of range; `?.[…]` allows for that", key.display())),
    }
}

pub(super) fn slice(value: &Datum, from: &Datum, to: &Datum) -> EvalResult {
    let range = |length: usize| {
        let bound = |index: &Datum, open: usize| match index {
            Datum::Nil => Ok(open),
            index => index.integer().map(|index| from_start(index, length).clamp(0, length as i128) as usize),
        };
        let from = bound(from, 0)?;
        bound(to, length).map(|to| from..to.max(from))
    };
    match value {
        Datum::List(list) => Ok(Datum::list(list.items[range(list.items.len())?].iter().cloned())),
        Datum::Text(text) => {
            let range = range(text.chars().count())?;
            Ok(Datum::string(text.chars().skip(range.start).take(range.len()).collect::<String>()))
        }
        other => other.mismatch("a list or a string to slice"),
    }
}
