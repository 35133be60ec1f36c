//! The events that wait their turn, kept within bounds while the database is away or slow.
//!
//! A message that finds no room is let go, and read from its channel's history when its turn comes.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use baton_chat::{inbound::InboundHandler, keyed_queue::KeyedQueue};
use futures::FutureExt;
use parking_lot::Mutex;
use serenity::all::{ChannelId, Interaction, Message};
use tokio::sync::Semaphore;
use tracing::{error, warn};

use crate::{Discord, catch_up::Visit, interactions, reader::Reader};

/// Each takes several kilobytes. Past this, a channel costs one note of what it has missed, however much that is.
const WAITING_MESSAGES: usize = 5000;
/// History has no commands or presses, so past this many their users are asked to try again.
const WAITING_INTERACTIONS: usize = 1000;
/// Each holds a page of history in memory, and takes from the rate limit that replies need.
const GAPS_AT_ONCE: usize = 16;
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Backlog {
    discord: Arc<Discord>,
    handler: Arc<InboundHandler>,
    reader: Arc<Reader>,
    queue: KeyedQueue<ChannelId, ()>,
    /// The last message of each gap that is at the end of its channel's queue and not begun, and so can still grow.
    open_gaps: Arc<Mutex<HashMap<ChannelId, Arc<AtomicU64>>>>,
    gap_turns: Arc<Semaphore>,
    interactions: Arc<Semaphore>,
    newest: u64,
    warned_at: Option<Instant>,
}

impl Backlog {
    pub fn new(discord: Arc<Discord>, handler: Arc<InboundHandler>, reader: Arc<Reader>) -> Self {
        Self {
            discord,
            handler,
            reader,
            queue: KeyedQueue::default(),
            open_gaps: Arc::default(),
            gap_turns: Arc::new(Semaphore::new(GAPS_AT_ONCE)),
            interactions: Arc::new(Semaphore::new(WAITING_INTERACTIONS)),
            newest: 0,
            warned_at: None,
        }
    }

    pub fn add_message(&mut self, message: Message) {
        self.newest = self.newest.max(message.id.get());
        if let Some(last) = self.open_gaps.lock().get(&message.channel_id) {
            last.fetch_max(message.id.get(), Ordering::Relaxed);
            return;
        }
        if self.queue.len() < WAITING_MESSAGES {
            self.queue.push(message.channel_id, self.reader.clone().on_message(message));
        } else {
            self.open_gap(&message);
        }
    }

    /// History does not tell of edits, so they have as much room again.
    pub fn add_edit(&mut self, message: Message) {
        if self.queue.len() < 2 * WAITING_MESSAGES {
            self.queue.push(message.channel_id, self.reader.clone().on_edit(message));
        } else {
            warn!(channel = %message.channel_id, "too many Discord events are waiting, so an edit is skipped");
        }
    }

    fn open_gap(&mut self, first: &Message) {
        if self.warned_at.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
            self.warned_at = Some(Instant::now());
            warn!("{WAITING_MESSAGES} Discord messages are waiting, so further ones will be read from history");
        }
        let (channel, arrival) = (first.channel_id, self.reader.arrival_of(first));
        let last = Arc::new(AtomicU64::new(first.id.get()));
        self.open_gaps.lock().insert(channel, last.clone());
        let (reader, open_gaps, turns) = (self.reader.clone(), self.open_gaps.clone(), self.gap_turns.clone());
        self.queue.push(channel, async move {
            let _turn = turns.acquire().await;
            let last = {
                let mut open_gaps = open_gaps.lock();
                if open_gaps.get(&channel).is_some_and(|open| Arc::ptr_eq(open, &last)) {
                    open_gaps.remove(&channel);
                }
                last.load(Ordering::Relaxed)
            };
            Box::pin(reader.fill(arrival, last.into())).await;
        });
    }

    pub fn add_interaction(&mut self, interaction: Interaction) {
        let (discord, handler) = (self.discord.clone(), self.handler.clone());
        let Ok(place) = self.interactions.clone().try_acquire_owned() else {
            tokio::spawn(interactions::turn_away(discord, handler, interaction));
            return;
        };
        match interaction {
            Interaction::Command(command) if command.data.target_id.is_some() => {
                tokio::spawn(holding(
                    place,
                    interactions::on_message_command(discord, handler, self.reader.clone(), command),
                ));
            }
            Interaction::Command(command) => {
                // Later messages must not overtake it by joining a gap ahead of it.
                self.open_gaps.lock().remove(&command.channel_id);
                let (channel, caught_up) = (command.channel_id, self.reader.clone().before_command(&command));
                let handled = interactions::on_command(discord, handler, command);
                self.queue.push(channel, holding(place, caught_up.then(|()| handled)));
            }
            Interaction::Component(press) => {
                tokio::spawn(holding(place, interactions::on_press(discord, handler, press)));
            }
            Interaction::Modal(modal) => {
                tokio::spawn(holding(place, interactions::on_submit(discord, handler, modal)));
            }
            _ => {}
        }
    }

    pub fn add_visit(&mut self, (channel, done): Visit) {
        let reader = self.reader.clone();
        self.queue.push(channel, holding(done, async move { reader.visit(channel).await }));
    }

    /// The id of the newest message, if nothing is waiting.
    pub fn handled_up_to(&self) -> Option<u64> {
        self.queue.is_empty().then_some(self.newest)
    }

    /// Waits for an event to have been handled, which frees its room.
    pub async fn clear_one(&mut self) {
        self.queue.next().await.unwrap_or_else(|| error!("a Discord event could not be handled, and is skipped"));
    }
}

async fn holding<T>(_held: T, work: impl Future<Output = ()>) {
    work.await;
}
