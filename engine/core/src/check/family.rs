//! Pipelines taken together: parents and their children, and those that would answer the same thing.

use std::{collections::HashSet, path::Path};

use baton_text::yaml::{Diagnostics, child};

use super::{Checker, Section, names::known_keys};
use crate::{
    load::Draft,
    pipeline::{ChildUse, MessageTrigger, Node, Source, Trigger, is_reserved},
};

/// One file of those that are checked together.
pub(super) struct Member {
    /// For a file that could not be read, its stem.
    name: String,
    pub draft: Result<Draft, Diagnostics>,
}

impl Member {
    pub fn load(source: Source) -> Self {
        let stem = Path::new(&source.file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let draft = Draft::load(source);
        Self { name: draft.as_ref().map_or(stem, |draft| draft.pipeline.name.clone()), draft }
    }

    fn version(&self) -> Option<u32> {
        self.draft.as_ref().ok().map(|draft| draft.pipeline.version)
    }

    fn answers(&self, call: &ChildUse) -> bool {
        self.name == call.name && call.version.zip(self.version()).is_none_or(|(wanted, version)| wanted == version)
    }

    fn children(&self) -> impl Iterator<Item = &ChildUse> {
        self.draft.iter().flat_map(Draft::nodes_to_check).flat_map(|node| &node.outline.children)
    }
}

/// Adds the neighbours that go by the name of a child, and theirs in turn.
pub(super) fn adopt_children(members: &mut Vec<Member>, neighbours: impl FnOnce() -> Vec<Source>) {
    if members.iter().flat_map(Member::children).next().is_none() {
        return;
    }
    let mut neighbours: Vec<_> = neighbours().into_iter().map(Member::load).collect();
    let mut searched = 0;
    while let Some(parent) = members.get(searched) {
        let names: HashSet<_> = parent.children().map(|call| call.name.clone()).collect();
        members.extend(neighbours.extract_if(.., |neighbour| names.contains(&neighbour.name)));
        searched += 1;
    }
}

impl Checker<'_> {
    /// `own` is this pipeline's place among the members. A clash is reported at the later of the two.
    pub(super) fn check_among(&mut self, members: &[Member], own: usize) {
        for node in self.draft.nodes_to_check() {
            node.outline.children.iter().for_each(|call| self.check_child(node, call, members));
            for (path, name) in &node.outline.toolboxes {
                if !members.iter().any(|member| member.name == *name) {
                    self.expect_configured(&self.at(node, path), Section::Servers, name);
                }
            }
        }
        // Only the highest version of a pipeline is started by triggers.
        let is_newest =
            |it: &Member| !members.iter().any(|other| other.name == it.name && other.version() > it.version());
        for (member, other) in members[..own].iter().filter_map(|member| Some((member, member.draft.as_ref().ok()?))) {
            let (name, version) = (&self.pipeline.name, self.pipeline.version);
            if member.name == *name && member.version() == Some(version) {
                let message = format!("{} is also version {version} of `{name}`", other.document.file());
                self.found
                    .push(self.document.error("/name", message).with_help("give one another `name` or `version`"));
            } else if !other.pipeline.header.triggers.is_empty() && is_newest(member) && is_newest(&members[own]) {
                self.check_same_triggers(other);
            }
        }
    }

    fn check_child(&mut self, node: &Node, call: &ChildUse, members: &[Member]) {
        let pointer = self.at(node, &call.path);
        for (path, expression) in &call.outputs {
            self.check_syntax(&self.at(node, path), expression.syntax_error());
        }
        let Some(found) =
            members.iter().rev().filter(|member| member.answers(call)).max_by_key(|member| member.version())
        else {
            let versions = members.iter().filter(|member| member.name == call.name).filter_map(Member::version);
            let versions: Vec<_> = versions.map(|version| version.to_string()).collect();
            if let (Some(wanted), false) = (call.version, versions.is_empty()) {
                let fault = self.document.error(&pointer, format!("`{}` has no version {wanted}", call.name));
                self.found.push(fault.with_help(format!("its versions are: {}", versions.join(", "))));
            } else if !call.optional {
                let others =
                    members.iter().map(|member| member.name.as_str()).filter(|name| *name != self.pipeline.name);
                let fault = self.document.error(&pointer, format!("there is no pipeline `{}`", call.name));
                self.found.push(fault.with_help("put its file in the same folder").suggesting(&call.name, others));
            }
            return;
        };
        let Ok(found) = &found.draft else { return };
        if call.inputs.is_empty() && call.outputs.is_empty() {
            return;
        }
        let keys = known_keys(found);
        let lacks = |key: &str| format!("the child `{}` neither declares nor writes `{key}`", call.name);
        let own_keys = || keys.iter().map(String::as_str).filter(|key| !is_reserved(key));
        for (path, key) in &call.inputs {
            let pointer = self.at(node, path);
            if is_reserved(key) {
                let message = format!("`{key}` belongs to the runtime, and cannot be written");
                self.found.push(self.document.error_at_key(&pointer, message));
            } else if !keys.contains(key) {
                self.found
                    .push(self.document.error_at_key(&pointer, lacks(key)).suggesting(key, own_keys()).into_warning());
            }
        }
        for (path, expression) in &call.outputs {
            for read in expression.reads().iter().filter(|read| !is_reserved(&read.name) && !keys.contains(&read.name))
            {
                let span = self.document.span_within(&self.at(node, path), read.span.clone());
                self.found.push(self.document.error_at(span, lacks(&read.name)).suggesting(&read.name, own_keys()));
            }
        }
    }

    fn check_same_triggers(&mut self, other: &Draft) {
        let rival = &other.pipeline.name;
        for (pointer, ours) in self.triggers() {
            for theirs in &other.pipeline.header.triggers {
                match (ours, theirs) {
                    _ if let Some((ours, _)) =
                        ours.command().zip(theirs.command()).filter(|(a, b)| a.name == b.name) =>
                    {
                        self.error(&child(&pointer, "name"), format!("`{rival}` has the command `/{}` too", ours.name));
                    }
                    (Trigger::Webhook(ours), Trigger::Webhook(theirs))
                        if ours.name == theirs.name && ours.secret != theirs.secret =>
                    {
                        let message = format!("`{rival}` signs the webhook `{}` with another secret", ours.name);
                        self.error(&child(&pointer, "secret"), message);
                    }
                    (Trigger::Message(ours), Trigger::Message(theirs)) if tie(ours, theirs) => {
                        let winner = rival.min(&self.pipeline.name);
                        let message = format!("`{rival}` answers the same messages, and `{winner}` wins by its name");
                        let finding =
                            self.document.error(&pointer, message).with_help("give one of them `chats` or `when`");
                        self.found.push(finding.into_warning());
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Whether some message is sure to fit both, with neither being the more particular.
fn tie(first: &MessageTrigger, second: &MessageTrigger) -> bool {
    fn share<T: PartialEq>(first: &[T], second: &[T]) -> bool {
        first.iter().any(|item| second.contains(item))
    }
    let condition = |trigger: &MessageTrigger| trigger.when.as_ref().map(|when| when.source().to_owned());
    let platforms =
        first.platforms.is_empty() || second.platforms.is_empty() || share(&first.platforms, &second.platforms);
    let chats = (first.chats.is_empty() && second.chats.is_empty()) || share(&first.chats, &second.chats);
    platforms && chats && condition(first) == condition(second)
}
