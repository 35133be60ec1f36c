//! Carrying out pipelines' actions within a platform's limits.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use baton_core::{
    call::{self, Services},
    chat::{Action, Chat},
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    platform::{Failure, PlatformApi},
    pruning::make_room,
    rate_limit::in_background,
    retry::retry_request,
};

type Turns = HashMap<(Chat, &'static str), Arc<tokio::sync::Mutex<()>>>;

pub struct Actions {
    platform: Arc<dyn PlatformApi>,
    /// Actions of one kind in one chat go one at a time, so that each knows what the platform said of the last. A
    /// thousand roles to give then hold up no ban.
    turns: Mutex<Turns>,
}

impl Actions {
    pub fn new(platform: Arc<dyn PlatformApi>) -> Self {
        Self { platform, turns: Mutex::default() }
    }

    async fn carry_out(&self, action: &Action) -> Result<(), Failure> {
        in_background(CancellationToken::new(), retry_request(u32::MAX, || self.platform.act(action))).await
    }
}

#[async_trait]
impl Services for Actions {
    /// It keeps trying until the node's `timeout` drops it.
    async fn act(&self, action: &Action) -> Result<(), call::Failure> {
        let turn = {
            let (mut turns, key) = (self.turns.lock(), (action.chat.parent(), action.action.as_str()));
            make_room(&mut turns, &key, |turn| Arc::strong_count(turn) > 1);
            turns.entry(key).or_default().clone()
        };
        let _turn = turn.lock().await;

        let outcome = match self.carry_out(action).await {
            Err(Failure::Moved(chat)) => self.carry_out(&Action { chat, ..action.clone() }).await,
            outcome => outcome,
        };
        outcome.map_err(|failure| call::Failure::permanent(failure.to_string()))
    }
}
