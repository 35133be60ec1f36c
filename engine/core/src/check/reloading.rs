//! What is served once the files have changed: as many of the changes as leave every pipeline without errors.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use baton_text::yaml::{Diagnostic, Diagnostics};

use super::check_sources;
use crate::pipeline::Source;

/// Pipelines by their files.
pub type Sources = BTreeMap<String, Source>;

pub fn by_file(sources: impl IntoIterator<Item = Source>) -> Sources {
    sources.into_iter().map(|source| (source.file.clone(), source)).collect()
}

#[derive(Debug)]
pub struct Reload {
    /// The files, with each that is held back as it last was, or left out if it never was good.
    pub sources: Sources,
    /// Each file whose change is held back, with the errors that the change would cause, there or elsewhere.
    pub held: BTreeMap<String, Vec<Diagnostic>>,
}

fn errors(sources: &Sources) -> Vec<Diagnostic> {
    let found = check_sources(sources.values().cloned().collect(), None).diagnostics;
    found.into_iter().filter(Diagnostic::is_error).collect()
}

/// Makes `file` in `sources` what it is in `from`, which may be absent.
fn copy(file: &str, from: &Sources, sources: &mut Sources) {
    sources.remove(file);
    sources.extend(from.get(file).map(|source| (file.to_owned(), source.clone())));
}

impl Reload {
    /// `unreadable` names the files and folders that are missing from `files` because they could not be read.
    pub fn plan(serving: &Sources, mut files: Sources, unreadable: &Diagnostics) -> Self {
        let is_unreadable = |file: &&String| unreadable.iter().any(|fault| Path::new(file).starts_with(&fault.file));
        serving.keys().filter(is_unreadable).for_each(|file| copy(file, serving, &mut files));

        // Changes that need each other go in together, so first all are taken but those that show errors.
        let mut sources = files.clone();
        while sources != *serving {
            let (found, before) = (errors(&sources), sources.clone());
            if found.is_empty() {
                break;
            }
            found.iter().for_each(|error| copy(&error.file, serving, &mut sources));
            // A file that has not changed can be broken by another that has, as a parent is by its child's removal.
            if sources == before {
                sources = serving.clone();
            }
        }
        // Some of the rest showed errors, or were put back, only because of another.
        let mut reload = Self { sources, held: BTreeMap::new() };
        loop {
            let all: BTreeSet<_> = files.keys().chain(serving.keys()).collect();
            let left: Vec<_> = all.into_iter().filter(|file| files.get(*file) != reload.sources.get(*file)).collect();
            reload.held.clear();
            reload.adopt(&left, &files);
            if reload.held.len() == left.len() {
                return reload;
            }
        }
    }

    /// Takes the changes to all of `changed`, or else tries each half of them.
    fn adopt(&mut self, changed: &[&String], files: &Sources) {
        if changed.is_empty() {
            return;
        }
        let mut tried = self.sources.clone();
        changed.iter().for_each(|file| copy(file, files, &mut tried));
        match (errors(&tried), changed) {
            (errors, _) if errors.is_empty() => self.sources = tried,
            (errors, [file]) => _ = self.held.insert((*file).clone(), errors),
            _ => changed.chunks(changed.len().div_ceil(2)).for_each(|half| self.adopt(half, files)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARENT: &str =
        "entry_point: a\nnodes: [{name: a, type: subprocess, subprocess: {name: child}, transition: END}]";
    const PLAIN: &str = "nodes: [{name: a, type: initial, transition: END}]";
    const CHANGED: &str = "nodes: [{name: b, type: initial, transition: END}]";

    fn held(serving: &[(&str, &str)], files: &[(&str, &str)]) -> Vec<String> {
        let source = |(name, text): &(&str, &str)| Source { file: format!("{name}.yaml"), text: (*text).into() };
        let [serving, files] = [serving, files].map(|sources| by_file(sources.iter().map(source)));
        let Reload { sources, held } = Reload::plan(&serving, files.clone(), &Diagnostics::default());
        assert_eq!(errors(&sources), []);
        assert!(files.iter().all(|(file, source)| held.contains_key(file) != (sources.get(file) == Some(source))));
        held.into_keys().collect()
    }

    #[test]
    fn a_change_that_breaks_an_unchanged_file_holds_up_no_other() {
        let serving = [("parent", PARENT), ("child", PLAIN), ("other", PLAIN)];
        assert_eq!(held(&serving, &[("parent", PARENT), ("other", CHANGED), ("new", PLAIN)]), ["child.yaml"]);
    }

    #[test]
    fn a_broken_file_holds_up_none_that_it_would_clash_with() {
        let command = |text: &str| format!("triggers: [{{type: command, name: go}}]\n{text}");
        assert_eq!(held(&[], &[("a", &command("nodes: []")), ("b", &command(PLAIN))]), ["a.yaml"]);
    }

    #[test]
    fn changes_that_need_each_other_go_in_together_beside_a_broken_one() {
        let (parent, child) = (PARENT.replace("child", "kid"), format!("name: kid\n{PLAIN}"));
        let files = [("child", &*child), ("middle", "nodes: 1"), ("parent", &parent)];
        assert_eq!(held(&[("parent", PARENT), ("child", PLAIN)], &files), ["middle.yaml"]);
    }
}
