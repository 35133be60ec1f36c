use baton_expr::{Expression, Template};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files;
use crate::{
    pipeline::{Behaviour, Next, NodeResult, Outliner, Visit, fit_to_store},
    run_status::RunStatus,
};

/// Ends the run.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Terminal {
    /// A last message to the user.
    text: Option<Template>,
    /// The run's output. Default: `result`.
    output: Option<Expression>,
    /// `completed` (the default), `rejected`, `failed` or `cancelled`.
    status: Option<RunStatus>,
    /// Attachments, a downloaded file, or `{name, text}`; or a list of those.
    files: Option<Expression>,
    /// Puts 👍 and 👎 under the message.
    #[serde(default)]
    feedback: bool,
}

impl Behaviour for Terminal {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.outline.ends = true;
        outliner.outline.feedback = self.feedback;
        if self.feedback && self.text.is_none() {
            outliner.fault(&["feedback"], "`feedback` needs a `text` to go under");
        }
        outliner.template(&["text"], &self.text);
        outliner.expression(&["output"], &self.output);
        outliner.expression(&["files"], &self.files);
        if self.status.is_some_and(RunStatus::is_active) {
            outliner.fault(&["status"], "a run ends as `completed`, `rejected`, `failed` or `cancelled`");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let mut output = self.output.as_ref().map(|output| output.evaluate(visit)).transpose()?;
        output.iter_mut().try_for_each(fit_to_store).map_err(|reason| format!("the output {reason}"))?;
        let text = self.text.as_ref().map(|text| visit.render_markdown(text)).transpose()?.unwrap_or_default();
        visit.send((text, files::evaluate(self.files.as_ref(), visit)?), None, None, false)?;
        Ok(Next::End(self.status.unwrap_or(RunStatus::Completed), output))
    }
}
