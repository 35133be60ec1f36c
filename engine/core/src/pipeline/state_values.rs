//! What may enter a run's state: values of the declared type, within the limits of size and depth.

use serde_json::Value;

use super::{Header, is_reserved};
use crate::{field::Kind, limits};

/// The one gate into a run's state: `value`, if `key` may hold it.
pub(crate) fn admit(pipeline: &Header, key: &str, mut value: Value) -> Result<Value, String> {
    if is_reserved(key) {
        return Err(format!("`{key}` belongs to the runtime and cannot be written"));
    }
    fit_to_store(&mut value).map_err(|reason| format!("`{key}` {reason}"))?;
    let kind = match key {
        "input" => Some(Kind::String),
        "messages" => Some(Kind::List),
        _ => pipeline.key(key).map(|key| key.kind),
    };
    match kind {
        Some(kind) => kind.admit(value).map_err(|reason| format!("`{key}` {reason}")),
        None => Ok(value),
    }
}

/// Replaces NUL, and refuses a value that is too deep or too large to store and read back.
pub(crate) fn fit_to_store(value: &mut Value) -> Result<(), String> {
    match limits::weigh(value, limits::VALUE_DEPTH) {
        None => Err(format!("is nested more than {} levels deep", limits::VALUE_DEPTH)),
        Some(bytes) if bytes > limits::STATE_BYTES => Err(format!("is larger than {} MiB", limits::STATE_BYTES >> 20)),
        Some(_) => {
            baton_text::clean_value(value);
            Ok(())
        }
    }
}
