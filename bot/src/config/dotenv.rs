//! The `.env` file. Its values are mostly secrets, so each is taken as it is written: unlike in a shell, `$` has no
//! meaning, and neither have `\` and quotes inside an unquoted value.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

/// A line without an entry, or an entry, whose quoted value can have several lines.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let value =
        r#"[ \t]*'(?<single>[^']*)'|[ \t]*"(?<double>(?:[^"\\]|\\(?s:.))*)"|(?<bare>(?:[^\s'"]|[ \t]+[^\s'"\#])\S*)"#;
    let entry = format!(r"(?:export[ \t]+)?(?<name>[A-Za-z_][A-Za-z0-9_.]*)[ \t]*=(?:{value})?");
    Regex::new(&format!(r"\A[ \t]*(?:\#.*|{entry}(?:[ \t]+\#.*)?)?[^\S\n]*(?:\n|\z)")).expect("a valid pattern")
});

/// The entries, or the number of the first line that cannot be read.
pub(super) fn parse(text: &str) -> Result<HashMap<String, String>, usize> {
    let text = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    let (mut entries, mut read) = (HashMap::new(), 0);
    while read < text.len() {
        let line = LINE.captures(&text[read..]).ok_or_else(|| text[..read].matches('\n').count() + 1)?;
        let part = |name| line.name(name).map(|part| part.as_str());
        let value = part("double").map(unescape).or(part("single").or(part("bare").map(str::trim)).map(str::to_owned));
        entries.extend(part("name").map(|name| (name.to_owned(), value.unwrap_or_default())));
        read += line[0].len();
    }
    Ok(entries)
}

/// An escape that means nothing keeps its backslash.
fn unescape(quoted: &str) -> String {
    let (mut text, mut characters) = (String::new(), quoted.chars().peekable());
    while let Some(next) = characters.next() {
        let escaped = characters.next_if(|after| next == '\\' && matches!(after, 'n' | '\\' | '"' | '\'' | '$' | ' '));
        text.push(escaped.map_or(next, |escaped| if escaped == 'n' { '\n' } else { escaped }));
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_are_taken_as_they_are_written() {
        for (line, expected) in [
            ("A=bill$ing", "bill$ing"),
            ("A=\"$2b$10$x ${HOME}\"", "$2b$10$x ${HOME}"),
            (r"A=C:\new\\dir", r"C:\new\\dir"),
            (r#"A={"a":"it's"}"#, r#"{"a":"it's"}"#),
            ("A=#a#b # note", "#a#b"),
            ("A= # note", ""),
            ("  export A = b== \r\n\r\n# A=c", "b=="),
            ("A='one\r\n#two\\n' # note", "one\n#two\\n"),
            (r#"A="a\"b\\n\n\d\$""#, "a\"b\\n\n\\d$"),
        ] {
            assert_eq!(parse(line).unwrap()["A"], expected, "{line}");
        }
    }

    #[test]
    fn a_line_that_could_be_misread_is_refused() {
        for line in ["B=two words", "B='open", "B=\"a\"b", "B", "B: c", "=c"] {
            assert_eq!(parse(&format!("A='1\n'\n{line}\nC=3")), Err(3), "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_generated_password_survives(password in r#"[!-~&&[^'"]][!-~]{0,20}"#) {
            prop_assert_eq!(&parse(&format!("A={password}\n")).unwrap()["A"], &password);
        }
    }
}
