//! What an operator needs of the engine: health and metrics, retention, and erasing a person.

mod metrics;
