//! Which commands there are, and how a typed one is read: the same on Telegram and in the inbox's test chat.

use baton_text::shorten;
use indexmap::IndexMap;
use serde_json::Value;

use crate::{
    field::{Field, GuidedForm, Kind},
    phrases::Phrases,
    pipeline::{Catalog, Trigger},
    settings::Settings,
};

/// On both Discord and Telegram.
const LONGEST_NAME: usize = 32;

/// A command in a platform's menu.
#[derive(Clone, PartialEq)]
pub struct SlashCommand {
    pub name: String,
    pub description: String,
    pub fields: Vec<Field>,
    pub kind: CommandKind,
    /// It is about a message.
    pub needs_target: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CommandKind {
    Pipeline,
    Start,
    Help,
    Status,
    Cancel,
    New,
    Human,
    Close,
    Reply,
    Tasks,
    Login,
    Link,
    WhoAmI,
}

/// A message that is a command.
pub struct CommandLine<'a> {
    /// In lower case.
    pub name: String,
    /// Whom it is for, as in `/help@baton_bot`.
    pub bot: Option<&'a str>,
    pub rest: &'a str,
}

impl<'a> CommandLine<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let line = text.strip_prefix('/')?;
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (name, bot) = word.split_once('@').map_or((word, None), |(name, bot)| (name, Some(bot)));
        let is_name = (1..=LONGEST_NAME).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_name.then(|| Self { name: name.to_ascii_lowercase(), bot, rest: rest.trim() })
    }
}

impl SlashCommand {
    /// Pipelines' commands come first. `baton check` refuses a clash with one that they may not replace.
    pub fn all(settings: &Settings, catalog: &Catalog, language: Option<&str>) -> Vec<SlashCommand> {
        let phrases = settings.phrases.of(language);
        let code = Field {
            required: true,
            description: Some(phrases.link_code.clone()),
            ..Field::plain("code", Kind::String, Value::Null)
        };
        let text =
            Field { description: Some(phrases.reply_text.clone()), ..Field::plain("text", Kind::String, Value::Null) };
        let own = [
            ("help", &phrases.about_help, CommandKind::Help),
            ("start", &phrases.about_help, CommandKind::Start),
            ("status", &phrases.about_status, CommandKind::Status),
            ("cancel", &phrases.about_cancel, CommandKind::Cancel),
            ("new", &phrases.about_new, CommandKind::New),
            ("human", &phrases.about_human, CommandKind::Human),
            ("close", &phrases.about_close, CommandKind::Close),
            ("reply", &phrases.about_reply, CommandKind::Reply),
            ("tasks", &phrases.about_tasks, CommandKind::Tasks),
            ("login", &phrases.about_login, CommandKind::Login),
            ("link", &phrases.about_link, CommandKind::Link),
            ("whoami", &phrases.about_whoami, CommandKind::WhoAmI),
        ];
        let added = catalog.triggers().filter_map(|(bundle, trigger)| {
            let (command, pipeline) = (trigger.command()?, bundle.root());
            let needs_target = matches!(trigger, Trigger::MessageCommand(_));
            let description = command.description.as_ref().or(pipeline.header.description.as_ref());
            let (description, fields) = (description.cloned().unwrap_or_default(), pipeline.form_of(trigger));
            Some(SlashCommand {
                name: command.name.clone(),
                description,
                fields,
                kind: CommandKind::Pipeline,
                needs_target,
            })
        });
        let own_commands = own.iter().filter(|(_, _, kind)| match kind {
            CommandKind::Human => settings.support_role.is_some(),
            CommandKind::Close => catalog.has_tickets(),
            CommandKind::Reply => {
                settings.support_role.is_some() || catalog.bundles().any(|bundle| bundle.opens_tasks())
            }
            _ => true,
        });
        let own_commands = own_commands.map(|(name, description, kind)| SlashCommand {
            name: (*name).to_owned(),
            description: (*description).clone(),
            fields: match kind {
                CommandKind::Link => vec![code.clone()],
                CommandKind::Reply => vec![text.clone()],
                _ => Vec::new(),
            },
            kind: *kind,
            needs_target: false,
        });
        let mut commands = IndexMap::new();
        for mut slash_command in added.chain(own_commands) {
            slash_command.description = baton_text::one_line(&slash_command.description);
            if slash_command.description.is_empty() {
                slash_command.description.clone_from(&slash_command.name);
            }
            commands.entry(slash_command.name.clone()).or_insert(slash_command);
        }
        commands.into_values().collect()
    }
}

impl Phrases {
    /// The answer to a command that is not on offer.
    pub fn no_such_command(&self, name: &str) -> &str {
        if name == "human" { &self.no_support } else { &self.unknown_command }
    }
}

impl SlashCommand {
    /// What `/help` lists, a line for each.
    pub fn list(commands: &[Self]) -> String {
        let listed = commands.iter().filter(|slash_command| slash_command.kind != CommandKind::Start);
        listed
            .map(|slash_command| format!("\n/{} – {}", slash_command.name, shorten(&slash_command.description, 200)))
            .collect()
    }

    /// The options in what was typed after the command. A pipeline must still be given those that are missing or
    /// wrong, and with the form comes what is wrong with the first.
    pub fn read(&self, line: &str, phrases: &crate::Phrases) -> (GuidedForm, Option<String>) {
        let (mut form, mut faults) =
            (GuidedForm { fields: Vec::new(), answers: read_line(line, &self.fields) }, Vec::new());
        for field in self.fields.iter().filter(|_| self.kind == CommandKind::Pipeline) {
            let typed = form.answers.get(&field.name).map(|typed| field.understand(typed.clone(), phrases));
            match typed.map(|entry| field.accept(&entry)) {
                Some(Err(fault)) => faults.push(fault.say(phrases)),
                None if field.required && field.value.is_null() => {}
                _ => continue,
            }
            form.answers.shift_remove(&field.name);
            form.fields.push(field.clone());
        }
        (form, faults.into_iter().next())
    }
}

/// A word for each field in turn, or a phrase in quotes; the last field takes the rest of the line.
fn read_line(line: &str, fields: &[Field]) -> IndexMap<String, String> {
    let (mut rest, mut typed) = (line.trim(), IndexMap::new());
    for (index, field) in fields.iter().enumerate() {
        let quoted = rest.strip_prefix(['"', '“']).and_then(|inside| inside.split_once(['"', '”']));
        let (value, after) = match quoted {
            Some((value, after)) if index + 1 < fields.len() || after.is_empty() => (value, after),
            _ if index + 1 == fields.len() => (rest, ""),
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        typed.extend((!value.is_empty()).then(|| (field.name.clone(), value.to_owned())));
        rest = after.trim_start();
    }
    typed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_line_fills_the_fields_in_order() {
        let fields = ["first", "second"].map(|name| Field::plain(name, Kind::String, Value::Null));
        let read = |line| read_line(line, &fields).into_values().collect::<Vec<_>>();
        assert_eq!(read("300 it came  broken"), ["300", "it came  broken"]);
        assert_eq!(read("“Ana Lima” \"a\" and b"), ["Ana Lima", "\"a\" and b"]);
        assert_eq!(read("300"), ["300"]);
        assert!(read(" ").is_empty());
    }
}
