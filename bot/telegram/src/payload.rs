//! A post as Telegram takes it.

use baton_chat::platform::{Button, Look, Post};
use teloxide::types::{InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions};

/// What a row of buttons can show on a phone.
const ROW_CHARACTERS: usize = 32;

pub fn keyboard(post: &Post) -> Option<InlineKeyboardMarkup> {
    let button = |button: &Button| match button {
        Button::Press { label, data, .. } => InlineKeyboardButton::callback(label, data),
        Button::Link { label, url } => InlineKeyboardButton::url(label, url.clone()),
    };
    let mut rows = Vec::new();
    for group in &post.buttons {
        let buttons: Vec<_> = group.iter().map(button).collect();
        let widest = buttons.iter().map(|button| button.text.chars().count()).max().unwrap_or(0);
        rows.extend(buttons.chunks((ROW_CHARACTERS / widest.max(1)).clamp(1, 3)).map(<[_]>::to_vec));
    }
    (!rows.is_empty()).then(|| InlineKeyboardMarkup::new(rows))
}

pub fn previews(post: &Post) -> Option<LinkPreviewOptions> {
    (post.look != Look::Reply).then_some(LinkPreviewOptions {
        is_disabled: true,
        url: None,
        prefer_small_media: false,
        prefer_large_media: false,
        show_above_text: false,
    })
}

/// With the full-width at sign, which mentions nobody.
pub fn plain(post: &Post) -> String {
    post.body.as_str().replace('@', "＠")
}

pub fn without_links(post: &Post) -> Post {
    let mut post = post.clone();
    post.buttons.iter_mut().for_each(|group| group.retain(|button| matches!(button, Button::Press { .. })));
    post
}
