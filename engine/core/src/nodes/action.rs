use std::{ops::RangeInclusive, sync::LazyLock, time::Duration};

use baton_expr::Template;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    call::{Answer, Failure, Services},
    chat::{Action, ActionKind, Chat, Platform},
    pipeline::{ActionUse, Behaviour, DurationTemplate, Fault, Next, NodeResult, Outliner, Visit, Wake},
};

/// In a raid, an action waits its turn behind a thousand others.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
/// Discord allows no more. Telegram takes half a minute to mean for ever.
const LENGTHS: RangeInclusive<Duration> = Duration::from_secs(60)..=Duration::from_secs(28 * 24 * 3600);
/// Discord's audit log takes 512.
const REASON_CHARACTERS: usize = 500;

/// Acts on a member, a message or a thread, on Discord or Telegram.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ActionNode {
    action: ActionKind,
    /// The member's id, for every action but `delete_message` and `close_thread`.
    user: Option<Template>,
    /// A Discord role's id, for `add_role` and `remove_role`.
    role: Option<Template>,
    /// How long a `timeout` lasts: from `1m` to `28d`.
    r#for: Option<DurationTemplate>,
    /// The message's id, for `delete_message`.
    message: Option<Template>,
    /// Default: where the run began. For a member on Discord, a chat means its server.
    chat: Option<Template>,
    /// Goes to Baton's audit log, and to Discord's.
    reason: Option<Template>,
}

impl Behaviour for ActionNode {
    fn outline(&self, outliner: &mut Outliner) {
        let (action, length) = (self.action, self.r#for.as_ref().map(|it| &it.0));
        outliner.calls_out();
        outliner.trigger(&[], "done");
        outliner.duration(&["for"], self.r#for.as_ref());
        for (name, template, is_needed) in [
            ("user", self.user.as_ref(), action.is_on_a_member()),
            ("role", self.role.as_ref(), matches!(action, ActionKind::AddRole | ActionKind::RemoveRole)),
            ("message", self.message.as_ref(), action == ActionKind::DeleteMessage),
            ("for", length, action == ActionKind::Timeout),
        ] {
            match (template.map(Template::as_literal), is_needed) {
                (None, true) => outliner.fault(&["action"], format!("`{action}` needs `{name}`")),
                (Some(_), false) => outliner.fault(&[name], format!("`{name}` does nothing with `{action}`")),
                (Some(Some(text)), true) if name != "for" && id_in(text).is_none() => {
                    outliner.fault(&[name], not_an_id(name, text).0)
                }
                _ => {}
            }
        }
        for (name, template) in [
            ("user", &self.user),
            ("role", &self.role),
            ("message", &self.message),
            ("chat", &self.chat),
            ("reason", &self.reason),
        ] {
            outliner.template(&[name], template);
        }
        let fixed_length = self
            .r#for
            .as_ref()
            .filter(|it| it.0.as_literal().is_some())
            .and_then(|it| it.resolve(&serde_json::Map::new()).ok());
        if let Some(Err(Fault(fault))) = fixed_length.map(seconds) {
            outliner.fault(&["for"], fault);
        }
        let chat = self.chat.as_ref().and_then(Template::as_literal).map(str::parse::<Chat>);
        if let Some(Err(fault)) = &chat {
            outliner.fault(&["chat"], fault);
        }
        let role = self.role.as_ref().and_then(|role| id_in(role.as_literal()?)).map(|(_, id)| id.to_owned());
        outliner.outline.action = Some(ActionUse { action, role, chat: chat.and_then(Result::ok) });
        let chosen = [("user", &self.user), ("role", &self.role), ("message", &self.message)].into_iter();
        outliner.outline.privileged =
            chosen.filter_map(|(name, it)| Some((Outliner::path(&[name]), it.clone()?))).collect();
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        if self.action == ActionKind::CloseThread && self.chat.is_none() && visit.close_ticket() {
            return Ok(Next::done());
        }
        let action = self.resolve(visit)?;
        visit.remember(&action)?;
        Ok(visit.call(json!(action), visit.timeout()?.unwrap_or(DEFAULT_TIMEOUT)))
    }

    async fn perform(arguments: Value, services: &dyn Services) -> Result<Value, Failure> {
        let action = serde_json::from_value(arguments).map_err(|error| Failure::permanent(error.to_string()))?;
        services.act(&action).await.map(|()| Value::Null)
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let mut detail = visit.note().clone();
        let reason = detail.as_object_mut().and_then(|it| it.remove("reason")).map(|it| baton_text::plain(&it));
        match wake {
            Wake::Answered(Answer::Node(_)) => visit.audit("acted", reason, detail),
            Wake::Failed(ref failure) => {
                visit.audit("action_failed", Some(failure.message.clone()), detail);
                return wake.unhandled(visit);
            }
            wake => return wake.unhandled(visit),
        }
        Ok(Next::done())
    }
}

impl ActionNode {
    fn resolve(&self, visit: &Visit) -> Result<Action, Fault> {
        let render = |template: &Option<Template>| template.as_ref().map(|it| visit.render(it)).transpose();
        let began_in = visit.reserved.began_by.as_ref().or(visit.context.speaker).map(|user| &user.chat);
        let chat = match (render(&self.chat)?, began_in) {
            (Some(id), Some(here)) if !id.contains(':') => format!("{}:{}", here.platform, id.trim()).parse()?,
            (Some(address), _) => address.parse()?,
            (None, Some(here)) => here.clone(),
            (None, None) => return Err(Fault("this run began in no chat, so the action needs `chat`".into())),
        };
        let is_test = |chat: &Chat| chat.platform == Platform::Web;
        let id = |name: &str, template| match render(template)? {
            None => Ok(String::new()),
            Some(text) => match id_in(&text).filter(|_| name == "role" || !text.trim().starts_with("<@&")) {
                Some((Some(platform), _)) if platform != chat.platform.as_str() && !is_test(&chat) => {
                    Err(Fault(format!("`{name}` is on {platform}, and the chat is on {}", chat.platform)))
                }
                Some((_, id)) => Ok(id.to_owned()),
                None if began_in.is_some_and(is_test) && !text.trim().is_empty() => Ok(text),
                None => Err(not_an_id(name, &text)),
            },
        };
        let reason = render(&self.reason)?.unwrap_or_default();
        Ok(Action {
            action: self.action,
            user: id("user", &self.user)?,
            role: id("role", &self.role)?,
            message: id("message", &self.message)?,
            seconds: self.r#for.as_ref().map_or(Ok(0), |length| seconds(length.resolve(visit)?))?,
            reason: baton_text::shorten(&baton_text::one_line(&reason), REASON_CHARACTERS),
            chat,
        })
    }
}

fn seconds(length: Duration) -> Result<u64, Fault> {
    LENGTHS
        .contains(&length)
        .then_some(length.as_secs())
        .ok_or_else(|| Fault("`for` must be from 1 minute to 28 days".into()))
}

fn not_an_id(name: &str, text: &str) -> Fault {
    Fault(format!("`{name}` must give a numeric id, not \"{}\"", baton_text::shorten(text, 60)))
}

/// Reads `2002`, `discord:2002`, `discord_role:2002`, `<@2002>`, and a mention as `input` has it. Only the end of that
/// counts, since anybody can put an id in their name.
fn id_in(text: &str) -> Option<(Option<&str>, &str)> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"^(?:([a-z]+)(?:_role)?:)?(ID)$|^()<@[!&]?(ID)>$|^@.* \(([a-z]+):(ID)\)$";
        Regex::new(&forms.replace("ID", "[1-9][0-9]{0,18}")).expect("a valid pattern")
    });
    let found = ID.captures(text.trim())?;
    let id = [2, 4, 6].into_iter().find(|group| found.get(*group).is_some())?;
    Some((found.get(id - 1).map(|it| it.as_str()).filter(|it| !it.is_empty()), found.get(id)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::id_in;

    #[test]
    fn an_id_is_read_as_people_and_platforms_write_it() {
        for text in ["2002", " 2002\n", "<@2002>", "<@!2002>", "<@&2002>"] {
            assert_eq!(id_in(text), Some((None, "2002")), "{text}");
        }
        for text in ["discord:2002", "discord_role:2002", "@Bo (discord:2002)", "@x (discord:7) (discord:2002)"] {
            assert_eq!(id_in(text), Some((Some("discord"), "2002")), "{text}");
        }
        for text in ["", "Bo", "@Bo", "0", "-5", "2002/../7", "2002 2003", "1e9", "٢٠٠٢"] {
            assert_eq!(id_in(text), None, "{text}");
        }
    }
}
