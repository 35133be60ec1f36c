//! Splitting text into the words that search matches, in any script.
//!
//! A text matches a query if [`of_text`] gives every word that [`of_query`] gives. Words are stored, so a change to
//! how they are split needs a migration that sets each `words` column to null.

use indexmap::IndexSet;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// A longer word is known by its start.
const WORD_BYTES: usize = 40;
/// With [`WORD_BYTES`], this keeps a `tsvector` within its limit of 1 MiB.
const WORDS_OF_TEXT: usize = 20_000;
const WORDS_OF_QUERY: usize = 100;
/// In characters, counting the word's edges.
const PIECE: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Separator,
    /// A letter or digit of a script that puts spaces between words.
    Spaced,
    Unspaced,
}

/// The different words by which these texts are found. None holds a quote, a backslash or a space.
pub fn of_text<'a>(texts: impl IntoIterator<Item = &'a str>) -> IndexSet<String> {
    let mut words = IndexSet::new();
    let mut add = |word: &str| {
        if words.len() < WORDS_OF_TEXT && !words.contains(cut(word)) {
            words.insert(cut(word).to_owned());
        }
    };
    for text in texts {
        let joined = without_inner_marks(text).map(|joined| format!("{text} {joined}"));
        for (class, run) in runs(&fold(joined.as_deref().unwrap_or(text))) {
            if class == Class::Unspaced {
                grams(run, 1).chain(grams(run, 2)).for_each(&mut add);
            } else {
                add(run);
                number_and_letters(run).into_iter().flatten().for_each(&mut add);
            }
        }
    }
    words
}

/// The words that a text must have. Where there are no spaces to go by, they are each two neighbouring characters.
pub fn of_query(query: &str) -> IndexSet<String> {
    let (folded, mut words) = (fold(query), IndexSet::new());
    for (class, run) in runs(&folded) {
        let pairs: Vec<_> = if class == Class::Unspaced { grams(run, 2).collect() } else { Vec::new() };
        words.extend(if pairs.is_empty() { vec![run] } else { pairs }.into_iter().map(|word| cut(word).to_owned()));
    }
    words.truncate(WORDS_OF_QUERY);
    words
}

/// What a ranked search compares. Pieces match other forms of a word, without knowing its language.
#[derive(Clone, Copy)]
pub enum Unit {
    Word,
    Piece,
}

/// Each term of a text, as often as it occurs. These are never stored.
pub fn for_ranking(text: &str, unit: Unit, mut add: impl FnMut(&str)) {
    let mut edged = String::new();
    for (class, run) in runs(&fold(text)) {
        // One character of Chinese says as much as two of Thai.
        let shortest = if run < "\u{1100}" || ("\u{1780}".."\u{1800}").contains(&run) { 2 } else { 1 };
        match (class, unit) {
            (Class::Unspaced, Unit::Word) => grams(run, shortest).for_each(&mut add),
            (Class::Unspaced, Unit::Piece) => grams(run, shortest + 1).for_each(&mut add),
            (_, Unit::Word) => add(cut(run)),
            (_, Unit::Piece) => {
                edged.clear();
                edged.extend(["_", cut(run), "_"]);
                if run.is_ascii() {
                    (PIECE..=edged.len()).for_each(|end| add(&edged[end - PIECE..end]));
                } else {
                    grams(&edged, PIECE).for_each(&mut add);
                }
            }
        }
    }
}

/// `O'Brien` and `1,299` as they are also written, if the text has any such word.
fn without_inner_marks(text: &str) -> Option<String> {
    let is_inner = |(at, mark): &(usize, &str)| {
        let is_of_word = |next: char| if *mark == "," { next.is_ascii_digit() } else { next.is_alphabetic() };
        text[..*at].ends_with(is_of_word) && text[at + mark.len()..].starts_with(is_of_word)
    };
    let (mut joined, mut done) = (String::new(), 0);
    for (at, mark) in text.match_indices(['\'', '’', ',']).filter(is_inner) {
        joined += &text[done..at];
        done = at + mark.len();
    }
    (done > 0).then(|| joined + &text[done..])
}

fn cut(word: &str) -> &str {
    &word[..word.floor_char_boundary(WORD_BYTES)]
}

/// Takes away the differences of case, accents, width and ligatures.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Before decomposing, which would make letters of a symbol such as ™.
    let is_kept = |next: char| next.is_alphanumeric() || is_combining_mark(next) || is_ignored(next) || is_emoji(next);
    let decomposed = text.chars().map(|next| if is_kept(next) { next } else { ' ' }).nfkd();
    // By way of the capital, so that ß is ss, ς is σ and ı is i.
    let lower = decomposed.filter(|next| !is_ignored(*next)).flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    let mut folded = String::with_capacity(text.len());
    for next in lower.flat_map(char::to_lowercase).nfc() {
        match next {
            // Unicode does not decompose these.
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' | 'ð' => folded.push('d'),
            'ħ' => folded.push('h'),
            // Persian and Arabic keyboards have their own forms of these.
            'ک' => folded.push('ك'),
            'ی' | 'ى' => folded.push('ي'),
            _ => folded.push(ascii_digit(next).unwrap_or(next)),
        }
    }
    folded
}

/// Accents, the optional vowels of Hebrew and Arabic, the nukta, and what is invisible. Other marks of Indic scripts, Thai and
/// kana spell other words, and are kept.
fn is_ignored(character: char) -> bool {
    let is_optional_mark = matches!(
        u32::from(character),
        0x300..=0x36F | 0x591..=0x6FF | 0x93C | 0x9BC | 0xA3C | 0x1AB0..=0x1AFF | 0x1DC0..=0x1DFF | 0x20D0..=0x20FF | 0xFE00..=0xFE2F
            | 0xE0100..=0xE01EF
    );
    (is_optional_mark && is_combining_mark(character))
        || matches!(u32::from(character), 0xAD | 0x640 | 0x200C..=0x200F | 0x2060 | 0xFEFF)
}

fn is_emoji(character: char) -> bool {
    let is_skin_tone = matches!(u32::from(character), 0x1F3FB..=0x1F3FF);
    matches!(u32::from(character), 0x2600..=0x2767 | 0x1F300..=0x1FAFF) && !is_skin_tone
}

/// For the digits of Arabic, Persian, Devanagari, Bengali and Thai.
fn ascii_digit(character: char) -> Option<char> {
    let value = |zero: u32| char::from_digit(u32::from(character).checked_sub(zero)?, 10);
    [0x660, 0x6F0, 0x966, 0x9E6, 0xE50].into_iter().find_map(value)
}

fn class(character: char) -> Class {
    match u32::from(character) {
        _ if is_emoji(character) => Class::Unspaced,
        _ if !character.is_alphanumeric() && (character.is_ascii() || !is_combining_mark(character)) => {
            Class::Separator
        }
        // Thai, Lao, Tibetan, Burmese and Khmer.
        0xE00..=0x109F | 0x1780..=0x17FF => Class::Unspaced,
        // Chinese and Japanese; and Korean, which joins its particles to the word.
        0x1100..=0x11FF | 0x3000..=0x9FFF | 0xAC00..=0xD7FF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF => Class::Unspaced,
        _ => Class::Spaced,
    }
}

/// The stretches between separators, cut again where the class changes.
fn runs(mut rest: &str) -> impl Iterator<Item = (Class, &str)> {
    let all = std::iter::from_fn(move || {
        let first = class(rest.chars().next()?);
        let run;
        (run, rest) = rest.split_at(rest.find(|next: char| class(next) != first).unwrap_or(rest.len()));
        Some((first, run))
    });
    all.filter(|(class, _)| *class != Class::Separator)
}

/// Each `length` neighbouring characters, with their marks.
fn grams(run: &str, length: usize) -> impl Iterator<Item = &str> {
    let starts = run.char_indices().filter(|(at, next)| *at == 0 || !is_combining_mark(*next)).map(|(at, _)| at);
    let bounds = starts.chain([run.len()]);
    bounds.clone().zip(bounds.skip(length)).map(|(start, end)| &run[start..end])
}

/// The two halves of `kt5120` or `300eur`.
fn number_and_letters(word: &str) -> Option<[&str; 2]> {
    let change = |text: &str| {
        let is_number = text.starts_with(|first: char| first.is_ascii_digit());
        text.find(|next: char| next.is_ascii_digit() != is_number)
    };
    let (first, second) = word.split_at(change(word)?);
    (first.len() > 1 && change(second).is_none()).then_some([first, second])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn finds(query: &str, text: &str) -> bool {
        !of_query(query).is_empty() && of_query(query).is_subset(&of_text([text]))
    }

    #[test]
    fn a_word_is_found_however_it_was_typed() {
        let found = [
            ("5120", "KT-5120"),
            ("kt-5120", "KT5120"),
            ("exchange", "refund/exchange"),
            ("778", "https://shop.example/orders/778?x=1"),
            ("退款", "水壶坏了请退款"),
            ("壶", "水壶坏了"),
            ("iphone", "我的iPhone坏了"),
            ("返金", "返金してください"),
            ("ガス", "ｶﾞｽが"),
            ("환불", "환불을 원합니다"),
            ("คืนเงิน", "ขอคืนเงินครับ"),
            ("น้ำ", "กาน้ำรั่ว"),
            ("cafe", "CAFÉ"),
            ("café", "cafe\u{301}"),
            ("STRASSE", "Straße"),
            ("straße", "STRAẞE"),
            ("istanbul ırmak", "İSTANBUL IRMAK"),
            ("οδός", "ΟΔΟΣ"),
            ("kt 51", "ＫＴ－５１"),
            ("lodz", "Łódź"),
            ("محمد 51", "مُحَمَّد ٥١"),
            ("वापसी", "पैसे वापसी चाहिए"),
            ("रिफंड", "रिफ़ंड"),
            ("کتاب", "كتاب"),
            ("obrien dont", "O’Brien: don't"),
            ("o'brien", "O’Brien"),
            ("1299.50", "paid 1,299.50"),
            ("😡", "late😡😡"),
            ("👍", "👍🏽"),
            ("kettle", "Ket\u{AD}tle™"),
        ];
        let missed = [("fund", "refund"), ("退款", "退货，付款"), ("ガス", "カス"), ("कम", "काम"), ("?", "?")];
        found.into_iter().for_each(|(query, text)| assert!(finds(query, text), "{query} in {text}"));
        missed.into_iter().for_each(|(query, text)| assert!(!finds(query, text), "{query} in {text}"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

        #[test]
        fn a_text_is_found_by_itself_in_capitals_or_decomposed(text in "[\\pL\\pN '\\\\]{0,30}") {
            let words = of_text([&*text]);
            prop_assert!(words.iter().all(|word| !word.is_empty() && !word.contains(['\'', '\\', ' '])));
            prop_assert!(of_query(&text.nfd().collect::<String>()).is_subset(&words));
            // The capital of a Greek letter with an iota under it is two letters.
            prop_assume!(!text.nfkd().any(|next| next == '\u{345}'));
            prop_assert!(of_query(&text.to_uppercase()).is_subset(&words));
        }
    }
}
