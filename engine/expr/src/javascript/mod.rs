//! The JavaScript of `code` nodes: what can be told from its source, and the processes that run it.
//!
//! QuickJS's built-ins ignore interrupts, so only killing a process is sure to stop a script. Each job gets a fresh
//! runtime in a pooled child process, which has no environment and is given nothing but the state.

mod convert;
mod sandbox;
mod script;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::{sandbox::Sandbox, script::Script};

/// A function body, and the state that it sees as `bb`.
#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct Job {
    pub code: String,
    pub bb: Map<String, Value>,
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
pub struct Finished {
    /// The keys that changed. A deleted one is null.
    pub writes: Map<String, Value>,
    pub trigger: Option<String>,
    pub reasoning: Option<String>,
    pub logs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// It threw, ran out of memory, or left a value that state cannot hold.
    #[error("{0}")]
    Script(String),
    #[error("The code ran out of time.")]
    TimedOut,
    /// No fault of the script's, so worth retrying.
    #[error("The JavaScript worker failed: {0}")]
    Worker(String),
}
