//! The channels whose history is still to be read, and those that Discord has lately refused.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serenity::all::ChannelId;

use crate::remember;

/// Discord counts refusals towards a ban, so sweeps leave a channel alone for this long after one.
const REST: Duration = Duration::from_secs(3600);
/// Past this, a message that has overtaken a gap is handed in again, as after a restart.
const MOST_OVERTAKERS: usize = 10_000;

#[derive(Default)]
pub struct Gaps {
    open: Mutex<HashMap<ChannelId, Gap>>,
    refused_at: Mutex<HashMap<ChannelId, Instant>>,
}

#[derive(Default)]
pub struct Gap {
    /// Any later message may have been missed.
    pub after: u64,
    pub failures: u32,
    /// A live message has waited for it in vain, so no other does.
    pub is_overtaken: bool,
    /// The live messages that have been handled meanwhile.
    pub overtakers: HashSet<u64>,
}

impl Gaps {
    /// Widens the channel's gap, if it has one.
    pub fn open(&self, channel: ChannelId, after: u64) {
        let mut open = self.open.lock();
        let gap = open.entry(channel).or_insert_with(|| Gap { after, ..Gap::default() });
        gap.after = gap.after.min(after);
    }

    /// Closes it, unless it is put back.
    pub fn take(&self, channel: ChannelId) -> Option<Gap> {
        self.open.lock().remove(&channel)
    }

    pub fn put_back(&self, channel: ChannelId, gap: Gap) {
        self.open.lock().insert(channel, gap);
    }

    pub fn start_of(&self, channel: ChannelId) -> Option<u64> {
        self.open.lock().get(&channel).map(|gap| gap.after)
    }

    pub fn holds_up(&self, channel: ChannelId) -> bool {
        self.open.lock().get(&channel).is_some_and(|gap| !gap.is_overtaken)
    }

    /// Notes that a message has been handled, and says whether that was ahead of a gap.
    pub fn note_handled(&self, channel: ChannelId, message: u64) -> bool {
        let mut open = self.open.lock();
        let Some(gap) = open.get_mut(&channel) else { return false };
        if gap.overtakers.len() < MOST_OVERTAKERS {
            gap.overtakers.insert(message);
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.open.lock().is_empty()
    }

    /// The channels to try again.
    pub fn due(&self) -> Vec<ChannelId> {
        self.open.lock().keys().copied().filter(|channel| !self.is_resting(*channel)).collect()
    }

    pub fn begin_rest(&self, channel: ChannelId) {
        remember(&self.refused_at, channel, Instant::now());
    }

    pub fn end_rest(&self, channel: ChannelId) {
        self.refused_at.lock().remove(&channel);
    }

    pub fn is_resting(&self, channel: ChannelId) -> bool {
        self.refused_at.lock().get(&channel).is_some_and(|at| at.elapsed() < REST)
    }
}
