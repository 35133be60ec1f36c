//! Where a run stands.

use crate::named_enum;

named_enum! {
    pub enum RunStatus {
        Running = "running",
        Waiting = "waiting",
        Completed = "completed",
        Rejected = "rejected",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

/// In the error of a run that its pipeline, or its child's, ends as failed. Stored runs have it, so it is fixed.
pub(crate) const ENDS_AS_FAILED: &str = "the pipeline ends as failed at";

impl RunStatus {
    /// A run that its pipeline ends as failed would only end so again.
    pub fn is_retryable(self, error: Option<&str>) -> bool {
        self == Self::Failed && !error.is_some_and(|error| error.contains(ENDS_AS_FAILED))
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

/// The refusals that a person, a model or a check can give. The others come only from the runtime.
pub fn is_rejection(trigger: &str) -> bool {
    matches!(trigger, "reject" | "fail")
}
