use baton_expr::Template;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    field::Kind,
    pipeline::{Behaviour, Next, NodeResult, Outliner, Visit},
};

/// Renders a template into a key.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Transform {
    template: Template,
    /// The key to write. The text is converted to its declared type; a list or an object is read as JSON.
    output: String,
}

impl Behaviour for Transform {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.template(&["template"], &self.template);
        outliner.writes(&["output"], &self.output);
        outliner.trigger(&[], "done");
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let kind = match visit.context.pipeline.header.key(&self.output) {
            Some(key) => key.kind,
            None if self.output == "messages" => Kind::List,
            None => Kind::String,
        };
        let text = visit.render_markdown(&self.template)?;
        let value = kind.parse(text.as_str()).map_err(|reason| format!("`{}` {reason}", self.output))?;
        if value.is_string() {
            visit.note_markdown(&text);
        }
        visit.give(Some(&self.output), value)?;
        Ok(Next::done())
    }
}
