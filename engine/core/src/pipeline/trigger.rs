//! What starts a run.

use std::{borrow::Cow, time::Duration};

use baton_expr::{Expression, Template};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::FixedDuration;
use crate::{
    chat::{Chat, Place, Platform},
    ids,
    timezone::Timezone,
};

const CLOSE_AFTER: Duration = Duration::from_secs(3 * 24 * 3600);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Trigger {
    Message(MessageTrigger),
    Command(CommandTrigger),
    Button(ButtonTrigger),
    /// Discord's menu on a message; on Telegram, the command sent as a reply.
    MessageCommand(CommandTrigger),
    /// Somebody joins a listed group, or the server of a listed channel.
    MemberJoined(JoinTrigger),
    /// Somebody asks to join a listed Telegram group.
    JoinRequest(JoinTrigger),
    Event(EventTrigger),
    Schedule(ScheduleTrigger),
    Webhook(WebhookTrigger),
}

impl Trigger {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Message(_) => "message",
            Self::Command(_) => "command",
            Self::Button(_) => "button",
            Self::MessageCommand(_) => "message_command",
            Self::MemberJoined(_) => "member_joined",
            Self::JoinRequest(_) => "join_request",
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
            | Self::Button(ButtonTrigger { key, .. })
            | Self::MessageCommand(CommandTrigger { key, .. })
            | Self::MemberJoined(JoinTrigger { key, .. })
            | Self::JoinRequest(JoinTrigger { key, .. })
            | Self::Event(EventTrigger { key, .. })
            | Self::Schedule(ScheduleTrigger { key, .. })
            | Self::Webhook(WebhookTrigger { key, .. }) => key.as_ref(),
        }
    }

    /// The roles that may use it; none means anybody.
    pub fn allow(&self) -> &[String] {
        match self {
            Self::Message(MessageTrigger { allow, .. })
            | Self::Command(CommandTrigger { allow, .. })
            | Self::MessageCommand(CommandTrigger { allow, .. })
            | Self::Button(ButtonTrigger { allow, .. }) => allow,
            _ => &[],
        }
    }

    pub fn allows(&self, user: &crate::people::Principal) -> bool {
        self.allow().is_empty() || user.holds_any(self.allow())
    }

    /// The inputs that its user fills in.
    pub fn form(&self) -> &[String] {
        match self {
            Self::Command(CommandTrigger { form, .. })
            | Self::MessageCommand(CommandTrigger { form, .. })
            | Self::Button(ButtonTrigger { form, .. }) => form,
            _ => &[],
        }
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Message(message) => message.place(),
            Self::Command(command) | Self::MessageCommand(command) => command.place.unwrap_or(Place::Private),
            Self::MemberJoined(join) => join.place.unwrap_or(Place::Here),
            Self::JoinRequest(join) => join.place.unwrap_or(Place::Private),
            Self::Button(button) => button.place.unwrap_or(Place::Thread),
            _ => Place::Here,
        }
    }

    /// If it opens a ticket, after how much silence that closes.
    pub fn ticket_life(&self) -> Option<Duration> {
        let close_after = match self {
            Self::Button(button) => button.close_after,
            other => other.command().map(|it| it.close_after).or(other.join().map(|it| it.close_after))?,
        };
        (self.place() == Place::Thread).then(|| close_after.map_or(CLOSE_AFTER, |after| after.0))
    }

    pub fn chats(&self) -> &[Chat] {
        match self {
            Self::Message(MessageTrigger { chats, .. }) | Self::Button(ButtonTrigger { chats, .. }) => chats,
            other => other.join().map_or(&[], |join| &join.chats),
        }
    }

    pub fn command(&self) -> Option<&CommandTrigger> {
        if let Self::Command(command) | Self::MessageCommand(command) = self { Some(command) } else { None }
    }

    pub fn join(&self) -> Option<&JoinTrigger> {
        if let Self::MemberJoined(join) | Self::JoinRequest(join) = self { Some(join) } else { None }
    }

    /// The name by which chat starts it, if chat does. Only a command's can be typed.
    pub fn id(&self, pipeline: &str) -> Option<Cow<'_, str>> {
        match self {
            Self::Button(button) => Some(ButtonTrigger::id(button.number(pipeline)).into()),
            Self::MemberJoined(join) | Self::JoinRequest(join) => {
                Some(format!("{} {pipeline} {}", self.kind(), join.chats.first()?).into())
            }
            other => other.command().map(|command| Cow::from(&command.name)),
        }
    }

    /// What its user sees: `/refund`, or a button's label.
    pub fn title(&self) -> String {
        match self {
            Self::Command(command) | Self::MessageCommand(command) => format!("/{}", command.name),
            Self::Button(button) => button.label.clone(),
            other => other.kind().to_owned(),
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
    /// Where the run talks. Default: `here`.
    pub place: Option<Place>,
    /// Only people with one of these roles.
    pub allow: Vec<String>,
    /// While a run of this pipeline with this key is active, no other starts.
    pub key: Option<Template>,
}

impl MessageTrigger {
    pub fn place(&self) -> Place {
        self.place.unwrap_or(Place::Here)
    }
}

/// A button on the panel, which is one message in each of the listed `chats`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ButtonTrigger {
    pub label: String,
    /// Where the panel is posted, such as `discord:4005`.
    #[schemars(with = "Vec<String>")]
    pub chats: Vec<Chat>,
    /// Markdown, shown on the panel.
    pub text: Option<String>,
    /// Names from `inputs`, asked for before the run starts.
    #[serde(default)]
    pub form: Vec<String>,
    /// Where the run talks. Default: `thread`, which is a ticket.
    pub place: Option<Place>,
    /// A ticket closes after this much silence that is not staff's. Default: `3d`.
    pub close_after: Option<FixedDuration>,
    /// Only people with one of these roles.
    #[serde(default)]
    pub allow: Vec<String>,
    /// While a run of this pipeline with this key is active, no other starts.
    pub key: Option<Template>,
}

impl ButtonTrigger {
    /// Short enough for a button's data.
    pub fn number(&self, pipeline: &str) -> u64 {
        ids::derive(&[pipeline, &self.label]).as_u64_pair().1
    }

    /// It stands where a command has its name, and no command can have it.
    pub fn id(number: u64) -> String {
        format!("button-{number}")
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JoinTrigger {
    /// Such as `telegram:-1007007`. A Discord channel stands for its server, and is where the run talks.
    #[schemars(with = "Vec<String>")]
    pub chats: Vec<Chat>,
    /// Where the run talks. Default: `here` for `member_joined`, and `private` for `join_request`.
    pub place: Option<Place>,
    /// With `place: thread`, the ticket closes after this much silence that is not staff's. Default: `3d`.
    pub close_after: Option<FixedDuration>,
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
    /// Where the run talks. Default: `private`.
    pub place: Option<Place>,
    /// With `place: thread`, the ticket closes after this much silence that is not staff's. Default: `3d`.
    pub close_after: Option<FixedDuration>,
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
