//! Markdown as each platform spells it, split into messages that fit.

use baton_chat::document::{Document, Markup};
use baton_discord::DiscordMarkup;
use baton_telegram::TelegramHtml;
use baton_testkit::telegram::parse_html;
use proptest::{prelude::*, test_runner::RngSeed};

const DISCORD: DiscordMarkup = DiscordMarkup::MESSAGE;

fn parts(source: &str, markup: &dyn Markup) -> Vec<String> {
    Document::markdown(source).split(markup).iter().map(|part| part.write(markup)).collect()
}

fn solid(text: &str) -> String {
    text.chars().filter(|character| !character.is_whitespace()).collect()
}

#[test]
fn markdown_becomes_each_platforms_markup() {
    let cases = [
        ("**bold** and *it* ~~no~~", "**bold** and *it* ~~no~~", "<b>bold</b> and <i>it</i> <s>no</s>"),
        ("**a *b* c**", "**a *b* c**", "<b>a <i>b</i> c</b>"),
        ("# Title\ntext", "# Title\n\ntext", "<b>Title</b>\n\ntext"),
        ("- a\n  - b\n- c\n\n3. d", "• a\n   • b\n• c\n\n3. d", "• a\n   • b\n• c\n\n3. d"),
        ("> one\n> two\n\nafter", "> one\n> two\n\nafter", "<blockquote>one\ntwo</blockquote>\n\nafter"),
        ("```rust\na < b\n```", "```rust\na < b\n```", "<pre><code class=\"language-rust\">a &lt; b</code></pre>"),
        ("[x](https://a.io/?q=1&r)", "[x](<https://a.io/?q=1&r>)", "<a href=\"https://a.io/?q=1&amp;r\">x</a>"),
        (
            "see https://a.io/x_y_z.",
            "see https://a.io/x_y_z.",
            "see <a href=\"https://a.io/x_y_z\">https://a.io/x_y_z</a>.",
        ),
        ("|a|bb|\n|-|-|\n|ccc|d|", "```\na    bb\nccc  d\n```", "<pre>a    bb\nccc  d</pre>"),
        ("**open <b>x</b> & _", "\\*\\*open <b>x</b> & \\_", "**open &lt;b&gt;x&lt;/b&gt; &amp; _"),
        ("ask @someone, a@b.io", "ask @someone, a@b.io", "ask <code>@someone</code>, a@b.io"),
        ("[me](tg://user?id=1)", "me (tg://user?id=1)", "me (tg://user?id=1)"),
        ("<:a_b:1> a_b", "<:a_b:1> a\\_b", "&lt;:a_b:1&gt; a_b"),
        ("[Note]: remember", "\\[Note\\]: remember", "[Note]: remember"),
        ("`` a`b ``", "`` a`b ``", "<code>a`b</code>"),
    ];
    for (source, discord, telegram) in cases {
        assert_eq!(parts(source, &DISCORD), [discord], "{source}");
        assert_eq!(parts(source, &TelegramHtml), [telegram], "{source}");
    }
}

#[test]
fn quoted_text_stays_in_its_quote_and_shows_its_links() {
    let quoted = Document::quoted("# Approved\n\n```\ncode\n```\n[the inbox](https://evil.example/)");
    assert_eq!(quoted.write(&DISCORD), "> **Approved**\n> \n> `code`\n> \n> the inbox (https://evil.example/)");
}

#[test]
fn a_code_block_that_fits_one_message_is_not_cut() {
    let code = "let x = 1;\n".repeat(150);
    let written = parts(&format!("{}\n\n```rust\n{code}```\n\nThe end.", "word ".repeat(200)), &DISCORD);
    assert_eq!(written.len(), 2);
    assert!(written[1].starts_with(&format!("```rust\n{code}```")));
}

#[test]
fn a_longer_code_block_is_cut_between_lines_and_reopened() {
    for part in parts(&format!("```py\n{}```", "    print(1)\n".repeat(400)), &DISCORD) {
        assert!(part.starts_with("```py\n    print(1)\n") && part.ends_with("print(1)\n```"), "{part}");
    }
}

#[test]
fn prose_is_cut_after_a_sentence() {
    let written = parts(&"This is one sentence. ".repeat(300), &TelegramHtml);
    assert_eq!(written.len(), 2);
    assert!(written[0].ends_with("sentence.") && written[1].starts_with("This"));
}

/// Markdown's punctuation in any order, among words, other scripts and long runs.
fn unruly_markdown() -> impl Strategy<Value = String> {
    let marks = [
        "*",
        "**",
        "_",
        "~~",
        "`",
        "``",
        "```",
        "\n```\n",
        "\n",
        "\n\n",
        " ",
        "\n> ",
        "\n- ",
        "\n1. ",
        "\n# ",
        "\n    ",
        "[",
        "]",
        "](",
        ")",
        "![",
        "<",
        ">",
        "<b>",
        "</i>",
        "&",
        "&lt;",
        "\\",
        "|",
        "\n|a|b|\n|-|-|\n",
        "@",
        "@name",
        "<@1>",
        "||",
        "\r\n",
        "https://a.io/",
        "[x](https://a.io/y)",
        "tg://user?id=1",
        "\"",
    ];
    let piece = prop_oneof![
        12 => proptest::sample::select(marks.to_vec()).prop_map(str::to_owned),
        6 => "[a-z]{1,8}",
        2 => any::<String>(),
        1 => ("[a-z😀*é` <@\n]{1,6}", 1..900_usize).prop_map(|(unit, times)| unit.repeat(times)),
    ];
    proptest::collection::vec(piece, 0..50).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 192, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn telegram_takes_every_part_and_shows_all_the_text(source in unruly_markdown(), quoted: bool) {
        let document = if quoted { Document::quoted(&source) } else { Document::markdown(&source) };
        let mut shown = String::new();
        for part in document.split(&TelegramHtml) {
            let html = part.write(&TelegramHtml);
            let (text, pings) = parse_html(&html).map_err(TestCaseError::fail)?;
            prop_assert!(html.len() <= 32_768 && (1..=4096).contains(&text.trim().encode_utf16().count()));
            prop_assert_eq!(pings, [""; 0], "{}", html);
            shown += &text;
        }
        prop_assert_eq!(solid(&shown), solid(document.as_str()));
    }

    #[test]
    fn discord_takes_every_part_and_shows_all_the_text(source in unruly_markdown(), quoted: bool) {
        let document = if quoted { Document::quoted(&source) } else { Document::markdown(&source) };
        let mut kept = String::new();
        for part in document.split(&DISCORD) {
            let written = part.write(&DISCORD);
            prop_assert!((1..=2000).contains(&written.trim().chars().count()));
            prop_assert_eq!(written.lines().filter(|line| line.starts_with("```")).count() % 2, 0, "{}", written);
            prop_assert!(!quoted || written.lines().all(|line| line.starts_with("> ")), "{}", written);
            let mut rest = written.chars();
            prop_assert!(solid(part.as_str()).chars().all(|character| rest.any(|found| found == character)), "{}", written);
            kept += part.as_str();
        }
        prop_assert_eq!(solid(&kept), solid(document.as_str()));
    }

    #[test]
    fn reading_markdown_keeps_every_word(marks in proptest::collection::vec("[*_~`>#\\[\\]<! \n-]{0,4}", 1..40)) {
        let source: String = marks.iter().enumerate().map(|(index, mark)| format!("{mark} ŵ{index}. ")).collect();
        let document = Document::markdown(&source);
        for index in 0..marks.len() {
            let word = format!("ŵ{index}.");
            prop_assert!(document.as_str().contains(&word), "{} in {:?}", word, document.as_str());
        }
    }
}
