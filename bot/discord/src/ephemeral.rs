//! Messages that only one user sees. They follow up that user's latest interaction, for as long as its token lasts.
//!
//! Tokens are kept in memory only. Without one, what is private goes by direct message.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use baton_chat::platform::{Failure, Post};
use baton_engine::outbox::SentMessage;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serenity::{
    all::{ApplicationId, ChannelId, MessageId, UserId},
    http::{LightMethod, Route},
};
use tokio::sync::OwnedMutexGuard;

use super::{Created, Discord, address, parse_id, payload};

/// Discord's fifteen minutes, less the time for a request.
const LIFE: Duration = Duration::from_secs(14 * 60);
/// Marks the id of such a message, which no channel has.
const PREFIX: &str = "ephemeral ";

pub struct Token {
    application_id: ApplicationId,
    secret: String,
    channel: ChannelId,
    made_at: Instant,
    /// The user is waiting there for their private conversation. Otherwise it is used only if direct messages fail.
    is_preferred: AtomicBool,
    /// Held until the interaction has had its own answer, whose place an earlier follow-up would take.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub struct Tokens {
    by_user: Mutex<HashMap<UserId, Arc<Token>>>,
    by_message: Mutex<HashMap<MessageId, Arc<Token>>>,
}

fn insert<K: Eq + std::hash::Hash>(tokens: &Mutex<HashMap<K, Arc<Token>>>, key: K, token: Arc<Token>) {
    let mut tokens = tokens.lock();
    if tokens.len() == tokens.capacity() {
        tokens.retain(|_, token| token.made_at.elapsed() < LIFE);
    }
    tokens.insert(key, token);
}

impl Tokens {
    /// Nothing follows the interaction up until the guard is dropped.
    pub fn keep(
        &self,
        user: UserId,
        channel: ChannelId,
        application_id: ApplicationId,
        secret: &str,
    ) -> Option<OwnedMutexGuard<()>> {
        let is_preferred = self.of(user, true).is_some_and(|earlier| earlier.channel == channel).into();
        let (secret, made_at, turn) = (secret.to_owned(), Instant::now(), Arc::<tokio::sync::Mutex<()>>::default());
        let guard = turn.clone().try_lock_owned().ok();
        insert(&self.by_user, user, Arc::new(Token { application_id, secret, channel, made_at, is_preferred, turn }));
        guard
    }

    pub fn prefer(&self, user: UserId) {
        self.of(user, false).inspect(|token| token.is_preferred.store(true, Ordering::Relaxed));
    }

    /// The user has gone to their direct messages.
    pub fn forget(&self, user: UserId) {
        self.by_user.lock().remove(&user);
    }

    pub fn of(&self, user: UserId, must_be_preferred: bool) -> Option<Arc<Token>> {
        let token = self.by_user.lock().get(&user).filter(|token| token.made_at.elapsed() < LIFE)?.clone();
        (!must_be_preferred || token.is_preferred.load(Ordering::Relaxed)).then_some(token)
    }
}

pub fn is_ephemeral(sent: &SentMessage) -> bool {
    sent.id.starts_with(PREFIX)
}

impl Discord {
    /// `None` if Discord no longer takes the token.
    pub(super) async fn follow_up(&self, token: Arc<Token>, post: &Post) -> Result<Option<SentMessage>, Failure> {
        drop(token.turn.lock().await);
        let route = Route::WebhookFollowupMessages { application_id: token.application_id, token: &token.secret };
        match self.api.post::<Created<MessageId>>(route, &payload::follow_up(post), post.file.as_ref()).await {
            Ok(Created { id }) => {
                insert(&self.tokens.by_message, id, token.clone());
                Ok(Some(SentMessage { chat: address(token.channel, None), id: format!("{PREFIX}{id}") }))
            }
            Err(error) if matches!(error.failure, Failure::Wait(_) | Failure::Passing(_)) => Err(error.failure),
            Err(_) => Ok(None),
        }
    }

    /// Edits it, or with no `post` deletes it. Once its token has lapsed, it counts as gone.
    pub(super) async fn change_ephemeral(&self, sent: &SentMessage, post: Option<&Post>) -> Result<(), Failure> {
        let message_id = parse_id(sent.id.trim_start_matches(PREFIX))?;
        let token = self.tokens.by_message.lock().get(&message_id).filter(|it| it.made_at.elapsed() < LIFE).cloned();
        let token = token.ok_or(Failure::Gone)?;
        let route =
            Route::WebhookFollowupMessage { application_id: token.application_id, token: &token.secret, message_id };
        let changed: Result<IgnoredAny, _> = match post {
            Some(post) => self.api.write(LightMethod::Patch, route, &payload::edit(post)).await,
            None => self.api.call(LightMethod::Delete, route, None, None).await,
        };
        changed.map(drop).map_err(|error| match error.failure {
            failure @ (Failure::Wait(_) | Failure::Passing(_)) => failure,
            _ => Failure::Gone,
        })
    }
}
