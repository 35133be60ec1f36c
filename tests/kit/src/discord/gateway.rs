//! The gateway: sessions that outlive a connection, shards, intents and closes.

use std::collections::VecDeque;

use axum::extract::ws::{CloseFrame, Message as Frame, Utf8Bytes, WebSocket};
use futures::SinkExt;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{APPLICATION, GUILD, TOKEN, events};
use crate::chat::{
    Shared,
    world::{BOT, World, to_wire},
};

pub(super) const GUILD_MEMBERS: u64 = 1 << 1;
pub(super) const GUILD_MESSAGES: u64 = 1 << 9;
pub(super) const DIRECT_MESSAGES: u64 = 1 << 12;
pub(super) const MESSAGE_CONTENT: u64 = 1 << 15;

/// How many events a session can replay.
const REPLAY: usize = 2000;

pub(super) struct Session {
    pub shard: u64,
    pub intents: u64,
    pub connection: Option<UnboundedSender<Outgoing>>,
    sequence: u64,
    recent: VecDeque<(u64, Utf8Bytes)>,
}

pub(super) enum Outgoing {
    Text(Utf8Bytes),
    /// Not the zlib stream that a binary frame should be.
    Garbage,
    Close(u16),
}

impl Session {
    pub fn send(&self, outgoing: Outgoing) {
        if let Some(connection) = &self.connection {
            let _ = connection.send(outgoing);
        }
    }

    pub fn dispatch(&mut self, name: &str, data: &Value) {
        self.sequence += 1;
        let text = Utf8Bytes::from(format!(r#"{{"op":0,"s":{},"t":"{name}","d":{}}}"#, self.sequence, to_wire(data)));
        if self.recent.len() == REPLAY {
            self.recent.pop_front();
        }
        self.recent.push_back((self.sequence, text.clone()));
        self.send(Outgoing::Text(text));
    }
}

/// The sessions that hear about `room`.
pub(super) fn listeners(world: &mut World, room: i64) -> impl Iterator<Item = &mut Session> {
    let shard = if world.rooms[&room].is_direct() { 0 } else { (GUILD as u64 >> 22) % world.discord.shards() };
    let is_visible = !world.discord.hidden.contains(&room);
    world.discord.sessions.values_mut().filter(move |session| is_visible && session.shard == shard)
}

pub(super) fn in_server(world: &mut World) -> impl Iterator<Item = &mut Session> {
    let shard = (GUILD as u64 >> 22) % world.discord.shards();
    world.discord.sessions.values_mut().filter(move |session| session.shard == shard)
}

pub(super) async fn serve(shared: Shared, mut socket: WebSocket) {
    // The session takes the only sender, so taking it away from the session breaks the connection.
    let (sender, mut outgoing) = unbounded_channel();
    let (own, mut sender) = (sender.downgrade(), Some(sender));
    let mut reply = Some(Outgoing::Text(r#"{"op":10,"d":{"heartbeat_interval":41250}}"#.into()));
    let mut forfeited = false;
    loop {
        match reply.take() {
            Some(Outgoing::Text(text)) => {
                let queued = socket.feed(Frame::Text(text)).await;
                if queued.is_err() || (outgoing.is_empty() && socket.flush().await.is_err()) {
                    break;
                }
            }
            Some(Outgoing::Garbage) => drop(socket.send(Frame::Binary(vec![0xFF; 8].into())).await),
            Some(Outgoing::Close(code)) => {
                let _ = socket.send(Frame::Close(Some(CloseFrame { code, reason: "".into() }))).await;
                break;
            }
            None => {}
        }
        tokio::select! {
            next = outgoing.recv() => match next {
                Some(next) => reply = Some(next),
                None => break,
            },
            frame = socket.recv() => match frame {
                Some(Ok(Frame::Text(text))) => reply = receive(&mut shared.lock(), &text, &mut sender),
                Some(Ok(Frame::Close(frame))) => forfeited = frame.is_some_and(|frame| matches!(frame.code, 1000 | 1001)),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break,
            },
        }
    }
    let Some(own) = own.upgrade() else { return };
    shared.lock().discord.sessions.retain(|_, session| {
        let was_mine = session.connection.take_if(|connection| connection.same_channel(&own)).is_some();
        !(was_mine && forfeited)
    });
}

fn receive(world: &mut World, text: &str, sender: &mut Option<UnboundedSender<Outgoing>>) -> Option<Outgoing> {
    let Ok(payload) = serde_json::from_str::<Value>(text) else { return Some(Outgoing::Close(4002)) };
    let data = &payload["d"];
    world.changed.notify_waiters();
    match payload["op"].as_u64() {
        Some(1) => Some(Outgoing::Text(r#"{"op":11}"#.into())),
        Some(2 | 6) if sender.is_none() => Some(Outgoing::Close(4005)),
        Some(2 | 6) if data["token"].as_str().map(|token| token.trim_start_matches("Bot ")) != Some(TOKEN) => {
            Some(Outgoing::Close(4004))
        }
        Some(2) => identify(world, data, sender).err().map(Outgoing::Close),
        Some(6) => resume(world, data, sender).is_none().then(|| Outgoing::Text(r#"{"op":9,"d":false}"#.into())),
        Some(3 | 4 | 8) => sender.is_some().then_some(Outgoing::Close(4003)),
        _ => Some(Outgoing::Close(4001)),
    }
}

fn identify(world: &mut World, data: &Value, sender: &mut Option<UnboundedSender<Outgoing>>) -> Result<(), u16> {
    world.discord.identifies += 1;
    let (shard, total) = (data["shard"][0].as_u64().unwrap_or(0), data["shard"][1].as_u64().unwrap_or(1));
    let intents = data["intents"].as_u64().filter(|intents| *intents < 1 << 26).ok_or(4013_u16)?;
    if shard >= total {
        return Err(4010);
    } else if total < world.discord.shards() {
        return Err(4011);
    } else if intents & (MESSAGE_CONTENT | GUILD_MEMBERS) != 0 && !world.reads_everything {
        return Err(4014);
    }
    let id = world.next_id().to_string();
    let has_guild = (GUILD as u64 >> 22) % total == shard;
    let guilds = Vec::from_iter(has_guild.then(|| json!({"id": GUILD.to_string(), "unavailable": true})));
    let ready = json!({
        "v": 10, "user": events::user(world, BOT), "guilds": guilds, "session_id": id, "shard": [shard, total],
        "resume_gateway_url": url(world), "application": {"id": APPLICATION.to_string(), "flags": flags(world)},
    });
    let mut session = Session { shard, intents, connection: sender.take(), sequence: 0, recent: VecDeque::new() };
    session.dispatch("READY", &ready);
    world.discord.sessions.retain(|_, old| old.shard != shard || old.connection.is_some());
    world.discord.sessions.insert(id, session);
    Ok(())
}

fn resume(world: &mut World, data: &Value, sender: &mut Option<UnboundedSender<Outgoing>>) -> Option<()> {
    let seen = data["seq"].as_u64()?;
    let session = world.discord.sessions.get_mut(data["session_id"].as_str()?)?;
    session.recent.front().filter(|(oldest, _)| *oldest <= seen + 1)?;
    session.connection = sender.take();
    for (_, text) in session.recent.iter().filter(|(sequence, _)| *sequence > seen) {
        session.send(Outgoing::Text(text.clone()));
    }
    session.dispatch("RESUMED", &json!({}));
    world.discord.resumes += 1;
    Some(())
}

pub(super) fn url(world: &World) -> String {
    format!("{}/gateway", world.url.replacen("http", "ws", 1))
}

/// The application's flags, which tell whether the privileged intents are switched on.
pub(super) fn flags(world: &World) -> u64 {
    if world.reads_everything { 1 << 19 | 1 << 15 } else { 0 }
}
