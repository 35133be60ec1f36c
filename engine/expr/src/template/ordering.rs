//! Comparisons, and the filters that sort. As in an expression, values of different types have no order.

use std::cmp::Ordering;

use minijinja::{
    Environment, Error, State, Value, filters,
    value::{Kwargs, Rest, ValueKind},
};

use super::{
    arithmetic::to_number,
    jinja::{attribute_of, fault, kind, pay_for_bytes},
};

/// The filter that `a < b <= c` becomes, with each test before its right side.
pub(super) const CHAIN: &str = "(chain)";

/// Lists in lists are compared by recursion, and a template can nest them without end.
const MAX_NESTING: usize = 64;

type OrderTest = (&'static [&'static str], fn(Ordering) -> bool);
type Extreme = fn(&State, Value, Kwargs) -> Result<Value, Error>;

const ORDER_TESTS: [OrderTest; 4] = [
    (&["<", "lt", "lessthan"], Ordering::is_lt),
    (&["<=", "le"], Ordering::is_le),
    (&[">", "gt", "greaterthan"], Ordering::is_gt),
    (&[">=", "ge"], Ordering::is_ge),
];

pub(super) fn register(environment: &mut Environment<'static>) {
    for (names, holds) in ORDER_TESTS {
        for name in names {
            environment.add_test(*name, move |state: &State, left: &Value, right: &Value| {
                order(state, left, right).map(holds)
            });
        }
    }
    for (name, find) in [("min", filters::min as Extreme), ("max", filters::max)] {
        environment
            .add_filter(name, move |state: &State, items: Value, options: Kwargs| extreme(find, state, items, options));
    }
    environment.add_filter(CHAIN, chain);
    environment.add_filter("sort", sort);
    environment.add_filter("dictsort", dictsort);
    environment.add_filter("groupby", groupby);
}

fn unordered(left: &Value, right: &Value) -> Error {
    fault(format!("{} cannot be ordered against {}", kind(left), kind(right)))
}

fn order(state: &State, left: &Value, right: &Value) -> Result<Ordering, Error> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        pay_for_bytes(state, left.len())?;
        return Ok(left.cmp(right));
    }
    to_number(left).zip(to_number(right)).map(|(left, right)| left.cmp(&right)).ok_or_else(|| unordered(left, right))
}

fn chain(state: &mut State, mut left: Value, Rest(links): Rest<Value>) -> Result<bool, Error> {
    for link in links.chunks_exact(2) {
        let test = link[0].as_str().unwrap_or_default();
        let (test, wanted) = test.strip_prefix("not ").map_or((test, true), |test| (test, false));
        if state.perform_test(test, &[left, link[1].clone()])? != wanted {
            return Ok(false);
        }
        left = link[1].clone();
    }
    Ok(true)
}

/// Says whether two keys differ, and fails if their order would come from their types. Lists go by their first
/// difference.
fn differ(state: &State, left: &Value, right: &Value, nesting: usize) -> Result<bool, Error> {
    match (left.kind(), right.kind()) {
        (ValueKind::Seq, ValueKind::Seq) if nesting < MAX_NESTING => {
            for (left, right) in left.try_iter()?.zip(right.try_iter()?) {
                state.consume_fuel(1)?;
                if differ(state, &left, &right, nesting + 1)? {
                    return Ok(true);
                }
            }
            Ok(left.len() != right.len())
        }
        (kind @ (ValueKind::Number | ValueKind::String | ValueKind::Bool), other) if kind == other => Ok(left != right),
        (kind, other) if kind == other && left == right => Ok(false),
        _ => Err(unordered(left, right)),
    }
}

/// MiniJinja sorts by type first, so keys of different types end up as neighbours.
fn checked(state: &State, sorted: Value, key: impl Fn(Value) -> Value) -> Result<Value, Error> {
    let keys: Vec<_> = sorted.try_iter()?.map(key).collect();
    keys.windows(2).try_for_each(|pair| differ(state, &pair[0], &pair[1], 0).map(drop))?;
    Ok(sorted)
}

fn extreme(find: Extreme, state: &State, items: Value, options: Kwargs) -> Result<Value, Error> {
    let items = filters::list(state, items)?;
    let found = find(state, items.clone(), options.clone())?;
    let attribute = options.get("attribute")?;
    let best = attribute_of(found.clone(), attribute);
    items.try_iter()?.try_for_each(|item| differ(state, &attribute_of(item, attribute), &best, 0).map(drop))?;
    Ok(found)
}

fn sort(state: &State, items: Value, options: Kwargs) -> Result<Value, Error> {
    let sorted = filters::sort(state, items, options.clone())?;
    let attributes: Option<&str> = options.get("attribute")?;
    checked(state, sorted, |item| match attributes {
        Some(several) if several.contains(',') => {
            several.split(',').map(|attribute| attribute_of(item.clone(), Some(attribute.trim()))).collect()
        }
        attribute => attribute_of(item, attribute.map(str::trim)),
    })
}

/// For the filters whose public form uses no fuel.
fn pay_for_sorting(state: &State, items: &Value) -> Result<(), Error> {
    let count = items.len().unwrap_or(0) as u64;
    state.consume_fuel(count * u64::from(count.max(1).ilog2()))
}

fn dictsort(state: &State, entries: &Value, options: Kwargs) -> Result<Value, Error> {
    pay_for_sorting(state, entries)?;
    let side = if options.get::<Option<&str>>("by")? == Some("value") { "1" } else { "0" };
    checked(state, filters::dictsort(entries, options)?, |pair| attribute_of(pair, Some(side)))
}

fn groupby(state: &State, items: Value, attribute: Option<&str>, options: Kwargs) -> Result<Value, Error> {
    let items = filters::list(state, items)?;
    pay_for_sorting(state, &items)?;
    checked(state, filters::groupby(items, attribute, options)?, |group| attribute_of(group, Some("0")))
}
