//! Forms made from the format's schema. Each control carries the edit that it stands for.

use std::collections::HashMap;

use askama::Template;
use baton_authoring::{
    editing::{Edit, Field, Literal, Scalar, Schema, Shape, description},
    graph::KeyRow,
};
use baton_text::{
    plain,
    yaml::{Document, child},
};
use serde_json::{Value, json};

use super::findings::Finding;
use crate::present;

/// An item with more fields than this folds the optional ones away.
const FIELDS_AT_A_GLANCE: usize = 3;

#[derive(Template)]
#[template(path = "editor/control.html")]
pub struct Control {
    pub at: String,
    pub label: String,
    pub hint: Option<&'static str>,
    pub is_required: bool,
    /// The group around it has its label already.
    pub is_bare: bool,
    pub findings: Vec<Finding>,
    pub widget: Widget,
    /// Set on an item of a list or a map.
    pub item: Option<Item>,
    /// Set on the declaration of a state key.
    pub usage: Option<KeyRow>,
}

pub enum Widget {
    Text { scalar: Scalar, text: String, suggestions: Vec<String> },
    Switch(bool),
    Select { options: Vec<String>, chosen: String },
    Group(Group),
}

#[derive(Default)]
pub struct Group {
    pub controls: Vec<Control>,
    /// The optional fields of a long item, and which of them are written.
    pub folded: Vec<Control>,
    pub written: Vec<String>,
    pub grows: Option<Grows>,
    /// It is optional and left out, so it starts closed.
    pub is_absent: bool,
}

#[derive(PartialEq)]
pub enum Grows {
    ByItem,
    ByKey,
}

pub struct Item {
    pub index: usize,
    pub key: Option<String>,
}

pub fn id(at: &str) -> String {
    format!("f{}", at.replace('%', "%25").replace(' ', "%20"))
}

pub fn step(edit: Edit) -> Value {
    json!({ "edit": edit })
}

impl Control {
    fn new(at: String, label: String, widget: Widget) -> Self {
        let (hint, findings, item, usage) = (None, Vec::new(), None, None);
        Self { at, label, hint, is_required: false, is_bare: false, findings, widget, item, usage }
    }

    fn id(&self) -> String {
        id(&self.at)
    }

    fn set(&self) -> Value {
        step(Edit::Set { at: self.at.clone(), text: String::new() })
    }

    fn add(&self) -> Value {
        step(Edit::Add { at: self.at.clone(), text: String::new() })
    }

    fn remove(&self) -> Value {
        step(Edit::Remove { at: self.at.clone() })
    }

    fn raise(&self) -> Value {
        step(Edit::Raise { at: self.at.clone() })
    }

    fn rename(&self) -> Value {
        step(Edit::RenameKey { at: self.at.clone(), text: String::new() })
    }

    /// Offers `names` in its field, or in each of its list.
    fn suggest(&mut self, names: &[String]) {
        match &mut self.widget {
            Widget::Text { scalar: Scalar::Text | Scalar::Template, suggestions, .. } => *suggestions = names.to_vec(),
            Widget::Group(group) => group.controls.iter_mut().for_each(|control| control.suggest(names)),
            _ => {}
        }
    }

    fn is_group(&self) -> bool {
        matches!(self.widget, Widget::Group(_))
    }

    fn is_faulty(&self) -> bool {
        self.findings.iter().any(|finding| finding.found.is_error())
    }
}

pub struct Form<'a> {
    pub document: &'a Document,
    /// The findings that no control has taken yet.
    pub findings: Vec<Finding>,
    /// By pointer, the only values that a field can have.
    pub choices: HashMap<String, Vec<String>>,
    /// The values that a field is likely to have, if its pointer has one of these endings.
    pub suggestions: Vec<(&'static [&'static str], Vec<String>)>,
    pub usage: HashMap<String, KeyRow>,
}

impl Form<'_> {
    /// The fields of the record at `at` that are `wanted`, or written anyway.
    pub fn fields(&mut self, at: &str, schema: Schema, wanted: impl Fn(&str, bool) -> bool) -> Vec<Control> {
        let value = self.document.value().pointer(at).unwrap_or(&Value::Null);
        let Shape::Record { fields, .. } = Shape::of(schema, value) else { return Vec::new() };
        let fields = fields.iter().filter(|field| wanted(field.name, value.get(field.name).is_some()));
        fields.filter_map(|field| self.field(at, field, &value[field.name])).collect()
    }

    pub fn take_findings(&mut self, at: &str) -> Vec<Finding> {
        if self.document.value().pointer(at).is_none() {
            return Vec::new();
        }
        let (key, value) = (self.document.key_span(at), self.document.span(at));
        let is_about = |start: usize| start == key.start || start == value.start || value.contains(&start);
        self.findings.extract_if(.., |finding| is_about(finding.found.span.start)).collect()
    }

    fn field(&mut self, parent: &str, field: &Field, value: &Value) -> Option<Control> {
        let mut control =
            self.control(child(parent, field.name), present::label(field.name), field.schema, value, false)?;
        control.is_required = field.is_required;
        let applies = |endings: &[&str]| endings.iter().any(|ending| control.at.ends_with(ending));
        if let Some((_, names)) = self.suggestions.iter().find(|(endings, _)| applies(endings)) {
            control.suggest(names);
        }
        // What a template is need not be said under each one.
        let is_template = matches!(control.widget, Widget::Text { scalar: Scalar::Template, .. });
        control.hint = if is_template { field.schema["description"].as_str() } else { description(field.schema) };
        match &mut control.widget {
            Widget::Select { options, chosen } if !field.is_required && !chosen.is_empty() => {
                options.insert(0, "".into())
            }
            Widget::Group(group) => group.is_absent = group.grows.is_none() && !field.is_required && value.is_null(),
            _ => {}
        }
        Some(control)
    }

    fn control(&mut self, at: String, label: String, schema: Schema, value: &Value, is_item: bool) -> Option<Control> {
        let widget = self.widget(&at, &label, Shape::of(schema, value), value, is_item)?;
        let (findings, usage) = (self.take_findings(&at), self.usage.remove(&at));
        Some(Control { findings, usage, ..Control::new(at, label, widget) })
    }

    fn widget(&mut self, at: &str, label: &str, shape: Shape, value: &Value, is_item: bool) -> Option<Widget> {
        Some(match shape {
            Shape::Fixed(_) => return None,
            Shape::Scalar(_) if let Some(choices) = self.choices.remove(at) => select(choices, plain(value)),
            Shape::Scalar(scalar @ Scalar::Json) => Widget::Text {
                scalar,
                text: Literal::at(self.document.value(), at).show(value),
                suggestions: Vec::new(),
            },
            Shape::Scalar(scalar) => Widget::Text { scalar, text: plain(value), suggestions: Vec::new() },
            Shape::Switch => Widget::Switch(value == true),
            Shape::Choice(choices) => select(choices.iter().map(plain).collect(), plain(value)),
            Shape::Record { fields, has_shorthand } => {
                let whole = (has_shorthand && !value.is_object()).then(|| json!({ fields[0].name: value }));
                Widget::Group(self.record(at, &fields, whole.as_ref().unwrap_or(value), is_item))
            }
            Shape::List { item, takes_one } => {
                let controls = match value.as_array() {
                    Some(items) => self.items(at, label, item, items.iter().map(|item| (None, item))),
                    None if takes_one => {
                        let only = self.control(at.into(), label.into(), item, value, true);
                        only.map(|only| Control { is_bare: true, ..only }).into_iter().collect()
                    }
                    None => Vec::new(),
                };
                Widget::Group(Group { controls, grows: Some(Grows::ByItem), ..Group::default() })
            }
            Shape::Map(entry) => {
                let entries = value.as_object().into_iter().flatten().map(|(key, value)| (Some(key), value));
                let controls = self.items(at, label, entry, entries);
                Widget::Group(Group { controls, grows: Some(Grows::ByKey), ..Group::default() })
            }
            Shape::Variants { variants, chosen } => {
                let mut group = match self.widget(at, label, Shape::of(variants[chosen].1, value), value, true) {
                    Some(Widget::Group(group)) => group,
                    _ => Group::default(),
                };
                let (name, schema) = variants[chosen].clone();
                let names = select(variants.into_iter().map(|(name, _)| name).collect(), name);
                let kind = Control { hint: description(schema), ..Control::new(at.into(), "Type".into(), names) };
                group.controls.insert(0, kind);
                Widget::Group(group)
            }
        })
    }

    /// Which fields are folded goes by the schema alone, so that none moves while somebody types in it.
    fn record(&mut self, at: &str, fields: &[Field], value: &Value, is_item: bool) -> Group {
        let is_short = !is_item || fields.len() <= FIELDS_AT_A_GLANCE;
        let has_required = fields.iter().any(|field| field.is_required);
        let mut group = Group::default();
        for (index, field) in fields.iter().enumerate() {
            let Some(control) = self.field(at, field, &value[field.name]) else { continue };
            if is_short || field.is_required || (!has_required && index < FIELDS_AT_A_GLANCE) {
                group.controls.push(control);
            } else {
                group.written.extend(value.get(field.name).map(|_| field.name.to_owned()));
                group.folded.push(control);
            }
        }
        group
    }

    fn items<'v>(
        &mut self,
        parent: &str,
        label: &str,
        schema: Schema,
        items: impl Iterator<Item = (Option<&'v String>, &'v Value)>,
    ) -> Vec<Control> {
        let item = |(index, (key, value)): (usize, (Option<&String>, &Value))| {
            let (at, label) = match key {
                Some(key) => (child(parent, key), format!("{label}: {key}")),
                None => (child(parent, index), format!("{label} {}", index + 1)),
            };
            let item = Some(Item { index, key: key.cloned() });
            Some(Control { item, ..self.control(at, label, schema, value, true)? })
        };
        items.enumerate().filter_map(item).collect()
    }
}

/// What is written is shown, even if it is not one of the options.
fn select(mut options: Vec<String>, chosen: String) -> Widget {
    if !options.contains(&chosen) {
        options.insert(0, chosen.clone());
    }
    Widget::Select { options, chosen }
}
