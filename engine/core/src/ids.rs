//! Identifiers. The engine makes new ones time-ordered, so that indexes grow at their right edge.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )*};
}

ids! {
    RunId,
    /// One user in one chat or thread, or the runs of one request that came from no chat.
    ConversationId,
    TaskId,
    CallId,
    EventId,
    PersonId,
}

/// The same parts give the same id in every process and every release.
pub fn derive(parts: &[&str]) -> Uuid {
    parts.iter().fold(Uuid::NAMESPACE_OID, |id, part| Uuid::new_v5(&id, part.as_bytes()))
}
