use baton_expr::{Expression, Scope, Template};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    limits,
    pipeline::{
        Behaviour, Card, DurationTemplate, Fault, Next, NodeEdit, NodeHeader, NodeResult, Notice, Outliner, Overlay,
        TaskOrder, Visit, Wake, sendable,
    },
    task::{Priority, RoleQuorum, TaskKind},
};

const TITLE_CHARACTERS: usize = 200;

/// Opens a task for people with a role, and sleeps until they decide. The outcome is the trigger.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Hitl {
    assignee: Roles,
    /// Default: the first line of `instructions`, or the node's name.
    title: Option<Template>,
    instructions: Option<Template>,
    /// `low`, `normal`, `high` or `urgent`, or a template that gives one.
    priority: Option<Template>,
    /// Names from `inputs`, prefilled from the state. The answers are written back.
    #[serde(default)]
    form: Vec<String>,
    /// For an outcome, the names from `inputs` that only it asks for.
    #[serde(default)]
    forms: IndexMap<String, Vec<String>>,
    /// How many different people must choose the same outcome; or how many from each role. Default: 1.
    quorum: Option<Expression>,
    /// Lets whoever asked decide too.
    #[serde(default)]
    allow_self: bool,
    /// Gives the people who may neither see nor decide the task.
    exclude: Option<Expression>,
    /// Hands the conversation to the assignee, and leaves by `done` when they hand it back.
    #[serde(default)]
    takeover: bool,
    /// Reminds the assignees this often.
    remind: Option<DurationTemplate>,
    escalate: Option<Escalation>,
    /// What the user is told while the task is open; `false` for nothing.
    notice: Option<NoticeField>,
    /// The conversation goes on meanwhile, as if the run were not there.
    #[serde(default)]
    background: bool,
    /// Puts 👍 and 👎 under the message that ends a takeover.
    #[serde(default)]
    feedback: bool,
}

/// A role, a list of roles, or a template that gives one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a role, or a list of roles")]
enum Roles {
    Several(Vec<Template>),
    One(Template),
}

/// Gives the task to more roles if it stays open.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Escalation {
    after: DurationTemplate,
    to: Roles,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a text, or `false`")]
enum NoticeField {
    Usual(bool),
    Text(Template),
}

impl Roles {
    fn templates(&self) -> &[Template] {
        match self {
            Self::Several(roles) => roles,
            Self::One(role) => std::slice::from_ref(role),
        }
    }

    fn outline(&self, outliner: &mut Outliner, path: &[&str]) {
        if self.templates().is_empty() {
            outliner.fault(path, "name at least one role");
        }
        for (index, role) in self.templates().iter().enumerate() {
            let index = index.to_string();
            let path = if matches!(self, Self::One(_)) { path.to_vec() } else { [path, &[&index]].concat() };
            outliner.template(&path, role);
            match role.as_literal().map(str::trim) {
                Some("") => outliner.fault(&path, "name a role"),
                Some(role) => outliner.role(&path, role),
                None => {}
            }
        }
    }

    fn resolve(&self, visit: &Visit) -> Result<Vec<String>, Fault> {
        let resolve = |template: &Template| match visit.render(template)?.trim() {
            role if role.is_empty() || role.len() > limits::NAME_BYTES => {
                Err(Fault(format!("`{}` does not give a role's name", template.source())))
            }
            role => Ok(role.to_owned()),
        };
        self.templates().iter().map(resolve).collect()
    }
}

impl Behaviour for Hitl {
    fn outline(&self, outliner: &mut Outliner) {
        (outliner.outline.opens_tasks, outliner.outline.takes_over) = (true, self.takeover);
        (outliner.outline.background, outliner.outline.feedback) = (self.background, self.feedback);
        if self.background && self.takeover {
            outliner.fault(&["background"], "a takeover holds the conversation, so it cannot be in the `background`");
        }
        if self.feedback && !self.takeover {
            outliner.fault(&["feedback"], "on a `hitl`, `feedback` rates a live chat, so it needs `takeover: true`");
        }
        outliner.outline.takes_timeout = true;
        self.assignee.outline(outliner, &["assignee"]);
        outliner.template(&["title"], &self.title);
        outliner.template(&["instructions"], &self.instructions);
        outliner.template(&["priority"], &self.priority);
        outliner.form(&["form"], &self.form);
        outliner.expression(&["quorum"], &self.quorum);
        outliner.expression(&["exclude"], &self.exclude);
        outliner.duration(&["remind"], self.remind.as_ref());
        if let Some(escalation) = &self.escalate {
            outliner.duration(&["escalate", "after"], Some(&escalation.after));
            escalation.to.outline(outliner, &["escalate", "to"]);
        }
        if let Some(NoticeField::Text(text)) = &self.notice {
            outliner.template(&["notice"], text);
        }
        if let Some(Err(fault)) = self.priority.as_ref().and_then(Template::as_literal).map(str::parse::<Priority>) {
            outliner.fault(&["priority"], fault);
        }
        let outcomes = self.outcomes(outliner.node);
        outcomes.iter().for_each(|outcome| outliner.trigger(&[], outcome));
        for (outcome, names) in &self.forms {
            outliner.form(&["forms", outcome], names);
            if !outcomes.contains(outcome) {
                outliner.fault(
                    &["forms", outcome],
                    format!("`{outcome}` is not one of the task's outcomes: {}", outcomes.join(", ")),
                );
            } else if let Some(name) = names.iter().find(|name| self.form.contains(name)) {
                outliner.fault(&["forms", outcome], format!("`{name}` is in `form` too, which every outcome has"));
            }
        }
        let roles: Option<Vec<_>> =
            self.assignee.templates().iter().map(|it| Some(it.as_literal()?.trim().to_owned())).collect();
        let constant =
            self.quorum.as_ref().filter(|it| it.reads().is_empty()).and_then(|it| it.evaluate(&Map::new()).ok());
        if let Some(Err(Fault(fault))) =
            constant.filter(Value::is_object).zip(roles).map(|(it, roles)| read_quorum(&it, &roles))
        {
            outliner.fault(&["quorum"], fault);
        }
        if outcomes.is_empty() {
            outliner.fault(&[], "the task has no outcome to choose: give the node `transition` or `transitions`");
        } else if outcomes.len() > limits::OUTCOMES {
            outliner.fault(&["transitions"], format!("a card has room for {} outcomes", limits::OUTCOMES));
        }
        if outliner.node.timeout_trigger() == "approve" {
            outliner.fault(&["on_timeout"], "a deadline never approves");
        }
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let escalation = |it: &Escalation| Ok::<_, Fault>((it.after.resolve(visit)?, it.to.resolve(visit)?));
        Ok(Next::OpenTask(Box::new(TaskOrder {
            kind: if self.takeover { TaskKind::Takeover } else { TaskKind::Approval },
            card: self.card(visit, visit)?,
            roles: self.assignee.resolve(visit)?,
            outcomes: self.outcomes(&visit.node.header),
            form: visit.form(&self.form),
            forms: self.forms.iter().map(|(outcome, names)| (outcome.clone(), visit.form(names))).collect(),
            allow_self: self.allow_self,
            excluded: self.excluded(visit)?,
            remind: self.remind.as_ref().map(|remind| remind.resolve(visit)).transpose()?,
            escalation: self.escalate.as_ref().map(escalation).transpose()?,
            deadline: visit.deadline()?,
            notice: match &self.notice {
                None | Some(NoticeField::Usual(true)) => Notice::Usual,
                Some(NoticeField::Usual(false)) => Notice::Nothing,
                Some(NoticeField::Text(text)) => Notice::Text(sendable(visit.render_markdown(text)?)?),
            },
        })))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let Wake::Decided(verdict) = wake else { return wake.unhandled(visit) };
        visit.write_all(verdict.fields)?;
        visit.reserved.result = visit.reserved.hitl_decisions.last().cloned().unwrap_or_default();
        Ok(Next::Leave(verdict.outcome))
    }

    fn upgrade(&self, visit: &mut Visit, edit: &NodeEdit) -> NodeResult {
        match visit.is_retry {
            true => Ok(Next::Stay),
            false if self.takeover != (edit.old["takeover"] == true) => Err(Fault("`takeover` has changed".into())),
            false => self.enter(visit),
        }
    }

    fn reword(&self, visit: &Visit, edited: &Map<String, Value>) -> Result<Option<Card>, Fault> {
        self.card(visit, &Overlay(edited, visit)).map(Some)
    }
}

impl Hitl {
    fn outcomes(&self, node: &NodeHeader) -> Vec<String> {
        if self.takeover {
            return vec!["done".into()];
        }
        let mut outcomes: Vec<_> = node.choices().map(str::to_owned).collect();
        if node.transition.is_some() {
            for (place, usual) in [(0, "approve"), (usize::MAX, "reject")] {
                if !outcomes.iter().any(|outcome| outcome == usual) {
                    outcomes.insert(place.min(outcomes.len()), usual.into());
                }
            }
        }
        outcomes
    }

    fn card(&self, visit: &Visit, scope: &dyn Scope) -> Result<Card, Fault> {
        let render = |field: &Option<Template>| field.as_ref().map(|template| template.render(scope)).transpose();
        let instructions = self.instructions.as_ref().map(|text| visit.render_markdown_in(text, scope)).transpose()?;
        let instructions = sendable(instructions.unwrap_or_default())?;
        let title = baton_text::clean(render(&self.title)?.unwrap_or_default());
        let candidates =
            [&*title, instructions.as_str().trim().lines().next().unwrap_or_default(), &visit.node.header.name];
        let title = candidates.into_iter().find(|title| !title.trim().is_empty()).unwrap_or_default();
        let quorum = self.quorum.as_ref().map_or(Ok(1.into()), |quorum| quorum.evaluate(scope))?;
        let roles = if quorum.is_object() { self.assignee.resolve(visit)? } else { Vec::new() };
        let (quorum, role_quorum) = read_quorum(&quorum, &roles)?;
        Ok(Card {
            title: baton_text::shorten(&baton_text::one_line(title), TITLE_CHARACTERS),
            priority: render(&self.priority)?.map_or(Ok(Priority::Normal), |priority| priority.trim().parse())?,
            quorum,
            role_quorum,
            instructions,
        })
    }

    fn excluded(&self, visit: &Visit) -> Result<Vec<String>, Fault> {
        fn collect(value: Value, people: &mut Vec<String>) -> Result<(), Fault> {
            match value {
                Value::Null => {}
                Value::Array(items) => items.into_iter().try_for_each(|item| collect(item, people))?,
                Value::String(_) | Value::Number(_) => people.push(baton_text::clean(baton_text::plain(&value))),
                other => return Err(Fault(format!("`exclude` must give people's names or accounts, not {other}"))),
            }
            Ok(())
        }
        let mut people = Vec::new();
        collect(self.exclude.as_ref().map(|it| it.evaluate(visit)).transpose()?.unwrap_or_default(), &mut people)?;
        Ok(people)
    }
}

/// How many votes are needed in all, and from each of `roles` if `quorum` is a map.
fn read_quorum(quorum: &Value, roles: &[String]) -> Result<(u32, RoleQuorum), Fault> {
    let invalid =
        || Fault(format!("`quorum` must be a whole number from 1 up, or give one for each role, not {quorum}"));
    let count =
        |value: &Value| value.as_u64().and_then(|count| u16::try_from(count).ok()).map(u32::from).ok_or_else(invalid);
    let (total, by_role) = match quorum.as_object() {
        None => (count(quorum)?, RoleQuorum::new()),
        Some(given) => {
            if let Some(role) = given.keys().find(|role| !roles.contains(role)) {
                return Err(Fault(format!("`quorum` names the role `{role}`, which is not under `assignee`")));
            }
            let needed = roles.iter().map(|role| Ok((role.clone(), given.get(role).map_or(Ok(0), count)?)));
            let by_role = needed.collect::<Result<RoleQuorum, Fault>>()?;
            (by_role.values().sum(), by_role)
        }
    };
    if total > 0 { Ok((total, by_role)) } else { Err(invalid()) }
}
