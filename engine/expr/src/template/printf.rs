//! The filter `format`. It rounds as `round` does, and prints values as `{{ }}` does; MiniJinja's does the rest.

use std::sync::LazyLock;

use minijinja::{
    Error, State, Value, filters,
    value::{Rest, ValueOrKwargs},
};
use regex::{Captures, Regex};

use super::{
    arithmetic::{from_number, plain, to_number},
    jinja::{display, fault, pay_for_bytes},
};
use crate::expression::Number;

const DEFAULT_PRECISION: usize = 6;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)%(?:\((?<key>[^)]*)\))?(?<spec>(?<flags>[-+ #0]*)(?<width>[0-9]*)(?:\.(?<precision>[0-9]*))?[hlL]?(?<type>.?))";
    Regex::new(pattern).expect("a valid pattern")
});

pub(super) fn format(state: &mut State, pattern: &str, arguments: Rest<ValueOrKwargs>) -> Result<String, Error> {
    let arguments = arguments.into_values();
    let (mut text, mut copied, mut unused) = (String::new(), 0, arguments.iter());
    for placeholder in PLACEHOLDER.captures_iter(pattern) {
        let whole = placeholder.get_match();
        text.push_str(&pattern[copied..whole.start()]);
        copied = whole.end();
        if whole.as_str() == "%%" {
            text.push('%');
            continue;
        }
        let value = match placeholder.name("key") {
            Some(key) => {
                arguments.first().and_then(|it| it.get_attr(key.as_str()).ok()).filter(|it| !it.is_undefined())
            }
            None => unused.next().cloned(),
        };
        let value = value.ok_or_else(|| fault(format!("`format` has no value for `{}`", whole.as_str())))?;
        let filled = fill(state, &placeholder, value)?;
        state.consume_fuel(1)?;
        pay_for_bytes(state, filled.len())?;
        text.push_str(&filled);
    }
    Ok(text + &pattern[copied..])
}

fn fill(state: &mut State, placeholder: &Captures, value: Value) -> Result<String, Error> {
    let size = |name: &str| placeholder.name(name).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let (width, precision) =
        (size("width").unwrap_or(0) as usize, size("precision").map_or(DEFAULT_PRECISION, |it| it as usize));
    let rounded = |number: Number, digits: usize| number.round_to_digits(digits as u64).map(from_number).map_err(fault);
    let value = match (&placeholder["type"], to_number(&value)) {
        ("f" | "F", Some(number)) => {
            // Paid for before it is made.
            pay_for_bytes(state, width + precision)?;
            return Ok(pad(&number.to_fixed(precision), &placeholder["flags"], width));
        }
        ("e" | "E", Some(number)) => rounded(number, precision + 1)?,
        ("g" | "G", Some(number)) => rounded(number, precision)?,
        ("s", _) => display(state, &value)?.into(),
        _ => value,
    };
    let spec = Value::from(format!("%{}", &placeholder["spec"]));
    Ok(filters::format(state, &spec, Rest(vec![plain(value).into()]))?.to_string())
}

fn pad(number: &str, flags: &str, width: usize) -> String {
    let (sign, digits) = match number.strip_prefix('-') {
        Some(digits) => ("-", digits),
        None => (["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or_default(), number),
    };
    let missing = width.saturating_sub(sign.len() + digits.len());
    match (flags.contains('-'), flags.contains('0')) {
        (true, _) => [sign, digits, &" ".repeat(missing)].concat(),
        (false, true) => [sign, &"0".repeat(missing), digits].concat(),
        (false, false) => [&" ".repeat(missing), sign, digits].concat(),
    }
}
