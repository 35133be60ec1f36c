//! What authors do with pipelines' files: edit them, draw them, and import them from other programs.

pub mod editing;
pub mod graph;
pub mod import;
