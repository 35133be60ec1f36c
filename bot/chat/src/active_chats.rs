//! The chats in which somebody has just written or pressed a button, and so is waiting. What goes there goes first.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use baton_core::chat::{Chat, Destination};
use parking_lot::Mutex;

use crate::pruning::make_room;

/// Long enough for a model to answer.
const ACTIVE_FOR: Duration = Duration::from_secs(180);

/// By destination, as the outbox writes it.
#[derive(Default)]
pub struct ActiveChats(Mutex<HashMap<String, Instant>>);

impl ActiveChats {
    pub fn note(&self, chat: &Chat) {
        let (mut chats, destination) = (self.0.lock(), Destination::Chat(chat.clone()).to_string());
        make_room(&mut chats, &destination, is_recent);
        chats.insert(destination, Instant::now());
    }

    pub fn contains(&self, destination: &str) -> bool {
        self.0.lock().get(destination).is_some_and(is_recent)
    }
}

fn is_recent(at: &Instant) -> bool {
    at.elapsed() < ACTIVE_FOR
}
