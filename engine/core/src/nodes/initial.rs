use schemars::JsonSchema;
use serde::Deserialize;

use super::script::Expressions;
use crate::pipeline::{Behaviour, Next, NodeResult, Outliner, Visit};

/// Starts the run, and may set keys as a `script` node does.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Initial {
    script: Option<Expressions>,
}

impl Behaviour for Initial {
    fn outline(&self, outliner: &mut Outliner) {
        match &self.script {
            Some(script) => script.outline(outliner),
            None => outliner.trigger(&[], "done"),
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        self.script.as_ref().map_or(Ok(Next::done()), |script| script.run(visit))
    }
}
