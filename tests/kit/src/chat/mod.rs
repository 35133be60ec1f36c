//! One way to talk to both fake platforms, so that a scenario is written once and run on each.
//!
//! People act through [`User`], and what the bot does is read from a [`Room`]. What only one platform
//! has is in [`crate::discord`] and [`crate::telegram`].

mod faults;
mod members;
mod people;
mod room;
mod tls;
mod uploads;
pub(crate) mod world;

use std::{sync::Arc, time::Duration};

use axum::serve::ListenerExt;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify};
use tokio_util::task::AbortOnDropHandle;

use self::world::{BOT, Kind, World};
pub use self::{
    faults::Fault,
    members::Standing,
    people::{Draft, Press, User},
    room::{Button, Message, Room},
    tls::AUTHORITY,
    uploads::File,
};
pub(crate) use self::{
    faults::{Window, broken_connection},
    uploads::read_body,
};
use crate::{discord, telegram};

/// Long enough for a loaded machine, and for a lease to pass from a killed process.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Discord,
    Telegram,
}

impl Platform {
    pub fn name(self) -> &'static str {
        match self {
            Self::Discord => "discord",
            Self::Telegram => "telegram",
        }
    }
}

/// The state that a fake's routes and the test's handles share.
#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub(crate) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock()
    }

    /// Looks again each time that `signal` fires, until there is something to see.
    pub(crate) async fn watch<T>(&self, signal: &Notify, mut look: impl FnMut(&mut World) -> Option<T>) -> T {
        loop {
            let changed = signal.notified();
            if let Some(found) = look(&mut self.lock()) {
                return found;
            }
            changed.await;
        }
    }

    /// [`Self::watch`] on a room or on the whole fake, which fails the test if `what` never comes.
    pub(crate) async fn expect<T>(
        &self,
        room: Option<i64>,
        what: &str,
        look: impl FnMut(&mut World) -> Option<T>,
    ) -> T {
        let signal = self.lock().signal(room);
        match tokio::time::timeout(PATIENCE, self.watch(&signal, look)).await {
            Ok(found) => found,
            Err(_) => {
                let world = self.lock();
                let seen: Vec<_> = room
                    .iter()
                    .flat_map(|id| world.rooms[id].messages.values())
                    .filter(|m| m.author == BOT)
                    .map(|m| &m.text)
                    .collect();
                panic!(
                    "{:?}: waited in vain for {what}\nthe room: {seen:#?}\nrefused: {:#?}",
                    world.platform, world.refusals
                )
            }
        }
    }
}

/// A fake Discord or Telegram on loopback, which stops when dropped.
pub struct FakeChat {
    pub(crate) shared: Shared,
    servers: Vec<AbortOnDropHandle<()>>,
}

impl FakeChat {
    pub async fn start(platform: Platform) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let shared = Shared(Arc::new(Mutex::new(World::new(platform, url))));
        let routes = match platform {
            Platform::Discord => discord::routes(),
            Platform::Telegram => telegram::routes(),
        };
        let app = routes.layer(axum::extract::DefaultBodyLimit::disable()).with_state(shared.clone());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = tokio::spawn(async move { axum::serve(listener, app).await.expect("the fake serves") });
        Self { shared, servers: vec![AbortOnDropHandle::new(server)] }
    }

    /// As [`Self::start`], over TLS with a certificate from [`AUTHORITY`].
    pub async fn start_with_tls(platform: Platform) -> Self {
        let mut chat = Self::start(platform).await;
        let plain = chat.url().trim_start_matches("http://").parse().expect("an address");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        chat.shared.lock().url = format!("https://{}", listener.local_addr().expect("a bound address"));
        chat.servers.push(AbortOnDropHandle::new(tokio::spawn(tls::forward(listener, plain))));
        chat
    }

    pub fn platform(&self) -> Platform {
        self.shared.lock().platform
    }

    pub fn url(&self) -> String {
        self.shared.lock().url.clone()
    }

    pub fn token(&self) -> &'static str {
        match self.platform() {
            Platform::Discord => discord::TOKEN,
            Platform::Telegram => telegram::TOKEN,
        }
    }

    /// This platform's section of `baton.yaml`. Baton paces itself only if rate limits are on by now.
    pub fn config(&self) -> Value {
        let paced = self.shared.lock().rate_limits;
        json!({self.platform().name(): {"token": self.token(), "api_url": self.url(), "paced": paced}})
    }

    /// Somebody who has opened a direct chat with the bot, and is a member of every group.
    pub fn user(&self, name: &str) -> User {
        User::new(&self.shared, name, false)
    }

    /// A member who has never written to the bot. On Telegram it cannot write to them until they do.
    pub fn stranger(&self, name: &str) -> User {
        let user = self.user(name);
        let direct = user.dm().id();
        self.shared.lock().room(direct).is_unopened = true;
        user
    }

    pub fn other_bot(&self, name: &str) -> User {
        User::new(&self.shared, name, true)
    }

    /// A Discord channel or a Telegram group, with the bot in it.
    pub fn group(&self, name: &str) -> Room {
        let id = self.shared.lock().add_room(name, Kind::Group);
        Room::new(&self.shared, id)
    }

    /// Waits until the bot is listening: every shard is identified, or a poll is waiting.
    pub async fn connected(&self) {
        let listening = |world: &mut World| match world.platform {
            Platform::Discord => world.discord.is_connected(),
            Platform::Telegram => world.telegram.is_polled(),
        };
        self.shared.expect(None, "the bot to connect", |world| listening(world).then_some(())).await;
    }

    /// Waits until the bot has registered the command `name`.
    pub async fn offers_command(&self, name: &str) {
        self.shared.expect(None, name, |world| world.commands.contains_key(name).then_some(())).await;
    }

    /// Off at first. When on, a bot that sends faster than the platform allows gets 429s.
    pub fn set_rate_limits(&self, on: bool) {
        self.shared.lock().rate_limits = on;
    }

    /// On at first. Off is Telegram's privacy mode, and Discord without the message content intent.
    pub fn set_reads_everything(&self, on: bool) {
        self.shared.lock().reads_everything = on;
    }

    /// While down, Discord answers 502 and closes its gateway, and connections to Telegram break.
    pub fn set_down(&self, down: bool) {
        let mut world = self.shared.lock();
        world.down = down;
        if down {
            world.discord.drop_connections();
            world.telegram.wake();
        }
    }

    /// From now on, messages say that they were sent this long ago.
    pub fn backdate(&self, by: Duration) {
        self.shared.lock().backdated = by;
    }

    /// The bot's next `times` sends or edits in `room` meet `fault`.
    pub fn fail(&self, room: &Room, fault: Fault, times: usize) {
        self.shared.lock().room(room.id()).faults = Some((fault, times));
    }

    /// How many times the bot has asked for a file.
    pub fn downloads(&self) -> usize {
        self.shared.lock().downloads
    }

    /// The next `times` downloads break off halfway.
    pub fn break_downloads(&self, times: usize) {
        self.shared.lock().broken_downloads = times;
    }

    /// While set, a download gets no answer.
    pub fn stall_downloads(&self, stall: bool) {
        let mut world = self.shared.lock();
        world.downloads_stall = stall;
        world.changed.notify_waiters();
    }

    /// From now on no attachment can be downloaded, as when its link has expired.
    pub fn expire_files(&self) {
        self.shared.lock().files.clear();
    }

    /// Every request that broke one of the platform's rules. A good bot leaves this empty.
    pub fn refusals(&self) -> Vec<String> {
        self.shared.lock().refusals.clone()
    }
}
