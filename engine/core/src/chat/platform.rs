//! The table of chat platforms: all that the core knows of any one of them.

use std::num::NonZeroU64;

use crate::{Refusal, limits, named_enum};

macro_rules! platforms {
    ($($(#[$meta:meta])* $variant:ident = $name:literal, $rules:expr;)*) => {
        named_enum! {
            pub enum Platform {
                $($(#[$meta])* $variant = $name,)*
            }
        }

        named_enum! {
            /// Where somebody acted.
            pub enum Surface {
                $($variant = $name,)*
                Api = "api",
                CommandLine = "command_line",
            }
        }

        impl From<Platform> for Surface {
            fn from(platform: Platform) -> Self {
                match platform {
                    $(Platform::$variant => Self::$variant,)*
                }
            }
        }

        impl Platform {
            /// As people write it.
            pub fn title(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($variant),)*
                }
            }

            pub(crate) fn rules(self) -> Rules {
                match self {
                    $(Self::$variant => $rules,)*
                }
            }
        }
    };
}

platforms! {
    Discord = "discord", Rules {
        is_id: parses::<NonZeroU64>,
        has_roles: true,
        threads_are_chats: true,
        links: Some("https://discord.com/channels"),
        file_bytes: 10 << 20,
        ..PLAIN
    };
    Telegram = "telegram", Rules {
        is_id: parses::<i64>,
        link_for_messages: |id| Some(format!("https://t.me/c/{}", id.strip_prefix("-100").filter(|rest| rest.len() >= 10)?)),
        file_bytes: 50_000_000,
        ..PLAIN
    };
    /// The inbox's "Try it" chat, `baton run` and `baton test`. Nothing is delivered: they read the transcript.
    Web = "web", PLAIN;
}

pub(crate) struct Rules {
    pub is_id: fn(&str) -> bool,
    /// It has roles of its own, which a role's `members` can name as `NAME_role:ID`.
    pub has_roles: bool,
    /// A thread has an id of its own, by which people name it without its channel.
    pub threads_are_chats: bool,
    /// How a link to a chat of a server begins.
    pub links: Option<&'static str>,
    /// Or how a link to a message begins, given only its chat's id.
    pub link_for_messages: fn(&str) -> Option<String>,
    pub file_bytes: u64,
}

const PLAIN: Rules = Rules {
    is_id: |id| !id.is_empty(),
    has_roles: false,
    threads_are_chats: false,
    links: None,
    link_for_messages: |_| None,
    file_bytes: u64::MAX,
};

fn parses<T: std::str::FromStr>(id: &str) -> bool {
    id.parse::<T>().is_ok()
}

impl Platform {
    /// The largest file that a bot may send.
    pub fn file_bytes(self) -> u64 {
        self.rules().file_bytes
    }

    pub fn check_file(self, name: &str, bytes: u64) -> Result<(), Refusal> {
        let (title, most) = (self.title(), self.file_bytes().min(limits::FILE_BYTES as u64));
        let refusal =
            || format!("{name} is too large: a file for {title} can have {} MiB. Nothing was sent.", most >> 20);
        if bytes <= most { Ok(()) } else { Err(Refusal::Invalid(refusal())) }
    }

    /// Those that a bot connects to.
    pub fn external() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|platform| *platform != Self::Web)
    }

    /// For an error: "`discord:ID` or `telegram:ID`", and `with_roles` the forms of their roles too.
    pub fn address_forms(with_roles: bool) -> String {
        let roles =
            Self::external().filter(|it| with_roles && it.rules().has_roles).map(|it| format!("`{it}_role:ID`"));
        let mut forms: Vec<_> = Self::external().map(|it| format!("`{it}:ID`")).chain(roles).collect();
        let last = forms.pop().unwrap_or_default();
        format!("{} or {last}", forms.join(", "))
    }
}

impl Surface {
    /// The chat platform that it is, if it is one.
    pub fn platform(self) -> Option<Platform> {
        Platform::external().find(|platform| Self::from(*platform) == self)
    }
}
