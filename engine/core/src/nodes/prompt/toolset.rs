//! What a `prompt` node lets its model call, and on what terms.

use serde_json::Value;

use crate::{
    call::{ToolCall, ToolName, ToolOffer},
    field::{Entries, Entry, Field, Kind},
    nodes::model_answer,
    pipeline::{Bundle, ChildUse, Outliner, Pipeline, ToolGrant, Visit},
};

const MAX_FAULTS_TOLD: usize = 5;

pub(super) struct Toolset<'a> {
    grants: Vec<&'a ToolGrant>,
    bundle: &'a Bundle,
    own_name: &'a str,
    pub bases: &'a [String],
}

pub(super) fn outline(outliner: &mut Outliner, path: &[&str], grant: &ToolGrant) {
    if let Some(role) = grant.approval() {
        outliner.outline.opens_tasks = true;
        outliner.role(path, role);
    }
    let (path, name) = (Outliner::path(path), grant.name().to_owned());
    if let Some((server, _)) = name.split_once('.') {
        return outliner.outline.servers.push((path, server.to_owned()));
    }
    outliner.outline.toolboxes.push((path.clone(), name.clone()));
    let (inputs, outputs) = Default::default();
    outliner.outline.children.push(ChildUse { path, name, version: None, optional: true, inputs, outputs });
}

impl<'a> Toolset<'a> {
    pub fn new(visit: &Visit<'a>, grants: Vec<&'a ToolGrant>, bases: &'a [String]) -> Self {
        Self { grants, bases, bundle: visit.bundle, own_name: &visit.context.pipeline.name }
    }

    pub fn offers(&self) -> Vec<ToolOffer> {
        let offer = |name: &str| match (name.split_once('.'), self.pipeline(name)) {
            (Some((server, tool)), _) => ToolOffer::Mcp { server: server.into(), name: Some(tool.into()) },
            (None, None) => ToolOffer::Mcp { server: name.into(), name: None },
            (None, Some(pipeline)) => ToolOffer::Pipeline {
                name: name.into(),
                description: pipeline.header.description.clone().unwrap_or_default(),
                parameters: model_answer::object_schema(&form_of(pipeline), |it| it.required && it.value.is_null()),
            },
        };
        self.grants
            .iter()
            .map(|grant| offer(grant.name()))
            .chain(self.bases.first().map(|_| ToolOffer::Search))
            .collect()
    }

    /// The role that must approve a call. A rule on a server holds for all of its tools, however else they are listed.
    pub fn approver(&self, tool: &ToolName) -> Option<&'a str> {
        let rule =
            |name: &str| self.grants.iter().filter(|grant| grant.name() == name).find_map(|grant| grant.approval());
        match tool {
            ToolName::Mcp { server, .. } => rule(&tool.to_string()).or_else(|| rule(server)),
            ToolName::Pipeline(name) | ToolName::Unknown(name) => rule(name),
            ToolName::Search => None,
        }
    }

    /// The fields of a pipeline that is offered as `tool`.
    pub fn form(&self, tool: &ToolName) -> Option<Vec<Field>> {
        let ToolName::Pipeline(name) = tool else { return None };
        self.pipeline(name).map(form_of)
    }

    /// What to tell the model, if the call cannot be made as it stands.
    pub fn objection(&self, call: &ToolCall) -> Option<String> {
        if let ToolName::Unknown(name) = &call.tool {
            return Some(format!("There is no tool `{}`.", baton_text::shorten(name, 100)));
        }
        let Some(arguments) = call.arguments.as_object() else {
            return Some("The arguments must be one JSON object.".into());
        };
        let faults: Vec<_> = match self.form(&call.tool) {
            Some(form) => {
                let entry = |(name, value): (&String, &Value)| (name.clone(), Entry::Value(value.clone()));
                let faults = Field::fill(&form, &arguments.iter().map(entry).collect::<Entries>(), true).err()?;
                faults.into_iter().take(MAX_FAULTS_TOLD).map(|fault| fault.message).collect()
            }
            // A schema that cannot be read here is left to the server that wrote it.
            None => {
                let validator = jsonschema::validator_for(&call.parameters).ok()?;
                let faults = validator.iter_errors(&call.arguments).take(MAX_FAULTS_TOLD);
                faults.map(|fault| format!("arguments{}: {fault}.", fault.instance_path())).collect()
            }
        };
        (!faults.is_empty()).then(|| faults.join(" "))
    }

    /// A pipeline is often named after the server that it uses, and is never its own tool.
    fn pipeline(&self, name: &str) -> Option<&'a Pipeline> {
        self.bundle.find(name, None).filter(|_| name != self.own_name).map(|pipeline| &**pipeline)
    }
}

/// A model fills what anyone outside may: the pipeline's `inputs`, and `input` if it reads that.
fn form_of(pipeline: &Pipeline) -> Vec<Field> {
    let header = &pipeline.header;
    let mut form: Vec<_> =
        header.inputs.iter().map(|(name, input)| Field::of(name, input, header.defaults())).collect();
    let mut outlines = pipeline.nodes.values().map(|node| &node.outline);
    let reads_input = outlines.any(|it| it.evaluates("input") || it.reads.iter().any(|(_, key)| key == "input"));
    if reads_input && !header.inputs.contains_key("input") {
        form.push(model_answer::described("input", Kind::String, "The request, in words."));
    }
    form
}
