//! Keeping what a guardrail masks from models. The transcript keeps the original for staff, so a conversation
//! remembers which rules it has met, and they are applied again to whatever a model is shown of it.

mod customer;
pub(crate) mod pii;

use std::{borrow::Cow, collections::BTreeSet, ops::Range};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{customer::without_customer, pii::email_addresses};
use crate::ids;

/// With this many findings remembered, a rule masks all that it finds, wherever that is.
const MOST_FINGERPRINTS: usize = 256;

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
pub struct Mask {
    rule: Rule,
    /// It covers the user's messages up to this one.
    through: i64,
    /// Fingerprints of what it has found, so that each is known again in any text.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    found: BTreeSet<u32>,
}

/// A message that a model is about to be shown.
pub struct Line<'a> {
    /// Its place in the conversation, if the user wrote it.
    pub user_seq: Option<i64>,
    pub text: &'a mut String,
}

impl Rule {
    pub(crate) fn finder(&self) -> impl Fn(&str) -> Vec<Finding> + use<> {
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

/// The same however a number is spaced or an address is capitalised.
fn fingerprint(finding: &str) -> u32 {
    let characters: String = finding.to_lowercase().chars().filter(|next| next.is_alphanumeric()).collect();
    ids::derive(&[&characters]).as_fields().0
}

/// Notes that `rule` has made these `findings`, and covers the conversation up to the message `through`.
pub(crate) fn remember<'a>(masks: &mut Vec<Mask>, rule: Rule, through: i64, findings: impl Iterator<Item = &'a str>) {
    let earlier = masks.iter().position(|mask| mask.rule == rule).map(|place| masks.remove(place).found);
    let mut found = earlier.unwrap_or_default();
    for finding in findings {
        if found.len() == MOST_FINGERPRINTS {
            break;
        }
        found.insert(fingerprint(finding));
    }
    masks.push(Mask { rule, through, found });
}

/// Has the rules cover later messages that no guardrail will check, such as an edit.
pub fn extend_to(masks: &mut [Mask], through: i64) {
    masks.iter_mut().for_each(|mask| mask.through = through);
}

/// Masks the user's messages that each rule covers, and its findings wherever else they stand.
pub fn mask_lines(masks: &[Mask], lines: &mut [Line]) {
    let mut hidden = vec![Vec::new(); lines.len()];
    for Mask { rule, through, found: known } in masks {
        let is_covered = |line: &Line| line.user_seq.is_some_and(|seq| seq <= *through);
        if known.is_empty() && !lines.iter().any(is_covered) {
            continue;
        }
        let find = rule.finder();
        let found: Vec<_> = lines.iter().map(|line| find(line.text)).collect();
        let mut private = known.clone();
        for (line, found) in lines.iter().zip(&found).filter(|(line, _)| is_covered(line)) {
            private.extend(found.iter().map(|(range, _)| fingerprint(&line.text[range.clone()])));
        }
        let is_private = |finding: &str| known.len() == MOST_FINGERPRINTS || private.contains(&fingerprint(finding));
        for ((line, found), hidden) in lines.iter().zip(found).zip(&mut hidden) {
            hidden.extend(found.into_iter().filter(|(range, _)| is_private(&line.text[range.clone()])));
        }
    }
    for (line, hidden) in lines.iter_mut().zip(hidden).filter(|(_, hidden)| !hidden.is_empty()) {
        *line.text = mask(line.text, hidden);
    }
}

/// The value of the key `name`, as a model may see it.
pub(crate) fn for_model<'a>(masks: &[Mask], name: &str, mut value: Cow<'a, Value>) -> Cow<'a, Value> {
    let has_users_words = matches!(name, "messages" | "chat_history" | "context_info");
    if !masks.iter().any(|mask| has_users_words || !mask.found.is_empty()) {
        return value;
    }
    let mut lines = Vec::new();
    match (name, value.to_mut()) {
        ("messages" | "chat_history", Value::Array(messages)) => {
            for message in messages {
                let from_user = message["role"] != "assistant";
                let content = if message.get("content").is_some() { &mut message["content"] } else { message };
                gather_lines(from_user, content, &mut lines);
            }
        }
        ("context_info", Value::Object(context)) => context.iter_mut().for_each(|(key, it)| {
            gather_lines(matches!(&**key, "reply_to" | "attachments" | "target" | "requests"), it, &mut lines)
        }),
        (_, other) => gather_lines(false, other, &mut lines),
    }
    mask_lines(masks, &mut lines);
    value
}

fn gather_lines<'a>(from_user: bool, value: &'a mut Value, lines: &mut Vec<Line<'a>>) {
    match value {
        Value::String(text) => lines.push(Line::of_value(from_user, text)),
        Value::Array(items) => items.iter_mut().for_each(|item| gather_lines(from_user, item, lines)),
        Value::Object(fields) => fields.values_mut().for_each(|field| gather_lines(from_user, field, lines)),
        _ => {}
    }
}

impl<'a> Line<'a> {
    /// A value does not say where in the conversation its words stand, so every rule covers those of the user.
    pub fn of_value(from_user: bool, text: &'a mut String) -> Self {
        Self { user_seq: from_user.then_some(0), text }
    }
}
