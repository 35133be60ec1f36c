//! The file being imported. It remembers which keys were looked at, so that none is dropped silently.

use std::{
    cell::RefCell,
    collections::HashSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use baton_text::{
    plain,
    yaml::{self, Diagnostic, Diagnostics, Document, child},
};
use regex::Regex;
use serde_json::Value;

use super::text::{regex, slug};

/// Chain Nodes puts environment variables in before it parses. Their values stay out of the converted file.
static ENVIRONMENT: LazyLock<Regex> = LazyLock::new(|| regex(r#"\{\{\s*env(?:\.|\s+\\?")(\w+)\\?"?\s*\}\}"#));
/// What is left in the place of one, before its name.
pub const FROM_ENVIRONMENT: &str = "$env.";
/// A folder of more files than this is not one of pipelines.
const MAX_NEIGHBOURS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    ChainNodes,
    Elitea,
}

pub struct Original {
    path: PathBuf,
    pub dialect: Dialect,
    pub document: Document,
    /// What follows the front matter of a Markdown file.
    pub body: String,
    pub repeated_keys: Diagnostics,
    seen: RefCell<HashSet<String>>,
}

impl Original {
    pub fn parse(path: &Path, text: &str) -> Result<Self, Diagnostics> {
        static STATES: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^states:"));
        static FRONT_MATTER: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?s)\A(\s*---[ \t]*\r?\n.*?\n)---[ \t]*(?:\r?\n|\z)(.*)"));
        let (file, text) = (path.display().to_string(), text.trim_start_matches('\u{FEFF}'));
        let (text, body) = match FRONT_MATTER.captures(text) {
            Some(parts) => (parts[1].to_owned(), parts[2].trim().replace("\r\n", "\n")),
            None if STATES.is_match(text) => (as_chain_nodes_loads(text), String::new()),
            None => (text.to_owned(), String::new()),
        };
        let (document, repeated_keys) = Document::parse_leniently(&file, &text)?;
        let has = |pointer: &str| document.value().pointer(pointer).is_some();
        let dialect = if has("/states") {
            Dialect::ChainNodes
        } else if has("/nodes/0/name") && !has("/nodes/0/id") {
            return Err(Diagnostic::in_file(&file, "this is a Baton pipeline already").into());
        } else if has("/nodes") || has("/entry_point") || (!body.is_empty() && (has("/agent_type") || has("/model"))) {
            Dialect::Elitea
        } else {
            let message =
                "this is neither a Chain Nodes workflow, which has `states`, nor an ELITEA pipeline, which has `nodes`";
            return Err(Diagnostic::in_file(&file, message).into());
        };
        Ok(Self { path: path.to_owned(), dialect, document, body, repeated_keys, seen: RefCell::default() })
    }

    pub fn root(&self) -> Part<'_> {
        Part { original: self, pointer: String::new(), value: self.document.value() }
    }

    /// The name that the converted pipeline gets.
    pub fn name(&self) -> String {
        let root = self.root();
        let written =
            if self.dialect == Dialect::ChainNodes { root.get("metadata").get("name") } else { root.get("name") };
        slug(
            &written.text().unwrap_or_else(|| self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()),
        )
    }

    /// The other files of the same dialect in this one's folder.
    pub fn neighbours(&self) -> Vec<Self> {
        let folder = Path::new(".").join(self.path.parent().unwrap_or(&self.path));
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let is_candidate = |file: &PathBuf| {
            file.is_file() && file.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "md")
        };
        let parse = |file: PathBuf| Self::parse(&file, &yaml::read_text(&file).ok()?).ok();
        files
            .filter(is_candidate)
            .take(MAX_NEIGHBOURS)
            .filter_map(parse)
            .filter(|other| other.dialect == self.dialect)
            .collect()
    }

    /// The keys that hold something and were never looked at.
    pub fn unseen(&self) -> Vec<(String, String)> {
        fn search(seen: &HashSet<String>, pointer: &str, value: &Value, unseen: &mut Vec<(String, String)>) {
            if seen.contains(&whole(pointer)) {
                return;
            }
            for (index, item) in value.as_array().into_iter().flatten().enumerate() {
                search(seen, &child(pointer, index), item, unseen);
            }
            for (key, value) in value.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value)) {
                match child(pointer, key) {
                    pointer if seen.contains(&pointer) => search(seen, &pointer, value, unseen),
                    pointer => unseen.push((pointer, key.clone())),
                }
            }
        }
        let mut unseen = Vec::new();
        search(&self.seen.borrow(), "", self.document.value(), &mut unseen);
        unseen
    }
}

/// The mark for everything under a pointer. No pointer has a `~` at its end.
fn whole(pointer: &str) -> String {
    format!("{pointer}~")
}

/// Their loader mends these, so files that work there can have them. Dashes in prose are left as they are.
fn as_chain_nodes_loads(text: &str) -> String {
    static LIST_DASH: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^( *)[–—] "));
    let text = text.replace('\t', "  ").replace('\u{A0}', " ");
    ENVIRONMENT.replace_all(&LIST_DASH.replace_all(&text, "$1- "), format!("${FROM_ENVIRONMENT}$1")).into_owned()
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}

/// A value in the file. A missing one is null, so lookups chain.
#[derive(Clone)]
pub struct Part<'a> {
    original: &'a Original,
    pub pointer: String,
    pub value: &'a Value,
}

impl<'a> Part<'a> {
    pub fn get(&self, key: &str) -> Self {
        let pointer = child(&self.pointer, key);
        self.original.seen.borrow_mut().insert(pointer.clone());
        Self { original: self.original, pointer, value: &self.value[key] }
    }

    /// The first of several spellings that holds something.
    pub fn either(&self, first: &str, second: &str) -> Self {
        Some(self.get(first)).filter(Self::exists).unwrap_or_else(|| self.get(second))
    }

    pub fn exists(&self) -> bool {
        !is_blank(self.value)
    }

    /// The value, all of which counts as looked at.
    pub fn take(&self) -> &'a Value {
        self.original.seen.borrow_mut().insert(whole(&self.pointer));
        self.value
    }

    pub fn text(&self) -> Option<String> {
        self.exists().then(|| plain(self.take()))
    }

    /// Both products read `yes` and `on` as true.
    pub fn is_true(&self) -> bool {
        self.text().is_some_and(|text| matches!(text.to_lowercase().as_str(), "true" | "yes" | "on"))
    }

    /// A list's items. Anything else that exists is one item.
    pub fn items(&self) -> Vec<Self> {
        let Value::Array(items) = self.value else { return Vec::from_iter(Some(self.clone()).filter(Self::exists)) };
        let item = |(index, value)| Self { original: self.original, pointer: child(&self.pointer, index), value };
        items.iter().enumerate().map(item).collect()
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().filter_map(Self::text).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.value.as_object().into_iter().flatten().map(|(key, _)| (key.as_str(), self.get(key))).collect()
    }
}
