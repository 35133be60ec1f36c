//! Baton's web inbox and HTTP API: thin handlers over the engine's public calls.

mod settings;

pub use settings::WebSettings;
