//! A pipeline as a picture: laid out as plain data, drawn as SVG or Mermaid, and the table of its state.

mod coordinates;
mod detour;
mod geometry;
mod layers;
mod layout;
mod mermaid;
mod positions;
mod progress;
mod state;
mod svg;
#[cfg(test)]
mod tests;

use baton_core::pipeline::{END, Path, Pipeline};
use serde::Serialize;

pub use self::{
    layout::{Layout, Role, Shape, Wire, label_width},
    mermaid::mermaid,
    progress::Progress,
    state::{KeyRow, Origin, state_table},
    svg::svg,
};

/// A way from one node to another, or to `END`.
#[derive(Clone, Debug, Serialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
    pub label: Option<String>,
    /// The field of `from` that names `to`.
    pub field: Path,
    /// It is taken on a rejection, a failure or a timeout.
    pub is_refusal: bool,
}

/// Every edge whose target exists, in the order of the file.
pub fn edges(pipeline: &Pipeline) -> Vec<Edge> {
    let edges = pipeline.nodes.values().flat_map(|node| {
        node.outline.targets.iter().map(|(field, to, label)| Edge {
            from: node.header.name.clone(),
            to: to.clone(),
            label: label.clone(),
            field: field.clone(),
            is_refusal: matches!(&field[..], [map, trigger] if map == "transitions" && node.header.is_refusal(trigger)),
        })
    });
    edges.filter(|edge| edge.to == END || pipeline.nodes.contains_key(&edge.to)).collect()
}

/// Text on one line, short enough to draw.
pub fn caption(text: &str) -> String {
    const MAX_CHARACTERS: usize = 40;
    let words = text.split(|next: char| next.is_whitespace() || next.is_control()).filter(|word| !word.is_empty());
    baton_text::shorten(&words.collect::<Vec<_>>().join(" "), MAX_CHARACTERS)
}
