//! Showing the conversation, and asking whoever is at the terminal for what the options did not supply.

use std::io::{self, BufRead, BufReader, IsTerminal};

use baton_core::field::{Entry, Field};

use crate::commands::output::print;

pub struct Terminal {
    prints: bool,
    /// `None` if nobody is there to ask.
    keyboard: Option<Box<dyn BufRead>>,
}

impl Terminal {
    pub fn standard() -> Self {
        Self { prints: true, keyboard: io::stdin().is_terminal().then(|| Box::new(BufReader::new(io::stdin())) as _) }
    }

    pub fn silent() -> Self {
        Self { prints: false, keyboard: None }
    }

    pub fn show(&self, text: &str) -> io::Result<()> {
        if self.prints && !text.is_empty() { print(text) } else { Ok(()) }
    }

    /// A line, unless there is no terminal or it has been closed. The engine has threads of its own, so it carries on.
    pub fn ask(&mut self, prompt: &str) -> io::Result<Option<String>> {
        let Some(keyboard) = &mut self.keyboard else { return Ok(None) };
        eprint!("{prompt}> ");
        let line = keyboard.lines().next().transpose()?;
        if line.is_none() {
            self.keyboard = None;
        }
        Ok(line.map(|line| line.trim().to_owned()))
    }

    /// Asks until the answer keeps the field's rules. With `may_skip`, an empty one leaves the field as it is.
    pub fn ask_for(&mut self, field: &Field, may_skip: bool) -> io::Result<Option<Entry>> {
        let prompt = if may_skip { format!("{} [{}]", field.label, field.text()) } else { field.label.clone() };
        while let Some(typed) = self.ask(&prompt)?.filter(|typed| !(may_skip && typed.is_empty())) {
            let entry = Entry::Text(typed);
            match field.accept(&entry) {
                Ok(_) => return Ok(Some(entry)),
                Err(fault) => eprintln!("{fault}"),
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_value_is_asked_for_again_at_once() {
        let days = json!({"name": "days", "label": "Days", "type": "integer", "max": 14, "required": true});
        let days: Field = serde_json::from_value(days).unwrap();
        let mut terminal = Terminal { prints: false, keyboard: Some(Box::new(&b"soon\n30\n\n3\n30\n\n"[..])) };
        assert_eq!(terminal.ask_for(&days, false).unwrap(), Some(Entry::Text("3".into())));
        assert_eq!(terminal.ask_for(&days, true).unwrap(), None);
        assert_eq!(terminal.ask("More").unwrap(), None);
    }
}
