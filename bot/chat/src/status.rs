//! Where a platform's connection stands in this process.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum AdapterState {
    Connecting,
    Connected,
    /// Another process holds the platform.
    Standby,
    /// It needs a person, and says what to change. The rest of Baton carries on.
    Failed(String),
}

impl AdapterState {
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Connected | Self::Standby)
    }
}

impl fmt::Display for AdapterState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connecting => formatter.write_str("connecting"),
            Self::Connected => formatter.write_str("connected"),
            Self::Standby => formatter.write_str("standby"),
            Self::Failed(why) => write!(formatter, "failed: {why}"),
        }
    }
}
