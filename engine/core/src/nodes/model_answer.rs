//! The JSON object that a model is asked for: its schema, and how an answer is read against it.

use baton_text::json;
use serde_json::{Map, Value, json};

use crate::{
    call::{Ending, ModelAnswer},
    field::{Entry, Field, Kind},
};

pub(crate) const CUT_SHORT: &str = "The answer was cut short, so it must be briefer.";

const REASON: &str = "reason";
const REASON_CHARS: usize = 500;

/// The fields of an answer.
pub(crate) struct Shape(pub Vec<Field>);

impl Shape {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn schema(&self) -> Value {
        object_schema(&self.0, |_| true)
    }

    /// The fields' values and nothing else, or what to tell the model.
    pub fn read(&self, answer: &ModelAnswer) -> Result<Map<String, Value>, String> {
        if answer.ending == Ending::CutShort {
            return Err(CUT_SHORT.into());
        }
        // An example or a first attempt may come before the answer, and never stands in for a wrong one.
        let objects = json::objects_in(&answer.text);
        let is_attempt = |object: &&Map<_, _>| self.0.iter().any(|field| object.contains_key(&field.name));
        let last = objects.iter().rfind(is_attempt).or(objects.last());
        self.fill(last.ok_or("The answer held no JSON object.")?.clone())
    }

    fn fill(&self, mut object: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let (mut values, mut faults) = (Map::new(), Vec::new());
        for field in &self.0 {
            let value = match object.remove(&field.name) {
                None | Some(Value::Null) => Err(format!("{} is missing.", field.name)),
                Some(value) => field.accept(&Entry::Value(value)).map_err(|fault| fault.message),
            };
            match value {
                Ok(value) => _ = values.insert(field.name.clone(), value),
                Err(fault) => faults.push(fault),
            }
        }
        if faults.is_empty() { Ok(values) } else { Err(faults.join(" ")) }
    }
}

/// Comes first in a judgement, so that the model thinks before it decides. It is only for the trace, and may be missing.
pub(crate) fn reason_field() -> Field {
    described(REASON, Kind::String, "One short sentence.")
}

pub(crate) fn reason_in(answer: &ModelAnswer) -> Option<String> {
    text_in(answer, REASON).map(|reason| baton_text::shorten(&reason, REASON_CHARS))
}

pub(crate) fn text_in(answer: &ModelAnswer, field: &str) -> Option<String> {
    json::objects_in(&answer.text).iter().rev().find_map(|object| object.get(field).map(baton_text::plain))
}

pub(crate) fn described(name: &str, kind: Kind, description: &str) -> Field {
    Field { description: Some(description.into()), ..Field::plain(name, kind, Value::Null) }
}

pub(crate) fn choice<'a>(name: &str, description: &str, options: impl IntoIterator<Item = &'a str>) -> Field {
    Field {
        options: Some(options.into_iter().map(Value::from).collect()),
        ..described(name, Kind::String, description)
    }
}

pub(crate) fn object_schema(fields: &[Field], is_required: impl Fn(&Field) -> bool) -> Value {
    let properties: Map<_, _> = fields.iter().map(|field| (field.name.clone(), field_schema(field))).collect();
    let required: Vec<_> = fields.iter().filter(|field| is_required(field)).map(|field| &field.name).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// Bounds and patterns are put in words, because servers differ in which keywords they take.
fn field_schema(field: &Field) -> Value {
    // Spelt out, since to llama.cpp the empty schema means any object, and not any value.
    let item = json!({ "type": ["string", "number", "boolean", "object"] });
    let anything = json!({ "type": ["string", "number", "boolean", "object", "array"], "items": item });
    let options = field.options.as_ref().filter(|options| !options.is_empty());
    let mut schema = match (field.kind, options) {
        (Kind::Any, Some(options)) => json!({ "enum": options }),
        (Kind::Any, None) => anything,
        (Kind::List, Some(options)) => json!({ "type": "array", "items": { "enum": options } }),
        (Kind::List, None) => json!({ "type": "array", "items": anything }),
        (kind, Some(options)) => json!({ "type": kind.as_str(), "enum": options }),
        (kind, None) => json!({ "type": kind.as_str() }),
    };
    let measure = if matches!(field.kind, Kind::String | Kind::List) { " in length" } else { "" };
    let sentences = [
        field.description.clone(),
        field.min.map(|min| format!("At least {min}{measure}.")),
        field.max.map(|max| format!("At most {max}{measure}.")),
        field.pattern.as_ref().map(|pattern| format!("Matches {pattern}")),
    ];
    let description = sentences.into_iter().flatten().collect::<Vec<_>>().join(" ");
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}
