//! Each user's limit of messages a minute, across all their chats. One process holds a platform's connection,
//! so its memory is enough.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use baton_core::chat::{Account, Content, Inbound, UserCommand};
use chrono::{DateTime, TimeDelta, Utc};

const WINDOW: TimeDelta = TimeDelta::minutes(1);
/// However low the limit on messages is set.
const FEWEST_CORRECTIONS: u32 = 30;
const FORGET_AFTER: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rate {
    Within,
    /// The one that the user is told about.
    FirstOver,
    Over,
}

/// Each is counted by itself, so that a user who is over the limit can still withdraw or correct what they sent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Allowance {
    Messages,
    Corrections,
}

#[derive(Default)]
pub struct Flood {
    users: HashMap<(Account, Allowance), Recent>,
    swept: Option<Instant>,
}

struct Recent {
    seen: Instant,
    /// With their ids, so that a repeat does not count.
    accepted: VecDeque<(DateTime<Utc>, String)>,
    first_over: Option<(DateTime<Utc>, String)>,
}

impl Flood {
    /// Goes by when messages were sent, so a backlog that arrives at once is judged as it was written.
    pub fn judge(&mut self, inbound: &Inbound, per_minute: u32) -> Rate {
        let seen = Instant::now();
        if self.swept.is_none_or(|swept| seen - swept > FORGET_AFTER) {
            self.users.retain(|_, recent| seen - recent.seen < FORGET_AFTER);
            self.swept = Some(seen);
        }
        let fresh = || Recent { seen, accepted: VecDeque::new(), first_over: None };
        let is_correction = match &inbound.content {
            Content::Message(message) => message.is_edit,
            content => matches!(content, Content::Command { command: UserCommand::Cancel, .. }),
        };
        let (allowance, per_minute) = match is_correction {
            true => (Allowance::Corrections, per_minute.max(FEWEST_CORRECTIONS)),
            false => (Allowance::Messages, per_minute),
        };
        let recent = self.users.entry((inbound.speaker.account(), allowance)).or_insert_with(fresh);
        recent.seen = seen;
        let (sent_at, id) = (inbound.sent_at, format!("{} {}", inbound.speaker.chat, inbound.id));
        let is_near = |at: &DateTime<Utc>| (sent_at - *at).abs() < WINDOW;
        recent.accepted.retain(|(at, _)| is_near(at));
        if recent.accepted.iter().any(|(_, known)| *known == id) {
            return Rate::Within;
        }
        if recent.accepted.len() < per_minute as usize {
            recent.accepted.push_back((sent_at, id));
            return Rate::Within;
        }
        recent.first_over.take_if(|(at, _)| !is_near(at));
        if recent.first_over.get_or_insert_with(|| (sent_at, id.clone())).1 == id {
            Rate::FirstOver
        } else {
            Rate::Over
        }
    }
}
