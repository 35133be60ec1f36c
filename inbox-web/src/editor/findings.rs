//! The checker's findings, each with the node that it is about.

use std::ops::Range;

use askama::Template;
use baton_core::load::Draft;
use baton_text::yaml::{Diagnostic, Diagnostics, child};

use super::counted;

/// The stretch of the text that each node takes.
#[derive(Default)]
pub struct Extents {
    /// In the order of the file, with their lines from 1.
    nodes: Vec<(String, Range<usize>, Range<usize>)>,
}

impl Extents {
    pub fn of(draft: &Draft) -> Self {
        let (document, source) = (&draft.document, draft.document.source());
        let breaks: Vec<_> = source.match_indices('\n').map(|(at, _)| at).collect();
        let line = |offset: usize| breaks.partition_point(|at| *at < offset);
        let lines: Vec<_> = source.split('\n').collect();
        let is_filler = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');

        let keys = document.value().as_object().into_iter().flatten().map(|(key, _)| child("", key));
        let mut starts: Vec<_> = keys.map(|key| (document.key_span(&key).start, None)).collect();
        starts.extend(draft.pointers.iter().map(|(name, pointer)| (document.span(pointer).start, Some(name))));
        starts.sort();
        let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([source.len() + 1]);
        let nodes = starts.iter().zip(ends).filter_map(|((start, name), end)| {
            let (first, next) = (line(*start), if end > source.len() { lines.len() } else { line(end) });
            let last = (first..next).rfind(|line| !is_filler(lines[*line])).unwrap_or(first);
            Some(((*name)?.clone(), *start..end, first + 1..last + 2))
        });
        Self { nodes: nodes.collect() }
    }

    pub fn node_on_line(&self, line: usize) -> Option<&str> {
        self.nodes.iter().find(|(_, _, lines)| lines.contains(&line)).map(|(name, ..)| name.as_str())
    }

    pub fn lines_of(&self, node: &str) -> Option<Range<usize>> {
        self.nodes.iter().find(|(name, ..)| name == node).map(|(_, _, lines)| lines.clone())
    }

    fn node_at(&self, offset: usize) -> Option<&str> {
        self.nodes.iter().find(|(_, bytes, _)| bytes.contains(&offset)).map(|(name, ..)| name.as_str())
    }
}

#[derive(Clone)]
pub struct Finding {
    pub found: Diagnostic,
    pub node: Option<String>,
    /// It is in the file being edited, and not in one that depends on it.
    pub is_here: bool,
}

impl Finding {
    pub fn tone(&self) -> &'static str {
        if self.found.is_error() { "bad" } else { "warn" }
    }
}

#[derive(Template)]
#[template(path = "editor/findings.html")]
pub struct Findings {
    pub all: Vec<Finding>,
}

impl Findings {
    pub fn locate(found: Diagnostics, file: &str, extents: &Extents) -> Self {
        let locate = |found: Diagnostic| {
            let is_here = found.file == file;
            let node = extents.node_at(found.span.start).filter(|_| is_here && found.line > 0).map(str::to_owned);
            Finding { found, node, is_here }
        };
        Self { all: found.into_iter().map(locate).collect() }
    }

    pub fn about<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Finding> {
        self.all.iter().filter(move |finding| finding.node.as_deref() == Some(node))
    }

    fn errors(&self) -> usize {
        self.all.iter().filter(|finding| finding.found.is_error()).count()
    }

    fn warnings(&self) -> usize {
        self.all.len() - self.errors()
    }
}
