use std::time::Duration;

use baton_expr::{
    Scope,
    javascript::{Job, Script},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    call::{Answer, Request},
    pipeline::{Behaviour, CallOrder, Next, NodeResult, Outliner, RESERVED_KEYS, Visit, Wake},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// The worker times the script itself. This much more is allowed for waiting until a worker is free.
const QUEUEING: Duration = Duration::from_secs(3600);

/// Runs JavaScript that changes the global `bb`, and may `return {trigger, reasoning}`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Code {
    code: Program,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Program {
    #[serde(default, rename = "language")]
    _language: Language,
    /// The body of a function.
    code: Script,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Language {
    #[default]
    JavaScript,
}

impl Behaviour for Code {
    fn outline(&self, outliner: &mut Outliner) {
        let (path, script) = (["code", "code"], &self.code.code);
        outliner.calls_out();
        outliner.outline.scripts.push((Outliner::path(&path), script.clone()));
        script.literal_triggers().iter().for_each(|trigger| outliner.trigger(&path, trigger));
        if !script.mentions("return") {
            outliner.trigger(&[], "done");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let script = &self.code.code;
        let named = RESERVED_KEYS.iter().chain(&["messages"]).filter(|key| script.mentions(key));
        let mut bb = visit.state.clone();
        bb.extend(named.filter_map(|key| Some(((*key).to_owned(), visit.get(key)?.into_owned()))));
        let timeout = visit.timeout()?.unwrap_or(DEFAULT_TIMEOUT);
        Ok(Next::Call(CallOrder {
            request: Request::Code(Job { code: script.source().to_owned(), bb, timeout }),
            repeatable: true,
            timeout: timeout + QUEUEING,
            summary: "JavaScript".into(),
        }))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let Wake::Answered(Answer::Code(finished)) = wake else { return wake.unhandled(visit) };
        visit.step.logs.extend(finished.logs);
        visit.step.reasoning = finished.reasoning;
        visit.write_all(finished.writes)?;
        Ok(finished.trigger.map_or_else(Next::done, Next::Leave))
    }
}
