use baton_expr::Template;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    model_answer::{self, Shape},
    model_request::{self, Keys},
};
use crate::{
    call::{Answer, Ending, ModelRequest},
    pipeline::{Behaviour, Next, NodeResult, Outliner, Visit, Wake},
};

const ROUTE: &str = "route";

/// Lets a model pick a route.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    /// A name under `agents`.
    agent: Option<String>,
    instructions: Option<Template>,
    /// The keys that the model is shown. `messages` is the conversation.
    #[serde(default)]
    input: Keys,
    routes: Vec<Route>,
    /// Where to go when no route fits, or the model's answer is not on the list.
    default: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Route {
    /// When to take it, in words for the model.
    about: Template,
    to: String,
}

impl Behaviour for Decision {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.outline.routes_itself = true;
        model_request::outline_agent(outliner, self.agent.as_deref());
        outliner.template(&["instructions"], &self.instructions);
        self.input.outline_as_input(outliner);
        for (index, route) in self.routes.iter().enumerate() {
            let index = index.to_string();
            outliner.template(&["routes", &index, "about"], &route.about);
            outliner.target(&["routes", &index, "to"], &route.to, Some(route.about.source()));
        }
        outliner.target(&["default"], &self.default, Some("default"));
        if self.input.names().is_empty() && outliner.outline.templates.iter().all(|(_, text)| text.reads().is_empty()) {
            outliner.warning(&[], "the model is shown nothing to decide on; add `input: [input]`");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let instructions = self.instructions.as_ref().map(|text| visit.render(text)).transpose()?.unwrap_or_default();
        let mut menu = String::from("Choose one route:");
        for route in &self.routes {
            menu += &format!("\n- {}: {}", route.to, visit.render(&route.about)?);
        }
        menu += &format!("\n- {}: anything else", self.default);

        let agent = model_request::agent(&visit.context.pipeline.header, self.agent.as_deref());
        let instructions = model_request::paragraphs([&instructions, &menu]);
        let mut request = model_request::request(visit, &agent, &instructions, self.input.names())?;
        let route = model_answer::choice(ROUTE, "The route that fits best.", self.targets());
        request.schema = Some(Shape(vec![model_answer::reason_field(), route]).schema());
        model_request::ask_and_remember(visit, request)
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let Wake::Answered(Answer::Model(answer)) = wake else { return wake.unhandled(visit) };
        let mut request: ModelRequest = visit.recall()?;
        // The model has not chosen yet, so this is no reason to take `default`.
        if answer.ending == Ending::CutShort {
            model_request::correct(visit, &mut request, &answer.text, model_answer::CUT_SHORT)?;
            return model_request::ask_and_remember(visit, request);
        }
        let route = model_answer::text_in(&answer, ROUTE);
        // A server that ignores the schema may give the bare name.
        let named = route.as_deref().unwrap_or_else(|| answer.text.trim_matches(['"', '\'', '`', '*', '.']));
        let target = self.targets().into_iter().find(|target| *target == named).unwrap_or_else(|| {
            visit.step.logs.push(format!("The model's answer is not a route: {}", baton_text::shorten(named, 100)));
            &self.default
        });
        visit.step.reasoning = model_answer::reason_in(&answer);
        visit.reserved.router_output = target.into();
        Ok(Next::Goto(target.to_owned()))
    }
}

impl Decision {
    fn targets(&self) -> IndexSet<&str> {
        self.routes.iter().map(|route| &*route.to).chain([&*self.default]).collect()
    }
}
