//! Where a run stands.

use crate::names::named_enum;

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

impl RunStatus {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}
