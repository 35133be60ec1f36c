//! A pipeline as a Mermaid flowchart.

use baton_core::pipeline::{END, Pipeline};

use super::{caption, edges};

pub fn mermaid(pipeline: &Pipeline) -> String {
    // Numbered, because a node's name may be one of Mermaid's own words or signs.
    let id = |name: &str| pipeline.nodes.get_index_of(name).map_or(END.to_owned(), |index| format!("n{index}"));
    let edges = edges(pipeline);
    let mut lines = vec!["flowchart TD".to_owned()];
    for (name, node) in &pipeline.nodes {
        let (open, close) = match node.kind {
            "router" | "decision" | "loop" => ("{{", "}}"),
            "subprocess" | "parallel" => ("[[", "]]"),
            "hitl" | "ask" | "wait" => ("[/", "/]"),
            "terminal" => ("([", "])"),
            _ => ("(", ")"),
        };
        lines.push(format!("{}{open}\"{}<br>{}\"{close}", id(name), escape(name), node.kind));
    }
    lines.extend(edges.iter().any(|edge| edge.to == END).then(|| format!("{END}([{END}])")));
    lines.extend(pipeline.entry().map(|entry| format!("start((start)) --> {}", id(entry))));
    lines.extend(pipeline.header.finally.iter().map(|name| format!("finally((finally)) --> {}", id(name))));
    for edge in &edges {
        let label = edge.label.as_deref().map(caption).filter(|label| !label.is_empty());
        let label = label.map(|label| format!("|\"{}\"|", escape(&label))).unwrap_or_default();
        lines.push(format!(
            "{} {}{label} {}",
            id(&edge.from),
            if edge.is_refusal { "-.->" } else { "-->" },
            id(&edge.to)
        ));
    }
    lines.join("\n    ")
}

fn escape(text: &str) -> String {
    let code = |next: char| if "\"#&<>`|".contains(next) { format!("#{};", u32::from(next)) } else { next.to_string() };
    text.chars().map(code).collect()
}
