//! The long poll: fetch, commit, and only then advance.
//!
//! Asking from an offset confirms everything before it, so the offset stays at the oldest update that is
//! not committed yet. Later updates are handled meanwhile, and a slow one holds up only its own conversation.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use teloxide::RequestError;
use teloxide::payloads::GetUpdates;
use teloxide::prelude::*;
use teloxide::requests::{JsonRequest, Payload};
use teloxide::types::AllowedUpdate;
use tokio::time::{sleep, timeout};
use tracing::{error, warn};

use super::{BAD_TOKEN, Telegram, failure, updates};
use crate::chat::desk::Desk;
use crate::chat::json;
use crate::chat::lanes::Lanes;
use crate::chat::pace::backoff;
use crate::chat::platform::Failure;

/// How long Telegram holds a poll open.
pub const WAIT: Duration = Duration::from_secs(30);
/// How long to wait for a slow update before looking for newer ones.
const LOOK_AHEAD: Duration = Duration::from_millis(200);

pub const WEBHOOK_SET: &str = "This Telegram bot has a webhook, so another program gets its messages. \
    Give Baton a bot of its own, or remove the webhook with the Bot API's deleteWebhook";

pub async fn run(telegram: Arc<Telegram>, desk: Arc<Desk>) -> String {
    let me = match until_answered(&desk, || telegram.bot.get_me().send().map(|me| me.map_err(failure))).await {
        Ok(me) => Arc::new(me),
        Err(fault) => return fault,
    };
    let mut lanes = Lanes::new();
    // The updates that no poll has confirmed, and whether each is committed.
    let mut fetched: BTreeMap<u32, bool> = BTreeMap::new();
    let mut wait = Duration::ZERO;
    loop {
        let oldest_open = fetched.iter().find(|(_, committed)| !**committed).map(|(id, _)| *id);
        // Ids start again after an idle week, so no offset outlives the updates that it confirms.
        let offset = oldest_open.or(fetched.keys().next_back().map(|last| last + 1));
        let batch = match until_answered(&desk, || fetch(&telegram, offset, wait)).await {
            Ok(batch) => batch,
            Err(fault) => return fault,
        };
        desk.set_connected(true);
        wait = WAIT;
        fetched.retain(|id, _| Some(*id) >= offset);
        for raw in batch {
            let Some(id) = u32::deserialize(&raw["update_id"]).ok().filter(|id| !fetched.contains_key(id)) else {
                continue;
            };
            let update = updates::parse(raw);
            fetched.insert(id, update.is_none());
            let Some(update) = update else {
                warn!(update = id, "skipped a Telegram update of an unknown shape");
                continue;
            };
            let lane = (update.chat().map(|chat| chat.id), update.from().map(|user| user.id));
            let handled = updates::handle(telegram.clone(), desk.clone(), me.clone(), update);
            lanes.push(lane, async move {
                if AssertUnwindSafe(handled).catch_unwind().await.is_err() {
                    error!(update = id, "a Telegram update could not be handled, and is skipped");
                }
                id
            });
        }
        let all_committed = async {
            while !lanes.is_empty() {
                fetched.extend(lanes.next().await.map(|id| (id, true)));
            }
        };
        let _ = timeout(LOOK_AHEAD, all_committed).await;
    }
}

/// teloxide's request, with its answer left as JSON for [`updates::parse`].
#[derive(Serialize)]
struct RawUpdates(GetUpdates);

impl Payload for RawUpdates {
    type Output = Vec<Value>;
    const NAME: &'static str = GetUpdates::NAME;
}

async fn fetch(telegram: &Telegram, offset: Option<u32>, wait: Duration) -> Result<Vec<Value>, Failure> {
    #[derive(Deserialize)]
    struct Answer {
        result: Vec<Value>,
    }

    let kinds = [AllowedUpdate::Message, AllowedUpdate::CallbackQuery];
    let mut request = GetUpdates::new().timeout(wait.as_secs() as u32).allowed_updates(kinds);
    request.offset = offset.and_then(|offset| offset.try_into().ok());
    match JsonRequest::new(telegram.patient.clone(), RawUpdates(request)).await {
        Ok(updates) => Ok(updates),
        Err(RequestError::InvalidJson { raw, .. }) if let Some(Answer { result }) = json::parse(&raw) => Ok(result),
        Err(error) => Err(failure(error)),
    }
}

/// Tries until Telegram answers, or until it is clear that it will not.
async fn until_answered<T, F>(desk: &Desk, mut request: impl FnMut() -> F) -> Result<T, String>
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
            Err(Failure::Wait(pause)) => sleep(pause).await,
            Err(why) => {
                if failures.is_power_of_two() {
                    warn!("cannot fetch from Telegram, and will keep trying: {why}");
                }
                desk.set_connected(false);
                sleep(backoff(failures)).await;
            }
        }
    }
}
