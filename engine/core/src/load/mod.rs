//! From a file to a pipeline, and the JSON Schema of that file.

mod advice;
mod draft;
mod files;
mod loader;
pub mod schema;

pub use self::{
    draft::Draft,
    files::{is_pipeline_file, read_sources},
    loader::UNCONVERTED,
};
