//! The Bot API's methods and their rules.

use std::time::Duration;

use axum::{
    Router,
    extract::{Path, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{
    TOKEN, USERNAME,
    html::{names_in, parse_html},
    members,
    updates::{self, chat_of},
};
use crate::chat::{
    Button, Fault, File, Message, Shared, broken_connection, read_body,
    world::{BOT, Kind, World, to_wire},
};

const DOWNLOAD_LIMIT: usize = 20 * 1024 * 1024;
const ANSWER_DEADLINE: Duration = Duration::from_secs(15);
/// Stands for a broken connection, since after a 502 teloxide would keep the test waiting for ten seconds.
const DOWN: u16 = 0;

pub(super) type Outcome = Result<Value, Refusal>;

pub(super) struct Refusal {
    code: u16,
    description: String,
    parameters: Option<Value>,
    /// The bot could have known better.
    is_mistake: bool,
}

impl Refusal {
    pub fn new(code: u16, description: &str) -> Self {
        Self { code, description: description.to_owned(), parameters: None, is_mistake: false }
    }

    pub fn down() -> Self {
        Self::new(DOWN, "")
    }

    pub fn bad(description: &str) -> Self {
        Self::new(400, &format!("Bad Request: {description}"))
    }

    pub fn mistake(description: &str) -> Self {
        Self { is_mistake: true, ..Self::bad(description) }
    }

    fn flood(wait: Duration, is_mistake: bool) -> Self {
        let seconds = wait.as_secs_f64().ceil() as u64;
        let parameters = Some(json!({"retry_after": seconds}));
        Self { parameters, is_mistake, ..Self::new(429, &format!("Too Many Requests: retry after {seconds}")) }
    }
}

pub(crate) fn routes() -> Router<Shared> {
    Router::new().route("/{bot}/{method}", post(call)).route("/file/{bot}/{*path}", get(download))
}

async fn download(State(shared): State<Shared>, Path((bot, path)): Path<(String, String)>) -> Response {
    let file = path.strip_prefix("files/").and_then(|id| id.parse().ok());
    shared.download(file.filter(|_| bot.strip_prefix("bot") == Some(TOKEN))).await
}

async fn call(State(shared): State<Shared>, Path((bot, method)): Path<(String, String)>, request: Request) -> Response {
    let method = method.to_ascii_lowercase();
    let (request, files) = read_body(request).await;
    let mut fault = None;
    let outcome = if shared.lock().down {
        Err(Refusal::down())
    } else if bot.strip_prefix("bot") != Some(TOKEN) {
        Err(Refusal::new(401, "Unauthorized"))
    } else if method == "getupdates" {
        updates::get_updates(&shared, &request).await
    } else if method.ends_with("joinrequest") || (method.ends_with("chatmember") && method != "getchatmember") {
        let world = &mut *shared.lock();
        let action = room_named(world, &request).and_then(|group| members::moderate(world, &method, group, &request));
        action.map(|action| {
            fault = world.log_action(format!("{action} {}", request["user_id"])).then_some(Fault::Hang);
            json!(true)
        })
    } else {
        let world = &mut *shared.lock();
        admit(world, &method, &request, &mut fault).and_then(|()| perform(world, &method, &request, files))
    };
    match fault {
        _ if outcome.as_ref().is_err_and(|refusal| refusal.code == DOWN) => return broken_connection(),
        Some(Fault::Hang) => return std::future::pending().await,
        Some(Fault::Drop | Fault::DropAfterwards) => return broken_connection(),
        _ => {}
    }
    let (code, body) = match outcome {
        Ok(result) => (200, json!({"ok": true, "result": result})),
        Err(refusal) => {
            if refusal.is_mistake {
                shared.lock().refusals.push(format!("{method}: {}", refusal.description));
            }
            let mut body = json!({"ok": false, "error_code": refusal.code, "description": refusal.description});
            if let Some(parameters) = refusal.parameters {
                body["parameters"] = parameters;
            }
            (refusal.code, body)
        }
    };
    let status = StatusCode::from_u16(code).expect("a status code");
    (status, [(header::CONTENT_TYPE, "application/json")], to_wire(&body)).into_response()
}

/// Applies the flood limits and the test's faults to a send or an edit.
fn admit(world: &mut World, method: &str, request: &Value, fault: &mut Option<Fault>) -> Result<(), Refusal> {
    if !matches!(method, "sendmessage" | "sendphoto" | "senddocument" | "editmessagetext" | "editmessagereplymarkup") {
        return Ok(());
    }
    let room = room_named(world, request)?;
    if let Some(wait) = world.room(room).window.penalty() {
        return Err(Refusal::flood(wait, true));
    }
    *fault = world.take_fault(room);
    match *fault {
        Some(Fault::TooManyRequests(seconds)) => return Err(Refusal::flood(Duration::from_secs(seconds), false)),
        Some(Fault::Forbidden) => return Err(forbidden(world, room)),
        Some(Fault::InvalidText) => return Err(Refusal::bad("TEXT_INVALID")),
        Some(Fault::ServerError | Fault::Hang | Fault::Drop) => return Err(Refusal::new(500, "Internal Server Error")),
        Some(Fault::DropAfterwards) | None => {}
    }
    if world.rate_limits {
        let place = world.room(chat_of(world, room));
        // About one a second in a private chat, where a short burst passes; twenty a minute in a group.
        let (limit, seconds) = if place.is_direct() { (4, 3) } else { (20, 60) };
        let admitted = place.window.admit(limit, Duration::from_secs(seconds));
        admitted
            .and_then(|_| world.overall.admit(30, Duration::from_secs(1)))
            .map_err(|wait| Refusal::flood(wait, true))?;
    }
    Ok(())
}

fn perform(world: &mut World, method: &str, request: &Value, files: Vec<File>) -> Outcome {
    match method {
        "getme" => {
            let mut me = updates::user(world, BOT);
            me["can_join_groups"] = json!(true);
            me["can_read_all_group_messages"] = json!(world.reads_everything);
            me["supports_inline_queries"] = json!(false);
            me["has_main_web_app"] = json!(false);
            Ok(me)
        }
        "getwebhookinfo" => {
            let (url, pending) = (&world.telegram.webhook, world.telegram.queue.len());
            Ok(json!({"url": url, "has_custom_certificate": false, "pending_update_count": pending}))
        }
        "getchatmember" if world.members_unavailable => Err(Refusal::bad("CHAT_ADMIN_REQUIRED")),
        "getchatmember" => {
            let room = room_named(world, request)?;
            let user = request["user_id"].as_i64().filter(|id| world.people.contains_key(id));
            let (user, place) = (user.ok_or(Refusal::bad("user not found"))?, &world.rooms[&room]);
            let is_in = !place.closed && (user == BOT || place.readers.as_ref().is_none_or(|all| all.contains(&user)));
            Ok(if is_in {
                members::member(world, user)
            } else {
                json!({"status": "left", "user": updates::user(world, user)})
            })
        }
        "sendmessage" => send_message(world, request, None),
        "sendphoto" | "senddocument" => send_file(world, request, files, method == "sendphoto"),
        "editmessagetext" | "editmessagereplymarkup" => edit_message(world, request),
        "deletemessage" => {
            let message = existing(world, request)?.ok_or(Refusal::bad("message to delete not found"))?;
            if message.author != BOT && !world.moderation.is_allowed && !world.rooms[&message.room].is_direct() {
                return Err(Refusal::bad("message can't be deleted"));
            }
            Ok(json!(world.delete(message.room, message.id)))
        }
        "sendchataction" => {
            let room = writable_room(world, request)?;
            world.show_typing(room);
            Ok(json!(true))
        }
        "answercallbackquery" => answer_press(world, request),
        "setmycommands" => set_commands(world, request),
        "getfile" => {
            let id = request["file_id"].as_str().unwrap_or_default();
            let file =
                id.parse().ok().and_then(|id: i64| world.files.get(&id)).ok_or(Refusal::bad("invalid file_id"))?;
            if file.len() > DOWNLOAD_LIMIT {
                return Err(Refusal::bad("file is too big"));
            }
            Ok(
                json!({"file_id": id, "file_unique_id": id, "file_size": file.len(), "file_path": format!("files/{id}")}),
            )
        }
        _ => Err(Refusal { is_mistake: true, ..Refusal::new(404, "Not Found") }),
    }
}

fn room_named(world: &World, request: &Value) -> Result<i64, Refusal> {
    let chat = request["chat_id"].as_i64().filter(|id| world.rooms.contains_key(id));
    let chat = chat.ok_or(Refusal::bad("chat not found"))?;
    if let Some(new) = world.telegram.moved.get(&chat) {
        let parameters = Some(json!({"migrate_to_chat_id": new}));
        return Err(Refusal { parameters, ..Refusal::bad("group chat was upgraded to a supergroup chat") });
    }
    match request["message_thread_id"].as_i64() {
        None => Ok(chat),
        Some(topic) if world.rooms.get(&topic).is_some_and(|place| place.kind == Kind::Thread { parent: chat }) => {
            Ok(topic)
        }
        Some(_) => Err(Refusal::mistake("message thread not found")),
    }
}

fn writable_room(world: &World, request: &Value) -> Result<i64, Refusal> {
    let room = room_named(world, request)?;
    match &world.rooms[&room] {
        // An open request to join lets the bot write first.
        place if place.is_unopened && !world.people[&room].standing.is_pending => {
            Err(Refusal::new(403, "Forbidden: bot can't initiate conversation with a user"))
        }
        place if place.closed => Err(forbidden(world, room)),
        _ => Ok(room),
    }
}

fn forbidden(world: &World, room: i64) -> Refusal {
    let why = if world.rooms[&room].is_direct() { "blocked by the user" } else { "kicked from the supergroup chat" };
    Refusal::new(403, &format!("Forbidden: bot was {why}"))
}

/// The message that a request names, in its chat or in one of the chat's topics.
fn existing(world: &World, request: &Value) -> Result<Option<Message>, Refusal> {
    let chat = writable_room(world, request)?;
    let id = request["message_id"].as_i64().unwrap_or_default();
    let topics = world.rooms.values().filter(|place| place.kind == Kind::Thread { parent: chat });
    Ok([&world.rooms[&chat]].into_iter().chain(topics).find_map(|place| place.messages.get(&id)).cloned())
}

fn send_file(world: &mut World, request: &Value, mut files: Vec<File>, is_picture: bool) -> Outcome {
    let file = files.pop().filter(|file| !file.bytes.is_empty()).ok_or(Refusal::mistake("file must be non-empty"))?;
    let is_image = [&b"\x89PNG"[..], b"\xFF\xD8", b"RIFF"].iter().any(|start| file.bytes.starts_with(start));
    if file.bytes.len() > if is_picture { 10 << 20 } else { 50 << 20 } {
        return Err(Refusal::mistake("file is too big"));
    } else if is_picture && !is_image {
        return Err(Refusal::bad("IMAGE_PROCESS_FAILED"));
    }
    send_message(world, request, Some((file, is_picture)))
}

fn send_message(world: &mut World, request: &Value, file: Option<(File, bool)>) -> Outcome {
    let room = writable_room(world, request)?;
    let mut message = Message::new(0, room, BOT, "");
    let reply = &request["reply_parameters"];
    if let Some(id) = reply["message_id"].as_i64() {
        if world.rooms[&room].messages.contains_key(&id) {
            message.reply_to = Some(id);
        } else if reply["allow_sending_without_reply"] != true {
            return Err(Refusal::mistake("message to be replied not found"));
        }
    }
    message.silent = request["disable_notification"] == true;
    match file {
        Some((file, is_picture)) => (message.files, message.is_picture) = (vec![file], is_picture),
        None => read_text(&mut message, request)?,
    }
    read_buttons(&mut message, request)?;
    message.wire = updates::envelope(world, BOT, room);
    message.id = message.wire["message_id"].as_i64().unwrap_or_default();
    if let Some(id) = message.reply_to {
        let mut replied = world.rooms[&room].messages[&id].wire.clone();
        replied.as_object_mut().and_then(|fields| fields.remove("reply_to_message"));
        message.wire["reply_to_message"] = replied;
    }
    Ok(store(world, message, request))
}

fn edit_message(world: &mut World, request: &Value) -> Outcome {
    let before = existing(world, request)?.ok_or(Refusal::bad("message to edit not found"))?;
    if before.author != BOT {
        return Err(Refusal::mistake("message can't be edited"));
    }
    let mut message = before.clone();
    if request.get("text").is_some() {
        read_text(&mut message, request)?;
    }
    read_buttons(&mut message, request)?;
    if (&message.source, &message.buttons) == (&before.source, &before.buttons) {
        return Err(Refusal::bad(
            "message is not modified: specified new message content and reply markup are exactly the same as a \
             current content and reply markup of the message",
        ));
    }
    Ok(store(world, message, request))
}

fn store(world: &mut World, mut message: Message, request: &Value) -> Value {
    match message.files.is_empty() {
        true => message.wire["text"] = json!(message.text),
        false => message.wire["document"] = json!({"file_id": "0", "file_unique_id": "0"}),
    }
    if let Some(wire) = message.wire.as_object_mut() {
        match message.buttons.is_empty() {
            true => wire.remove("reply_markup"),
            false => wire.insert("reply_markup".into(), request["reply_markup"].clone()),
        };
    }
    let wire = message.wire.clone();
    world.put(message);
    wire
}

fn read_text(message: &mut Message, request: &Value) -> Result<(), Refusal> {
    let source = request["text"].as_str().unwrap_or_default();
    if source.len() > 32_768 {
        return Err(Refusal::mistake("text is too long"));
    }
    let (text, pings) = match request["parse_mode"].as_str() {
        None => (source.to_owned(), names_in(source)),
        Some("HTML") => parse_html(source).map_err(|why| Refusal::mistake(&format!("can't parse entities: {why}")))?,
        Some(_) => return Err(Refusal::mistake("this fake reads HTML only")),
    };
    match text.trim().chars().count() {
        0 => return Err(Refusal::mistake("message text is empty")),
        4097.. => return Err(Refusal::mistake("message is too long")),
        _ => {}
    }
    (message.source, message.text, message.pings) = (source.to_owned(), text.trim().to_owned(), pings);
    Ok(())
}

fn read_buttons(message: &mut Message, request: &Value) -> Result<(), Refusal> {
    let rows = request["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    message.buttons.clear();
    for button in rows.filter_map(Value::as_array).flatten() {
        let field = |name: &str| button[name].as_str().map(str::to_owned);
        let (label, data, url) = (field("text").unwrap_or_default(), field("callback_data"), field("url"));
        match (&data, &url) {
            _ if label.trim().is_empty() => return Err(Refusal::mistake("can't parse inline keyboard button")),
            (Some(data), None) if (1..=64).contains(&data.len()) => {}
            (Some(_), _) => return Err(Refusal::mistake("BUTTON_DATA_INVALID")),
            (None, Some(url))
                if url::Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(|h| h.contains('.'))) => {}
            (None, _) => return Err(Refusal::mistake("BUTTON_URL_INVALID")),
        }
        message.buttons.push(Button { label, data, url });
    }
    if message.buttons.len() > 100 { Err(Refusal::mistake("reply markup is too long")) } else { Ok(()) }
}

fn answer_press(world: &mut World, request: &Value) -> Outcome {
    let id = request["callback_query_id"].as_str().and_then(|id| id.parse::<i64>().ok());
    let act = id.and_then(|id| world.acts.get_mut(&id));
    let act = act.filter(|act| !act.acknowledged && act.at.elapsed() < ANSWER_DEADLINE);
    let act = act.ok_or(Refusal::bad("query is too old and response timeout expired or query ID is invalid"))?;
    let text = request["text"].as_str().filter(|text| !text.is_empty());
    if text.is_some_and(|text| text.chars().count() > 200) {
        return Err(Refusal::mistake("MESSAGE_TOO_LONG"));
    }
    let url = request["url"].as_str();
    if url.is_some_and(|url| !url.starts_with(&format!("https://t.me/{USERNAME}?start="))) {
        return Err(Refusal::mistake("URL_INVALID"));
    }
    act.acknowledged = true;
    act.answers.extend(text.into_iter().chain(url).map(str::to_owned));
    world.changed.notify_waiters();
    Ok(json!(true))
}

fn set_commands(world: &mut World, request: &Value) -> Outcome {
    let commands = request["commands"].as_array().cloned().unwrap_or_default();
    let name = |command: &Value| command["command"].as_str().unwrap_or_default().to_owned();
    for command in &commands {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        if !(1..=32).contains(&name(command).len()) || !name(command).bytes().all(allowed) {
            return Err(Refusal::mistake("BOT_COMMAND_INVALID"));
        }
        if !(1..=256).contains(&command["description"].as_str().unwrap_or_default().chars().count()) {
            return Err(Refusal::mistake("BOT_COMMAND_DESCRIPTION_INVALID"));
        }
    }
    if commands.len() > 100 {
        return Err(Refusal::mistake("BOT_COMMANDS_TOO_MUCH"));
    }
    world.commands = commands.into_iter().map(|command| (name(&command), command)).collect();
    world.changed.notify_waiters();
    Ok(json!(true))
}
