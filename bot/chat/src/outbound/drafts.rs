//! The typing indicator, and a model's answer as it is written.
//!
//! A draft is one message, edited at a pace that leaves room for real replies. The committed answer takes its
//! place; if none comes, it is deleted.

use std::{collections::HashMap, sync::Arc, time::Duration};

use baton_core::{
    chat::{Chat, Destination},
    ids::{CallId, ConversationId},
};
use baton_engine::{
    Draft,
    outbox::{SentMessage, SentParts, Subject},
    retry_during_outage,
};
use parking_lot::Mutex;
use tokio::{
    sync::{broadcast, watch},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::Busy;
use crate::{
    document::Document,
    platform::{Failure, Look, Post},
    rate_limit::{Rate, RateLimiter},
    sender::Sender,
};

/// An answer that comes sooner than these needs no indicator, and no draft.
const TICK: Duration = Duration::from_millis(250);
const FIRST_DRAFT: Duration = Duration::from_millis(700);
/// The share of either platform's overall limit that indicators and drafts may use.
const SHARE: Rate = Rate(10, Duration::from_secs(1));
/// In case the end of a call is missed.
const LONGEST: Duration = Duration::from_secs(600);

pub struct Drafts {
    sender: Arc<Sender>,
    busy: Arc<Busy>,
    streams: Mutex<HashMap<CallId, Arc<Stream>>>,
    /// By chat; `None` is all of them.
    limiter: RateLimiter<Option<Chat>>,
}

struct Stream {
    call: CallId,
    conversation: ConversationId,
    chat: Chat,
    text: watch::Sender<Arc<str>>,
    /// No more is to be shown.
    stopped: CancellationToken,
    /// The final word, if there is one, is in the outbox.
    ended: CancellationToken,
    /// Locked while a request about the draft is on its way.
    sent: tokio::sync::Mutex<Option<SentMessage>>,
}

impl Drafts {
    pub(super) fn new(sender: Arc<Sender>, busy: Arc<Busy>) -> Self {
        Self { sender, busy, streams: Mutex::default(), limiter: RateLimiter::default() }
    }

    pub async fn follow(self: Arc<Self>, mut events: broadcast::Receiver<Draft>) {
        let mut running = JoinSet::new();
        loop {
            let event = events.recv().await;
            while running.try_join_next().is_some() {}
            let mut streams = self.streams.lock();
            match event {
                Ok(Draft::Began { call, conversation, chat }) if chat.platform == self.sender.platform.name() => {
                    let (stopped, ended) = Default::default();
                    let stream = Stream {
                        call,
                        conversation,
                        chat,
                        text: watch::Sender::new("".into()),
                        stopped,
                        ended,
                        sent: None.into(),
                    };
                    let stream = streams.entry(call).insert_entry(Arc::new(stream)).get().clone();
                    running.spawn(self.clone().run(stream));
                }
                Ok(Draft::Began { .. }) => {}
                Ok(Draft::Text { call, text, .. }) => {
                    _ = streams.get(&call).map(|stream| stream.text.send_replace(text))
                }
                Ok(Draft::Ended { call }) => streams.get(&call).into_iter().for_each(|stream| stream.end()),
                Ok(Draft::Silenced { conversation }) => {
                    streams
                        .values()
                        .filter(|stream| stream.conversation == conversation)
                        .for_each(|stream| stream.end());
                }
                // Some endings were missed. Answers whose drafts are dropped come whole.
                Err(broadcast::error::RecvError::Lagged(_)) => streams.values().for_each(|stream| stream.end()),
                Err(broadcast::error::RecvError::Closed) => return,
            }
        }
    }

    /// Stops the draft, and gives its message, if it has one.
    pub async fn finish(&self, call: CallId) -> Option<SentMessage> {
        let stream = self.streams.lock().get(&call).cloned()?;
        stream.stopped.cancel();
        stream.sent.lock().await.clone()
    }

    async fn run(self: Arc<Self>, stream: Arc<Stream>) {
        self.show(&stream).await;
        let _ = timeout(LONGEST, stream.ended.cancelled()).await;
        self.streams.lock().remove(&stream.call);
        if stream.sent.lock().await.is_some() {
            let _ = retry_during_outage(|| self.sender.client.discard_drafts(Some((stream.conversation, stream.call))))
                .await;
        }
    }

    async fn show(&self, stream: &Stream) {
        let (platform, began) = (&self.sender.platform, Instant::now());
        let (mut text, mut typing_until) = (stream.text.subscribe(), began);
        text.mark_changed();
        let (chat, destination) =
            (self.sender.client.current(&stream.chat), Destination::Chat(stream.chat.clone()).to_string());
        while stream.stopped.run_until_cancelled(sleep(TICK)).await.is_some() && began.elapsed() < LONGEST {
            let mut sent = stream.sent.lock().await;
            if stream.stopped.is_cancelled() {
                return;
            }
            let has_news = text.has_changed().unwrap_or(false) && !text.borrow().trim().is_empty();
            // A draft must not overtake what was said before it.
            let is_free = !self.busy.0.lock().contains_key(&destination);
            if has_news && is_free && began.elapsed() >= FIRST_DRAFT && self.has_turn(&chat) {
                let written = text.borrow_and_update().clone();
                match self.draw(stream, &written, sent.as_ref()).await {
                    Ok(drawn) => *sent = Some(drawn),
                    // A first send that failed may have arrived all the same, and another would double it.
                    Err(Failure::Wait(_) | Failure::Passing(_)) if sent.is_some() => {}
                    Err(_) => return,
                }
            } else if sent.is_none() && Instant::now() >= typing_until && self.limiter.try_turn(&None, SHARE) {
                drop(sent);
                typing_until = Instant::now() + platform.typing_interval();
                if let Some(Err(Failure::Refused(_))) = stream.stopped.run_until_cancelled(platform.typing(&chat)).await
                {
                    return;
                }
            }
        }
    }

    fn has_turn(&self, chat: &Chat) -> bool {
        self.limiter.try_turn(&Some(chat.clone()), Rate(1, self.sender.platform.draft_interval(chat)))
            && self.limiter.try_turn(&None, SHARE)
    }

    async fn draw(
        &self,
        stream: &Stream,
        written: &str,
        existing: Option<&SentMessage>,
    ) -> Result<SentMessage, Failure> {
        let Sender { platform, client, .. } = &*self.sender;
        let markup = platform.markup(Look::Reply);
        let start = baton_text::shorten(written, 2 * markup.limit());
        let mut post =
            Post::from(Document::markdown(&format!("{start} …")).split(markup).into_iter().next().unwrap_or_default());
        if let Some(sent) = existing {
            return platform.edit(sent, &post).await.map(|()| sent.clone());
        }
        post.reply_to = client.anchor(stream.conversation).await.ok().flatten();
        let destination = Destination::Chat(stream.chat.clone());
        let sent = self.sender.send(&destination, &post, &format!("{:x}", rand::random::<u64>())).await?;
        let (conversation, subject) = (stream.conversation, Subject::Draft(stream.call));
        let sent_parts_of = [SentParts { conversation, subject, destination, parts: vec![sent.clone()], drawn: None }];
        let _ = retry_during_outage(|| client.record(&sent_parts_of)).await;
        Ok(sent)
    }
}

impl Stream {
    fn end(&self) {
        self.stopped.cancel();
        self.ended.cancel();
    }
}
