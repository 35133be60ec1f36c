//! What Discord accepts in a message, a modal and a command.

use std::{collections::HashSet, ops::RangeInclusive, sync::LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use crate::chat::{Button, Message};

static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<@([!&]?)(\d+)>|@(everyone|here)").unwrap());
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)(```.*?```|`[^`]+`)|\\([[:punct:]])").unwrap());
static COMMAND_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[-_\p{Ll}\p{Lo}\p{N}]{1,32}$").unwrap());

pub(super) struct Refusal {
    pub status: u16,
    pub body: Value,
    /// The bot could have known better.
    pub is_mistake: bool,
}

impl Refusal {
    pub fn new(status: u16, code: u32, message: &str) -> Self {
        Self { status, body: json!({"code": code, "message": message}), is_mistake: false }
    }

    /// Only `errors` tells which field is wrong. It nests as the request does.
    pub fn invalid(path: &str) -> Self {
        let errors = json!({"_errors": [{"code": "BASE_TYPE_INVALID", "message": "This value is not allowed."}]});
        let mut refusal = Self::new(400, 50035, "Invalid Form Body");
        refusal.body["errors"] = path.rsplit('.').fold(errors, |inner, key| json!({key: inner}));
        refusal
    }

    pub fn mistake(status: u16, code: u32, message: &str) -> Self {
        Self { is_mistake: true, ..Self::new(status, code, message) }
    }
}

pub(super) fn require(holds: bool, what: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal { is_mistake: true, ..Refusal::invalid(what) }) }
}

/// The text, if its length in code points is allowed. A missing one is empty.
pub(super) fn sized<'a>(value: &'a Value, what: &str, allowed: RangeInclusive<usize>) -> Result<&'a str, Refusal> {
    let text = value.as_str().unwrap_or_default();
    require(allowed.contains(&text.chars().count()), what).map(|()| text)
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Writes a send or an edit into `message`. What an edit leaves out stays as it was.
pub(super) fn apply(message: &mut Message, request: &Value) -> Result<(), Refusal> {
    for key in ["content", "embeds", "components", "flags", "nonce"] {
        if !request[key].is_null() {
            message.wire[key] = request[key].clone();
        }
    }
    sized(&request["nonce"], "nonce", 0..=25)?;
    let content = sized(&message.wire["content"], "content", 0..=2000)?;
    let mut texts = vec![content];
    texts.extend(embed_texts(list(&message.wire["embeds"]))?);
    texts.retain(|text| !text.trim().is_empty());
    message.buttons = buttons(list(&message.wire["components"]))?;
    if message.files.iter().any(|file| file.bytes.len() > 10 << 20) {
        return Err(Refusal::mistake(413, 40005, "Request entity too large"));
    }
    message.is_picture = message.files.iter().any(|file| file.media_type.starts_with("image/"));
    if texts.is_empty() && message.buttons.is_empty() && message.files.is_empty() {
        return Err(Refusal::mistake(400, 50006, "Cannot send an empty message"));
    }
    message.silent = message.wire["flags"].as_u64().is_some_and(|flags| flags & 1 << 12 != 0);
    message.source = texts.join("\n");
    message.text = ESCAPE.replace_all(message.source.trim(), "$1$2").into_owned();
    message.pings = pings(content, &request["allowed_mentions"]);
    Ok(())
}

fn embed_texts(embeds: &[Value]) -> Result<Vec<&str>, Refusal> {
    require(embeds.len() <= 10, "embeds")?;
    let mut texts = Vec::new();
    for embed in embeds {
        texts.push(sized(&embed["author"]["name"], "embed author", 0..=256)?);
        texts.push(sized(&embed["title"], "embed title", 0..=256)?);
        texts.push(sized(&embed["description"], "embed description", 0..=4096)?);
        require(list(&embed["fields"]).len() <= 25, "embed fields")?;
        for field in list(&embed["fields"]) {
            texts.push(sized(&field["name"], "field name", 1..=256)?);
            texts.push(sized(&field["value"], "field value", 1..=1024)?);
        }
        texts.push(sized(&embed["footer"]["text"], "embed footer", 0..=2048)?);
    }
    require(texts.iter().map(|text| text.chars().count()).sum::<usize>() <= 6000, "size of all embeds")?;
    Ok(texts)
}

fn buttons(rows: &[Value]) -> Result<Vec<Button>, Refusal> {
    require(rows.len() <= 5, "rows")?;
    let (mut buttons, mut ids) = (Vec::new(), HashSet::new());
    for row in rows {
        require(row["type"] == 1 && (1..=5).contains(&list(&row["components"]).len()), "buttons in a row")?;
        for button in list(&row["components"]) {
            require(button["type"] == 2, "this fake has buttons only")?;
            let label = sized(&button["label"], "button label", 1..=80)?.to_owned();
            if button["style"] == 5 {
                let url = sized(&button["url"], "button url", 1..=512)?;
                let host = url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned));
                require(host.is_some_and(|host| host.contains('.')), "button url")?;
                buttons.push(Button { label, data: None, url: Some(url.to_owned()) });
            } else {
                let id = sized(&button["custom_id"], "custom_id", 1..=100)?;
                require(ids.insert(id), "custom_id is repeated")?;
                buttons.push(Button { label, data: (button["disabled"] != true).then(|| id.to_owned()), url: None });
            }
        }
    }
    Ok(buttons)
}

/// With no `allowed_mentions`, every mention in the content pings.
fn pings(content: &str, allowed: &Value) -> Vec<String> {
    let pings = MENTION.captures_iter(content).filter_map(|mention| {
        let id = mention.get(2).map_or("everyone", |id| id.as_str());
        let kind = mention.get(1).map_or("everyone", |mark| if mark.as_str() == "&" { "roles" } else { "users" });
        let listed = list(&allowed["parse"]).contains(&json!(kind)) || list(&allowed[kind]).contains(&json!(id));
        (allowed.is_null() || listed).then(|| id.to_owned())
    });
    pings.collect()
}

pub(super) fn check_modal(modal: &Value) -> Result<(), Refusal> {
    sized(&modal["custom_id"], "modal custom_id", 1..=100)?;
    sized(&modal["title"], "modal title", 1..=45)?;
    require((1..=5).contains(&list(&modal["components"]).len()), "modal components")?;
    let mut ids = HashSet::new();
    for row in list(&modal["components"]) {
        let input = &row["components"][0];
        require(list(&row["components"]).len() == 1 && input["type"] == 4, "one text input in a row")?;
        require(ids.insert(sized(&input["custom_id"], "input custom_id", 1..=100)?), "custom_id is repeated")?;
        sized(&input["label"], "input label", 1..=45)?;
        sized(&input["value"], "input value", 0..=4000)?;
        sized(&input["placeholder"], "input placeholder", 0..=100)?;
    }
    Ok(())
}

pub(super) fn check_commands(commands: &[Value]) -> Result<(), Refusal> {
    let (on_messages, typed): (Vec<_>, Vec<_>) = commands.iter().cloned().partition(|command| command["type"] == 3);
    require(typed.len() <= 100 && on_messages.len() <= 15, "commands")?;
    for command in &on_messages {
        sized(&command["name"], "name", 1..=32)?;
        sized(&command["description"], "description", 0..=0)?;
        require(list(&command["options"]).is_empty(), "options")?;
    }
    check_names(&typed)?;
    for options in commands.iter().map(|command| list(&command["options"])) {
        require(options.len() <= 25, "options")?;
        require(options.is_sorted_by_key(|option| option["required"] != true), "required options come first")?;
        check_names(options)?;
        for choices in options.iter().map(|option| list(&option["choices"])) {
            require(choices.len() <= 25, "choices")?;
            choices.iter().try_for_each(|choice| sized(&choice["name"], "choice name", 1..=100).map(drop))?;
        }
    }
    Ok(())
}

fn check_names(items: &[Value]) -> Result<(), Refusal> {
    let mut names = HashSet::new();
    for item in items {
        let name = item["name"].as_str().unwrap_or_default();
        require(COMMAND_NAME.is_match(name) && names.insert(name), "name")?;
        sized(&item["description"], "description", 1..=100)?;
    }
    Ok(())
}
