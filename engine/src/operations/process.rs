//! What a process that serves needs of the system.

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Room for every call and send that can be in flight, and some thousands of browsers. It also bounds the connections,
/// and so the memory, that a flood of requests can take.
const OPEN_FILES: u64 = 16_384;

/// The usual limit of 1,024 is lower than the number of calls that the engine makes at once.
pub fn raise_open_file_limit() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, OPEN_FILES.clamp(soft, hard), hard));
    if let Err(error) = raised {
        tracing::warn!(%error, "cannot raise the limit of open files to {OPEN_FILES}; see `ulimit -n`");
    }
}
