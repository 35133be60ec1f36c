//! Connects to the gateway, for as long as it takes, and deals out its events.

use std::{convert::Infallible, sync::Arc, time::Duration};

use baton_chat::{
    inbound::InboundHandler,
    platform::Failure,
    retry::{backoff, retry_request},
};
use baton_core::chat::{Account, Platform};
use serenity::all::{ApplicationFlags, BotGateway, GatewayIntents, PartialCurrentApplicationInfo, Route};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use crate::{
    Discord,
    backlog::Backlog,
    catch_up::{Sweeper, Visit},
    gateway::{self, BAD_TOKEN, Plan, START_OF_A_SHARD, Signal},
    joins::Joins,
    reader::Reader,
};

/// Identifies that are kept in hand, since serenity reconnects without asking how many are left.
const RESERVE: u64 = 25;
const SHARDS_REFUSED: &str =
    "Discord refuses the number of shards that it recommends. Check discord.api_url, if it is set";

/// What outlasts a connection.
struct Listener {
    discord: Arc<Discord>,
    handler: Arc<InboundHandler>,
    reader: Arc<Reader>,
    backlog: Backlog,
    visits: UnboundedSender<Visit>,
    to_visit: UnboundedReceiver<Visit>,
}

/// Why a connection ended.
enum Ending {
    Broken,
    WrongShards,
}

/// Ends only on a fault that needs a person.
pub async fn run(discord: Arc<Discord>, handler: Arc<InboundHandler>) -> Result<Infallible, String> {
    let mut next = plan(&discord, &handler).await?;
    let reader = Arc::new(Reader::new(discord.clone(), handler.clone()));
    let _cursors = reader.keep_cursors().await;
    let backlog = Backlog::new(discord.clone(), handler.clone(), reader.clone());
    let (visits, to_visit) = unbounded_channel();
    let mut listener = Listener { discord, handler, reader, backlog, visits, to_visit };
    loop {
        let shards = next.shards;
        let ending = listener.serve(next).await?;
        listener.handler.set_connected(false);
        next = plan(&listener.discord, &listener.handler).await?;
        if matches!(ending, Ending::WrongShards) && next.shards == shards {
            return Err(SHARDS_REFUSED.into());
        }
    }
}

impl Listener {
    async fn serve(&mut self, plan: Plan) -> Result<Ending, String> {
        let mut sweeper = Sweeper::new(self.discord.clone(), self.reader.clone(), self.visits.clone(), plan.shards);
        let mut signals = gateway::connect(plan)
            .map_err(|error| format!("The Discord gateway cannot get a thread ({error}). Raise the system's limit"))?;
        let (began, mut is_connected) = (Instant::now(), false);
        let joins = Joins { discord: self.discord.clone(), handler: self.handler.clone(), reader: self.reader.clone() };
        let mut _catching_up = None;
        loop {
            if let Some(newest) = self.backlog.handled_up_to().filter(|_| is_connected) {
                sweeper.note_all_handled(newest);
            }
            let signal = tokio::select! {
                signal = signals.recv() => signal,
                Some(visit) = self.to_visit.recv() => {
                    self.backlog.add_visit(visit);
                    continue;
                }
                () = self.backlog.clear_one() => continue,
            };
            match signal {
                Some(Signal::Ready(ready)) => {
                    let _ = self.discord.application.set(ready.application.id);
                    self.reader.set_me(ready.user.id);
                    sweeper.on_ready(&ready);
                    _catching_up = Some(AbortOnDropHandle::new(tokio::spawn(joins.clone().catch_up())));
                }
                Some(Signal::Message(message)) => self.backlog.add_message(*message),
                Some(Signal::Edit(message)) => self.backlog.add_edit(*message),
                Some(Signal::Interaction(interaction)) => self.backlog.add_interaction(*interaction),
                Some(Signal::Member(guild, member)) => drop(tokio::spawn(joins.clone().on_member(guild, *member))),
                Some(Signal::MemberLeft(guild, user)) => {
                    let (handler, account) =
                        (self.handler.clone(), Account { platform: Platform::Discord, id: user.to_string() });
                    tokio::spawn(async move { handler.member_left(&account, &guild.to_string()).await });
                }
                Some(Signal::ThreadDeleted(thread)) => {
                    let handler = self.handler.clone();
                    tokio::spawn(async move { handler.thread_deleted(&thread).await });
                }
                Some(Signal::Unreadable(event)) => warn!(event, "skipped a Discord event of an unknown shape"),
                Some(Signal::Missed) => {
                    warn!("a Discord event could not be read, so history is searched for it");
                    sweeper.start_over();
                }
                Some(Signal::Connected(connected)) => {
                    is_connected = connected;
                    self.handler.set_connected(connected);
                }
                Some(Signal::Unreachable(why)) => warn!("{why}. Baton keeps trying"),
                Some(Signal::SessionVoid) => {
                    warn!("Discord has ended the session, and Baton connects afresh");
                    // However often this happens, it must not use up the day's allowance at once.
                    sleep(START_OF_A_SHARD.saturating_sub(began.elapsed())).await;
                    return Ok(Ending::Broken);
                }
                Some(Signal::WrongShards) => return Ok(Ending::WrongShards),
                Some(Signal::Fatal(fault)) => return Err(fault),
                None => return Ok(Ending::Broken),
            }
        }
    }
}

/// Asks Discord where to connect and with how many shards, until it answers.
async fn plan(discord: &Discord, handler: &InboundHandler) -> Result<Plan, String> {
    let mut failures = 0_u32;
    loop {
        failures += 1;
        match discord.api.get::<BotGateway>(Route::GatewayBot).await {
            // Going over the day's allowance makes Discord reset the token.
            Ok(found) if found.session_start_limit.remaining < RESERVE + u64::from(found.shards) => {
                let pause = Duration::from_millis(found.session_start_limit.reset_after);
                warn!("this Discord bot has connected too often today, and must wait {} minutes", pause.as_secs() / 60);
                sleep(pause.max(backoff(failures))).await;
            }
            Ok(found) => {
                discord.api.check_host(&found.url)?;
                let mut intents =
                    GatewayIntents::GUILDS | GatewayIntents::GUILD_MESSAGES | GatewayIntents::DIRECT_MESSAGES;
                // Asking for it without leave is fatal, and most bots can do without.
                let application = retry_request(3, || discord.api.get(Route::Oauth2ApplicationCurrent)).await.ok();
                if !handler.listed_chats().is_empty() || application.as_ref().is_none_or(has_message_content) {
                    intents |= GatewayIntents::MESSAGE_CONTENT;
                }
                // A pipeline that needs it may come with a reload.
                if application.as_ref().is_some_and(has_server_members) {
                    intents |= GatewayIntents::GUILD_MEMBERS;
                } else if !handler.join_triggers("member_joined").is_empty() {
                    warn!("{NO_SERVER_MEMBERS}");
                }
                return Ok(Plan {
                    token: discord.api.token().to_owned(),
                    url: found.url,
                    shards: found.shards.max(1),
                    intents,
                });
            }
            Err(Failure::BadToken) => return Err(BAD_TOKEN.into()),
            Err(failure) => {
                if failures.is_power_of_two() {
                    warn!("cannot reach Discord, and will keep trying: {failure}");
                }
                sleep(backoff(failures)).await;
            }
        }
    }
}

pub const NO_SERVER_MEMBERS: &str =
    "A `member_joined` trigger hears nothing. Switch on Server Members Intent, under Bot in the developer portal";

pub fn has_server_members(application: &PartialCurrentApplicationInfo) -> bool {
    application
        .flags
        .intersects(ApplicationFlags::GATEWAY_GUILD_MEMBERS | ApplicationFlags::GATEWAY_GUILD_MEMBERS_LIMITED)
}

pub fn has_message_content(application: &PartialCurrentApplicationInfo) -> bool {
    application
        .flags
        .intersects(ApplicationFlags::GATEWAY_MESSAGE_CONTENT | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED)
}
