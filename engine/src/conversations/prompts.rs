//! The messages that a model was shown, which a run's trace only refers to.

use baton_core::call::{History, PromptMessage, RecordedRequest};

use super::messages_sql;
use crate::{
    error::Result,
    runs::{TracedStep, VisibleRun},
    runtime::Client,
};

impl Client {
    /// `step`, with those messages filled in.
    pub async fn with_messages(&self, run: &VisibleRun, mut step: TracedStep) -> Result<TracedStep> {
        self.admin()?;
        for call in step.step.calls.iter_mut().filter(|_| !run.withheld) {
            if let RecordedRequest::Model(prompt) = &mut call.request
                && matches!(prompt.request.history, History::Transcript)
            {
                let span = [(run.conversation_id, prompt.span)];
                let messages = messages_sql::histories(&self.engine.pool, &span, History::MAX_MESSAGES).await?.concat();
                prompt.request.history = History::Rewritten(PromptMessage::from_transcript(messages, &prompt.masks));
            }
        }
        Ok(step)
    }
}
