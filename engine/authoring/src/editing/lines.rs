//! A file line by line: its line endings, its blank lines, and how two versions differ.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

const BOM: char = '\u{FEFF}';
/// Two long files with little in common take minutes to compare. After this, the rest counts as replaced.
const PATIENCE: Duration = Duration::from_secs(2);
/// Unchanged lines shown around each change.
const CONTEXT: usize = 3;

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}

/// A file's text as a browser holds it: with no byte order mark, and LF for CRLF.
pub fn as_shown(text: &str) -> String {
    text.trim_start_matches(BOM).replace("\r\n", "\n")
}

/// Undoes [`as_shown`] for an edited text. Lines that `original` has keep their bytes, and others end as its first does.
pub fn as_written(edited: &str, original: &str) -> String {
    let body = original.trim_start_matches(BOM);
    let (before, after) = (as_shown(original), as_shown(edited));
    let (written, new) = (lines(body), lines(&after));
    let ending = if written.first().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
    let runs = compare(&lines(&before), &new).into_iter().map(|run| match run.as_tag_tuple() {
        (DiffTag::Equal, kept, _) => written[kept].concat(),
        (_, _, added) => new[added].concat().replace('\n', ending),
    });
    [original[..original.len() - body.len()].to_owned()].into_iter().chain(runs).collect()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn blanks_at_end(lines: &[&str]) -> usize {
    lines.iter().rev().take_while(|line| is_blank(line)).count()
}

/// Like [`compare`], but a blank line in the middle of a new block of text does not count as kept.
fn whole_changes(old: &[&str], new: &[&str]) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    let mut runs: Vec<(DiffTag, Range<usize>, Range<usize>)> = Vec::new();
    for (tag, was, is) in compare(old, new).iter().map(DiffOp::as_tag_tuple) {
        match &mut runs[..] {
            [.., (DiffTag::Replace, replaced, by), (DiffTag::Equal, kept, _)]
                if old[kept.clone()].iter().all(|line| is_blank(line)) =>
            {
                (replaced.end, by.end) = (was.end, is.end);
                runs.pop();
            }
            _ => runs.push((tag, was, is)),
        }
    }
    runs
}

/// A changed line, split where it has lost the space before its closing brace.
fn cramped_brace<'a>(was: &[&str], is: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let ([was], [is]) = (was, is) else { return None };
    let (head, tail) = is.split_at(is.rfind('}')?);
    (was.strip_suffix(tail)?.ends_with(' ') && !head.ends_with([' ', '{'])).then_some((head, tail))
}

/// Puts white space where a person would have. yaml-edit counts what follows a block of text, or the last entry
/// between braces, as part of it.
pub(super) fn tidy(before: &str, after: &str) -> String {
    let (old, new) = (lines(before), lines(after));
    let starts_node = |line: &str| line.trim_start().starts_with("- name:");
    let nodes_are_apart = old
        .windows(2)
        .filter(|pair| starts_node(pair[1]))
        .nth(1)
        .is_none_or(|pair| is_blank(pair[0]) || pair[0].trim_start().starts_with('#'));
    let mut tidied: Vec<&str> = Vec::new();
    for (tag, was, is) in whole_changes(&old, &new) {
        let (next, was, is) = (new.get(is.end), &old[was], &new[is]);
        let gap = blanks_at_end(&tidied);
        match tag {
            DiffTag::Equal => tidied.extend(is),
            DiffTag::Insert => {
                let closes_a_block = next.is_none_or(|next| indent(next) < indent(is[0]));
                let blanks = tidied.split_off(tidied.len() - if closes_a_block { gap } else { 0 });
                let follows_a_node = tidied.last().is_some_and(|last| !is_blank(last) && indent(last) > indent(is[0]));
                if starts_node(is[0]) && follows_a_node && nodes_are_apart {
                    tidied.push("\n");
                }
                tidied.extend(is.iter().chain(&blanks));
            }
            DiffTag::Delete if gap > 0 && next.is_none_or(|next| is_blank(next)) => tidied.truncate(tidied.len() - gap),
            DiffTag::Delete if gap > 0 => {}
            DiffTag::Replace if let Some((head, tail)) = cramped_brace(was, is) => tidied.extend([head, " ", tail]),
            DiffTag::Delete | DiffTag::Replace => {
                let lost = blanks_at_end(was).saturating_sub(blanks_at_end(is));
                tidied.extend(is.iter().chain(&was[was.len() - lost..]));
            }
        }
    }
    tidied.concat()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    Kept,
    Removed,
    Added,
}

#[derive(Debug)]
pub struct Line {
    pub kind: LineKind,
    /// From 1, in the new text; or in the old, if it was removed.
    pub number: usize,
    pub text: String,
}

/// The changed lines, with a few around them.
#[derive(Debug)]
pub struct Difference {
    pub hunks: Vec<Vec<Line>>,
}

impl Difference {
    pub fn between(before: &str, after: &str) -> Self {
        let (before, after) = (as_shown(before), as_shown(after));
        let (old, new) = (lines(&before), lines(&after));
        let taken = |kind, lines: &[&str], range: Range<usize>| -> Vec<_> {
            range.map(|at| Line { kind, number: at + 1, text: lines[at].trim_end_matches('\n').to_owned() }).collect()
        };
        let shown = |run: &DiffOp| match run.as_tag_tuple() {
            (DiffTag::Equal, _, kept) => taken(LineKind::Kept, &new, kept),
            (_, was, is) => {
                taken(LineKind::Removed, &old, was).into_iter().chain(taken(LineKind::Added, &new, is)).collect()
            }
        };
        let hunks = group_diff_ops(compare(&old, &new), CONTEXT);
        Self { hunks: hunks.iter().map(|runs| runs.iter().flat_map(shown).collect()).collect() }
    }

    pub fn count(&self, kind: LineKind) -> usize {
        self.hunks.iter().flatten().filter(|line| line.kind == kind).count()
    }
}
