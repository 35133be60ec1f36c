//! A stretch of a channel's history, a page at a time.

use serde::Deserialize;
use serde_json::Value;
use serenity::all::{ChannelId, LightMethod, Message, MessageId, Route};
use tracing::warn;

use super::{api::Api, messages};
use crate::chat::{platform::Failure, retry::persist};

const PAGE: usize = 100;

pub struct History {
    channel: ChannelId,
    /// `None` once all is read.
    after: Option<u64>,
    before: u64,
}

impl History {
    /// The messages between two ids.
    pub fn new(channel: ChannelId, after: Option<u64>, before: u64) -> Self {
        Self { channel, after, before }
    }

    /// Oldest first, or `None` at the end. It waits out an outage, and fails only if Discord refuses.
    pub async fn next_page(&mut self, api: &Api) -> Result<Option<Vec<Message>>, Failure> {
        let Some(after) = self.after.take() else { return Ok(None) };
        let route = Route::ChannelMessages { channel_id: self.channel };
        let query = vec![("after", after.to_string()), ("limit", PAGE.to_string())];
        let fetch = || async { Ok(api.call(LightMethod::Get, route, None, Some(query.clone())).await?) };
        let page: Vec<Value> = persist(u32::MAX, fetch).await?;

        let read = |item: Value| Some((MessageId::deserialize(&item["id"]).ok()?.get(), messages::parse(item)));
        let mut page: Vec<_> = page.into_iter().filter_map(read).filter(|(id, _)| *id < self.before).collect();
        page.sort_by_key(|(id, _)| *id);
        self.after = page.last().map(|(id, _)| *id).filter(|newest| page.len() == PAGE && *newest > after);
        if page.iter().any(|(_, message)| message.is_none()) {
            warn!(channel = %self.channel, "skipped a Discord message of an unknown shape");
        }
        Ok((!page.is_empty()).then(|| page.into_iter().filter_map(|(_, message)| message).collect()))
    }
}
