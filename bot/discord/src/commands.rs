//! Slash commands with typed options.

use baton_chat::inbound::Arguments;
use baton_core::{
    field::{Entry, Field, Kind},
    slash_commands::{CommandKind, SlashCommand},
};
use baton_text::{plain, shorten};
use serenity::all::{
    CommandData, CommandDataOptionValue, CommandOptionType, CommandType, CreateCommand, CreateCommandOption,
};

const DESCRIPTION_CHARACTERS: usize = 100;
const MOST_OPTIONS: usize = 25;
const MOST_ON_MESSAGES: usize = 15;
const MOST_CHOICES: usize = 25;

pub fn describe_all(commands: &[SlashCommand]) -> Vec<CreateCommand> {
    let (on_messages, typed): (Vec<_>, Vec<_>) = commands.iter().partition(|command| command.needs_target);
    if on_messages.len() > MOST_ON_MESSAGES {
        tracing::warn!("Discord's menu on a message holds {MOST_ON_MESSAGES} commands, so the rest are left out");
    }
    let on_messages = on_messages
        .into_iter()
        .take(MOST_ON_MESSAGES)
        .map(|it| CreateCommand::new(&it.name).kind(CommandType::Message));
    typed.into_iter().map(describe).chain(on_messages).collect()
}

fn describe(slash_command: &SlashCommand) -> CreateCommand {
    let mut options: Vec<_> = slash_command.fields.iter().take(MOST_OPTIONS).enumerate().collect();
    options.sort_by_key(|(_, field)| !is_required(field));
    let options = options.into_iter().map(|(index, field)| option(option_name(&slash_command.fields, index), field));
    let file = CreateCommandOption::new(CommandOptionType::Attachment, "file", "📎");
    let options = options.chain((slash_command.kind == CommandKind::Reply).then_some(file)).collect();
    CreateCommand::new(&slash_command.name)
        .description(shorten(&slash_command.description, DESCRIPTION_CHARACTERS))
        .set_options(options)
}

pub fn arguments(command: &CommandData, fields: &[Field]) -> Arguments {
    let entries = command.options.iter().filter_map(|option| {
        let entry = match &option.value {
            CommandDataOptionValue::String(text) => Entry::Text(text.clone()),
            CommandDataOptionValue::Boolean(value) => Entry::Value((*value).into()),
            CommandDataOptionValue::Integer(value) => Entry::Value((*value).into()),
            CommandDataOptionValue::Number(value) => Entry::Value((*value).into()),
            _ => return None,
        };
        let field = (0..fields.len()).find(|index| option_name(fields, *index) == option.name);
        Some((field.map_or(&option.name, |index| &fields[index].name).clone(), entry))
    });
    Arguments::Named(entries.collect())
}

fn is_required(field: &Field) -> bool {
    field.required && field.value.is_null()
}

/// Discord takes only short, lower-case names, so two fields could get the same one.
fn option_name(fields: &[Field], index: usize) -> String {
    let tidy = |field: &Field| -> String {
        field.name.to_lowercase().chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).take(29).collect()
    };
    let name = tidy(&fields[index]);
    if fields[..index].iter().any(|other| tidy(other) == name) { format!("{name}-{index}") } else { name }
}

fn option(name: String, field: &Field) -> CreateCommandOption {
    let choices: Vec<_> = field.options.iter().flatten().map(plain).collect();
    let fits = |choice: &String| (1..=DESCRIPTION_CHARACTERS).contains(&choice.chars().count());
    let has_choices =
        field.kind != Kind::List && (1..=MOST_CHOICES).contains(&choices.len()) && choices.iter().all(fits);
    let kind = match field.kind {
        _ if has_choices => CommandOptionType::String,
        Kind::Number => CommandOptionType::Number,
        Kind::Integer => CommandOptionType::Integer,
        Kind::Boolean => CommandOptionType::Boolean,
        _ => CommandOptionType::String,
    };
    let description = [field.description.as_ref(), Some(&field.label), Some(&name)]
        .into_iter()
        .flatten()
        .find(|it| !it.trim().is_empty());
    let description = shorten(description.map_or("", |text| text), DESCRIPTION_CHARACTERS);
    let option = CreateCommandOption::new(kind, name, description).required(is_required(field));
    choices.iter().filter(|_| has_choices).fold(option, |option, choice| option.add_string_choice(choice, choice))
}
