//! Keeping what a guardrail masks from models. The transcript keeps the original for staff, so a conversation
//! remembers which rules it has met, and they are applied again to whatever a model is shown of it.

pub(crate) mod pii;

use std::{borrow::Cow, collections::HashSet, ops::Range};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::ids;

/// Enough for a run's message, and for each of the values that its guardrails check.
const TEXTS_REMEMBERED: usize = 8;

/// Where something was found, and what masks it.
pub(crate) type Finding = (Range<usize>, &'static str);

/// Stored as JSON, like [`Mask`], so its names are fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    Pii,
    Deny(String),
}

/// A rule that a guardrail has applied to a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mask {
    rule: Rule,
    /// It covers the user's messages up to this one.
    through: i64,
    /// Hashes of the latest texts in which it found something, so that they are known under any key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    texts: Vec<Uuid>,
}

/// A message that a model is about to be shown.
pub(crate) struct Line<'a> {
    /// Its place in the conversation, if the user wrote it.
    pub user_seq: Option<i64>,
    pub text: &'a mut String,
}

impl Rule {
    fn finder(&self) -> impl Fn(&str) -> Vec<Finding> {
        let pattern = if let Self::Deny(source) = self { Some(Regex::new(source)) } else { None };
        move |text| match &pattern {
            None => pii::find(text),
            Some(Ok(pattern)) => denied(pattern, text),
            Some(Err(_)) => vec![(0..text.len(), DENIED)],
        }
    }
}

const DENIED: &str = "[removed]";

pub(crate) fn denied(pattern: &Regex, text: &str) -> Vec<Finding> {
    pattern.find_iter(text).filter(|found| !found.is_empty()).map(|found| (found.range(), DENIED)).collect()
}

/// Findings that overlap are masked as one.
pub(crate) fn mask(text: &str, mut findings: Vec<Finding>) -> String {
    findings.sort_by_key(|(range, _)| range.start);
    let (mut masked, mut done) = (String::new(), 0);
    for (range, label) in findings {
        if range.start >= done {
            masked.extend([&text[done..range.start], label]);
        }
        done = done.max(range.end);
    }
    masked + &text[done..]
}

/// Notes that `rule` covers the conversation up to the message `through`, and found something in `texts`.
pub(crate) fn remember(masks: &mut Vec<Mask>, rule: Rule, through: i64, texts: &[&str]) {
    let earlier = masks.iter().position(|mask| mask.rule == rule).map(|place| masks.remove(place).texts);
    let mut texts: Vec<_> = texts.iter().map(|text| ids::derive(&[text])).chain(earlier.unwrap_or_default()).collect();
    texts.dedup();
    texts.truncate(TEXTS_REMEMBERED);
    masks.push(Mask { rule, through, texts });
}

/// Masks the user's messages that each rule covers, and the same words where another message repeats them.
pub(crate) fn mask_lines(masks: &[Mask], lines: &mut [Line]) {
    let mut hidden = vec![Vec::new(); lines.len()];
    for Mask { rule, through, .. } in masks {
        let find = rule.finder();
        let found: Vec<_> = lines.iter().map(|line| find(line.text)).collect();
        let covered = lines.iter().zip(&found).filter(|(line, _)| line.user_seq.is_some_and(|seq| seq <= *through));
        let private: HashSet<_> =
            covered.flat_map(|(line, found)| found.iter().map(|(range, _)| &line.text[range.clone()])).collect();
        for ((line, found), hidden) in lines.iter().zip(&found).zip(&mut hidden) {
            hidden.extend(found.iter().filter(|(range, _)| private.contains(&line.text[range.clone()])).cloned());
        }
    }
    for (line, hidden) in lines.iter_mut().zip(hidden).filter(|(_, hidden)| !hidden.is_empty()) {
        *line.text = mask(line.text, hidden);
    }
}

/// The value of the key `name`, as a model may see it.
pub(crate) fn for_model<'a>(masks: &[Mask], name: &str, mut value: Cow<'a, Value>) -> Cow<'a, Value> {
    // These values do not say where in the conversation their words stand, so every rule covers them.
    fn line(from_user: bool, value: &mut Value) -> Option<Line<'_>> {
        let Value::String(text) = value else { return None };
        Some(Line { user_seq: from_user.then_some(0), text })
    }
    match (name, &*value) {
        _ if masks.is_empty() => {}
        ("messages" | "chat_history", _) => {
            let lines = value.to_mut().as_array_mut().into_iter().flatten().filter_map(|message| match message {
                Value::Object(message) => {
                    line(message.get("role").is_none_or(|role| role != "assistant"), message.get_mut("content")?)
                }
                text => line(true, text),
            });
            mask_lines(masks, &mut lines.collect::<Vec<_>>());
        }
        ("context_info", _) => {
            mask_lines(masks, line(true, &mut value.to_mut()["reply_to"]).as_mut_slice());
        }
        (_, Value::String(text)) => {
            let hash = ids::derive(&[text]);
            let masks: Vec<_> = masks.iter().filter(|mask| mask.texts.contains(&hash)).cloned().collect();
            if !masks.is_empty() {
                mask_lines(&masks, line(true, value.to_mut()).as_mut_slice());
            }
        }
        _ => {}
    }
    value
}
