//! Writing a test, and adding it to a file that may have others.

use baton_text::yaml::Document;
use serde_json::Value;

use super::{as_shown, as_written, fragment::flow};

/// A whole file with one test, which has a `name`, `steps` and perhaps `people`. Each step is a line.
pub fn write_test(test: &Value) -> String {
    let people = test.get("people").map(|people| format!("    people: {}\n", flow(people))).unwrap_or_default();
    let line = |step: &Value| match step.as_object().and_then(|step| step.iter().next()) {
        Some((kind, body)) => format!("      - {kind}: {}\n", flow(body)),
        None => format!("      - {}\n", flow(step)),
    };
    let steps: String = test["steps"].as_array().into_iter().flatten().map(line).collect();
    format!("tests:\n  - name: {}\n{people}    steps:\n{steps}", flow(&test["name"]))
}

/// `saved` with the tests of the file `added` after its own. Every line of `saved` stays as it is.
pub(super) fn with_tests(saved: &str, added: &str) -> Result<String, String> {
    let tests = |text: &str| {
        let document = Document::parse("", text)
            .map_err(|faults| faults.first().map(|it| it.message.clone()).unwrap_or_default())?;
        Ok::<_, String>(document.value()["tests"].as_array().cloned().unwrap_or_default())
    };
    let (old, added) = (as_shown(saved), as_shown(added));
    let new_tests = tests(&added)?;
    let (_, listed, _) = around_list(&added).filter(|_| !new_tests.is_empty()).ok_or("it has no list of `tests`")?;
    let joined = match around_list(&old) {
        Some((before, own, after)) => {
            let margin =
                |list: &str| list.lines().find_map(|line| line.find('-').filter(|at| line[..*at].trim().is_empty()));
            let (from, to) = (margin(listed).unwrap_or(0), " ".repeat(margin(own).unwrap_or(2)));
            let moved = |line: &str| match line.get(..from).filter(|margin| margin.trim().is_empty()) {
                Some(_) if !line.trim().is_empty() => format!("{to}{}\n", &line[from..]),
                _ => format!("{line}\n"),
            };
            let (own, gap) = own.split_at(own.trim_end().len());
            format!(
                "{before}{own}\n\n{}{}{after}",
                String::from_iter(listed.trim_end().lines().map(moved)),
                gap.get(1..).unwrap_or("")
            )
        }
        None => format!(
            "{}{}\n",
            if old.trim().is_empty() { String::new() } else { format!("{}\n", old.trim_end()) },
            added.trim_end()
        ),
    };
    match tests(&joined).is_ok_and(|all| Ok(all) == tests(&old).map(|old| [old, new_tests].concat())) {
        true => Ok(as_written(&joined, saved)),
        false => Err("the file has an error, or its `tests` are not a list with a dash for each".into()),
    }
}

/// The text up to the end of the line `tests:`, the lines of that list, and the rest.
fn around_list(text: &str) -> Option<(&str, &str, &str)> {
    let lines = || text.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)));
    let start = lines().find(|(_, line)| line.starts_with("tests:")).map(|(at, line)| at + line.len())?;
    let is_key = |line: &str| line.starts_with(|first: char| first.is_alphabetic());
    let end = lines().find(|(at, line)| *at >= start && is_key(line)).map_or(text.len(), |(at, _)| at);
    Some((&text[..start], &text[start..end], &text[end..]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_test_is_added_to_a_file_however_that_was_saved() {
        let added = write_test(&json!({ "name": "new: one", "steps": [{ "user": "yes\n#1" }, "cancel"] }));
        for saved in [
            "",
            "people: { bo: [billing] }",
            "tests:\n  - name: old\n    steps: [cancel]",
            "\u{FEFF}# Ours\r\ntests: # all\r\n- name: old\r\n  steps:\r\n  - cancel\r\n\r\npeople: {}\r\n",
            "tests:\n    -   name: old\n        steps: [cancel]\n# The end\n",
        ] {
            let joined = with_tests(saved, &added).unwrap();
            let document = Document::parse("", &as_shown(&joined)).unwrap();
            let tests = document.value()["tests"].as_array().unwrap();
            assert_eq!(tests.last().unwrap()["steps"], json!([{ "user": "yes\n#1" }, "cancel"]), "{joined}");
            assert_eq!(tests.len(), 1 + usize::from(saved.contains("old")));
            assert!(saved.lines().all(|line| joined.lines().any(|kept| kept == line)), "{joined}");
        }
        assert!(with_tests("tests: [{ name: old, steps: [cancel] }]\n", &added).is_err());
    }
}
