use baton_expr::Expression;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pipeline::{Behaviour, Next, NodeResult, Outliner, Visit};

/// Takes the first route whose condition holds.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Router {
    #[serde(default)]
    routes: Vec<Route>,
    /// Where to go when no condition holds.
    default: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Route {
    when: Expression,
    to: String,
}

impl Behaviour for Router {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.outline.routes_itself = true;
        for (index, route) in self.routes.iter().enumerate() {
            let index = index.to_string();
            outliner.expression(&["routes", &index, "when"], &route.when);
            outliner.target(&["routes", &index, "to"], &route.to, Some(route.when.source()));
        }
        outliner.target(&["default"], &self.default, Some("default"));
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let mut target = &self.default;
        for (index, route) in self.routes.iter().enumerate() {
            if route.when.holds(visit)? {
                target = &route.to;
                visit.step.route = Some(index);
                break;
            }
        }
        visit.reserved.router_output = target.clone().into();
        Ok(Next::Goto(target.clone()))
    }
}
