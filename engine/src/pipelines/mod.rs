//! Serving pipelines, and saving one from the editor.

mod saving;
mod serving;

pub use self::saving::PipelineFolder;
