//! Finding which stretches of a template's output are Markdown.
//!
//! The template is rendered a second time, with marks around what its author or a model wrote. The marks pass through
//! loops and macros like any text, and whatever is left unmarked is literal.

use baton_text::markdown::{KnownMarkdown, Markdown};
use minijinja::{Environment, Error, State, Value, value::Object};

use super::jinja::{Context, display, pay_for_bytes};

/// Set for the second rendering. No template can spell this name, or that of the filter.
const KNOWN: &str = "known markdown";
pub(super) const MARK_IF_KNOWN: &str = "mark-if-known";
/// Filters that add no other value's words, so that what they make of Markdown is Markdown.
pub(super) const KEEP_MARKDOWN: [&str; 8] =
    ["trim", "truncate", "upper", "lower", "title", "capitalize", "indent", "string"];

#[derive(Debug)]
struct Known(KnownMarkdown);

impl Object for Known {}

pub(super) fn register(environment: &mut Environment<'static>) {
    environment.add_filter("markdown", |state: &mut State, value: &Value| {
        let text = display(state, value)?;
        let is_marking = state.lookup(KNOWN).is_some_and(|known| !known.is_undefined());
        Ok::<_, Error>(if is_marking { mark(&text) } else { text })
    });
    environment.add_filter(MARK_IF_KNOWN, mark_if_known);
}

pub(super) fn begin(context: &mut Context, known: KnownMarkdown) {
    context.insert(KNOWN.to_owned(), Value::from_object(Known(known)));
}

pub(super) fn mark(source: &str) -> String {
    Markdown::from(source).to_marked()
}

/// `origin` is what the filters in [`KEEP_MARKDOWN`] made the value from.
fn mark_if_known(state: &mut State, value: &Value, origin: Option<Value>) -> Result<Value, Error> {
    let known = state.lookup(KNOWN).unwrap_or_default();
    let (Some(Known(known)), Some(text)) = (known.downcast_object_ref::<Known>(), value.as_str()) else {
        return Ok(value.clone());
    };
    let origin = origin.as_ref().and_then(Value::as_str);
    pay_for_bytes(state, origin.map_or(0, str::len))?;
    Ok(match known.get(text) {
        Some(markdown) => markdown.to_marked().into(),
        None if origin.is_some_and(|origin| known.is_all_markdown(origin)) => mark(text).into(),
        None => value.clone(),
    })
}
