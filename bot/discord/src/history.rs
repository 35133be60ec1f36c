//! A stretch of a channel's history, a page at a time.

use baton_chat::{platform::Failure, retry::retry_request};
use serde::Deserialize;
use serde_json::Value;
use serenity::all::{ChannelId, Message, MessageId, Route};
use tracing::warn;

use crate::{api::Api, messages};

const PAGE: usize = 100;

pub struct History {
    channel: ChannelId,
    /// `None` once all is read.
    after: Option<u64>,
    before: u64,
    /// For each page.
    tries: u32,
}

impl History {
    /// The messages between two ids.
    pub fn new(channel: ChannelId, after: u64, before: u64, tries: u32) -> Self {
        Self { channel, after: Some(after), before, tries }
    }

    /// Oldest first, or `None` at the end. Of its failures, only `Refused` is final.
    pub async fn next_page(&mut self, api: &Api) -> Result<Option<Vec<Message>>, Failure> {
        let Some(after) = self.after.take() else { return Ok(None) };
        let route = Route::ChannelMessages { channel_id: self.channel };
        let query = vec![("after", after.to_string()), ("limit", PAGE.to_string())];
        let page: Vec<Value> = retry_request(self.tries, || api.read(route, Some(query.clone()))).await?;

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
