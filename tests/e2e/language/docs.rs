//! The examples in the docs work, and the reference leaves nothing out.

use std::{fs, path::Path};

use baton_core::{
    check::check_sources,
    load::schema::{node_schema, node_types, schema},
    pipeline::{RESERVED_KEYS, Source},
};
use baton_expr::{Expression, Template};
use serde_json::{Map, Value, json};

const PIPELINES: &str = include_str!("../../../docs/pipelines.md");
const NODES: &str = include_str!("../../../docs/nodes.md");
const EXPRESSIONS: &str = include_str!("../../../docs/expressions.md");

#[test]
fn every_pipeline_in_the_docs_passes_the_check() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let mut checked = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md") && page.exists()) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
        let pipelines = blocks.filter(|block| block.lines().any(|line| line.starts_with("nodes:")));
        // A page's pipelines are checked together, so that one can be another's child.
        let source =
            |(number, text): (usize, &str)| Source { file: format!("example-{number}.yaml"), text: text.to_owned() };
        let report = check_sources((1..).zip(pipelines).map(source).collect(), None);
        assert!(!report.diagnostics.has_errors(), "in {}:\n{}", page.display(), report.diagnostics);
        checked += report.files;
    }
    assert!(checked > node_types().len());
}

#[test]
fn every_expression_and_template_in_the_reference_gives_what_it_says() {
    let state = json!({ "name": "Ada", "tags": ["new", "vip"], "order": { "id": 7 }, "items": [{ "price": 5 }, { "price": 1 }] });
    let state: Map<String, Value> = serde_json::from_value(state).unwrap();
    let tables = EXPRESSIONS.split("| Example | Gives |\n").skip(1);
    let rows: Vec<_> = tables.flat_map(|table| table.lines().skip(1).take_while(|row| !row.is_empty())).collect();
    assert!(rows.len() > 40);
    for row in rows {
        let cells: Vec<_> = row.trim_end_matches("` |").rsplitn(3, " | `").collect();
        let (source, expected) = (cells[1].trim_end_matches('`').replace("\\|", "|"), cells[0]);
        let given = if source.contains("{{") {
            Template::new(&source).render(&state).map(Value::from)
        } else {
            Expression::new(&source).evaluate(&state)
        };
        assert_eq!(given, Ok(serde_json::from_str(expected).unwrap()), "{source}");
    }
}

/// The names of a schema's fields, and of the fields of those.
#[test]
fn every_file_that_the_architecture_names_exists() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let path = regex::Regex::new(r"`((?:bot|engine|tests|docs)/[a-z0-9_/.]+)`").unwrap();
    let named: Vec<_> = path.captures_iter(&page).map(|found| found[1].to_owned()).collect();
    assert!(named.len() > 20, "{named:?}");
    named.iter().for_each(|path| assert!(root.join(path).exists(), "there is no {path}"));
}

fn fields(part: &Value) -> Vec<String> {
    let referred = part["$ref"].as_str().and_then(|pointer| schema().pointer(&pointer[1..]));
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| part[key].as_array()).flatten();
    let properties = part["properties"].as_object().into_iter().flatten();
    let inner = referred
        .into_iter()
        .chain(alternatives)
        .chain(part.get("items"))
        .chain(properties.clone().map(|(_, field)| field));
    properties.map(|(name, _)| name.clone()).chain(inner.flat_map(fields)).collect()
}

fn assert_named(page: &str, names: impl IntoIterator<Item = String>, subject: &str) {
    let is_named = |name: &String| page.contains(&format!("`{name}`")) || page.contains(&format!("`{name}:"));
    let missing: Vec<_> = names.into_iter().filter(|name| !is_named(name)).collect();
    assert!(missing.is_empty(), "the reference on {subject} does not name {missing:?}");
}

#[test]
fn the_reference_names_every_field() {
    let section = |title: &str| {
        NODES.split("\n## ").find(|section| section.starts_with(&format!("{title}\n"))).unwrap_or_default()
    };
    for kind in node_types() {
        assert!(section(kind).contains(&format!("type: {kind}")), "docs/nodes.md has no example of `{kind}`");
        let borrowed = match kind {
            "initial" => "script",
            "parallel" => "subprocess",
            _ => "Every node",
        };
        assert_named(
            &[section("Every node"), section(kind), section(borrowed)].concat(),
            fields(node_schema(kind).unwrap()),
            kind,
        );
    }
    let top = schema()["properties"].as_object().unwrap().keys().cloned();
    let parts = ["Input", "Trigger"].into_iter().flat_map(|name| fields(&schema()["$defs"][name]));
    assert_named(PIPELINES, top.chain(parts).chain(RESERVED_KEYS.iter().map(|key| (*key).to_owned())), "pipelines");
}
