use std::time::Duration;

use baton_expr::Template;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::model_request::Keys;
use crate::{
    call::{Answer, Failure, NodeRequest, Passage, Request, Search, Services},
    limits,
    masking::{self, Line},
    pipeline::{Behaviour, CallOrder, Fault, Next, NodeResult, Outliner, Visit, Wake},
};

/// Just after a start, a search waits for the index.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Finds the passages of knowledge bases that best fit a query.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchNode {
    /// Names under `knowledge` in the configuration.
    knowledge: Keys,
    /// Default: `{{ input }}`.
    query: Option<Template>,
    /// The most passages to give. Default: 6.
    limit: Option<usize>,
    /// The key that gets the list, best first. Each has `source`, `title`, `text`, `url` and `score`.
    output: Option<String>,
}

impl Behaviour for SearchNode {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.calls_out();
        outliner.trigger(&[], "done");
        outliner.template(&["query"], &self.query);
        self.query.is_none().then(|| outliner.reads(&[], "input"));
        self.output.iter().for_each(|key| outliner.writes(&["output"], key));
        outline_bases(outliner, &self.knowledge);
        if self.knowledge.names().is_empty() {
            outliner.fault(&["knowledge"], "name at least one knowledge base");
        }
        if self.limit.is_some_and(|limit| !(1..=limits::PASSAGES).contains(&limit)) {
            outliner.fault(&["limit"], format!("`limit` must be from 1 to {}", limits::PASSAGES));
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let query = visit.render(self.query.as_ref().unwrap_or(&Template::new("{{ input }}")))?;
        let limit = self.limit.unwrap_or(Search::USUAL_LIMIT);
        order(visit, Search { bases: self.knowledge.names().to_vec(), query, limit, in_conversation: false })
    }

    async fn perform(arguments: Value, services: &dyn Services) -> Result<Value, Failure> {
        let search = serde_json::from_value(arguments).map_err(|error| Failure::permanent(error.to_string()))?;
        Ok(json!(services.search(&search).await?))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let Wake::Answered(Answer::Node(found)) = wake else { return wake.unhandled(visit) };
        let passages = read_found(found)?;
        visit.give(self.output.as_deref(), json!(passages))?;
        Ok(Next::done())
    }
}

pub(super) fn outline_bases(outliner: &mut Outliner, bases: &Keys) {
    bases.each("knowledge", |path, name| outliner.outline.bases.push((Outliner::path(path), name.to_owned())));
}

pub(super) fn order(visit: &Visit, mut search: Search) -> NodeResult {
    // It may go to an embedding model.
    masking::mask_lines(visit.masks, &mut [Line::of_value(false, &mut search.query)]);
    search.query = baton_text::shorten(search.query.trim(), limits::QUERY_CHARACTERS);
    Ok(Next::Call(CallOrder {
        request: Request::Node(NodeRequest { kind: Search::KIND.into(), arguments: json!(search) }),
        repeatable: true,
        timeout: visit.timeout()?.unwrap_or(DEFAULT_TIMEOUT),
        summary: "A search".into(),
    }))
}

pub(super) fn read_found(found: Value) -> Result<Vec<Passage>, Fault> {
    serde_json::from_value(found).map_err(|error| Fault(error.to_string()))
}
