//! The long poll: fetch, commit, and only then advance.
//!
//! Asking from an offset confirms everything before it, and Telegram then forgets that.

use std::{convert::Infallible, sync::Arc, time::Duration};

use baton_chat::{
    inbound::InboundHandler,
    platform::Failure,
    retry::{LONGEST_PAUSE, backoff},
};
use baton_engine::retry_during_outage;
use baton_text::json;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use teloxide::{
    RequestError,
    payloads::GetUpdates,
    prelude::*,
    requests::{JsonRequest, Payload},
    types::AllowedUpdate,
};
use tokio::time::sleep;
use tracing::warn;

use crate::{BAD_TOKEN, Telegram, errors::failure, intake::Intake};

/// How long Telegram holds a poll open.
pub const WAIT: Duration = Duration::from_secs(30);

/// The lease may come back, as after a crash of Postgres. If it does not, the adapter is stopped within a second or so.
const WITHOUT_LEASE: Duration = Duration::from_millis(500);

pub const WEBHOOK_SET: &str = "This Telegram bot has a webhook, so another program gets its messages. \
    Give Baton a bot of its own, or remove the webhook with the Bot API's deleteWebhook";

/// Ends only on a fault that needs a person.
pub async fn run(telegram: Arc<Telegram>, handler: Arc<InboundHandler>) -> Result<Infallible, String> {
    let me = until_answered(&handler, || telegram.bot.get_me().send().map(|me| me.map_err(failure))).await?;
    let _ = telegram.own_link.set(me.tme_url());
    let mut intake = Intake::resume(telegram.clone(), handler.clone(), Arc::new(me)).await;
    let (mut offset, mut wait) = (None, Duration::ZERO);
    loop {
        let batch = intake.meanwhile(until_answered(&handler, || fetch(&telegram, offset, wait))).await?;
        handler.set_connected(true);
        wait = WAIT;
        // A later holder may have parked earlier updates, which these must not overtake. Unconfirmed, they go to it.
        if !batch.is_empty() && !retry_during_outage(|| handler.client().confirm_lease()).await.unwrap_or(false) {
            intake.meanwhile(sleep(WITHOUT_LEASE)).await;
            offset = None;
            continue;
        }
        // Ids start again after an idle week, so no offset outlives the updates that it confirms.
        offset = intake.take(batch).await.map(|last| last + 1);
    }
}

/// teloxide's request, with its answer left as JSON for [`super::updates::parse`].
#[derive(Serialize)]
struct RawUpdates(GetUpdates);

impl Payload for RawUpdates {
    type Output = Vec<Value>;
    const NAME: &'static str = GetUpdates::NAME;
}

async fn fetch(telegram: &Telegram, offset: Option<i64>, wait: Duration) -> Result<Vec<Value>, Failure> {
    #[derive(Deserialize)]
    struct Answer {
        result: Vec<Value>,
    }

    let kinds = [
        AllowedUpdate::Message,
        AllowedUpdate::EditedMessage,
        AllowedUpdate::CallbackQuery,
        AllowedUpdate::ChatMember,
        AllowedUpdate::ChatJoinRequest,
    ];
    let mut request = GetUpdates::new().timeout(wait.as_secs() as u32).allowed_updates(kinds);
    request.offset = offset.and_then(|offset| offset.try_into().ok());
    match JsonRequest::new(telegram.patient.clone(), RawUpdates(request)).await {
        Ok(updates) => Ok(updates),
        Err(RequestError::InvalidJson { raw, .. }) if let Ok(Answer { result }) = json::parse(&raw) => Ok(result),
        Err(error) => Err(failure(error)),
    }
}

/// Tries until Telegram answers, or until it is clear that it will not.
async fn until_answered<T, F>(handler: &InboundHandler, mut request: impl FnMut() -> F) -> Result<T, String>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mut failures = 0_u32;
    loop {
        failures += 1;
        match request().await {
            Ok(answer) => return Ok(answer),
            Err(Failure::BadToken) => return Err(BAD_TOKEN.into()),
            Err(Failure::Passing(why)) if why.contains("webhook is active") => return Err(WEBHOOK_SET.into()),
            Err(Failure::Wait(pause)) => sleep(pause.min(LONGEST_PAUSE)).await,
            Err(why) => {
                if failures.is_power_of_two() {
                    warn!("cannot fetch from Telegram, and will keep trying: {why}");
                }
                handler.set_connected(false);
                sleep(backoff(failures)).await;
            }
        }
    }
}
