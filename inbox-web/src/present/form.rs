//! Forms.

use baton_engine::pipeline::{Field, Pipeline};
use serde_json::Map;

/// The form that starts a pipeline: its inputs, with their defaults.
pub fn input_fields(pipeline: &Pipeline) -> Vec<Field> {
    let defaults = pipeline.header.keys().filter_map(|(name, key)| Some((name.clone(), key.default.clone()?)));
    let defaults: Map<_, _> = defaults.collect();
    pipeline.header.inputs.iter().map(|(name, input)| Field::of(name, input, &defaults)).collect()
}
