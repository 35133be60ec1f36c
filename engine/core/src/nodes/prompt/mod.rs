mod approval;
mod citing;
mod toolset;
mod turn;

use std::sync::LazyLock;

use baton_expr::{Scope, Template};
use baton_text::markdown::Markdown;
use indexmap::IndexSet;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::{toolset::Toolset, turn::Turn};
use super::{
    model_answer::{self, Shape},
    model_request::{self, Keys},
    search,
};
use crate::{
    call::{Answer, Ending, Exchange, ModelAnswer, ModelRequest, Passage, Search},
    field::{Field, Kind},
    pipeline::{Behaviour, Fault, ModelUse, Next, NodeHeader, NodeResult, Outliner, ToolGrant, Visit, Wake},
};

/// Enough to look a few things up and act on them; more is mostly a model going round in circles.
const DEFAULT_MAX_TURNS: u8 = 12;

/// The answer's own fields, beside the keys that it fills.
const TRIGGER: &str = "trigger";
const REPLY: &str = "reply";

/// Runs an agent, which answers in text, or fills keys and chooses among `transitions`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Prompt {
    /// A name under `agents`.
    agent: Option<String>,
    /// In place of the agent's.
    provider: Option<String>,
    /// In place of the agent's.
    model: Option<String>,
    instructions: Option<Template>,
    /// The keys that the model is shown. `messages` is the conversation.
    #[serde(default)]
    input: Keys,
    /// The keys that the model must fill. Default: those that `instructions` introduce as `Set KEY:`.
    output: Option<Keys>,
    /// What the model may call, besides its agent's tools.
    #[serde(default)]
    tools: Vec<ToolGrant>,
    /// Knowledge bases to answer from, with sources. The node leaves by `unknown` if they do not hold the answer.
    #[serde(default)]
    knowledge: Keys,
    /// Whether the model writes to the user. Default: only when it has nothing to fill or choose.
    reply: Option<bool>,
    /// Puts 👍 and 👎 under the message.
    #[serde(default)]
    feedback: bool,
    /// How many turns the model may spend on tools. Default: 12.
    max_turns: Option<u8>,
}

/// All that is needed to carry on after a restart.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    request: ModelRequest,
    /// The tool calls being worked through. None while the model has the floor.
    turn: Option<Turn>,
    /// All that the model has been shown, in the order of their numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    passages: Vec<Passage>,
}

impl Behaviour for Prompt {
    fn outline(&self, outliner: &mut Outliner) {
        let agent = model_request::agent(outliner.pipeline, self.agent.as_deref());
        model_request::outline_agent(outliner, self.agent.as_deref());
        outliner.outline.providers.extend(self.provider.clone().map(|name| (Outliner::path(&["provider"]), name)));
        let provider = self.provider.clone().or(agent.provider.clone());
        outliner.outline.model = self.model.clone().or(agent.model.clone()).map(|model| ModelUse { provider, model });
        outliner.template(&["instructions"], &self.instructions);
        outliner.outline.feedback = self.feedback;
        if self.feedback && !self.replies() {
            outliner.fault(&["feedback"], "`feedback` needs a reply to go under; set `reply: true`");
        }
        self.input.outline_as_input(outliner);
        match &self.output {
            Some(keys) => keys.each("output", |path, key| outliner.writes(path, key)),
            None => self.outputs().into_iter().for_each(|key| outliner.writes(&["instructions"], key)),
        }
        agent.tools.iter().for_each(|grant| toolset::outline(outliner, &["agent"], grant));
        for (index, grant) in self.tools.iter().enumerate() {
            toolset::outline(outliner, &["tools", &index.to_string()], grant);
        }

        if self.has_knowledge() {
            search::outline_bases(outliner, &self.knowledge);
            outliner.trigger(&[], citing::UNKNOWN);
            if let Some(key) = self.outputs().into_iter().find(|key| [citing::BASIS, citing::SOURCES].contains(key)) {
                outliner.fault(
                    &["output"],
                    format!("with `knowledge`, the model's answer has `{key}` already; name the key otherwise"),
                );
            }
        }
        let triggers = self.triggers(outliner.node);
        triggers.iter().for_each(|trigger| outliner.trigger(&[], trigger));
        if triggers.len() > 1 && self.outputs().contains(&TRIGGER) {
            outliner.fault(&[], "the model names its transition in `trigger`, so it cannot fill a key of that name");
        }
        if self.instructions.is_none() && agent.system.is_none() && self.input.names().is_empty() {
            outliner.fault(&[], "the model is told nothing: give the node `instructions` or `input`");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let agent = model_request::agent(&visit.context.pipeline.header, self.agent.as_deref());
        let instructions = self.instructions.as_ref().map(|text| visit.render(text)).transpose()?.unwrap_or_default();
        let mut request = model_request::request(visit, &agent, &instructions, self.input.names())?;
        let shape = self.shape(visit);
        request.provider = self.provider.clone().or(request.provider);
        request.model = self.model.clone().or(request.model);
        request.schema = (!shape.is_empty()).then(|| shape.schema());
        request.stream = shape.is_empty() && self.reply != Some(false);
        request.tools = self.toolset(visit).offers();
        // A retry keeps the tool calls that were made, so that the model has no reason to make them again.
        let earlier: Progress = if visit.is_retry { visit.recall()? } else { Progress::default() };
        request.exchanges = earlier.request.exchanges;
        request.exchanges.retain(|past| matches!(past, Exchange::Tools { .. }));
        if self.has_knowledge() {
            request.system = model_request::paragraphs([&request.system, citing::RULES]);
            request
                .schema
                .iter_mut()
                .for_each(|it| it["properties"][citing::SOURCES]["items"] = serde_json::json!({ "type": "integer" }));
            if request.exchanges.is_empty() && earlier.turn.is_none() {
                visit.remember(&Progress { request, ..Progress::default() })?;
                let in_conversation = self.input.names().iter().any(|key| key == "messages");
                let bases = self.knowledge.names().to_vec();
                return search::order(
                    visit,
                    Search { bases, query: self.question(visit)?, limit: Search::USUAL_LIMIT, in_conversation },
                );
            }
            request.passages = earlier.request.passages;
        }
        let progress = Progress { request, turn: None, passages: earlier.passages };
        let Some(mut turn) = earlier.turn else { return ask(visit, progress) };
        let next = turn.advance(visit, &self.toolset(visit))?;
        carry_on(visit, progress, turn, next)
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        if matches!(wake, Wake::Message(_) | Wake::Event(_) | Wake::Patched) {
            return Ok(Next::Stay);
        }
        let mut progress: Progress = visit.recall()?;
        match (progress.turn.take(), wake) {
            (_, wake @ (Wake::Failed(_) | Wake::Deadline)) => wake.unhandled(visit),
            (Some(mut turn), wake) => {
                let next = turn.resume(visit, &self.toolset(visit), &mut progress.passages, wake)?;
                carry_on(visit, progress, turn, next)
            }
            (None, Wake::Answered(Answer::Model(answer))) => self.read_answer(visit, progress, answer),
            (None, Wake::Answered(Answer::Node(found))) => {
                progress.passages = search::read_found(found)?;
                progress.request.passages = Passage::listed(&progress.passages, 1);
                ask(visit, progress)
            }
            (None, _) => Err(Fault("the model's turn ended without an answer".into())),
        }
    }
}

impl Prompt {
    fn read_answer(&self, visit: &mut Visit, mut progress: Progress, mut answer: ModelAnswer) -> NodeResult {
        if answer.ending == Ending::Refused {
            return Err(Fault(format!("the model refused to answer. {}", baton_text::shorten(&answer.text, 200))));
        }
        if !answer.tool_calls.is_empty() && answer.ending == Ending::Complete {
            return self.use_tools(visit, progress, answer);
        }
        if self.has_knowledge() {
            answer.text = citing::tidied(answer.text, &progress.passages, visit.phrases);
        }
        let shape = self.shape(visit);
        let fault = if !shape.is_empty() {
            match shape.read(&answer) {
                Ok(values) => return self.finish_with_values(visit, values, &progress.passages),
                Err(fault) => {
                    // Only without tools can a server hold the model to the schema.
                    progress.request.tools.clear();
                    fault
                }
            }
        } else if !answer.tool_calls.is_empty() {
            "The tool call was cut short, so it was not made.".into()
        } else if answer.text.is_empty() {
            "The answer was empty.".into()
        } else {
            return self.finish_with_text(visit, answer);
        };
        model_request::correct(visit, &mut progress.request, &answer.text, &fault)?;
        ask(visit, progress)
    }

    fn use_tools(&self, visit: &mut Visit, progress: Progress, answer: ModelAnswer) -> NodeResult {
        let limit = self.max_turns.unwrap_or(DEFAULT_MAX_TURNS);
        if progress.request.exchanges.iter().filter(|past| matches!(past, Exchange::Tools { .. })).count()
            >= limit.into()
        {
            return Err(Fault(format!("the model was still calling tools after {limit} turns (`max_turns`)")));
        }
        let mut turn = Turn::new(answer);
        let next = turn.advance(visit, &self.toolset(visit))?;
        carry_on(visit, progress, turn, next)
    }

    fn finish_with_text(&self, visit: &mut Visit, mut answer: ModelAnswer) -> NodeResult {
        if answer.ending == Ending::CutShort {
            answer.text.push('…');
            visit.step.logs.push("The answer was cut short by the limit on tokens.".into());
        }
        let text = Markdown::from(&answer.text);
        visit.note_markdown(&text);
        visit.give(None, answer.text.into())?;
        if self.reply != Some(false) {
            visit.say(text, true)?;
        }
        Ok(Next::Leave(self.triggers(&visit.node.header)[0].to_owned()))
    }

    fn finish_with_values(&self, visit: &mut Visit, values: Map<String, Value>, shown: &[Passage]) -> NodeResult {
        let trigger = match self.triggers(&visit.node.header)[..] {
            [only] => only.to_owned(),
            _ => baton_text::plain(&values[TRIGGER]),
        };
        values.values().for_each(|value| baton_text::each_string(value, &mut |text| visit.note_markdown(&text.into())));
        visit.write_all(self.outputs().into_iter().map(|key| (key.to_owned(), values[key].clone())))?;
        let Some(cited) = (if self.has_knowledge() { citing::cited(&values, shown) } else { Some(Vec::new()) }) else {
            return self.finish_unknown(visit, trigger);
        };
        let is_plain = self.has_knowledge() && self.outputs().is_empty();
        if self.reply == Some(true) || (self.has_knowledge() && self.replies()) {
            let reply = Markdown::from(&baton_text::plain(&values[REPLY]));
            visit.say(citing::with_sources(reply, &cited, visit.phrases), true)?;
        }
        let reply = values.get(REPLY).filter(|_| is_plain).cloned();
        visit.give(None, reply.unwrap_or_else(|| values.into()))?;
        Ok(Next::Leave(trigger))
    }

    /// Whatever the model wrote is a guess, so nobody is told it.
    fn finish_unknown(&self, visit: &mut Visit, chosen: String) -> NodeResult {
        visit.audit("unanswered", Some(baton_text::shorten(&self.question(visit)?, 300)), serde_json::json!({}));
        if visit.node.header.transitions.contains_key(citing::UNKNOWN) {
            return Ok(Next::Leave(citing::UNKNOWN.into()));
        }
        if self.replies() {
            visit.say(Markdown::from(&visit.phrases.unknown_answer), false)?;
        }
        Ok(Next::Leave(if visit.node.header.transition.is_some() { citing::UNKNOWN.into() } else { chosen }))
    }

    fn has_knowledge(&self) -> bool {
        !self.knowledge.names().is_empty()
    }

    fn replies(&self) -> bool {
        self.reply.unwrap_or(self.outputs().is_empty())
    }

    /// What is searched for first: the keys that the model is shown, or else its instructions.
    fn question(&self, visit: &Visit) -> Result<String, Fault> {
        let keys: IndexSet<_> =
            self.input.names().iter().map(|key| if key == "messages" { "input" } else { key }).collect();
        match &self.instructions {
            Some(instructions) if keys.is_empty() => visit.render(instructions),
            _ => Ok(Vec::from_iter(keys.into_iter().filter_map(|key| Some(baton_text::plain(&*visit.get(key)?))))
                .join("\n")),
        }
    }

    /// The ways out, of which there is at least one. The model chooses if there are more.
    fn triggers<'a>(&self, node: &'a NodeHeader) -> Vec<&'a str> {
        let mut triggers: Vec<_> =
            node.choices().filter(|it| *it != citing::UNKNOWN || !self.has_knowledge()).collect();
        if (triggers.is_empty() || node.transition.is_some()) && !triggers.contains(&"done") {
            triggers.push("done");
        }
        triggers
    }

    /// Read from the unrendered instructions, so that a user's words can add none.
    fn outputs(&self) -> Vec<&str> {
        static SET: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\bSet +`?([^\W\d]\w*)`? *:").expect("a valid pattern"));
        let keys: IndexSet<_> = match (&self.output, &self.instructions) {
            (Some(keys), _) => keys.names().iter().map(String::as_str).collect(),
            (None, Some(text)) => SET.captures_iter(text.source()).map(|set| set.extract::<1>().1[0]).collect(),
            (None, None) => return Vec::new(),
        };
        keys.into_iter().collect()
    }

    /// Empty when the answer is plain text.
    fn shape(&self, visit: &Visit) -> Shape {
        let (pipeline, outputs) = (&visit.context.pipeline.header, self.outputs());
        let field = |&name: &&str| {
            let plain = |kind| Field::plain(name, kind, Value::Null);
            match (pipeline.inputs.get(name), pipeline.state.get(name)) {
                (Some(input), _) => Field { label: name.into(), ..Field::of(name, input, visit) },
                (_, Some(key)) => Field { description: key.description.clone(), ..plain(key.kind) },
                _ => plain(if name == "input" { Kind::String } else { Kind::Any }),
            }
        };
        let basis = self.has_knowledge().then(citing::fields).into_iter().flatten();
        let mut fields: Vec<_> = basis.chain(outputs.iter().map(field)).collect();
        let triggers = self.triggers(&visit.node.header);
        if triggers.len() > 1 {
            fields.push(model_answer::choice(TRIGGER, "What should happen next.", triggers));
        }
        let has_reply = self.reply == Some(true) || (self.has_knowledge() && outputs.is_empty());
        if has_reply && !fields.is_empty() && !outputs.contains(&REPLY) {
            fields.push(model_answer::described(REPLY, Kind::String, "What the user is told."));
        }
        Shape(fields)
    }

    fn toolset<'a>(&'a self, visit: &Visit<'a>) -> Toolset<'a> {
        let agent = self.agent.as_ref().and_then(|name| visit.context.pipeline.header.agents.get(name));
        Toolset::new(
            visit,
            agent.into_iter().flat_map(|agent| &agent.tools).chain(&self.tools).collect(),
            self.knowledge.names(),
        )
    }
}

fn ask(visit: &mut Visit, progress: Progress) -> NodeResult {
    visit.remember(&progress)?;
    model_request::ask(visit, progress.request)
}

/// Waits for `next`, or gives the model its results once there is nothing to wait for.
fn carry_on(visit: &mut Visit, mut progress: Progress, turn: Turn, next: Option<Next>) -> NodeResult {
    let Some(next) = next else {
        progress.request.exchanges.push(turn.into_exchange());
        return ask(visit, progress);
    };
    visit.remember(&Progress { turn: Some(turn), ..progress })?;
    Ok(next)
}
