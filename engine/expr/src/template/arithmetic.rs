//! The operators and number filters of templates, over the numbers that expressions use.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use bigdecimal::RoundingMode;
use minijinja::{
    Environment, Error, Expression, State, Value, context, filters,
    value::{Kwargs, Object, ObjectRepr, ValueKind},
};

use super::jinja::{ENVIRONMENT, attribute_of, fault, kind, pay_for_bytes};
use crate::expression::{EvalResult, Number};

/// The filter that ends a calculation, by making its result one of MiniJinja's own numbers.
pub(super) const PLAIN: &str = "(plain)";
pub(super) const NEGATE: &str = "(negate)";
/// The filters that can be given a calculation's result as it is.
pub(super) const TAKE_DECIMALS: [&str; 4] = ["abs", "int", "round", "string"];

type Operator = fn(&Number, &Number) -> EvalResult<Number>;

const OPERATORS: [(&str, Operator); 7] = [
    ("+", Number::plus),
    ("-", Number::minus),
    ("*", Number::times),
    ("/", Number::divided_by),
    ("//", Number::floor_divided_by),
    ("%", Number::remainder),
    ("**", Number::power),
];

pub(super) fn register(environment: &mut Environment<'static>) {
    for (symbol, operator) in OPERATORS {
        environment.add_filter(symbol, move |left: &Value, right: &Value| calculate(symbol, operator, left, right));
    }
    environment.add_filter(PLAIN, |value: Value| plain(value));
    environment.add_filter(NEGATE, |value: &Value| number(value)?.negated().map(from_number).map_err(fault));
    environment.add_filter("abs", |value: &Value| finish(number(value)?.abs()));
    environment.add_filter("round", round);
    environment.add_filter("int", int);
    environment.add_filter("float", float);
    environment.add_filter("sum", sum);
    environment.add_test("divisibleby", |value: &Value, by: &Value| match (to_number(value), to_number(by)) {
        (Some(number), Some(by)) => number.remainder(&by).map(|rest| rest == Number::Int(0)).map_err(fault),
        _ => Ok(false),
    });
}

impl Object for Number {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self}")
    }
}

pub(super) fn from_number(number: Number) -> Value {
    match number {
        Number::Int(number) => i64::try_from(number).map_or_else(|_| Value::from(number as u64), Value::from),
        Number::Float(number) => number.into(),
        decimal => Value::from_object(decimal),
    }
}

pub(super) fn to_number(value: &Value) -> Option<Number> {
    match value.kind() {
        ValueKind::Number if value.is_integer() => value.clone().try_into().ok().map(Number::int),
        ValueKind::Number => Number::float(value.clone().try_into().ok()?).ok(),
        _ => value.downcast_object_ref::<Number>().cloned(),
    }
}

pub(super) fn plain(value: Value) -> Value {
    let Some(number) = value.downcast_object_ref::<Number>() else { return value };
    number.integer().map_or_else(|_| from_number(Number::from_finite(number.to_f64())), Value::from)
}

fn finish(result: EvalResult<Number>) -> Result<Value, Error> {
    result.map(|number| plain(from_number(number))).map_err(fault)
}

fn number(value: &Value) -> Result<Number, Error> {
    to_number(value).ok_or_else(|| fault(format!("expected a number, found {}", kind(value))))
}

fn calculate(symbol: &str, operator: Operator, left: &Value, right: &Value) -> Result<Value, Error> {
    static JOIN: LazyLock<Expression> = LazyLock::new(|| built_in("left + right"));
    static REPEAT: LazyLock<Expression> = LazyLock::new(|| built_in("left * right"));
    // Jinja counts with booleans, as in `flags | sum`.
    let operand = |value: &Value| match value.kind() {
        ValueKind::Bool => Some(Number::Int(value.is_true().into())),
        _ => to_number(value),
    };
    let has_length = |value: &Value| matches!(value.kind(), ValueKind::String | ValueKind::Seq | ValueKind::Iterable);
    let operands = || context! { left => plain(left.clone()), right => plain(right.clone()) };
    match (operand(left), operand(right), symbol) {
        (Some(left), Some(right), _) => operator(&left, &right).map(from_number).map_err(fault),
        (.., "+") if has_length(left) && has_length(right) => JOIN.eval(operands()),
        (Some(_), None, "*") if has_length(right) => REPEAT.eval(operands()),
        (None, Some(_), "*") if has_length(left) => REPEAT.eval(operands()),
        _ => Err(fault(format!("`{symbol}` does not work on {} and {}", kind(left), kind(right)))),
    }
}

/// MiniJinja's own operator, for texts and lists.
fn built_in(source: &'static str) -> Expression<'static, 'static> {
    ENVIRONMENT.compile_expression(source).expect("a valid expression")
}

fn round(value: &Value, decimals: Option<i32>, method: Option<&str>, options: Kwargs) -> Result<Value, Error> {
    let decimals = decimals.or(options.get("precision")?).unwrap_or(0);
    let mode = match method.or(options.get("method")?) {
        None | Some("common") => RoundingMode::HalfUp,
        Some("ceil") => RoundingMode::Ceiling,
        Some("floor") => RoundingMode::Floor,
        Some(_) => return Err(fault("the method of `round` is `common`, `ceil` or `floor`".into())),
    };
    options.assert_all_used()?;
    finish(number(value)?.round(decimals.into(), mode))
}

/// The number that a value is, or that its text spells.
fn converted(value: &Value) -> Option<Number> {
    value.as_str().map_or_else(|| to_number(value), |text| Number::parse(text.trim()))
}

fn int(state: &State, value: &Value, or: Option<Value>, base: Option<u32>, options: Kwargs) -> Result<Value, Error> {
    match converted(value) {
        Some(number) if value.as_str().is_none() || base.is_none() && !options.has("base") => {
            finish(number.truncated())
        }
        _ => filters::int(state, value, or, base, options),
    }
}

fn float(state: &State, value: &Value, or: Option<Value>, options: Kwargs) -> Result<Value, Error> {
    // MiniJinja takes `nan` and `inf` for numbers, and a user can type those.
    match (converted(value), value.as_str()) {
        (Some(number), _) => finish(Ok(number)),
        (None, Some(_)) => or.or(options.get("default")?).ok_or_else(|| fault("the string is not a number".into())),
        (None, None) => filters::float(state, value, or, options),
    }
}

fn sum(
    state: &State,
    items: &Value,
    attribute: Option<&str>,
    start: Option<Value>,
    options: Kwargs,
) -> Result<Value, Error> {
    let attribute = attribute.or(options.get("attribute")?);
    let mut total = start.or(options.get("start")?).unwrap_or_else(|| 0.into());
    options.assert_all_used()?;
    for item in items.try_iter()? {
        state.consume_fuel(1)?;
        let item = attribute_of(item, attribute);
        if !item.is_undefined() {
            total = calculate("+", Number::plus, &total, &item)?;
            pay_for_bytes(state, total.as_str().map_or(0, str::len))?;
        }
    }
    Ok(plain(total))
}
