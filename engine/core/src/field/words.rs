//! Options, and yes and no, as people type them.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

const YES: &str = "yes y yeah yep true on 1 👍 ja oui sí si sì sim да 是 はい نعم";
const NO: &str = "no n nope false off 0 👎 nein nee non não nao нет 否 いいえ لا";

/// Marks of direction and of an emoji's style, and spaces without width, which keyboards and pasting bring along.
pub(super) fn is_invisible(character: char) -> bool {
    matches!(character, '\u{61C}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FE0F}' | '\u{FEFF}')
}

/// A text without what does not change it as an answer. A question mark stays: "Approve?" is not a choice.
fn folded(text: &str) -> String {
    let text = text.nfkc().filter(|next| !is_invisible(*next)).collect::<String>().to_lowercase().replace('’', "'");
    let text = baton_text::one_line(&text);
    let quotes = ['"', '“', '”', '„', '«', '»'];
    text.trim_matches(quotes)
        .trim_start_matches('¡')
        .trim_end_matches(['.', '!', ',', ';', '。', ' '])
        .trim_matches(quotes)
        .to_owned()
}

/// The option that was typed exactly, or else the only one that it can mean.
pub(super) fn option<'a>(options: &'a [Value], typed: &str) -> Option<&'a Value> {
    if let Some(exact) = options.iter().find(|option| baton_text::plain(option).trim() == typed.trim()) {
        return Some(exact);
    }
    let typed = Some(folded(typed)).filter(|typed| !typed.is_empty())?;
    let mut alike = options.iter().filter(|option| {
        let option = folded(&baton_text::plain(option));
        option == typed || option.trim_end_matches('?') == typed
    });
    alike.next().filter(|first| alike.all(|other| other == *first))
}

pub(super) fn yes_or_no(typed: &str) -> Option<bool> {
    let typed = folded(typed);
    [(YES, true), (NO, false)].into_iter().find(|(words, _)| words.split(' ').any(|word| word == typed)).map(|it| it.1)
}
