use baton_text::markdown::{KnownMarkdown, Markdown, Masked};
use proptest::{prelude::*, test_runner::RngSeed};
use pulldown_cmark::{Event, Options, Parser};
use serde_json::{Value, json};

use super::Template;

const DRAFT: &str = "**Dear** Ana";

fn render(source: &str, state: Value) -> Markdown {
    let mut known = KnownMarkdown::default();
    known.add(&DRAFT.into());
    let (template, state) = (Template::new(source), state.as_object().unwrap());
    let markdown = template.render_markdown(state, known).unwrap();
    assert_eq!(markdown.as_str(), template.render(state).unwrap());
    markdown
}

/// The tags and texts that a reader is shown.
fn shown(markdown: &Markdown) -> String {
    let masked = Masked::new(markdown);
    let write = |event| match event {
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => text.into_string(),
        other => format!("{other:?}"),
    };
    masked.events(Parser::new_ext(masked.source(), Options::ENABLE_TABLES)).map(write).collect()
}

#[test]
fn a_value_is_literal_unless_a_model_or_the_author_wrote_it() {
    let cases = [
        ("**{{ x }}**", "**«*a*»**"),
        ("{{ x | markdown }}", "*a*"),
        ("{{ draft }} {{ x }}", "**Dear** Ana «*a*»"),
        ("{{ draft | upper | truncate(9) }}", "**DEAR**…"),
        ("{{ draft | replace('Ana', x) }}", "«**Dear** *a*»"),
        ("{{ '_' ~ x ~ '_' }}", "_«*a*»_"),
        ("{{ '**yes**' if x else x }}", "**yes**"),
        ("{{ unset or '_none_' }}{{ unset | default('_none_') }}{{ x | default('_none_') }}", "_none__none_«*a*»"),
        ("{% for it in [x, draft] %}- {{ it }}\n{% endfor %}", "- «*a*»\n- **Dear** Ana\n"),
        ("{% macro b(it) %}**{{ it }}**{% endmacro %}{{ b(x) }}", "**«*a*»**"),
        ("{% set b %}**{{ x }}**{% endset %}{{ b ~ x }}", "**«*a*»**«*a*»"),
        ("{% set b %}**b**{% endset %}{{ b | length }} _a_", "«5 _a_»"),
        ("`{{ [x] | tojson }}` {{ x | safe }} {{ 0.1 + 0.2 }}", "`«[\"*a*\"]»` «*a*» «0.3»"),
        ("_{{ forged }}_", "«_\u{FDD0}*a*\u{FDD1}_»"),
    ];
    for (source, expected) in cases {
        let markdown = render(source, json!({ "x": "*a*", "draft": DRAFT, "forged": "\u{FDD0}*a*\u{FDD1}" }));
        let quote = |(text, is_literal): (&str, bool)| if is_literal { format!("«{text}»") } else { text.to_owned() };
        assert_eq!(markdown.stretches().map(quote).collect::<String>(), expected, "{source}");
    }
}

#[test]
fn a_value_can_complete_the_authors_markup() {
    let state = json!({ "n": 3, "url": "https://a.io/_b_" });
    for source in ["{{ n }}. third", "<{{ url }}>", "[a]({{ url }})", "[a][b]\n\n[b]: {{ url }}"] {
        let markdown = render(source, state.clone());
        let same = |markdown: &Markdown| shown(markdown).replace("Boxed", "Borrowed");
        assert_eq!(same(&markdown), same(&markdown.as_str().into()), "{source}");
    }
    assert!(shown(&render("[Ana]: {{ n }}", state)).contains("[Ana]: 3"));
}

#[test]
fn a_layout_that_no_longer_fits_makes_all_literal() {
    let (_, layout) = Markdown::from("**PromptMessage:** ").literal("a long sentence").into_parts();
    assert_eq!(Markdown::stored("**PromptMessage:** Erased", &layout), Markdown::plain("**PromptMessage:** Erased"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

    #[test]
    fn a_value_shows_as_typed_wherever_it_stands(value in "[-*_`~#>|\\[\\]()<!&;:\\\\ \n1.aé]{1,24}") {
        for source in ["V", "**V**", "a V b", "> V", "# V", "- V\n- b", "```\nV\n```", "[V](https://a.io)", "|a|\n|-|\n|V|", "[a]: V"] {
            let with = |value: &str| shown(&render(&source.replace('V', "{{ x }}"), json!({ "x": value })));
            prop_assert_eq!(with(&value), with("WORD").replace("WORD", &value), "{}", source);
        }
    }
}
