//! A replay on the terminal: its progress, and its report in two columns.

use std::{
    io::{IsTerminal, stderr},
    time::{Duration, Instant},
};

use baton_engine::replay::{Played, Report};
use baton_text::count;

const HEADING_WIDTH: usize = 9;
const MOST_COLUMNS: usize = 160;
/// Of one cell. The JSON and the page have the rest.
const MOST_CHARACTERS: usize = 1_500;

pub struct Progress {
    total: usize,
    shown_at: Instant,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self { total, shown_at: Instant::now() }
    }

    /// On a terminal in one line, and in a log every few seconds.
    pub fn show(&mut self, report: &Report) {
        let (done, is_terminal) = (report.runs + report.skipped, stderr().is_terminal());
        let is_last = done == self.total;
        if is_last || self.shown_at.elapsed() > Duration::from_millis(if is_terminal { 100 } else { 5_000 }) {
            let (start, end) = (if is_terminal { "\r" } else { "" }, if is_terminal && !is_last { "" } else { "\n" });
            eprint!("{start}Played {done} of {}; {} changed.{end}", self.total, report.changed.len());
            self.shown_at = Instant::now();
        }
    }
}

pub fn describe(report: &Report) -> String {
    let changes = String::from_iter(report.changed.iter().map(|played| format!("\n{}\n", compare(played))));
    let tokens = if report.tokens > 0 { format!(" It used {} tokens.", report.tokens) } else { String::new() };
    format!("{changes}\n{}: {}.{tokens}", count(report.runs + report.skipped, "run"), report.totals().join(", "))
}

fn compare(played: &Played) -> String {
    let width = textwrap::termwidth().min(MOST_COLUMNS).saturating_sub(HEADING_WIDTH);
    let mut lines =
        vec![format!("{}: run {}, {}", played.change.words(), played.run, played.at.format("%Y-%m-%d %H:%M UTC"))];
    let mut add = |heading: &str, row: Vec<String>| {
        let headings = [heading].into_iter().chain(std::iter::repeat(""));
        lines.extend(
            headings.zip(row).map(|(heading, line)| format!("{heading:HEADING_WIDTH$}{line}").trim_end().to_owned()),
        );
    };
    played.user.iter().for_each(|text| add("User", wrapped(text, width)));
    let half = width.saturating_sub(3) / 2;
    for (heading, then, now) in [("", "THEN".to_owned(), "NOW".to_owned())].into_iter().chain(played.rows()) {
        let (then, now) = (wrapped(&then, half), wrapped(&now, half));
        let line = |at| {
            let [left, right] = [&then, &now].map(|lines| lines.get(at).map_or("", String::as_str));
            format!("{left}{} │ {right}", " ".repeat(half.saturating_sub(textwrap::core::display_width(left))))
        };
        add(heading, (0..then.len().max(now.len())).map(line).collect());
    }
    if let Some(judgement) = &played.judgement {
        add("Verdict", wrapped(&format!("Model-judged {}. {}", judgement.verdict, judgement.reason), width));
    }
    lines.join("\n")
}

/// A user's text must not be able to control the terminal.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let text = baton_text::shorten(text, MOST_CHARACTERS).replace(|it: char| it.is_control() && it != '\n', " ");
    textwrap::wrap(&text, width.max(10)).into_iter().map(String::from).collect()
}
