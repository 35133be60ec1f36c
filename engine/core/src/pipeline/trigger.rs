//! What starts a run.

use baton_expr::{Expression, Template};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::FixedDuration;
use crate::chat::{Chat, Platform};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Trigger {
    Message(MessageTrigger),
    Command(CommandTrigger),
    Event(EventTrigger),
    Schedule(ScheduleTrigger),
    Webhook(WebhookTrigger),
}

impl Trigger {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Message(_) => "message",
            Self::Command(_) => "command",
            Self::Event(_) => "event",
            Self::Schedule(_) => "schedule",
            Self::Webhook(_) => "webhook",
        }
    }

    /// While a run with the same key is active, no other starts.
    pub fn key(&self) -> Option<&Template> {
        match self {
            Self::Message(MessageTrigger { key, .. })
            | Self::Command(CommandTrigger { key, .. })
            | Self::Event(EventTrigger { key, .. })
            | Self::Schedule(ScheduleTrigger { key, .. })
            | Self::Webhook(WebhookTrigger { key, .. }) => key.as_ref(),
        }
    }

    /// The roles that may use it; none means anybody.
    pub fn allow(&self) -> &[String] {
        match self {
            Self::Message(MessageTrigger { allow, .. }) | Self::Command(CommandTrigger { allow, .. }) => allow,
            _ => &[],
        }
    }
}

/// A direct message, a mention or a reply to the bot; every message in the listed `chats`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MessageTrigger {
    /// Only these platforms.
    pub platforms: Vec<Platform>,
    /// Only these chats, such as `discord:4004`, where it hears every message.
    #[schemars(with = "Vec<String>")]
    pub chats: Vec<Chat>,
    /// A condition over `input` and `context_info`.
    pub when: Option<Expression>,
    /// Waits until the user has been quiet for this long, and takes their messages together.
    pub debounce: Option<FixedDuration>,
    /// Only people with one of these roles.
    pub allow: Vec<String>,
    /// While a run of this pipeline with this key is active, no other starts.
    pub key: Option<Template>,
}

/// A slash command on both platforms.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandTrigger {
    pub name: String,
    pub description: Option<String>,
    /// Names from `inputs`: the command's options.
    #[serde(default)]
    pub form: Vec<String>,
    /// Only people with one of these roles.
    #[serde(default)]
    pub allow: Vec<String>,
    /// While a run of this pipeline with this key is active, no other starts.
    pub key: Option<Template>,
}

/// An event. Its payload fills `inputs`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventTrigger {
    pub name: String,
    /// While a run of this pipeline with this key is active, no other starts.
    pub key: Option<Template>,
}

/// Each slot of a cron schedule, once.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleTrigger {
    /// Five fields, such as `0 9 * * MON`; or six, with seconds first.
    #[schemars(with = "String")]
    pub cron: Cron,
    /// A name such as `Europe/Berlin`. Default: UTC.
    #[serde(default)]
    #[schemars(with = "String")]
    pub timezone: Timezone,
    /// While a run of this pipeline with this key is active, no other starts.
    pub key: Option<Template>,
}

impl ScheduleTrigger {
    /// The first slot after `time`.
    pub fn next_slot(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let slot = self.cron.0.find_next_occurrence(&time.with_timezone(&self.timezone.0), false);
        slot.ok().map(|slot| slot.to_utc())
    }

    /// Tells this schedule from the pipeline's others.
    pub fn identity(&self) -> String {
        format!("{} {}", self.cron.0, self.timezone.0)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Cron(Box<croner::Cron>);

impl TryFrom<String> for Cron {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let cron =
            text.parse().map_err(|error| format!("`{text}` is not a cron schedule such as `0 9 * * MON`: {error}"));
        cron.map(|cron| Self(Box::new(cron)))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Timezone(chrono_tz::Tz);

impl TryFrom<String> for Timezone {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("`{text}` is not a time zone; write a name like `Europe/Berlin`"))
    }
}

/// A signed `POST /hooks/NAME`. It is also the event NAME.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookTrigger {
    pub name: String,
    /// The name, under `secrets` in the configuration, of the key that signs it.
    pub secret: String,
    /// `false` starts no run: the webhook only wakes waits.
    pub start: Option<bool>,
    /// While a run of this pipeline with this key is active, no other starts.
    pub key: Option<Template>,
}
