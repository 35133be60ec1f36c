//! A pipeline's fields as a web form, and the form read back. The engine does the checking.

use baton_core::{
    field::{Entries, Entry, Field, FieldFault, Kind},
    pipeline::Pipeline,
};
use serde_json::Value;

/// Keeps the fields' names apart from the form's own.
const PREFIX: &str = "field.";

/// A posted form whose names are not known in advance.
#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Posted(Vec<(String, String)>);

impl Posted {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The fields whose names begin with `prefix`, without that.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.all(name).any(|it| it == value)
    }

    pub fn entries(&self, form: &[Field]) -> Entries {
        form.iter().filter_map(|field| Some((field.name.clone(), self.entry(field)?))).collect()
    }

    fn entry(&self, field: &Field) -> Option<Entry> {
        let name = format!("{PREFIX}{}", field.name);
        let first = self.get(&name)?;
        let Some(options) = field.options.as_ref().filter(|_| field.kind == Kind::List) else {
            return Some(Entry::Text(first.to_owned()));
        };
        // Boxes are in the options' order, and another order alone is no edit.
        let ticked: Vec<_> = options.iter().filter(|it| self.has(&name, &baton_text::plain(it))).cloned().collect();
        let before = field.value.as_array().map_or(&[][..], Vec::as_slice);
        let same = ticked.len() == before.len() && ticked.iter().all(|item| before.contains(item));
        Some(Entry::Value(if same { field.value.clone() } else { ticked.into() }))
    }
}

/// The form that starts a pipeline: its inputs, with their defaults. One that a later form asks for may be left empty.
pub fn input_fields(pipeline: &Pipeline) -> Vec<Field> {
    let field = |(name, input): (&String, _)| Field {
        required: pipeline.needs(name, "api"),
        ..Field::before_run(name, input, pipeline.header.defaults())
    };
    pipeline.header.inputs.iter().map(field).collect()
}

pub enum Widget {
    /// With the keyboard that a phone should offer.
    Line(&'static str),
    Area,
    Select(Vec<Choice>),
    Boxes(Vec<Choice>),
}

pub struct Choice {
    /// Tells it from every other choice of the form.
    pub id: String,
    pub value: String,
    pub label: String,
    pub chosen: bool,
}

pub struct Control {
    pub name: String,
    pub label: String,
    pub description: Option<String>,
    pub required: bool,
    pub is_list: bool,
    pub widget: Widget,
    pub text: String,
    /// The stored value, shown beside what is typed over it.
    pub saved: String,
    /// What it holds came back with a refused form, and is not stored.
    pub is_typed: bool,
    pub error: Option<String>,
    /// Who last changed the stored value, and what it was before.
    pub last_edit: Option<(String, String)>,
}

impl Control {
    pub fn is_wide(&self) -> bool {
        matches!(self.widget, Widget::Area | Widget::Boxes(_))
    }
}

pub fn controls(form: &[Field], posted: &Posted, faults: &[FieldFault]) -> Vec<Control> {
    let control = |(position, field): (usize, &Field)| {
        let stored = match &field.value {
            Value::Array(_) | Value::Object(_) => format!("{:#}", field.value),
            _ => field.text(),
        };
        let (text, value) = match posted.entry(field) {
            Some(Entry::Text(typed)) => (typed, Value::Null),
            Some(Entry::Value(ticked)) => (stored.clone(), ticked),
            None => (stored.clone(), field.value.clone()),
        };
        Control {
            name: format!("{PREFIX}{}", field.name),
            label: if field.label == field.name { super::label(&field.name) } else { field.label.clone() },
            description: field.description.clone(),
            required: field.required,
            is_list: field.kind == Kind::List,
            widget: widget(field, position + 1, &text, &value),
            saved: shown(&field.value),
            is_typed: text.replace("\r\n", "\n") != stored || (value.is_array() && value != field.value),
            error: faults.iter().find(|fault| fault.field == field.name).map(|fault| fault.message.clone()),
            last_edit: None,
            text,
        }
    };
    form.iter().enumerate().map(control).collect()
}

/// A value in a "before and after".
pub fn shown(value: &Value) -> String {
    match value {
        Value::Null => "empty".into(),
        Value::Bool(yes) => if *yes { "Yes" } else { "No" }.into(),
        other => baton_text::shorten(&baton_text::plain(other), 400),
    }
}

fn widget(field: &Field, position: usize, text: &str, ticked: &Value) -> Widget {
    let choices = |options: &[Value], is_chosen: &dyn Fn(&Value) -> bool| -> Vec<Choice> {
        let choice = |(index, option): (usize, &Value)| Choice {
            id: format!("field-{position}-{}", index + 1),
            value: baton_text::plain(option),
            label: shown(option),
            chosen: is_chosen(option),
        };
        options.iter().enumerate().map(choice).collect()
    };
    let yes_or_no = (field.kind == Kind::Boolean).then(|| vec![true.into(), false.into()]);
    match (field.options.clone().or(yes_or_no), field.kind) {
        (Some(options), Kind::List) => {
            Widget::Boxes(choices(&options, &|it| ticked.as_array().is_some_and(|all| all.contains(it))))
        }
        (Some(options), _) => {
            let mut choices = choices(&options, &|it| baton_text::plain(it) == text);
            // Otherwise the browser would choose the first, and nobody would notice the edit.
            if !choices.iter().any(|choice| choice.chosen) {
                choices.insert(
                    0,
                    Choice { id: format!("field-{position}-0"), value: text.into(), label: text.into(), chosen: true },
                );
            }
            Widget::Select(choices)
        }
        (None, Kind::List | Kind::Object) => Widget::Area,
        // A one-line box would drop the line ends, and hide the rest of a long text from whoever approves it.
        _ if field.multiline || text.contains(['\n', '\r']) || text.len() > 60 => Widget::Area,
        // That keyboard has no minus sign.
        (None, Kind::Number | Kind::Integer) if field.min.is_some_and(|min| min >= 0.0) => Widget::Line("decimal"),
        _ => Widget::Line("text"),
    }
}
