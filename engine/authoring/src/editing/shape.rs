//! The format's JSON Schema, read as the few shapes that a form needs.

use baton_core::load::schema;
use baton_text::plain;
use serde_json::{Value, json};

/// A part of [`schema::schema`].
pub type Schema = &'static Value;

/// The schema that anything fits.
pub(super) const ANYTHING: Schema = &Value::Bool(true);

#[derive(Debug)]
pub enum Shape {
    Scalar(Scalar),
    /// A yes or no that is no when it is left out.
    Switch,
    Choice(Vec<Value>),
    /// The tag of a node or a variant.
    Fixed(&'static Value),
    Record {
        fields: Vec<Field>,
        /// The first field's value alone may stand for the whole.
        has_shorthand: bool,
    },
    List {
        item: Schema,
        /// A single item needs no list around it.
        takes_one: bool,
    },
    Map(Schema),
    Variants {
        variants: Vec<(String, Schema)>,
        chosen: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Text,
    Number,
    Template,
    Expression,
    Script,
    /// Any value: see [`Literal`](super::Literal).
    Json,
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub schema: Schema,
    pub is_required: bool,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn branches(schema: Schema) -> Vec<Schema> {
    list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"])).filter(|branch| branch["type"] != "null").collect()
}

/// What a reference, or a choice between something and nothing, stands for; with the name of its definition.
fn resolve(schema: Schema) -> (&'static str, Schema) {
    match (schema["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/")), &branches(schema)[..]) {
        (Some(name), _) => (name, &schema::schema()["$defs"][name]),
        (None, [only]) => resolve(only),
        (None, _) => ("", schema),
    }
}

fn allows(schema: Schema, kind: &str) -> bool {
    schema["type"] == kind || list(&schema["type"]).iter().any(|allowed| allowed == kind)
}

fn constants(schema: Schema) -> Option<Vec<Value>> {
    schema.get("const").map(|only| vec![only.clone()]).or_else(|| schema["enum"].as_array().cloned())
}

fn fields(schema: Schema) -> Vec<Field> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let is_required = |name: &str| list(&schema["required"]).iter().any(|required| required == name);
    properties.map(|(name, schema)| Field { name, schema, is_required: is_required(name) }).collect()
}

/// What the schema says about a field, or else about its type.
pub fn description(schema: Schema) -> Option<&'static str> {
    schema["description"].as_str().or(resolve(schema).1["description"].as_str())
}

impl Shape {
    /// `value` picks among the forms that `schema` allows. It is null where nothing is written.
    pub fn of(schema: Schema, value: &Value) -> Self {
        let is_off_by_default = schema["default"] == false;
        let (name, schema) = resolve(schema);
        if let Some(node) = schema.get("allOf").and(value["type"].as_str()).and_then(schema::node_schema) {
            return Self::of(node, value);
        }
        match &branches(schema)[..] {
            [] => {}
            branches => return Self::of_branches(branches, value),
        }
        match schema {
            _ if let Some(only) = schema.get("const") => Self::Fixed(only),
            _ if let Some(choices) = constants(schema) => Self::Choice(choices),
            _ if schema.get("properties").is_some() => Self::Record { fields: fields(schema), has_shorthand: false },
            // An expression may be a list or a map of expressions.
            _ if allows(schema, "string") && allows(schema, "object") => match value {
                Value::Object(_) => Self::Map(schema),
                Value::Array(_) => Self::List { item: schema, takes_one: false },
                _ => Self::Scalar(Scalar::Expression),
            },
            _ if allows(schema, "object") => Self::Map(&schema["additionalProperties"]),
            _ if allows(schema, "array") => Self::List { item: &schema["items"], takes_one: false },
            _ if name == "Script" => Self::Scalar(Scalar::Script),
            _ if allows(schema, "string") && allows(schema, "number") => Self::Scalar(Scalar::Template),
            _ if allows(schema, "string") => Self::Scalar(Scalar::Text),
            _ if allows(schema, "number") || allows(schema, "integer") => Self::Scalar(Scalar::Number),
            _ if allows(schema, "boolean") && is_off_by_default => Self::Switch,
            _ if allows(schema, "boolean") => Self::Choice(vec![true.into(), false.into()]),
            _ => Self::Scalar(Scalar::Json),
        }
    }

    fn of_branches(branches: &[Schema], value: &Value) -> Self {
        if let Some(choices) = branches.iter().map(|branch| constants(branch)).collect::<Option<Vec<_>>>() {
            return Self::Choice(choices.concat());
        }
        let is_record = |branch: Schema| branch.get("properties").is_some();
        match *branches {
            [many, _] if allows(many, "array") => Self::List { item: &many["items"], takes_one: true },
            [short, long] if !is_record(short) && is_record(long) => {
                let mut fields = fields(long);
                fields.iter_mut().skip(1).for_each(|field| field.is_required = false);
                Self::Record { fields, has_shorthand: true }
            }
            [_, other] if !is_record(other) => Self::of(other, value),
            _ => {
                // A variant is a word, a map with a `type`, or a map whose only key names it.
                let name = |branch: Schema| {
                    let tag = branch.get("const").or(branch.pointer("/properties/type/const"));
                    plain(tag.unwrap_or(&branch["required"][0]))
                };
                let variants: Vec<_> = branches.iter().map(|branch| (name(branch), *branch)).collect();
                let is_written = |name: &str| match value.get("type") {
                    Some(tag) => tag == name,
                    None => value == name || value.get(name).is_some(),
                };
                Self::Variants { chosen: variants.iter().position(|(name, _)| is_written(name)).unwrap_or(0), variants }
            }
        }
    }

    /// The least that can be written: what is required, left empty.
    pub(super) fn seed(schema: Schema) -> Value {
        match Self::of(schema, &Value::Null) {
            Self::Scalar(Scalar::Number) => schema.get("minimum").cloned().unwrap_or(0.into()),
            Self::Scalar(_) | Self::List { takes_one: true, .. } => "".into(),
            Self::Switch => false.into(),
            Self::Choice(choices) => choices.into_iter().next().unwrap_or_default(),
            Self::Fixed(only) => only.clone(),
            Self::Record { fields, has_shorthand: true } => Self::seed(fields[0].schema),
            Self::Record { fields, .. } => {
                let required = fields.into_iter().filter(|field| field.is_required);
                required.map(|field| (field.name, Self::seed(field.schema))).collect()
            }
            Self::List { .. } => json!([]),
            Self::Map(_) => json!({}),
            Self::Variants { variants, .. } => Self::seed(variants[0].1),
        }
    }

    /// The value that somebody meant by typing `text`. What does not fit stays text, for the checker to explain.
    pub(super) fn read(&self, text: &str) -> Value {
        let json = serde_json::from_str::<Value>(text).ok();
        let meant = match self {
            Self::List { item, takes_one: true } => return Self::of(item, &Value::Null).read(text),
            Self::Switch => Some(json.filter(|on| on == true).unwrap_or_default()),
            Self::Choice(choices) => choices.iter().find(|choice| plain(choice) == text).cloned(),
            Self::Scalar(Scalar::Number) => json.filter(Value::is_number),
            // `1.50` in a template is text: as a number it would lose its zero.
            Self::Scalar(Scalar::Template | Scalar::Expression) => {
                json.filter(|value| (value.is_i64() || value.is_boolean()) && plain(value) == text)
            }
            _ => None,
        };
        meant.unwrap_or_else(|| text.into())
    }
}
