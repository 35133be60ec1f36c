//! The REST routes that a bot uses, with their rate limits.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{Path, Query, Request, State, WebSocketUpgrade},
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use serde_json::{Value, json};

use super::{
    APPLICATION, GUILD, TOKEN, events, gateway, interactions, members,
    rules::{self, Refusal, list},
    threads,
};
use crate::chat::{
    Fault, File, Shared, broken_connection, read_body,
    world::{BOT, Kind, World, to_wire},
};

const NONCE_LIFE: Duration = Duration::from_secs(120);
const SENDS_PER_CHANNEL: (usize, Duration) = (5, Duration::from_secs(5));

/// `Null` is sent as 204.
pub(super) type Outcome = Result<Value, Refusal>;

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/api/v10/{*path}", any(call))
        .route("/gateway", get(connect))
        .route("/attachments/{id}", get(download))
}

async fn connect(State(shared): State<Shared>, upgrade: WebSocketUpgrade) -> Response {
    if shared.lock().down {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    if shared.lock().discord.gateway_blocked {
        return StatusCode::FORBIDDEN.into_response();
    }
    upgrade.on_upgrade(|socket| gateway::serve(shared, socket))
}

async fn download(State(shared): State<Shared>, Path(id): Path<i64>) -> Response {
    shared.download(Some(id)).await
}

struct Call<'a> {
    method: &'a str,
    path: Vec<&'a str>,
    query: HashMap<String, String>,
    body: Value,
    files: Vec<File>,
    authorised: bool,
    /// For the audit log, as it was sent.
    reason: String,
    fault: Option<Fault>,
    answer_headers: HeaderMap,
}

async fn call(
    State(shared): State<Shared>,
    Path(path): Path<String>,
    Query(query): Query<HashMap<String, String>>,
    method: Method,
    headers: HeaderMap,
    request: Request,
) -> Response {
    let (body, files) = read_body(request).await;
    let token = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bot "));
    let mut call = Call {
        method: method.as_str(),
        path: path.split('/').collect(),
        query,
        body,
        files,
        authorised: token == Some(TOKEN.as_bytes()),
        reason: headers.get("x-audit-log-reason").and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned(),
        fault: None,
        answer_headers: HeaderMap::new(),
    };
    let outcome = {
        let world = &mut *shared.lock();
        call.admit(world).and_then(|()| if call.moderates() { call.moderate(world) } else { call.perform(world) })
    };
    let (status, body) = match (call.fault, outcome) {
        (Some(Fault::Hang), _) => return std::future::pending().await,
        (Some(Fault::Drop | Fault::DropAfterwards), _) => return broken_connection(),
        (_, Ok(Value::Null)) => return StatusCode::NO_CONTENT.into_response(),
        (_, Ok(body)) => (StatusCode::OK, body),
        (_, Err(refusal)) => {
            if refusal.is_mistake {
                shared.lock().refusals.push(format!("{method} {path}: {}", refusal.body));
            }
            (StatusCode::from_u16(refusal.status).expect("a status code"), refusal.body)
        }
    };
    (status, call.answer_headers, [(header::CONTENT_TYPE, "application/json")], to_wire(&body)).into_response()
}

impl Call<'_> {
    fn header(&mut self, name: &'static str, value: impl ToString) {
        self.answer_headers.insert(name, value.to_string().parse().expect("a header value"));
    }

    fn too_many(&mut self, wait: Duration, global: bool, is_mistake: bool) -> Refusal {
        self.header("retry-after", wait.as_secs_f64().ceil());
        self.header("x-ratelimit-scope", if global { "global" } else { "user" });
        if global {
            self.header("x-ratelimit-global", true);
        }
        let body =
            json!({"message": "You are being rate limited.", "retry_after": wait.as_secs_f64(), "global": global});
        Refusal { status: 429, body, is_mistake }
    }

    /// Applies the token, the rate limits and the test's faults.
    fn admit(&mut self, world: &mut World) -> Result<(), Refusal> {
        if world.down {
            return Err(Refusal::new(502, 0, "Bad Gateway"));
        }
        if matches!(self.path[..], ["interactions" | "webhooks", ..] | ["gateway"]) {
            return Ok(());
        }
        if !self.authorised {
            return Err(Refusal::new(401, 0, "401: Unauthorized"));
        }
        if world.rate_limits {
            world.overall.admit(50, Duration::from_secs(1)).map_err(|wait| self.too_many(wait, true, true))?;
        }
        let ("POST" | "PATCH", ["channels", room, "messages" | "threads", ..]) = (self.method, &self.path[..]) else {
            return Ok(());
        };
        let room = room_named(world, room)?;
        if let Some(wait) = world.room(room).window.penalty() {
            return Err(self.too_many(wait, false, true));
        }
        self.fault = world.take_fault(room);
        match self.fault {
            Some(Fault::TooManyRequests(seconds)) => {
                return Err(self.too_many(Duration::from_secs(seconds), false, false));
            }
            Some(Fault::Forbidden) => return Err(forbidden(world, room)),
            Some(Fault::InvalidText) => return Err(Refusal::invalid("embeds.0.description")),
            Some(Fault::ServerError | Fault::Hang | Fault::Drop) => {
                return Err(Refusal::new(500, 0, "Internal Server Error"));
            }
            Some(Fault::DropAfterwards) | None => {}
        }
        if world.rate_limits {
            let (limit, span) = SENDS_PER_CHANNEL;
            let admitted = world.room(room).window.admit(limit, span);
            let (remaining, reset) = admitted.unwrap_or_else(|wait| (0, wait));
            self.header("x-ratelimit-bucket", "messages");
            self.header("x-ratelimit-limit", limit);
            self.header("x-ratelimit-remaining", remaining);
            self.header("x-ratelimit-reset", (chrono::Utc::now() + reset).timestamp_millis() as f64 / 1000.0);
            self.header("x-ratelimit-reset-after", reset.as_secs_f64());
            admitted.map_err(|wait| self.too_many(wait, false, true))?;
        }
        Ok(())
    }

    fn moderates(&self) -> bool {
        self.method != "GET" && matches!(self.path[..], ["guilds", _, "members" | "bans", _, ..])
    }

    fn moderate(&mut self, world: &mut World) -> Outcome {
        let reason = String::from_iter(url::form_urlencoded::parse(self.reason.as_bytes()).map(|(words, _)| words));
        rules::require(reason.chars().count() <= 512 && !self.reason.contains(['+', ' ']), "X-Audit-Log-Reason")?;
        let action = members::moderate(world, self.method, &self.path[2..], &self.body)?;
        self.fault =
            world.log_action(format!("{action} {} {reason}", self.path[3]).trim().to_owned()).then_some(Fault::Hang);
        Ok(Value::Null)
    }

    fn number(&self, name: &str) -> Option<i64> {
        self.query.get(name)?.parse().ok()
    }

    fn perform(&self, world: &mut World) -> Outcome {
        let body = &self.body;
        match (self.method, &self.path[..]) {
            ("GET", ["gateway"]) => Ok(json!({"url": gateway::url(world)})),
            ("GET", ["gateway", "bot"]) => {
                let remaining = 1000_usize.saturating_sub(world.discord.identifies);
                let limit =
                    json!({"total": 1000, "remaining": remaining, "reset_after": 86_400_000, "max_concurrency": 1});
                Ok(json!({"url": gateway::url(world), "shards": world.discord.shards(), "session_start_limit": limit}))
            }
            ("GET", ["users", "@me"]) => Ok(events::user(world, BOT)),
            ("GET", ["oauth2", "applications", "@me"] | ["applications", "@me"]) => Ok(json!({
                "id": APPLICATION.to_string(), "name": "Baton", "description": "", "verify_key": "",
                "bot_public": true, "bot_require_code_grant": false, "flags": gateway::flags(world),
            })),
            ("PUT", ["applications", _, "commands"]) => set_commands(world, list(body)),
            ("POST", ["users", "@me", "channels"]) => {
                let user = body["recipient_id"].as_str().and_then(|id| world.people.get(&id.parse().ok()?));
                Ok(events::channel(world, user.ok_or(Refusal::new(400, 50033, "Invalid Recipient(s)"))?.direct))
            }
            ("GET", ["guilds", _, "channels"]) if let Some(status) = world.discord.listing_fault => {
                Err(Refusal::new(status, 0, "Proxy error"))
            }
            ("GET", ["guilds", _, "channels"]) => {
                let groups = world.rooms.iter().filter(|(_, place)| place.kind == Kind::Group);
                Ok(groups.map(|(id, _)| events::channel(world, *id)).collect())
            }
            ("GET", ["guilds", _, "threads", "active"]) => {
                let threads = world.rooms.iter().filter(|(_, place)| matches!(place.kind, Kind::Thread { .. }));
                let active = threads.filter(|(id, _)| !world.discord.archived.contains(id));
                Ok(
                    json!({"threads": active.map(|(id, _)| events::channel(world, *id)).collect::<Value>(), "members": []}),
                )
            }
            ("GET", ["guilds", _]) => Ok(guild(world)),
            ("GET", ["guilds", _, "members", _]) if world.members_unavailable => {
                Err(Refusal::new(500, 0, "Internal Server Error"))
            }
            ("GET", ["guilds", _, "members", user]) => Ok(events::member(world, members::member_named(world, user)?)),
            ("GET", ["guilds", _, "members"]) => {
                members::list(world, self.number("after").unwrap_or(0), self.number("limit").unwrap_or(1))
            }
            ("POST", ["interactions", _, token, "callback"]) => interactions::callback(world, token, body),
            ("POST", ["webhooks", _, token]) => interactions::webhook(world, token, None, body, &self.files),
            ("PATCH", ["webhooks", _, token, "messages", id]) => {
                interactions::webhook(world, token, Some(id), body, &[])
            }
            ("DELETE", ["webhooks", _, token, "messages", id]) => interactions::delete(world, token, id),
            (_, ["channels", room, rest @ ..]) => self.perform_in(world, room_named(world, room)?, rest),
            _ => Err(Refusal::mistake(404, 0, "404: Not Found")),
        }
    }

    fn perform_in(&self, world: &mut World, room: i64, path: &[&str]) -> Outcome {
        if let ("GET", ["messages"]) = (self.method, path) {
            *world.discord.history_requests.entry(room).or_default() += 1;
            if let Some(status) = world.discord.history_faults.get(&room) {
                return Err(Refusal::new(*status, 0, "Proxy error"));
            }
        }
        let public = |id: &str| {
            let message = id.parse().ok().and_then(|id: i64| world.rooms[&room].messages.get(&id));
            message.filter(|message| !message.private).map(|message| message.id).ok_or(Refusal::new(
                404,
                10008,
                "Unknown Message",
            ))
        };
        match (self.method, path) {
            _ if world.discord.hidden.contains(&room) => Err(Refusal::new(403, 50001, "Missing Access")),
            ("GET", []) => Ok(events::channel(world, room)),
            ("GET", ["messages"]) if world.discord.without_history.contains(&room) => Ok(json!([])),
            ("GET", ["messages"]) => self.history(world, room),
            _ if world.rooms[&room].closed => Err(forbidden(world, room)),
            // Whoever may manage threads can still write in one that is locked.
            _ if world.discord.locked.contains(&room) && world.rooms[&room].owner != Some(BOT) => {
                Err(Refusal::new(400, 160_005, "Thread is locked"))
            }
            ("POST", ["messages"]) => create_message(world, room, &self.body, &self.files),
            ("POST", ["threads"]) => threads::open(world, room, None, &self.body),
            ("POST", ["messages", id, "threads"]) => {
                let id = public(id)?;
                threads::open(world, room, Some(id), &self.body)
            }
            ("POST", ["typing"]) => {
                world.show_typing(room);
                Ok(Value::Null)
            }
            ("PATCH", []) => threads::edit(world, room, &self.body),
            _ if world.discord.archived.contains(&room) => Err(Refusal::new(400, 50083, "Thread is archived")),
            ("PUT", ["thread-members", user]) => threads::add_member(world, room, user),
            ("PATCH", ["messages", id]) => {
                let id = public(id)?;
                interactions::edit(world, room, id, &self.body)
            }
            ("DELETE", ["messages", id]) => {
                let id = public(id)?;
                if world.rooms[&room].messages[&id].author != BOT {
                    members::check_power(world, &[])?;
                }
                world.delete(room, id);
                Ok(Value::Null)
            }
            _ => Err(Refusal::mistake(404, 0, "404: Not Found")),
        }
    }

    /// The messages next after `after`, or the latest; newest first either way, and without members.
    fn history(&self, world: &World, room: i64) -> Outcome {
        let number = |name| self.number(name);
        let limit = number("limit").unwrap_or(50) as usize;
        rules::require((1..=100).contains(&limit), "limit")?;
        let all = world.rooms[&room].messages.range(number("after").unwrap_or(0) + 1..);
        let all = all.map(|(_, message)| message).filter(|message| !message.private);
        let mut page: Vec<_> =
            if number("after").is_some() { all.take(limit).collect() } else { all.rev().take(limit).collect() };
        page.sort_by_key(|message| -message.id);
        let shown =
            |message| if world.reads_everything { wire(message) } else { events::without_content(world, message) };
        Ok(page.into_iter().map(shown).collect())
    }
}

fn wire(message: &crate::chat::Message) -> Value {
    message.wire.clone()
}

fn room_named(world: &World, id: &str) -> Result<i64, Refusal> {
    id.parse()
        .ok()
        .filter(|id| world.rooms.contains_key(id) && !world.discord.deleted.contains(id))
        .ok_or(Refusal::new(404, 10003, "Unknown Channel"))
}

fn forbidden(world: &World, room: i64) -> Refusal {
    match world.rooms[&room].is_direct() {
        true => Refusal::new(403, 50007, "Cannot send messages to this user"),
        false => Refusal::new(403, 50013, "Missing Permissions"),
    }
}

fn create_message(world: &mut World, room: i64, request: &Value, files: &[File]) -> Outcome {
    if matches!(world.rooms[&room].kind, Kind::Direct { user } if world.people[&user].standing.is_outside) {
        return Err(Refusal::new(403, 50278, "Cannot send messages to this user due to having no mutual guilds"));
    }
    let nonce = request["nonce"].as_str().map(|nonce| (room, nonce.to_owned()));
    let earlier = nonce.as_ref().and_then(|nonce| world.discord.nonces.get(nonce));
    let earlier = earlier.filter(|(_, at)| request["enforce_nonce"] == true && at.elapsed() < NONCE_LIFE);
    if let Some(message) = earlier.and_then(|(id, _)| world.rooms[&room].messages.get(id)) {
        return Ok(wire(message));
    }
    let reference = &request["message_reference"];
    let reply_to = reference["message_id"].as_str().and_then(|id| id.parse().ok());
    if reply_to.is_some() && world.discord.without_history.contains(&room) {
        return Err(Refusal::new(400, 160_002, "Cannot reply without permission to read message history"));
    }
    let mut message = crate::chat::Message { files: files.to_vec(), ..events::blank(world, BOT, room, reply_to) };
    rules::require(message.reply_to == reply_to || reference["fail_if_not_exists"] == false, "message_reference")?;
    rules::apply(&mut message, request)?;
    if request["allowed_mentions"].is_null() || request["allowed_mentions"]["replied_user"] == true {
        message.pings.extend(message.wire["referenced_message"]["author"]["id"].as_str().map(str::to_owned));
    }
    world.discord.nonces.extend(nonce.map(|nonce| (nonce, (message.id, Instant::now()))));
    world.discord.archived.remove(&room);
    events::announce(world, &message);
    let answer = wire(&message);
    world.put(message);
    Ok(answer)
}

fn set_commands(world: &mut World, commands: &[Value]) -> Outcome {
    rules::check_commands(commands)?;
    world.commands.clear();
    for mut command in commands.iter().cloned() {
        let id = json!(world.next_id().to_string());
        (command["id"], command["version"], command["type"]) =
            (id.clone(), id, json!(command["type"].as_u64().unwrap_or(1)));
        command["application_id"] = json!(APPLICATION.to_string());
        world.commands.insert(command["name"].as_str().unwrap_or_default().to_owned(), command);
    }
    world.changed.notify_waiters();
    Ok(world.commands.values().cloned().collect())
}

fn guild(world: &World) -> Value {
    json!({
        "id": GUILD.to_string(), "name": "Test server", "owner_id": "1", "emojis": [], "stickers": [], "features": [],
        "roles": members::roles(world), "preferred_locale": "en-GB",
        "verification_level": 0, "default_message_notifications": 0, "explicit_content_filter": 0, "mfa_level": 0,
        "system_channel_flags": 0, "premium_tier": 0, "nsfw_level": 0, "premium_progress_bar_enabled": false,
    })
}
