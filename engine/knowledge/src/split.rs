//! Cutting a document into passages: never across a heading, and between sentences where a paragraph is too long.

use baton_core::call::Passage;

use crate::{
    read::{Block, BlockKind, Document, Section, one_line},
    settings::with_anchor,
};

/// In characters: a few sentences. Shorter passages lose their context, and longer ones blur a match.
const USUAL: usize = 560;
/// A code block or a table of up to this size stays whole.
const LONGEST: usize = 2_000;

/// `address` is the file's own, if it has one.
pub(crate) fn passages(document: Document, source: &str, address: Option<String>) -> Vec<Passage> {
    let name = source.rsplit('/').next().unwrap_or(source);
    let name = one_line(&name.rsplit_once('.').map_or(name, |(stem, _)| stem).replace(['-', '_'], " "));
    let (address, mut passages) = (document.url.or(address), Vec::new());
    for (index, section) in document.sections.iter().enumerate() {
        let top = section.headings.first().filter(|(level, _)| *level == 1).map(|(_, heading)| heading);
        // A page's `<title>` mostly repeats its first heading, with the site's name.
        let outer = document.title.as_ref().filter(|title| top.is_none_or(|top| !title.contains(top)));
        let parts = outer.or(top.is_none().then_some(&name)).into_iter().chain(section.headings.iter().map(|it| &it.1));
        let title = Vec::from_iter(parts.map(String::as_str)).join(" › ");
        let anchor =
            section.anchor.as_deref().filter(|_| top.is_none() || section.headings.len() > 1 || !passages.is_empty());
        let url = address.as_ref().map(|address| with_anchor(address, anchor));
        let passage =
            |text| Passage { source: source.to_owned(), title: title.clone(), text, url: url.clone(), score: 0.0 };
        // A heading with nothing under it is all that there is to say.
        let is_last = document.sections.get(index + 1).is_none_or(|next| next.headings.len() <= section.headings.len());
        let bare = section.headings.last().filter(|_| is_last && section.blocks.is_empty()).map(|it| it.1.clone());
        passages.extend(texts(section).into_iter().chain(bare.filter(|it| !it.is_empty())).map(passage));
    }
    passages
}

fn length(text: &str) -> usize {
    text.chars().count()
}

/// Short blocks go together, and code or a table goes with the words that lead up to it.
fn texts(section: &Section) -> Vec<String> {
    let mut texts: Vec<String> = Vec::new();
    for block in &section.blocks {
        let room = if block.kind == BlockKind::Prose { USUAL } else { LONGEST };
        for (index, piece) in pieces(block).into_iter().enumerate() {
            match texts
                .last_mut()
                .filter(|last| index == 0 && length(last) + length(&piece) < room && length(last) < USUAL)
            {
                Some(last) => last.extend(["\n\n", &piece]),
                None => texts.push(piece),
            }
        }
    }
    texts
}

fn pieces(Block { text, kind }: &Block) -> Vec<String> {
    let head_lines = match kind {
        BlockKind::Prose if !text.contains("```") => {
            return cut(text, USUAL, false).map(|it| it.trim().to_owned()).collect();
        }
        _ if length(text) <= LONGEST => return vec![text.clone()],
        BlockKind::Prose => 0,
        BlockKind::Code => 1,
        BlockKind::Table => 2,
    };
    // Each piece of a table repeats its head, and each piece of code has its fences.
    let head: usize = text.split_inclusive('\n').take(head_lines).map(str::len).sum();
    let (head, rest) = text.split_at(if head < USUAL { head } else { 0 });
    let fence = &head[..head.find(|it| !"`~".contains(it)).filter(|_| *kind == BlockKind::Code).unwrap_or(0)];
    let rest = rest.strip_suffix(fence).unwrap_or(rest);
    cut(rest, LONGEST / 2, true)
        .map(|piece| format!("{head}{}\n{fence}", piece.trim_end()).trim_end().to_owned())
        .collect()
}

/// Into about equal pieces of about `size`, each ending at the best place that is near.
fn cut(mut rest: &str, size: usize, by_lines: bool) -> impl Iterator<Item = &str> {
    let mut left = length(rest);
    let all = std::iter::from_fn(move || {
        let ideal = left / left.div_ceil(size).max(1);
        let places = (0..).zip(rest.char_indices()).skip(ideal / 2).take(ideal).filter(|(count, _)| *count > 0);
        let best = |(count, (at, _)): &(usize, (usize, char))| {
            (break_penalty(rest.split_at(*at), by_lines), count.abs_diff(ideal))
        };
        let (count, end) =
            places.filter(|_| left > size).min_by_key(best).map_or((left, rest.len()), |(count, (at, _))| (count, at));
        let piece;
        (piece, rest) = rest.split_at(end);
        left -= count;
        (!piece.is_empty()).then_some(piece)
    });
    all.filter(|piece| !piece.trim().is_empty())
}

/// Lower is better: after a sentence or an item of a list, then after a line, then after a word.
fn break_penalty((before, after): (&str, &str), by_lines: bool) -> u8 {
    let Some(said) = before.strip_suffix(char::is_whitespace) else {
        return if before.ends_with(['。', '！', '？']) && !by_lines { 0 } else { 4 };
    };
    let said = said.strip_suffix(['"', '”', ')']).unwrap_or(said);
    // Not after an initial, a short abbreviation or the number of an item.
    let is_short = said.chars().rev().take(4).any(|it| it.is_whitespace());
    let ends_sentence = said.ends_with(['.', '!', '?', '؟', '।']) && !after.starts_with(char::is_lowercase);
    match before.ends_with('\n') {
        true if by_lines
            || ends_sentence
            || after.starts_with(|it: char| "-*•".contains(it) || it.is_ascii_digit()) =>
        {
            0
        }
        false if ends_sentence && !is_short && !by_lines => 0,
        true => 1,
        false => 3 - u8::from(said.ends_with([',', ';'])),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::read::Format;

    fn split(name: &str, text: &str) -> Vec<Passage> {
        let document = Format::of(name.as_ref()).unwrap().read(text.as_bytes(), &|_| None).unwrap();
        passages(document, name, Some("https://a.test/p".into()))
    }

    fn listed(name: &str, text: &str) -> Vec<String> {
        let line =
            |it: Passage| format!("{}{}: {}", it.title, it.url.unwrap().replace("https://a.test/p", " "), it.text);
        split(name, text).into_iter().map(line).collect()
    }

    #[test]
    fn markdown_is_split_along_its_headings_and_shows_only_what_readers_see() {
        let page = "\u{feff}---\r\ntitle: Kettles: a guide\r\n---\r\nimport Tabs from './tabs';\r\n\r\nIntro <!-- secret -->text.\r\n\r\n\
                    ## Set up\r\n{/* secret `too` */}\r\n<Tab label=\"Android\">\r\n\r\nTap `<!--` ![Next](a.png).\r\n\r\n</Tab>\r\n\r\n\
                    ### Set up\r\n```html\r\n# no heading\r\n\r\n<b>kept</b>\r\n```\r\n## Größe {#size}\r\nLarge.";
        assert_eq!(
            listed("guide.mdx", page),
            [
                "Kettles: a guide : Intro text.",
                "Kettles: a guide › Set up #set-up: Android\n\nTap `<!--` Next.",
                "Kettles: a guide › Set up › Set up #set-up-1: ```html\n# no heading\n\n<b>kept</b>\n```",
                "Kettles: a guide › Größe #size: Large.",
            ]
        );
        assert_eq!(listed("a.md", "+++\ndraft = true\n+++\nSecret"), [""; 0]);
        assert_eq!(listed("reset-password.txt", "Press it.\n \nWait."), ["reset password : Press it.\n\nWait."]);
    }

    #[test]
    fn a_web_page_loses_its_menus_and_keeps_its_tables() {
        let page = "<title>Prices | Shop</title><script>if (a < b) x = '<p>secret'</script><nav><nav>a</nav>menu</nav>\
                    <h1>Prices</h1><p>Tea &amp; <b>more</b>,\n <a href='https://b.test'>here</a><div hidden><div>secret</div>too</div>\
                    <section id=plans><h2>Plans<a class=headerlink>¶</a></h2><table><tr><th>Plan<th>Price<tr><td>Pro<td>9</table>";
        let table = "Prices › Plans #plans: | Plan | Price |\n|---|---|\n| Pro | 9 |";
        assert_eq!(listed("a.html", page), ["Prices : Tea & more, here (https://b.test)", table]);
    }

    #[test]
    fn code_and_tables_stay_whole_where_they_fit_and_keep_their_heads_where_not() {
        for (head, row, end) in [("| A | B |\n|---|---|\n", "| a. | b |\n", "|"), ("```sh\n", "echo it. Now\n", "```")]
        {
            let of = |rows| split("a.md", &format!("{head}{}{}", row.repeat(rows), end.trim_matches('|')));
            assert_eq!(of(100).len(), 1);
            assert!(
                of(400)
                    .iter()
                    .all(|it| it.text.starts_with(head) && it.text.ends_with(end) && it.text.len() <= LONGEST)
            );
            assert_eq!(of(400).iter().map(|it| it.text.matches(row.trim()).count()).sum::<usize>(), 400);
        }
    }

    #[test]
    fn what_readers_see_is_kept_and_what_they_do_not_is_left_out() {
        for (name, page, shown) in [
            ("a.md", "A <div hidden><div>x</div>y</div>B <span style=\"display: none\">z</span>C", "A B C"),
            ("a.md", "<b title=\"a hidden b\">A</b>{% comment %}x{% endcomment %}", "a hidden bA"),
            ("a.md", "{\n  \"draft\": true,\n  \"title\": \"J\"\n}\nx", ""),
            ("a.md", "---\n\nA\n\n---\n\nB", "A\n\nB"),
            ("a.md", "10<sup>3</sup> of List<String>", "10^3 of List<String>"),
            ("a.md", "# Help\n## Call 555\n## Get /users/{id}", "Call 555Get /users/{id}"),
            ("a.mdx", "import duties are yours.", "import duties are yours."),
            ("a.html", "<h2><button>Why?</button></h2><p>Press <button>Save</button>.", "Press Save."),
        ] {
            assert_eq!(String::from_iter(split(name, page).into_iter().map(|it| it.text)), shown, "{page}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_word_is_lost_and_no_passage_is_too_long(text in "([a-zé中]{1,900}[ .。\n]{1,3}){0,8}") {
            let letters = |text: &str| text.replace(|it: char| !it.is_alphabetic(), "");
            let found = split("a.txt", &text);
            prop_assert_eq!(String::from_iter(found.iter().map(|it| letters(&it.text))), letters(&text));
            prop_assert!(found.iter().all(|it| length(&it.text) <= USUAL * 3 / 2));
        }

        #[test]
        fn any_markup_can_be_read(text in "(<[a-z/!-]{1,3}>|<b hidden>|</b|</?(table|tr|td|pre|h1|nav)>|```|---|[é#|{}*\n ]|import ){0,60}") {
            ["a.md", "a.mdx", "a.html"].into_iter().for_each(|name| drop(split(name, &text)));
        }
    }
}
