use baton_expr::Template;
use baton_text::markdown::Markdown;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    field::{Entry, Field, Kind},
    limits,
    pipeline::{Behaviour, Fault, Next, NodeEdit, NodeResult, Outliner, Question, Visit, Wake},
};

/// What the user sends to leave a form's field as it is.
const SKIP: &str = "-";

/// Sends a question, and waits for the user. An answer of the wrong type is asked for again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ask {
    text: Template,
    /// The key that gets the answer, converted to its declared type.
    output: Option<String>,
    /// Buttons. The one chosen is the trigger.
    #[serde(default)]
    options: Vec<Template>,
    /// Names from `inputs`, asked for one after another.
    #[serde(default)]
    form: Vec<String>,
    /// The trigger for an answer that is none of the `options`. It becomes `input`. Default: ask again.
    on_other: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    answers: Map<String, Value>,
    /// Asking again does not move it.
    deadline: Option<DateTime<Utc>>,
}

impl Behaviour for Ask {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.outline.asks = true;
        outliner.outline.takes_timeout = true;
        outliner.template(&["text"], &self.text);
        outliner.writes(&[], "input");
        self.output.iter().for_each(|key| outliner.writes(&["output"], key));
        outliner.form(&["form"], &self.form);
        for (index, option) in self.options.iter().enumerate() {
            let path = ["options", &index.to_string()];
            outliner.template(&path, option);
            match option.as_literal() {
                Some(label) if outliner.node.is_runtime_trigger(label) => {
                    outliner.fault(&path, format!("`{label}` is the runtime's trigger, and cannot be a button"));
                }
                Some(label) if outliner.node.route("done").is_none() => outliner.trigger(&path, label),
                _ => {}
            }
        }
        if self.options.is_empty() && outliner.node.choices().next().is_none() {
            outliner.trigger(&[], "done");
        }
        self.on_other.iter().for_each(|trigger| outliner.trigger(&["on_other"], trigger));
        if self.on_other.is_some() && self.options.is_empty() {
            outliner.fault(&["on_other"], "`on_other` needs `options`");
        }
        if self.options.len() > limits::OPTIONS {
            outliner.fault(&["options"], format!("chat platforms show at most {} options", limits::OPTIONS));
        }
        if !self.form.is_empty() && (self.output.is_some() || !self.options.is_empty()) {
            outliner.fault(&["form"], "a `form` writes its own keys, so it goes with neither `options` nor `output`");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        if visit.context.speaker.is_none() {
            return Err(Fault(
                "this run has no chat, so there is nobody to ask; start it from a chat, or use a `hitl`".into(),
            ));
        }
        let progress = Progress { answers: Map::new(), deadline: visit.deadline()? };
        let fields = self.fields(visit)?;
        self.ask(visit, Some(visit.render_markdown(&self.text)?), fields.first(), &progress)
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let Wake::Message(answer) = wake else { return wake.unhandled(visit) };
        let mut progress: Progress = visit.recall()?;
        let fields = self.fields(visit)?;
        let mut open = fields.iter().skip(progress.answers.len());
        let Some(field) = open.next() else { return Ok(Next::done()) };
        let skipped = !self.form.is_empty() && answer.trim() == SKIP;
        match field.accept(&if skipped {
            Entry::Value(field.value.clone())
        } else {
            field.understand(answer, visit.phrases)
        }) {
            Ok(value) => progress.answers.insert(field.name.clone(), value),
            Err(_) if let Some(trigger) = &self.on_other => return Ok(Next::Leave(trigger.clone())),
            Err(fault) => {
                return self.ask(visit, Some(Markdown::plain(&fault.say(visit.phrases))), Some(field), &progress);
            }
        };
        match open.next() {
            Some(next) => self.ask(visit, None, Some(next), &progress),
            None => self.finish(visit, progress.answers),
        }
    }

    /// The question stays as it was asked, unless one of its buttons would no longer work.
    fn upgrade(&self, visit: &mut Visit, edit: &NodeEdit) -> NodeResult {
        if visit.is_retry {
            return Ok(Next::Stay);
        }
        let mut progress: Progress = visit.recall()?;
        if (0..=progress.answers.len()).any(|place| edit.changes(&format!("/form/{place}"))) {
            return Err(Fault("the fields that the user is filling in have changed".into()));
        }
        for (field, answer) in self.fields(visit)?.iter().zip(progress.answers.values()) {
            field.accept(&Entry::Value(answer.clone())).map_err(|it| format!("an answer no longer fits: {it}"))?;
        }
        let offered = |node: &Value| node["options"].as_array().cloned().unwrap_or_default();
        let asks_for_another_key = edit.changes("/text") && edit.changes("/output");
        if asks_for_another_key || offered(edit.old).iter().any(|option| !offered(edit.new).contains(option)) {
            return self.enter(visit);
        }
        if edit.changes("/timeout") {
            progress.deadline = visit.deadline()?;
            visit.remember(&progress)?;
        }
        Ok(Next::Stay)
    }
}

impl Ask {
    /// The form; or else one field for the whole answer.
    fn fields(&self, visit: &Visit) -> Result<Vec<Field>, Fault> {
        if !self.form.is_empty() {
            return Ok(visit.form(&self.form));
        }
        let declared = self.output.as_ref().and_then(|key| visit.context.pipeline.header.key(key));
        let mut field = visit.form(self.output.as_slice()).pop().unwrap_or_else(|| Field {
            label: visit.phrases.your_answer.clone(),
            ..Field::plain("answer", declared.map_or(Kind::String, |key| key.kind), Value::Null)
        });
        // A message with only an attachment is a fair answer to an open question.
        field.required |= field.kind != Kind::String || field.options.is_some() || !self.options.is_empty();
        field.value = if field.required { Value::Null } else { "".into() };
        if !self.options.is_empty() {
            // A label is read as a template's output, or else as a person would type it, such as `$40`.
            let reader = Field::plain("an option", field.kind, Value::Null);
            let option = |label| {
                let label = visit.render(label)?;
                Ok(field.kind.parse(&label).or_else(|_| reader.accept(&Entry::Text(label))).map_err(|it| it.message)?)
            };
            field.options = Some(self.options.iter().map(option).collect::<Result<_, Fault>>()?);
        }
        Ok(vec![field])
    }

    fn ask(
        &self,
        visit: &mut Visit,
        opening: Option<Markdown>,
        field: Option<&Field>,
        progress: &Progress,
    ) -> NodeResult {
        let mut paragraphs: Vec<_> = opening.into_iter().collect();
        if let Some(field) = field.filter(|_| !self.form.is_empty()) {
            let skippable = field.accept(&Entry::Value(field.value.clone())).is_ok();
            let hints = field.description.iter().chain(skippable.then_some(&visit.phrases.skip_field));
            let label = Markdown::from("**").literal(&field.label).markdown("**");
            paragraphs.push(hints.fold(label, |lines, hint| lines.markdown("\n").markdown(hint)));
        }
        let mut options = match field {
            _ if !self.options.is_empty() => {
                self.options.iter().map(|it| visit.render(it)).collect::<Result<_, _>>()?
            }
            Some(Field { kind: Kind::Boolean, .. }) => {
                vec![visit.phrases.answer_yes.clone(), visit.phrases.answer_no.clone()]
            }
            Some(Field { options: Some(options), kind, .. }) if *kind != Kind::List => {
                options.iter().map(baton_text::plain).collect()
            }
            _ => Vec::new(),
        };
        if options.len() > limits::OPTIONS {
            paragraphs.push(Markdown::plain(&std::mem::take(&mut options).join(", ")));
        }
        visit.remember(progress)?;
        let text = paragraphs.into_iter().reduce(|text, next| text.markdown("\n\n").then(&next)).unwrap_or_default();
        Ok(Next::Ask(Question { text, options, deadline: progress.deadline }))
    }

    fn finish(&self, visit: &mut Visit, answers: Map<String, Value>) -> NodeResult {
        if !self.form.is_empty() {
            visit.write_all(answers.clone())?;
            visit.reserved.result = answers.into();
            return Ok(Next::done());
        }
        let answer = answers.into_values().next().unwrap_or_default();
        let options = self.fields(visit)?.pop().and_then(|field| field.options).unwrap_or_default();
        let chosen = match options.iter().position(|option| *option == answer) {
            Some(index) => Some(self.options.get(index).map_or(Ok(baton_text::plain(&answer)), |it| visit.render(it))?),
            None => None,
        };
        visit.give(self.output.as_deref(), answer)?;
        let node = &visit.node.header;
        let is_trigger = |option: &String| {
            let routed = node.transitions.contains_key(option) || !node.transitions.contains_key("done");
            !node.is_runtime_trigger(option) && (routed || node.is_refusal(option))
        };
        Ok(chosen.filter(is_trigger).map_or_else(Next::done, Next::Leave))
    }
}
