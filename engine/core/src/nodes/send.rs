use baton_expr::{Expression, Scope, Template};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files;
use crate::{
    chat::Destination,
    pipeline::{Behaviour, Fault, Next, NodeResult, Outliner, Visit},
};

const HANDLE_PREFIX: &str = "message:";

/// Sends Markdown. Its `result` is a handle, by which a later `edit` replaces the message.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Send {
    text: Option<Template>,
    /// Another chat, `discord:ID` or `telegram:ID`; or a user's direct messages, `@discord:ID`.
    to: Option<Template>,
    /// The handle of the message to replace: `{{ key }}`, or just the key.
    edit: Option<Handle>,
    /// Attachments, a downloaded file, or `{name, text}`; or a list of those.
    files: Option<Expression>,
    /// Puts 👍 and 👎 under the message.
    #[serde(default)]
    feedback: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(from = "Template")]
#[schemars(with = "String")]
enum Handle {
    Template(Template),
    Expression(Expression),
}

impl From<Template> for Handle {
    fn from(template: Template) -> Self {
        template.as_literal().map(Expression::new).map_or(Self::Template(template), Self::Expression)
    }
}

impl Handle {
    /// The message that it names, and the other chat that has it. An unset handle names none, so the text is sent afresh.
    fn resolve(&self, scope: &dyn Scope) -> Result<Option<(i64, Option<Destination>)>, Fault> {
        let handle = match self {
            Self::Template(template) => template.render(scope)?,
            Self::Expression(expression) => baton_text::plain(&expression.evaluate(scope)?),
        };
        let read = |place: &str| match place.split_once(' ') {
            Some((seq, chat)) => Some((seq.parse().ok()?, Some(chat.parse().ok()?))),
            None => Some((place.parse().ok()?, None)),
        };
        match handle.strip_prefix(HANDLE_PREFIX).and_then(read) {
            None if !handle.is_empty() => Err(Fault("`edit` must give the `result` of an earlier `send`".into())),
            message => Ok(message),
        }
    }
}

impl Behaviour for Send {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.template(&["text"], &self.text);
        outliner.template(&["to"], &self.to);
        outliner.expression(&["files"], &self.files);
        outliner.trigger(&[], "done");
        if self.text.is_none() && self.files.is_none() {
            outliner.fault(&[], "a `send` needs `text` or `files`");
        } else if self.files.is_some() && self.edit.is_some() {
            outliner.fault(&["files"], "an `edit` changes only text, so it does not go with `files`");
        }
        outliner.outline.feedback = self.feedback;
        if self.feedback && self.text.is_none() {
            outliner.fault(&["feedback"], "`feedback` needs a `text` to go under");
        } else if self.feedback && self.to.is_some() {
            outliner.fault(
                &["feedback"],
                "only the conversation's own user can give `feedback`, so it does not go with `to`",
            );
        }
        match &self.edit {
            Some(Handle::Template(template)) => outliner.template(&["edit"], template),
            Some(Handle::Expression(expression)) => outliner.expression(&["edit"], expression),
            None => {}
        }
        if let Some(Err(fault)) = self.to.as_ref().and_then(Template::as_literal).map(str::parse::<Destination>) {
            outliner.fault(&["to"], fault);
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let to = self.to.as_ref().map(|to| Ok::<_, Fault>(visit.render(to)?.parse()?)).transpose()?;
        let (replaces, chat) = self.edit.as_ref().map(|handle| handle.resolve(visit)).transpose()?.flatten().unzip();
        let to = chat.flatten().or(to);
        let chat = to.as_ref().map(|to| format!(" {to}")).unwrap_or_default();
        let text = self.text.as_ref().map(|text| visit.render_markdown(text)).transpose()?.unwrap_or_default();
        let sent = visit.send((text, files::evaluate(self.files.as_ref(), visit)?), to, replaces, false)?;
        visit.reserved.result =
            replaces.or(sent).map_or(Value::Null, |seq| format!("{HANDLE_PREFIX}{seq}{chat}").into());
        Ok(Next::done())
    }
}
