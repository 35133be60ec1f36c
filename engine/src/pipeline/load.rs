//! From files to [`Pipeline`]s, keeping as much of a faulty one as can be read.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{Header, Node, NodeHeader, Pipeline, Source, schema};
use crate::nodes::{self, Behaviour, NodeType, NodeTypeVisitor};
use crate::yaml::{self, Diagnostic, Diagnostics, Document, child};

/// Bounds the search of a folder whose links lead round in a circle.
const MAX_FOLDER_DEPTH: usize = 8;

/// The key with which `baton import` marks a node or a file that is not finished.
pub const UNCONVERTED: &str = "unconverted";

impl Source {
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        Ok(Self { file: path.display().to_string(), text: yaml::read_text(path)? })
    }
}

/// Whether a file is a pipeline, going by its name: YAML, but not hidden, a test or the configuration.
pub fn is_pipeline_file(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_yaml = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
    is_yaml && !stem.starts_with('.') && !stem.ends_with(".test") && stem != "baton"
}

/// The pipelines' files in a folder and the folders under it, in the order of their paths.
pub fn pipeline_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    fn search(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
        for entry in folder.read_dir()? {
            let entry = entry?;
            let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
            if path.is_dir() && !is_hidden && depth < MAX_FOLDER_DEPTH {
                search(&path, depth + 1, files)?;
            } else if is_pipeline_file(&path) {
                files.push(path);
            }
        }
        Ok(())
    }
    let mut files = Vec::new();
    search(folder, 0, &mut files)?;
    files.sort();
    Ok(files)
}

/// Reads one file, or all the pipelines under a folder, and tells what could not be read.
pub fn read_sources(path: &Path) -> (Vec<Source>, Diagnostics) {
    let (mut sources, mut faults) = (Vec::new(), Diagnostics::default());
    match if path.is_dir() { pipeline_files(path) } else { Ok(vec![path.to_owned()]) } {
        Ok(files) => files.iter().for_each(|file| match Source::read(file) {
            Ok(source) => sources.push(source),
            Err(unreadable) => faults.extend(unreadable),
        }),
        Err(error) => {
            faults.push(Diagnostic::in_file(&path.display().to_string(), format!("cannot read this folder: {error}")));
        }
    }
    (sources, faults)
}

impl Pipeline {
    /// Reads a definition that passed the checks when it was stored. It is not checked again:
    /// a rule that a later release adds must not stop the runs that are waiting on it.
    pub(crate) fn from_stored(source: Source) -> Result<Self, String> {
        let first = |faults: &Diagnostics| faults.first().map(Diagnostic::to_string).unwrap_or_default();
        let draft = Draft::load(source).map_err(|faults| first(&faults))?;
        if draft.faults.is_empty() { Ok(draft.pipeline) } else { Err(first(&draft.faults)) }
    }
}

/// As much of a pipeline as could be read, and where it was written. It has not been checked.
#[derive(Debug)]
pub struct Draft {
    pub pipeline: Pipeline,
    pub document: Document,
    /// What could not be read, and was left out.
    pub faults: Diagnostics,
    /// Where each node is in `document`, including those that were left out.
    pub pointers: HashMap<String, String>,
    /// The pointers of the nodes that were left out, in whole or in part.
    pub damaged: HashSet<String>,
}

impl Draft {
    /// Fails only when the file is not YAML, or is nothing like a pipeline.
    pub fn load(source: Source) -> Result<Self, Diagnostics> {
        let document = Document::parse(&source.file, &source.text)?;
        let mut fields = top_level(&document)?;
        let listed = fields.shift_remove("nodes").unwrap_or_default();
        let mut loader = Loader { document: &document, faults: Diagnostics::default() };
        loader.refuse_unconverted("", &mut fields);
        let header: Header = loader.part("", fields, schema::top_level_fields).unwrap_or_default();
        let listed: Vec<Value> = document.salvage("/nodes", listed, &mut loader.faults).unwrap_or_default();

        let (mut nodes, mut pointers, mut damaged) = (Vec::new(), HashMap::<String, String>::new(), HashSet::new());
        for (index, written) in listed.into_iter().enumerate() {
            let (pointer, faults_before) = (child("/nodes", index), loader.faults.len());
            let name = written.get("name").map(crate::text::plain);
            let node = loader.node(&header, &pointer, written);
            match name {
                Some(name) if let Some(first) = pointers.get(&name) => {
                    let help = format!("the first is on line {}", document.line(first));
                    let message = format!("there are two nodes called `{name}`");
                    loader.faults.push(document.error(&child(&pointer, "name"), message).with_help(help));
                }
                name => {
                    pointers.extend(name.map(|name| (name, pointer.clone())));
                    nodes.extend(node);
                }
            }
            if loader.faults.len() > faults_before {
                damaged.insert(pointer);
            }
        }
        let faults = loader.faults;
        Ok(Self { pipeline: Pipeline::assemble(source, header, nodes), document, faults, pointers, damaged })
    }
}

fn top_level(document: &Document) -> Result<Map<String, Value>, Diagnostics> {
    let value = document.value();
    let other_product = if value.get("states").is_some() && value.get("nodes").is_none() {
        Some("a Chain Nodes workflow")
    } else {
        (value.pointer("/nodes/0/id").is_some() && value.pointer("/nodes/0/name").is_none())
            .then_some("an ELITEA pipeline")
    };
    let fault = match (value, other_product) {
        (_, Some(product)) => {
            let help = format!("convert it with `baton import {}`", document.file());
            Diagnostic::in_file(document.file(), format!("this looks like {product}")).with_help(help)
        }
        (Value::Object(fields), _) => return Ok(fields.clone()),
        (Value::Null, _) => Diagnostic::in_file(document.file(), "this file is empty; a pipeline needs `nodes`"),
        _ => document.error("", "a pipeline is a map with keys such as `entry_point` and `nodes`"),
    };
    Err(fault.into())
}

struct Loader<'a> {
    document: &'a Document,
    faults: Diagnostics,
}

impl Loader<'_> {
    fn refuse_unconverted(&mut self, pointer: &str, fields: &mut Map<String, Value>) -> bool {
        let Some(reason) = fields.shift_remove(UNCONVERTED) else { return false };
        let message = format!("`baton import` could not convert this: {}", crate::text::plain(&reason));
        let fault = self.document.error_at_key(&child(pointer, UNCONVERTED), message);
        self.faults.push(fault.with_help(format!("write it by hand, then remove `{UNCONVERTED}`")));
        true
    }

    /// Reads some of the keys of the map at `pointer`. An unknown one is compared with all that the map may have.
    fn part<T: serde::de::DeserializeOwned>(
        &mut self,
        pointer: &str,
        fields: Map<String, Value>,
        all_fields: impl Fn() -> Vec<&'static str>,
    ) -> Option<T> {
        let keys: Vec<_> = fields.keys().cloned().collect();
        let mut faults = Diagnostics::default();
        let part = self.document.salvage(pointer, fields.into(), &mut faults);
        self.faults.extend(faults.into_iter().map(|fault| {
            let is_about = |key: &&String| {
                fault.message.starts_with("unknown key") && fault.span == self.document.key_span(&child(pointer, key))
            };
            match keys.iter().find(is_about) {
                Some(key) => {
                    fault.suggesting(key, all_fields().into_iter().filter(|field| !keys.iter().any(|it| it == field)))
                }
                None => fault,
            }
        }));
        part
    }

    fn node(&mut self, header: &Header, pointer: &str, written: Value) -> Option<Node> {
        let mut fields: Map<String, Value> = self.document.salvage(pointer, written, &mut self.faults)?;
        if self.refuse_unconverted(pointer, &mut fields) {
            return None;
        }
        let kind = fields.shift_remove("type").map(|kind| crate::text::plain(&kind));
        let (common, own): (Map<_, _>, _) =
            fields.into_iter().partition(|(key, _)| NodeHeader::FIELDS.contains(&&**key));
        let common = self.part(pointer, common, Vec::new);

        let mut reader = Reader { loader: self, pointer, kind: kind.as_deref(), fields: Some(own), read: None };
        nodes::each_node_type(&mut reader);
        let Reader { fields: unread, read, .. } = reader;
        if unread.is_some() {
            let message =
                kind.as_ref().map_or("`type` is missing".into(), |kind| format!("unknown node type `{kind}`"));
            let fault = self.document.error(&child(pointer, "type"), message);
            self.faults.push(fault.suggesting(&kind.unwrap_or_default(), schema::node_types()));
        }
        let (kind, behaviour) = read?;
        Some(Node::new(header, common?, kind, behaviour))
    }
}

struct Reader<'a, 'document> {
    loader: &'a mut Loader<'document>,
    pointer: &'a str,
    kind: Option<&'a str>,
    /// Taken by the type whose name is `kind`.
    fields: Option<Map<String, Value>>,
    read: Option<(&'static str, Box<dyn Behaviour>)>,
}

impl NodeTypeVisitor for Reader<'_, '_> {
    fn visit<T: NodeType>(&mut self, kind: &'static str) {
        if let Some(fields) = self.fields.take_if(|_| self.kind == Some(kind)) {
            let node = self.loader.part::<T>(self.pointer, fields, || schema::node_fields(kind));
            self.read = node.map(|node| (kind, Box::new(node) as _));
        }
    }
}
