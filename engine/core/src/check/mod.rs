//! Everything that can be known to be wrong with pipelines without running them, found in one pass.
//!
//! The checks go by each node's outline, so they need not know its type.

mod declarations;
mod family;
mod flow;
mod names;
mod privilege;
mod reloading;
#[cfg(test)]
mod tests;
mod triggers;

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use baton_text::yaml::{Diagnostic, Diagnostics, Document, Severity, child, did_you_mean};

pub use self::reloading::{Reload, Sources, by_file};
use crate::{
    load::{Draft, is_pipeline_file, read_sources},
    pipeline::{Node, Pipeline, Source},
};

/// What a configuration offers, by name.
#[derive(Clone, Debug, Default)]
pub struct ConfiguredNames {
    pub roles: BTreeSet<String>,
    pub providers: BTreeSet<String>,
    pub servers: BTreeSet<String>,
    pub secrets: BTreeSet<String>,
    pub bases: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Report {
    /// Those without errors, in the order given.
    pub pipelines: Vec<Pipeline>,
    pub diagnostics: Diagnostics,
    /// How many files were checked.
    pub files: usize,
    unconfigured: Vec<Diagnostic>,
}

impl Report {
    /// A name that the configuration lacks is a warning, since an admin can give a role too, and a run may never
    /// reach the node. This makes it an error.
    pub fn strict_diagnostics(self) -> Diagnostics {
        let mut diagnostics = self.diagnostics;
        for diagnostic in diagnostics.0.iter_mut().filter(|diagnostic| self.unconfigured.contains(diagnostic)) {
            diagnostic.severity = Severity::Error;
        }
        diagnostics
    }
}

/// Checks files and folders. The children of a file are looked for beside it, and are checked with it.
pub fn check_paths(paths: &[PathBuf], configured_names: Option<&ConfiguredNames>) -> Report {
    let (mut sources, mut unreadable, mut seen) = (Vec::new(), Diagnostics::default(), HashSet::new());
    let mut is_new = |file: &Path| seen.insert(file.canonicalize().unwrap_or_else(|_| file.to_owned()));
    for path in paths {
        let (read, faults) = read_sources(path);
        sources.extend(read.into_iter().filter(|source| is_new(source.file.as_ref())));
        unreadable.extend(faults);
    }
    let mut drafts: Vec<_> = sources.into_iter().map(family::Member::load).collect();
    let folders: BTreeSet<_> = paths.iter().filter(|path| path.is_file()).filter_map(|path| path.parent()).collect();
    family::adopt_children(&mut drafts, || {
        let files = folders.iter().flat_map(|folder| files_in(folder)).filter(|file| is_new(file));
        files.filter_map(|file| Source::read(&file).ok()).collect()
    });
    let mut report = check_members(drafts, configured_names);
    report.files += unreadable.len();
    report.diagnostics.extend(unreadable);
    report
}

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
    entries
        .map(|entry| folder.join(entry.file_name()))
        .filter(|path| is_pipeline_file(path) && path.is_file())
        .collect()
}

/// Checks pipelines that are served together, and so may call each other.
pub fn check_sources(sources: Vec<Source>, configured_names: Option<&ConfiguredNames>) -> Report {
    check_members(sources.into_iter().map(family::Member::load).collect(), configured_names)
}

fn check_members(members: Vec<family::Member>, configured_names: Option<&ConfiguredNames>) -> Report {
    let mut report = Report { files: members.len(), ..Report::default() };
    let mut are_sound = Vec::new();
    for (index, member) in members.iter().enumerate() {
        let found = match &member.draft {
            Ok(draft) => {
                let mut checker = Checker::new(draft, configured_names);
                checker.check_alone();
                checker.check_among(&members, index);
                report.unconfigured.extend(checker.unconfigured);
                checker.found
            }
            Err(faults) => faults.clone(),
        };
        are_sound.push(!found.has_errors());
        report.diagnostics.extend(found);
    }
    report.diagnostics.sort();
    let sound = members.into_iter().zip(are_sound).filter(|(_, is_sound)| *is_sound);
    report.pipelines = sound.filter_map(|(member, _)| member.draft.ok()).map(|draft| draft.pipeline).collect();
    report
}

/// Beyond this, more findings in one file help nobody.
const MAX_FINDINGS: usize = 200;

struct Checker<'a> {
    draft: &'a Draft,
    pipeline: &'a Pipeline,
    document: &'a Document,
    configured_names: Option<&'a ConfiguredNames>,
    /// The names that may be read.
    keys: BTreeSet<String>,
    found: Diagnostics,
    unconfigured: Vec<Diagnostic>,
}

impl<'a> Checker<'a> {
    fn new(draft: &'a Draft, configured_names: Option<&'a ConfiguredNames>) -> Self {
        let (pipeline, document, found) = (&draft.pipeline, &draft.document, draft.faults.clone());
        let keys = names::known_keys(draft);
        Self { draft, pipeline, document, configured_names, keys, found, unconfigured: Vec::new() }
    }

    fn check_alone(&mut self) {
        self.check_declarations();
        self.check_triggers();
        for node in self.draft.nodes_to_check() {
            if self.found.len() >= MAX_FINDINGS && self.found.has_errors() {
                let message = format!("stopped looking after {} findings", self.found.len());
                return self.found.push(Diagnostic::in_file(self.document.file(), message));
            }
            self.check_names(node);
            self.check_exits(node);
            node.outline.faults.iter().for_each(|(path, fault)| self.error(&self.at(node, path), fault));
            node.outline.warnings.iter().for_each(|(path, warning)| self.warn(&self.at(node, path), warning));
        }
        self.check_flow();
        self.check_privilege();
    }

    /// The pointer to a place in a node.
    fn at(&self, node: &Node, path: &[String]) -> String {
        let node = self.draft.pointers.get(&node.header.name).cloned().unwrap_or_default();
        path.iter().fold(node, |pointer, step| child(&pointer, step))
    }

    fn error(&mut self, pointer: &str, message: impl Into<String>) {
        self.found.push(self.document.error(pointer, message));
    }

    fn warn(&mut self, pointer: &str, message: impl Into<String>) {
        self.found.push(self.document.error(pointer, message).into_warning());
    }

    /// Notes a name that the configuration, if there is one, does not have in `section`.
    fn expect_configured(&mut self, pointer: &str, section: Section, name: &str) {
        let Some(configured_names) = self.configured_names else { return };
        let (noun, key, known) = match section {
            Section::Roles if name == "admins" => return,
            Section::Roles => ("role", "roles", &configured_names.roles),
            Section::Providers => ("provider", "providers", &configured_names.providers),
            Section::Servers => ("MCP server", "mcp", &configured_names.servers),
            Section::Bases => ("knowledge base", "knowledge", &configured_names.bases),
            Section::Secrets => ("secret", "secrets", &configured_names.secrets),
        };
        if !known.contains(name) {
            let finding = self.document.error(pointer, format!("the configuration has no {noun} `{name}`"));
            let advice = match section {
                Section::Roles => format!("add `{name}: {{}}` under `{key}` in baton.yaml"),
                _ => format!("add `{name}` under `{key}` in baton.yaml"),
            };
            let finding = finding.with_help(match did_you_mean(name, known.iter().map(String::as_str)) {
                Some(suggestion) => format!("{suggestion}\nor {advice}"),
                None => advice,
            });
            self.unconfigured.push(finding.clone().into_warning());
            self.found.push(finding.into_warning());
        }
    }
}

#[derive(Clone, Copy)]
enum Section {
    Roles,
    Providers,
    Servers,
    Secrets,
    Bases,
}
