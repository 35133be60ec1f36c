//! Each user's limit of messages a minute, across all their chats. One process holds a platform's connection,
//! so its memory is enough.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use chrono::{DateTime, TimeDelta, Utc};

use crate::chat::{Account, Incoming};

const WINDOW: TimeDelta = TimeDelta::minutes(1);
const FORGET_AFTER: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Within,
    /// The one that the user is told about.
    FirstOver,
    Over,
}

#[derive(Default)]
pub(super) struct Flood {
    users: HashMap<Account, Recent>,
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
    pub fn judge(&mut self, incoming: &Incoming, per_minute: u32) -> Verdict {
        let seen = Instant::now();
        if self.swept.is_none_or(|swept| seen - swept > FORGET_AFTER) {
            self.users.retain(|_, recent| seen - recent.seen < FORGET_AFTER);
            self.swept = Some(seen);
        }
        let fresh = || Recent { seen, accepted: VecDeque::new(), first_over: None };
        let recent = self.users.entry(incoming.speaker.account()).or_insert_with(fresh);
        recent.seen = seen;
        let (sent_at, id) = (incoming.sent_at, format!("{} {}", incoming.speaker.chat, incoming.id));
        let is_near = |at: &DateTime<Utc>| (sent_at - *at).abs() < WINDOW;
        recent.accepted.retain(|(at, _)| is_near(at));
        if recent.accepted.iter().any(|(_, known)| *known == id) {
            return Verdict::Within;
        }
        if recent.accepted.len() < per_minute as usize {
            recent.accepted.push_back((sent_at, id));
            return Verdict::Within;
        }
        recent.first_over.take_if(|(at, _)| !is_near(at));
        if recent.first_over.get_or_insert_with(|| (sent_at, id.clone())).1 == id {
            Verdict::FirstOver
        } else {
            Verdict::Over
        }
    }
}
