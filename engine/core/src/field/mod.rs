//! A form field, and the one validation that the web, the API, both chat platforms and webhooks share.

mod currencies;
mod declaration;
mod guided_form;
mod numbers;
mod rules;
#[cfg(test)]
mod tests;
mod words;

use baton_expr::{Number, Scope};
use baton_text::json::{self, same};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::declaration::{Input, Key};
pub use self::{declaration::Kind, guided_form::GuidedForm};
use crate::phrases::{Phrase, Phrases, Wording};

/// An input with its options resolved and its current value, as a person sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Field {
    pub name: String,
    pub label: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default)]
    pub required: bool,
    #[serde(default)]
    pub multiline: bool,
    /// If given, the only values allowed; for a list, the only items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<Vec<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    #[serde(default)]
    pub value: Value,
}

/// What was put in a field: text that a person typed, or JSON that must have the right type already.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Text(String),
    Value(Value),
}

pub type Entries = IndexMap<String, Entry>;

#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error, utoipa::ToSchema)]
#[error("{message}")]
pub struct FieldFault {
    pub field: String,
    /// A whole sentence: "Amount must be at least 0."
    pub message: String,
    /// The field's label and what is wrong, if that can be said in another language.
    #[serde(skip)]
    reason: Option<Box<(String, Wording)>>,
}

impl FieldFault {
    pub fn new(field: &str, message: String) -> Self {
        Self { field: field.to_owned(), message, reason: None }
    }

    pub fn say(&self, phrases: &Phrases) -> String {
        let Some((label, reason)) = self.reason.as_deref() else { return self.message.clone() };
        Phrases::fill(&phrases.invalid_answer, &[("label", label), ("reason", &reason.say(phrases))])
    }
}

impl Field {
    /// A field with no rule but its type.
    pub fn plain(name: &str, kind: Kind, value: Value) -> Self {
        Self {
            name: name.to_owned(),
            label: name.to_owned(),
            kind,
            description: None,
            required: false,
            multiline: false,
            options: None,
            min: None,
            max: None,
            pattern: None,
            value,
        }
    }

    /// The field for `input`, prefilled from `scope`, or else with its default.
    pub fn of(name: &str, input: &Input, scope: &dyn Scope) -> Self {
        let value = scope.get(name).map(|value| value.into_owned()).or_else(|| input.key.default.clone());
        let options = match &input.options_from {
            Some(key) => Some(scope.get(key).and_then(|list| list.as_array().cloned()).unwrap_or_default()),
            None => Some(input.options.clone()).filter(|options| !options.is_empty()),
        };
        Self {
            label: input.label.clone().unwrap_or_else(|| name.to_owned()),
            description: input.key.description.clone(),
            required: input.required,
            multiline: input.multiline,
            options,
            min: input.min,
            max: input.max,
            pattern: input.pattern.clone(),
            ..Self::plain(name, input.key.kind, value.unwrap_or_default())
        }
    }

    /// As [`Self::of`], for a run that has not begun. Options that come from its state are not known until it has.
    pub fn before_run(name: &str, input: &Input, defaults: &Map<String, Value>) -> Self {
        let field = Self::of(name, input, defaults);
        Self { options: field.options.filter(|options| !options.is_empty()), ..field }
    }

    /// The value as a person would type it; reading that back changes nothing.
    pub fn text(&self) -> String {
        baton_text::plain(&self.value)
    }

    /// What was typed, with yes and no as `phrases` has them put as every field reads them.
    pub fn understand(&self, typed: String, phrases: &Phrases) -> Entry {
        let words = [phrases.answer_yes.as_str().into(), phrases.answer_no.as_str().into()];
        let said = words::option(&words, &typed).filter(|_| self.kind == Kind::Boolean);
        Entry::Text(said.map_or(typed, |word| (*word == words[0]).to_string()))
    }

    pub fn understand_all(form: &[Field], entries: &Entries, phrases: &Phrases) -> Entries {
        let understand = |(name, entry): (&String, &Entry)| match (entry, form.iter().find(|it| it.name == *name)) {
            (Entry::Text(typed), Some(field)) => (name.clone(), field.understand(typed.clone(), phrases)),
            _ => (name.clone(), entry.clone()),
        };
        entries.iter().map(understand).collect()
    }

    /// The value of `entry`, if it keeps this field's rules.
    pub fn accept(&self, entry: &Entry) -> Result<Value, FieldFault> {
        self.require(self.check(self.read(entry)?)?)
    }

    /// Checks `entries` against `form`, and gives every field's value: as entered, or else as it was.
    /// With `complete`, the values that were left as they were must keep the rules too, `required` included.
    pub fn fill(form: &[Field], entries: &Entries, complete: bool) -> Result<Map<String, Value>, Vec<FieldFault>> {
        let strangers = entries.keys().filter(|name| !form.iter().any(|field| field.name == **name));
        let mut faults: Vec<_> =
            strangers.map(|name| FieldFault::new(name, format!("There is no field `{name}` to fill in."))).collect();
        let mut values = Map::new();
        for field in form {
            let value = entries.get(&field.name).map_or_else(|| Ok(field.value.clone()), |entry| field.read(entry));
            let checked = value.and_then(|value| match complete {
                true => field.require(field.check(value)?),
                false if value == field.value => Ok(value),
                false => field.check(value),
            });
            match checked {
                Ok(value) => _ = values.insert(field.name.clone(), value),
                Err(fault) => faults.push(fault),
            }
        }
        if faults.is_empty() { Ok(values) } else { Err(faults) }
    }

    fn read(&self, entry: &Entry) -> Result<Value, FieldFault> {
        let read = match entry {
            Entry::Value(value) => self.kind.admit(value.clone()).map_err(Wording::from),
            Entry::Text(typed) => self.parse(&typed.replace("\r\n", "\n")),
        };
        let mut value = read.map_err(|reason| self.fault(reason))?;
        baton_text::clean_value(&mut value);
        Ok(value)
    }

    fn check(&self, value: Value) -> Result<Value, FieldFault> {
        self.obeys_rules(&value).map(|()| value).map_err(|reason| self.fault(reason))
    }

    fn parse(&self, typed: &str) -> Result<Value, Wording> {
        // Browsers and chat apps trim text and rewrite its line ends; that is not an edit.
        if typed.trim() == self.text().replace("\r\n", "\n").trim() {
            return Ok(self.value.clone());
        }
        if typed.trim().is_empty() {
            return Ok(Value::Null);
        }
        let option = |typed| words::option(self.options.as_deref()?, typed);
        match self.kind {
            // Choices can be typed as they are said, `red, green`, and one may have a comma of its own.
            Kind::List => {
                let split_at = |marks: &[char]| -> Option<Value> {
                    typed.trim().split(marks).map(|item| option(item).cloned()).collect()
                };
                split_at(&['\n']).or_else(|| split_at(&[',', '\n'])).map_or_else(|| self.parse_list(typed), Ok)
            }
            _ if let Some(option) = option(typed) => Ok(self.kind.admit(option.clone())?),
            Kind::Number | Kind::Integer => self.parse_number(typed),
            Kind::Any if json::parse::<f64>(typed).is_ok() && typed.contains('.') => self.parse_number(typed),
            Kind::Boolean => words::yes_or_no(typed).map(Value::from).ok_or(Wording::of(|it| &it.answer_not_yes_or_no)),
            Kind::Object => self.parse_json(typed, |it| &it.answer_not_object),
            Kind::String | Kind::Any => Ok(self.kind.parse(typed)?),
        }
    }

    fn parse_json(&self, typed: &str, refusal: Phrase) -> Result<Value, Wording> {
        Ok(self.kind.admit(json::parse(typed.trim()).map_err(|error| Wording::of(refusal).with("error", error))?)?)
    }

    /// In JSON, or an item on each line, or on one line with commas between the items.
    fn parse_list(&self, typed: &str) -> Result<Value, Wording> {
        let typed = typed.trim();
        if typed.starts_with(['[', '{']) {
            return self.parse_json(typed, |it| &it.answer_not_list);
        }
        let mark = if typed.contains('\n') { '\n' } else { ',' };
        let is_within_number = |it: &[u8]| it[0].is_ascii_digit() && it[1] == b',' && it[2].is_ascii_digit();
        if mark == ',' && typed.as_bytes().windows(3).any(is_within_number) {
            return Err(Wording::of(|it| &it.answer_two_lists));
        }
        // An item is a number only if that loses nothing, so `007` and `1.10` stay text.
        let item = |text: &str| match json::parse::<serde_json::Number>(text) {
            Ok(number) if number.to_string() == text => Value::Number(number),
            _ => text.into(),
        };
        Ok(typed.split(mark).map(str::trim).filter(|text| !text.is_empty()).map(item).collect())
    }

    /// Only the type and the options may settle what is meant. Bounds would turn a refusal into a wrong amount.
    fn parse_number(&self, typed: &str) -> Result<Value, Wording> {
        let mut readings = numbers::readings(typed);
        if readings.is_empty() {
            return Err(Wording::of(if self.kind == Kind::Integer {
                |it| &it.answer_not_whole_digits
            } else {
                |it| &it.answer_not_number
            }));
        }
        if let Some(currency) = currencies::other_than_typed(&self.label, typed) {
            return Err(Wording::of(|it| &it.answer_other_currency).with("currency", currency));
        }
        readings.retain(|number| self.kind != Kind::Integer || !number.has_fraction());
        if let Some(options) = self.options.as_ref().filter(|_| readings.len() > 1) {
            let is_offered = |number: &&Number| options.iter().any(|option| same(option, &number.to_json()));
            if let [offered] = readings.iter().filter(is_offered).collect::<Vec<_>>()[..] {
                return numbers::to_value(offered);
            }
        }
        match &readings[..] {
            [] => Err(Wording::of(|it| &it.answer_not_whole)),
            [number] => numbers::to_value(number),
            [first, second, ..] => Err(Wording::of(|it| &it.answer_two_numbers)
                .with("first", numbers::unmistakable(first))
                .with("second", numbers::unmistakable(second))),
        }
    }

    fn require(&self, value: Value) -> Result<Value, FieldFault> {
        let blank = value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        if self.required && blank { Err(self.fault(Wording::of(|it| &it.answer_required))) } else { Ok(value) }
    }

    fn fault(&self, reason: Wording) -> FieldFault {
        let message = format!("{} {reason}.", self.label);
        FieldFault { field: self.name.clone(), message, reason: Some(Box::new((self.label.clone(), reason))) }
    }
}
