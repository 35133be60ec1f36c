//! The chats in which somebody has just written or pressed a button, and so is waiting. What goes there goes first.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use baton_core::chat::{Chat, Destination};
use parking_lot::Mutex;

/// Long enough for a model to answer.
const ACTIVE_FOR: Duration = Duration::from_secs(180);

/// By destination, as the outbox writes it.
#[derive(Default)]
pub struct ActiveChats(Mutex<HashMap<String, Instant>>);

impl ActiveChats {
    pub fn note(&self, chat: &Chat) {
        let mut chats = self.0.lock();
        if chats.len() == chats.capacity() {
            chats.retain(|_, at| at.elapsed() < ACTIVE_FOR);
            let active = chats.len();
            chats.reserve(active);
        }
        chats.insert(Destination::Chat(chat.clone()).to_string(), Instant::now());
    }

    pub fn contains(&self, destination: &str) -> bool {
        self.0.lock().get(destination).is_some_and(|at| at.elapsed() < ACTIVE_FOR)
    }
}
