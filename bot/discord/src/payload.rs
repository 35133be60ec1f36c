//! A post as Discord takes it.

use baton_chat::platform::{Button, Look, Post, Tone};
use baton_core::{chat::Platform, people::Member};
use baton_text::shorten;
use serenity::all::{
    ButtonStyle, ChannelId, Colour, CreateActionRow, CreateAllowedMentions, CreateButton, CreateEmbed,
    CreateInteractionResponseFollowup, CreateMessage, EditMessage, Mention, MessageFlags, MessageId, MessageReference,
    Nonce, RoleId, UserId,
};

use crate::markup::DiscordMarkup;

const ROWS: usize = 5;
const BUTTONS_IN_A_ROW: usize = 5;
const LABEL_CHARACTERS: usize = 80;
/// More would not fit beside a notice.
const PINGS: usize = 10;

pub fn message(channel: ChannelId, post: &Post, nonce: &str) -> CreateMessage {
    let pings = pings(post);
    let users = pings.iter().filter_map(|ping| if let Mention::User(id) = ping { Some(*id) } else { None });
    let roles = pings.iter().filter_map(|ping| if let Mention::Role(id) = ping { Some(*id) } else { None });
    let mut message = CreateMessage::new()
        .content(content(post))
        .embeds(embeds(post))
        .components(components(post))
        .allowed_mentions(no_pings().users(users).roles(roles))
        .nonce(Nonce::String(nonce.to_owned()))
        .enforce_nonce(true);
    let mut flags = MessageFlags::empty();
    flags.set(MessageFlags::SUPPRESS_EMBEDS, post.look == Look::Notice);
    flags.set(MessageFlags::SUPPRESS_NOTIFICATIONS, post.is_silent);
    if !flags.is_empty() {
        message = message.flags(flags);
    }
    match post.reply_to.as_ref().and_then(|id| id.parse::<MessageId>().ok()) {
        Some(id) => message.reference_message(MessageReference::from((channel, id)).fail_if_not_exists(false)),
        None => message,
    }
}

/// For its user's eyes only, where what they typed would be for everybody's.
pub fn follow_up(post: &Post) -> CreateInteractionResponseFollowup {
    let mut rows = components(post);
    rows.extend(post.answer_button.iter().map(|answer| CreateActionRow::Buttons(vec![button(answer)])));
    CreateInteractionResponseFollowup::new()
        .content(content(post))
        .components(rows)
        .allowed_mentions(no_pings())
        .ephemeral(true)
}

pub fn edit(post: &Post) -> EditMessage {
    EditMessage::new()
        .content(content(post))
        .embeds(embeds(post))
        .components(components(post))
        .allowed_mentions(no_pings())
}

/// Every request must say so, since Discord's default is to ping.
pub fn no_pings() -> CreateAllowedMentions {
    CreateAllowedMentions::new().replied_user(false)
}

fn pings(post: &Post) -> Vec<Mention> {
    let pings = post.pings.iter().filter_map(|member| match member {
        Member::PlatformRole(_, id) => id.parse::<RoleId>().ok().map(Mention::Role),
        Member::Account(account) if account.platform == Platform::Discord => {
            account.id.parse::<UserId>().ok().map(Mention::User)
        }
        Member::Account(_) => None,
    });
    pings.take(PINGS).collect()
}

fn content(post: &Post) -> String {
    let pings: Vec<_> = pings(post).iter().map(Mention::to_string).collect();
    match post.look {
        Look::Card(_) => pings.join(" "),
        _ if pings.is_empty() => post.body.write(&DiscordMarkup::MESSAGE),
        _ => format!("{} {}", pings.join(" "), post.body.write(&DiscordMarkup::MESSAGE)),
    }
}

fn embeds(post: &Post) -> Vec<CreateEmbed> {
    let Look::Card(tone) = post.look else { return Vec::new() };
    let colour = match tone {
        Tone::Open => Colour::GOLD,
        Tone::Good => Colour::DARK_GREEN,
        Tone::Bad => Colour::RED,
        Tone::Neutral => Colour::LIGHT_GREY,
    };
    vec![CreateEmbed::new().description(post.body.write(&DiscordMarkup::CARD)).colour(colour)]
}

fn components(post: &Post) -> Vec<CreateActionRow> {
    let rows = post.buttons.iter().flat_map(|group| group.chunks(BUTTONS_IN_A_ROW)).take(ROWS);
    rows.map(|row| CreateActionRow::Buttons(row.iter().map(button).collect())).collect()
}

fn button(button: &Button) -> CreateButton {
    match button {
        Button::Link { label, url } => CreateButton::new_link(url.as_str()).label(shorten(label, LABEL_CHARACTERS)),
        Button::Press { label, data, tone } => {
            CreateButton::new(data).label(shorten(label, LABEL_CHARACTERS)).style(match tone {
                Tone::Open => ButtonStyle::Primary,
                Tone::Good => ButtonStyle::Success,
                Tone::Bad => ButtonStyle::Danger,
                Tone::Neutral => ButtonStyle::Secondary,
            })
        }
    }
}
