//! What a node says about itself, so that the checker, the graph and the editor need not know its type.

use baton_expr::{Expression, Template, javascript::Script};
use indexmap::IndexMap;

use super::{Behaviour, DurationTemplate, Header, NodeHeader};
use crate::chat::{ActionKind, Chat};

/// Map keys and list positions, from the node down to a value. Empty for the node itself.
pub type Path = Vec<String>;

#[derive(Debug, Default)]
pub struct Outline {
    pub expressions: Vec<(Path, Expression)>,
    pub templates: Vec<(Path, Template)>,
    /// Templates in which `secrets.NAME` works too.
    pub secret_templates: Vec<(Path, Template)>,
    pub scripts: Vec<(Path, Script)>,
    /// Names that its expressions may read although they are not state keys.
    pub locals: Vec<String>,
    /// Keys that it names as read, outside expressions, templates and scripts.
    pub reads: Vec<(Path, String)>,
    /// Keys that it writes, outside scripts.
    pub writes: Vec<(Path, String)>,
    /// Where it may go, `transition` and `transitions` included, each with the edge's label.
    pub targets: Vec<(Path, String, Option<String>)>,
    /// Triggers that it is known to give. Each that is not a refusal needs a route.
    pub triggers: Vec<(Path, String)>,
    pub roles: Vec<(Path, String)>,
    pub providers: Vec<(Path, String)>,
    /// The knowledge bases that it searches.
    pub bases: Vec<(Path, String)>,
    /// The model that it or its agent names.
    pub model: Option<ModelUse>,
    pub servers: Vec<(Path, String)>,
    /// Names that are either an MCP server or a pipeline.
    pub toolboxes: Vec<(Path, String)>,
    pub children: Vec<ChildUse>,
    pub action: Option<ActionUse>,
    /// Templates whose value not just anybody should be able to choose.
    pub privileged: Vec<(Path, Template)>,
    pub faults: Vec<(Path, String)>,
    pub warnings: Vec<(Path, String)>,
    /// It ends the run.
    pub ends: bool,
    /// It waits for the user, who can cancel there.
    pub asks: bool,
    pub opens_tasks: bool,
    pub takes_over: bool,
    pub asks_a_model: bool,
    /// What it says has 👍 and 👎 under it.
    pub feedback: bool,
    /// While it waits, the conversation goes on as if its run were not there.
    pub background: bool,
    /// It goes only where its own fields say, so `transition` and `transitions` mean nothing on it.
    pub routes_itself: bool,
    pub takes_timeout: bool,
    pub takes_retry: bool,
}

#[derive(Clone, Debug)]
pub struct ModelUse {
    pub provider: Option<String>,
    pub model: String,
}

/// What a node does on a platform, as far as that is known before it runs.
#[derive(Clone, Debug)]
pub struct ActionUse {
    pub action: ActionKind,
    pub role: Option<String>,
    pub chat: Option<Chat>,
}

/// A pipeline that a node may start as its child.
#[derive(Debug)]
pub struct ChildUse {
    pub path: Path,
    pub name: String,
    pub version: Option<u32>,
    /// The name may turn out not to be a pipeline's.
    pub optional: bool,
    /// The child's keys that it fills.
    pub inputs: Vec<(Path, String)>,
    /// Expressions over the child's final state.
    pub outputs: Vec<(Path, Expression)>,
}

impl Outline {
    pub fn written_keys(&self) -> impl Iterator<Item = String> {
        let in_code = self.scripts.iter().flat_map(|(_, script)| script.writes()).map(|key| key.name);
        self.writes.iter().map(|(_, key)| key.clone()).chain(in_code)
    }

    pub fn read_keys(&self) -> impl Iterator<Item = String> {
        let templates = self.templates.iter().chain(&self.secret_templates).map(|(_, template)| template.reads());
        let evaluated = self.expressions.iter().map(|(_, expression)| expression.reads()).chain(templates).flatten();
        let in_code = self.scripts.iter().flat_map(|(_, script)| script.reads());
        let named = evaluated.cloned().chain(in_code).map(|key| key.name);
        let all = self.reads.iter().map(|(_, key)| key.clone()).chain(named);
        all.filter(|key| key != "secrets" && !self.locals.contains(key))
    }

    /// Whether an expression, template or script of the node reads `key`.
    pub(crate) fn evaluates(&self, key: &str) -> bool {
        let templates = self.templates.iter().chain(&self.secret_templates).map(|(_, template)| template.reads());
        let expressions = self.expressions.iter().chain(self.children.iter().flat_map(|child| &child.outputs));
        let mut names = expressions.map(|(_, expression)| expression.reads()).chain(templates).flatten();
        names.any(|read| read.name == key) || self.scripts.iter().any(|(_, script)| script.mentions(key))
    }
}

/// Collects one node's [`Outline`].
pub struct Outliner<'a> {
    pub pipeline: &'a Header,
    pub node: &'a NodeHeader,
    pub outline: Outline,
}

impl<'a> Outliner<'a> {
    pub(crate) fn describe(pipeline: &'a Header, node: &'a NodeHeader, behaviour: &dyn Behaviour) -> Outline {
        let mut outliner = Self { pipeline, node, outline: Outline::default() };
        behaviour.outline(&mut outliner);
        for (trigger, target) in &node.transitions {
            outliner.target(&["transitions", trigger], target, Some(trigger));
        }
        if let Some(target) = &node.transition {
            outliner.target(&["transition"], target, None);
        }
        outliner.duration(&["timeout"], node.timeout.as_ref());
        outliner.duration(&["retry", "backoff"], node.retry.as_ref().and_then(|retry| retry.backoff.as_ref()));
        outliner.refuse_idle_fields();
        outliner.outline
    }

    /// A field that would do nothing is a mistake, and never ignored.
    fn refuse_idle_fields(&mut self) {
        let (node, outline) = (self.node, &self.outline);
        let leaves_by_itself = outline.routes_itself || outline.ends;
        let routes_more_than_errors = node.transitions.keys().any(|trigger| !node.is_runtime_trigger(trigger));
        let idle = [
            ("timeout", node.timeout.is_some() && !outline.takes_timeout),
            ("on_timeout", node.on_timeout.is_some() && !outline.takes_timeout),
            ("retry", node.retry.is_some() && !outline.takes_retry),
            ("transition", node.transition.is_some() && leaves_by_itself),
            ("transitions", routes_more_than_errors && leaves_by_itself),
        ];
        for (field, _) in idle.into_iter().filter(|(_, idle)| *idle) {
            self.fault(&[field], format!("`{field}` does nothing on a node of this type"));
        }
    }

    pub fn path(parts: &[&str]) -> Path {
        parts.iter().map(|part| (*part).to_owned()).collect()
    }

    pub fn expression<'e>(&mut self, path: &[&str], expression: impl Into<Option<&'e Expression>>) {
        self.outline.expressions.extend(expression.into().map(|expression| (Self::path(path), expression.clone())));
    }

    pub fn expressions(&mut self, path: &[&str], expressions: &IndexMap<String, Expression>) {
        for (name, expression) in expressions {
            self.expression(&[path, &[name]].concat(), expression);
        }
    }

    pub fn template<'t>(&mut self, path: &[&str], template: impl Into<Option<&'t Template>>) {
        self.outline.templates.extend(template.into().map(|template| (Self::path(path), template.clone())));
    }

    pub fn duration(&mut self, path: &[&str], duration: Option<&DurationTemplate>) {
        self.template(path, duration.map(|duration| &duration.0));
    }

    pub fn reads(&mut self, path: &[&str], key: &str) {
        self.outline.reads.push((Self::path(path), key.to_owned()));
    }

    pub fn writes(&mut self, path: &[&str], key: &str) {
        self.outline.writes.push((Self::path(path), key.to_owned()));
    }

    /// Names from `inputs`, which a person sees and fills in.
    pub fn form(&mut self, path: &[&str], names: &[String]) {
        for (index, name) in names.iter().enumerate() {
            let index = index.to_string();
            let path = [path, &[&index]].concat();
            match self.pipeline.inputs.get(name) {
                Some(input) => {
                    self.writes(&path, name);
                    input.options_from.iter().for_each(|key| self.reads(&path, key));
                }
                None => self.fault(&path, format!("`{name}` is not declared under `inputs`")),
            }
        }
    }

    pub fn target(&mut self, path: &[&str], target: &str, label: Option<&str>) {
        self.outline.targets.push((Self::path(path), target.to_owned(), label.map(str::to_owned)));
    }

    pub fn trigger(&mut self, path: &[&str], trigger: &str) {
        self.outline.triggers.push((Self::path(path), trigger.to_owned()));
    }

    pub fn role(&mut self, path: &[&str], role: &str) {
        self.outline.roles.push((Self::path(path), role.to_owned()));
    }

    /// It calls out, so it takes `timeout` and `retry`.
    pub(crate) fn calls_out(&mut self) {
        self.outline.takes_timeout = true;
        self.outline.takes_retry = true;
    }

    pub fn fault(&mut self, path: &[&str], message: impl Into<String>) {
        self.outline.faults.push((Self::path(path), message.into()));
    }

    pub fn warning(&mut self, path: &[&str], message: impl Into<String>) {
        self.outline.warnings.push((Self::path(path), message.into()));
    }
}
