//! Connects to the gateway, for as long as it takes, and deals out its events.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serenity::all::{
    ApplicationFlags, BotGateway, Event, GatewayIntents, Interaction, PartialCurrentApplicationInfo, Route,
};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, warn};

use super::gateway::{self, BAD_TOKEN, Plan, Signal};
use super::messages::Reader;
use super::{Discord, interactions};
use crate::chat::desk::Desk;
use crate::chat::lanes::Lanes;
use crate::chat::pace::{backoff, persist};
use crate::chat::platform::Failure;

pub async fn run(discord: Arc<Discord>, desk: Arc<Desk>) -> String {
    let reader = Arc::new(Reader::new(discord.clone(), desk.clone()));
    let _cursors = AbortOnDropHandle::new(tokio::spawn(reader.clone().keep_cursors()));
    let mut lanes = Lanes::new();
    loop {
        let connected =
            plan(&discord, &desk).await.and_then(|plan| gateway::connect(plan).map_err(|error| error.to_string()));
        let mut signals = match connected {
            Ok(signals) => signals,
            Err(fault) => return fault,
        };
        let (visits, mut to_visit) = unbounded_channel();
        let mut _sweep = None;
        loop {
            let event = tokio::select! {
                signal = signals.recv() => match signal {
                    Some(Signal::Event(event)) => *event,
                    Some(Signal::Connected(connected)) => {
                        desk.set_connected(connected);
                        continue;
                    }
                    Some(Signal::Fatal(fault)) => return fault,
                    None => break,
                },
                Some((channel, done)) = to_visit.recv() => {
                    let reader = reader.clone();
                    lanes.push(channel, async move {
                        reader.catch_up(channel).await;
                        drop(done);
                    });
                    continue;
                }
                ended = lanes.next() => {
                    if ended.is_none() {
                        error!("a Discord event could not be handled, and is skipped");
                    }
                    continue;
                }
            };
            let (discord, desk) = (discord.clone(), desk.clone());
            match event {
                // A new session replays nothing, so every known channel may have a gap.
                Event::Ready(event) => {
                    let _ = (discord.application.set(event.ready.application.id), reader.me.set(event.ready.user.id));
                    reader.session.fetch_add(1, Ordering::Relaxed);
                    _sweep = Some(AbortOnDropHandle::new(tokio::spawn(reader.clone().sweep(visits.clone()))));
                }
                Event::MessageCreate(event) => {
                    lanes.push(event.message.channel_id, reader.clone().on_message(event.message))
                }
                Event::InteractionCreate(event) => match event.interaction {
                    Interaction::Command(command) => {
                        lanes.push(command.channel_id, interactions::on_command(discord, desk, command))
                    }
                    Interaction::Component(press) => _ = tokio::spawn(interactions::on_press(discord, desk, press)),
                    Interaction::Modal(modal) => _ = tokio::spawn(interactions::on_submit(discord, desk, modal)),
                    _ => {}
                },
                Event::Unknown(event) if matches!(&*event.kind, "READY" | "MESSAGE_CREATE" | "INTERACTION_CREATE") => {
                    warn!(event = event.kind, "skipped a Discord event of an unknown shape");
                }
                _ => {}
            }
        }
    }
}

/// Asks Discord where to connect and with how many shards, until it answers.
async fn plan(discord: &Discord, desk: &Desk) -> Result<Plan, String> {
    let mut failures = 0_u32;
    loop {
        failures += 1;
        match discord.api.get::<BotGateway>(Route::GatewayBot).await {
            // Going over the day's allowance makes Discord reset the token.
            Ok(found) if found.session_start_limit.remaining < found.shards.into() => {
                let pause = Duration::from_millis(found.session_start_limit.reset_after);
                warn!("this Discord bot has connected too often today, and must wait {} minutes", pause.as_secs() / 60);
                sleep(pause.max(backoff(failures))).await;
            }
            Ok(found) => {
                discord.api.check_host(&found.url)?;
                let mut intents =
                    GatewayIntents::GUILDS | GatewayIntents::GUILD_MESSAGES | GatewayIntents::DIRECT_MESSAGES;
                // Asking for it without leave is fatal, and most bots can do without.
                if !desk.listed_chats().is_empty() || may_read_content(discord).await != Some(false) {
                    intents |= GatewayIntents::MESSAGE_CONTENT;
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

async fn may_read_content(discord: &Discord) -> Option<bool> {
    let application = persist(3, || discord.api.get(Route::Oauth2ApplicationCurrent)).await;
    application.ok().as_ref().map(has_message_content)
}

pub fn has_message_content(application: &PartialCurrentApplicationInfo) -> bool {
    application
        .flags
        .intersects(ApplicationFlags::GATEWAY_MESSAGE_CONTENT | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED)
}
