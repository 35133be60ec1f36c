//! A channel's messages, in order and without gaps.
//!
//! Discord keeps nothing for a bot that is away. So in a new session, a channel's history is read before any newer
//! message of it is handled. Baton follows a channel, with a cursor of its own, from the first message there that
//! concerns it. Any other channel is searched for such a message, from a cursor that they all share.
//!
//! History that cannot be read stays a gap, which the sweep tries again. Live messages then go ahead of it, and no
//! cursor does.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use baton_chat::{inbound::InboundHandler, platform::Failure, retry::retry_request};
use baton_engine::{
    inbound::{InboundMessage, Replied},
    platforms::CATCH_UP,
};
use parking_lot::Mutex;
use serenity::all::{ChannelId, CommandInteraction, GuildId, Message, MessageId, UserId};
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, warn};

use crate::{
    Discord, Place, address, channel_of,
    cursors::{self, Cursor, Cursors},
    gaps::{Gap, Gaps},
    history::History,
    messages,
    names::{self, NameCache, Names},
    remember,
};

/// A cursor that lags only makes messages arrive twice, and those are handled once.
const CURSOR_INTERVAL: Duration = Duration::from_millis(500);
/// How often a page is asked for while a live message waits, which takes about 15 seconds.
pub const TRIES_FOR_MESSAGE: u32 = 7;
/// The sweep comes back.
const TRIES_FOR_VISIT: u32 = 2;

pub struct Reader {
    discord: Arc<Discord>,
    handler: Arc<InboundHandler>,
    pub cursors: Cursors,
    pub gaps: Gaps,
    me: OnceLock<UserId>,
    names: NameCache,
    /// Counts the gateway's sessions. An event that is lost begins a new one too.
    session: AtomicU64,
    /// The latest session in which every server has been searched.
    swept: AtomicU64,
    channels: Mutex<HashMap<ChannelId, Progress>>,
}

#[derive(Clone, Copy)]
struct Progress {
    /// The session in which the channel was last checked for a gap.
    session: u64,
    is_followed: bool,
    /// The first and last ids that history has covered. The gateway may bring those messages too.
    covered: Option<(u64, u64)>,
}

/// Where and when something came in. It may wait its turn into the next session, and says nothing of the gap
/// before that one.
#[derive(Clone, Copy)]
pub struct Arrival {
    session: u64,
    channel: ChannelId,
    guild: Option<GuildId>,
    id: u64,
}

impl Reader {
    pub fn new(discord: Arc<Discord>, handler: Arc<InboundHandler>) -> Self {
        Self {
            discord,
            cursors: Cursors::new(handler.client().clone()),
            gaps: Gaps::default(),
            handler,
            me: OnceLock::new(),
            names: NameCache::default(),
            session: AtomicU64::new(0),
            swept: AtomicU64::new(0),
            channels: Mutex::default(),
        }
    }

    /// Saves the cursors as they move, until the handle is dropped.
    pub async fn keep_cursors(self: &Arc<Self>) -> AbortOnDropHandle<()> {
        let (reader, mut noted) = (self.clone(), HashSet::new());
        reader.note_beginnings(&mut noted).await;
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(CURSOR_INTERVAL).await;
                reader.note_beginnings(&mut noted).await;
                reader.cursors.save().await;
            }
        }))
    }

    /// Notes when Baton first connected, and when a trigger first listed each channel. What is older is left alone.
    async fn note_beginnings(&self, noted: &mut HashSet<Cursor>) {
        let listed = self.handler.listed_chats();
        let listed = listed.iter().filter_map(|chat| channel_of(chat).ok()).map(Cursor::Listed);
        let fresh: Vec<_> =
            listed.chain([Cursor::FirstStart, Cursor::Servers]).filter(|cursor| noted.insert(*cursor)).collect();
        for cursor in fresh {
            self.cursors.get_or_begin(cursor).await;
        }
    }

    pub fn set_me(&self, me: UserId) {
        let _ = self.me.set(me);
    }

    /// From now on every channel may have a gap.
    pub fn begin_session(&self) -> u64 {
        self.session.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn note_swept(&self, session: u64) {
        self.swept.fetch_max(session, Ordering::Relaxed);
    }

    pub fn is_swept(&self) -> bool {
        self.swept.load(Ordering::Relaxed) == self.session.load(Ordering::Relaxed) && self.gaps.is_empty()
    }

    /// Where the search of a channel that is not followed begins.
    pub async fn search_from(&self, cursor: Cursor) -> u64 {
        self.cursors.get_or_begin(cursor).await.max(cursors::now() - cursors::span(CATCH_UP))
    }

    pub fn arrival_of(&self, message: &Message) -> Arrival {
        let session = self.session.load(Ordering::Relaxed);
        Arrival { session, channel: message.channel_id, guild: message.guild_id, id: message.id.get() }
    }

    pub fn on_message(self: Arc<Self>, message: Message) -> impl Future<Output = ()> {
        let arrival = self.arrival_of(&message);
        async move { self.take(arrival, &message).await }
    }

    /// An edit moves no cursor. History has only a message's latest text.
    pub async fn on_edit(self: Arc<Self>, message: Message) {
        let place = self.place_in(message.guild_id, message.channel_id).await;
        if let Some(inbound) = self.inbound(&message, place).await {
            self.handler.receive(InboundMessage { edited_at: message.edited_timestamp.map(|at| *at), ..inbound }).await;
        }
    }

    /// Earlier messages come before a command, and later ones may be its user's answers.
    pub fn before_command(self: Arc<Self>, command: &CommandInteraction) -> impl Future<Output = ()> + use<> {
        let session = self.session.load(Ordering::Relaxed);
        let arrival = Arrival { session, channel: command.channel_id, guild: command.guild_id, id: command.id.get() };
        async move {
            let mut progress = self.catch_up_to(arrival).await;
            self.follow(arrival.channel, arrival.id, &mut progress).await;
        }
    }

    /// Takes the messages from `first` to `last` as if the gateway had just brought them.
    pub async fn fill(&self, first: Arrival, last: MessageId) {
        self.catch_up_to(first).await;
        let mut after = first.id - 1;
        let mut history = History::new(first.channel, after, last.get() + 1, TRIES_FOR_MESSAGE);
        let filled = async {
            while let Some(page) = history.next_page(&self.discord.api).await? {
                for message in &page {
                    after = message.id.get();
                    self.take(Arrival { id: after, ..first }, message).await;
                }
            }
            Ok::<_, Failure>(())
        };
        if let Err(failure) = filled.await {
            warn!(channel = %first.channel, "cannot read the Discord messages that found no room: {failure}");
            if !matches!(failure, Failure::Refused(_)) {
                self.gaps.open(first.channel, after);
            }
        }
    }

    /// The sweep's call on one channel. One that is resting keeps its gap, since it may have been opened to the bot.
    pub async fn visit(&self, channel: ChannelId) {
        let mut progress =
            self.look_for_gap(self.session.load(Ordering::Relaxed), channel, Some(Cursor::Servers)).await;
        if !self.gaps.is_resting(channel) {
            self.catch_up(channel, None, &mut progress).await;
        }
    }

    async fn take(&self, arrival: Arrival, message: &Message) {
        let Arrival { channel, guild, id, .. } = arrival;
        let mut progress = self.catch_up_to(arrival).await;
        if progress.covered.is_some_and(|(first, last)| (first..=last).contains(&id)) {
            return;
        }
        let place = self.place_in(guild, channel).await;
        if self.is_for_bot(message, place).await || self.handler.is_listed(&address(channel, place.parent)) {
            self.follow(channel, id, &mut progress).await;
        }
        self.read(message, place, progress).await;
    }

    async fn catch_up_to(&self, Arrival { session, channel, guild, id }: Arrival) -> Progress {
        let search = match guild {
            // Discord does not list a bot's direct chats, so no sweep has found this one.
            None => Some(Cursor::FirstStart),
            Some(_) => (self.swept.load(Ordering::Relaxed) < session).then_some(Cursor::Servers),
        };
        let mut progress = self.look_for_gap(session, channel, search).await;
        if self.gaps.holds_up(channel) {
            let before = if session < progress.session { u64::MAX } else { id };
            self.catch_up(channel, Some(before), &mut progress).await;
        }
        progress
    }

    /// Once in a session, opens a gap at the channel's cursor, or if it has none at `search`.
    async fn look_for_gap(&self, session: u64, channel: ChannelId, search: Option<Cursor>) -> Progress {
        let earlier = self.channels.lock().get(&channel).copied();
        if let Some(progress) = earlier.filter(|progress| progress.session >= session) {
            return progress;
        }
        let own = self.cursors.get(Cursor::Channel(channel)).await;
        match (own, search) {
            (Some(after), _) => self.gaps.open(channel, after),
            (None, Some(cursor)) => self.gaps.open(channel, self.search_from(cursor).await),
            (None, None) => {}
        }
        let covered = earlier.and_then(|progress| progress.covered);
        remember(&self.channels, channel, Progress { session, is_followed: own.is_some(), covered })
    }

    /// Reads the channel's gap: up to `before` for a live message that is waiting, and to the end for the sweep.
    async fn catch_up(&self, channel: ChannelId, before: Option<u64>, progress: &mut Progress) {
        let Some(mut gap) = self.gaps.take(channel) else { return };
        let history = match before {
            Some(before) => History::new(channel, gap.after, before, TRIES_FOR_MESSAGE),
            None => History::new(channel, gap.after, u64::MAX, TRIES_FOR_VISIT),
        };
        self.gaps.end_rest(channel);
        match self.read_history(channel, history, &mut gap, progress).await {
            Ok(()) => {}
            Err(Failure::Refused(why)) => {
                self.gaps.begin_rest(channel);
                if progress.is_followed {
                    warn!(%channel, "cannot catch up on a Discord channel: {why}");
                } else {
                    // A server lists the channels that are hidden from the bot too.
                    debug!(%channel, "cannot search a Discord channel: {why}");
                }
            }
            Err(failure) => {
                gap.failures += 1;
                gap.is_overtaken |= before.is_some();
                if gap.failures.is_power_of_two() {
                    warn!(%channel, "cannot read a Discord channel's history, and will keep trying: {failure}");
                }
                self.gaps.put_back(channel, gap);
            }
        }
        remember(&self.channels, channel, *progress);
    }

    async fn read_history(
        &self,
        channel: ChannelId,
        mut history: History,
        gap: &mut Gap,
        progress: &mut Progress,
    ) -> Result<(), Failure> {
        while let Some(page) = history.next_page(&self.discord.api).await? {
            // Its history could be read, so no failure here is final.
            let place = retry_request(TRIES_FOR_MESSAGE, || self.discord.place(channel)).await;
            let place = place.map_err(|failure| Failure::Passing(failure.to_string()))?;
            let listed_since = self.listed_since(channel, place).await;
            for message in &page {
                let id = message.id.get();
                if gap.overtakers.contains(&id) {
                    self.move_cursor(message, *progress);
                } else if self.is_for_bot(message, place).await
                    || listed_since.map_or(progress.is_followed, |since| id > since)
                {
                    self.follow(channel, id, progress).await;
                    self.read(message, place, *progress).await;
                }
                let (first, last) = progress.covered.unwrap_or((gap.after + 1, id));
                progress.covered = Some((first, last.max(id)));
                gap.after = id;
            }
        }
        Ok(())
    }

    async fn listed_since(&self, channel: ChannelId, place: Place) -> Option<u64> {
        let here = address(channel, place.parent);
        let listed = self.handler.listed_chats().into_iter().find(|listed| listed.covers(&here))?;
        Some(self.cursors.get_or_begin(Cursor::Listed(channel_of(&listed).ok()?)).await)
    }

    /// Waits out an outage, since a thread's message cannot be given to its conversation without this.
    async fn place(&self, channel: ChannelId) -> Result<Place, Failure> {
        let look_up = |tries| retry_request(tries, move || self.discord.place(channel));
        match look_up(TRIES_FOR_MESSAGE).await {
            Err(failure @ (Failure::Passing(_) | Failure::Wait(_))) => {
                warn!(%channel, "cannot look up a Discord channel, whose messages wait for that: {failure}");
                look_up(u32::MAX).await
            }
            outcome => outcome,
        }
    }

    async fn place_in(&self, guild: Option<GuildId>, channel: ChannelId) -> Place {
        match guild {
            Some(_) => self.place(channel).await.unwrap_or(Place { guild, ..Place::default() }),
            None => Place::default(),
        }
    }

    async fn names(&self, message: &Message, place: Place) -> Names {
        self.names.names_for(&self.discord.api, message, place.guild, self.me.get().copied().unwrap_or_default()).await
    }

    async fn is_for_bot(&self, message: &Message, place: Place) -> bool {
        place.guild.is_none() || messages::involves(message, &self.names(message, place).await)
    }

    async fn inbound(&self, message: &Message, place: Place) -> Option<InboundMessage> {
        let title = names::post_title(&self.discord.api, message).await;
        let mut inbound = messages::read(message, place, &self.names(message, place).await, title)?;
        let info = &mut inbound.origin.chat_info;
        info.name = self.discord.name_of(message.channel_id);
        info.thread_title = place.parent.and(info.name.as_ref()).map(|name| name[1..].to_owned());
        info.language = self.discord.languages.lock().get(&message.author.id).cloned();
        if inbound.origin.is_direct() {
            self.discord.tokens.forget(message.author.id);
        }
        Some(inbound)
    }

    /// The message on which a command was chosen from the menu.
    pub async fn target_of(&self, command: &CommandInteraction) -> Option<Replied> {
        let message = command.data.resolved.messages.get(&command.data.target_id?.into())?;
        Some(messages::as_replied(
            message,
            &self.names(message, Place { guild: command.guild_id, ..Place::default() }).await,
        ))
    }

    /// The cursor is stored before `first` is handled, so that a kill cannot lose that.
    async fn follow(&self, channel: ChannelId, first: u64, progress: &mut Progress) {
        if !progress.is_followed {
            let after = self.gaps.start_of(channel).unwrap_or(u64::MAX).min(first - 1);
            self.cursors.begin(Cursor::Channel(channel), after).await;
            progress.is_followed = true;
            remember(&self.channels, channel, *progress);
        }
    }

    async fn read(&self, message: &Message, place: Place, progress: Progress) {
        if let Some(inbound) = self.inbound(message, place).await {
            self.handler.receive(inbound).await;
        }
        if !self.gaps.note_handled(message.channel_id, message.id.get()) {
            self.move_cursor(message, progress);
        }
    }

    fn move_cursor(&self, message: &Message, progress: Progress) {
        if progress.is_followed {
            self.cursors.advance(Cursor::Channel(message.channel_id), message.id.get());
        }
    }
}
