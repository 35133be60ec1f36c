//! Changing one place in a pipeline's value, as its schema would have it written.

use baton_core::{Refusal, load::schema};
use serde_json::{Map, Value, json};

use super::{Field, Scalar, Schema, Shape, shape::ANYTHING};

type Changed = Result<(), Refusal>;

/// Lets `change` edit the value at `pointer`, which is null if nothing is written there. Null removes it.
///
/// What is missing on the way is made, and an optional field that is left empty is removed.
pub(super) fn update(root: &mut Value, pointer: &str, change: impl FnOnce(Schema, &mut Value) -> Changed) -> Changed {
    let steps: Vec<_> = pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
    if steps.is_empty() || steps.len() > MAX_STEPS {
        return Err(gone());
    }
    descend(schema::schema(), root, &steps, change)
}

/// Deeper than a file may nest.
const MAX_STEPS: usize = 64;

pub(super) fn gone() -> Refusal {
    Refusal::Conflict("That part of the pipeline is no longer there.".into())
}

fn descend(
    schema: Schema,
    value: &mut Value,
    steps: &[String],
    change: impl FnOnce(Schema, &mut Value) -> Changed,
) -> Changed {
    let Some((step, rest)) = steps.split_first() else { return change(schema, value) };
    match Shape::of(schema, value) {
        Shape::Variants { variants, chosen } => descend(variants[chosen].1, value, steps, change),
        Shape::Record { fields, has_shorthand } => {
            let (first, was_spelt_out) = (fields[0].name, value.as_object().is_some_and(|map| map.len() == 1));
            let mut map = match value.take() {
                Value::Object(map) => map,
                short if has_shorthand => Map::from_iter([(first.to_owned(), short)]),
                _ => Map::new(),
            };
            let field = fields.iter().find(|field| field.name == step);
            let schema = field.map_or(ANYTHING, |field| field.schema);
            let mut child = map.get_mut(step).map(Value::take).unwrap_or_default();
            descend(schema, &mut child, rest, change)?;
            match field.is_some_and(|field| field.is_required) {
                true if child.is_null() => place(&mut map, &fields, step, Shape::seed(schema)),
                false if says_nothing(schema, &child) => drop(map.shift_remove(step)),
                _ => place(&mut map, &fields, step, child),
            }
            let is_short = has_shorthand && map.len() == 1 && !was_spelt_out;
            *value = map.get(first).filter(|_| is_short).cloned().unwrap_or(map.into());
            Ok(())
        }
        Shape::List { item, .. } => {
            let items = value.as_array_mut().ok_or_else(gone)?;
            let index = step.parse::<usize>().ok().filter(|index| *index < items.len()).ok_or_else(gone)?;
            descend(item, &mut items[index], rest, change)?;
            if items[index].is_null() {
                items.remove(index);
            }
            Ok(())
        }
        Shape::Map(entry) => {
            if value.is_null() {
                *value = json!({});
            }
            let map = value.as_object_mut().ok_or_else(gone)?;
            descend(entry, map.entry(step).or_insert(Value::Null), rest, change)?;
            if map[step].is_null() {
                map.shift_remove(step);
            }
            Ok(())
        }
        _ => Err(gone()),
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == json!([]) || *value == json!({})
}

fn says_nothing(schema: Schema, value: &Value) -> bool {
    match (Shape::of(schema, value), value) {
        (Shape::Record { .. }, Value::Object(fields)) => fields.values().all(is_empty),
        // A default of `[]` is not the same as none.
        (Shape::Scalar(Scalar::Json), _) => value.is_null(),
        _ => is_empty(value),
    }
}

/// A new field goes after those that the schema lists before it.
fn place(map: &mut Map<String, Value>, fields: &[Field], name: &str, value: Value) {
    let earlier: Vec<_> = fields.iter().map(|field| field.name).take_while(|field| *field != name).collect();
    match map.get_mut(name) {
        Some(written) => *written = value,
        None => {
            let mut keys = map.keys();
            let index = keys.rposition(|key| earlier.contains(&&**key)).map_or(0, |last| last + 1);
            map.shift_insert(index, name.to_owned(), value);
        }
    }
}
