//! A message's content, in words and files. It is read from the JSON, since teloxide lacks the newer kinds.

use baton_engine::inbound::{Body, RemoteFile, moment};
use serde_json::Value;

use crate::rich;

/// Each kind of file, with the name and type that it has when Telegram gives none.
const FILES: [(&str, &str, Option<&str>); 7] = [
    ("voice", "voice.ogg", Some("audio/ogg")),
    ("voice_note", "voice.ogg", Some("audio/ogg")),
    ("video_note", "video.mp4", Some("video/mp4")),
    ("video", "video.mp4", Some("video/mp4")),
    ("animation", "animation.mp4", Some("video/mp4")),
    ("audio", "audio", None),
    ("document", "file", None),
];

/// The lines of a vCard that say more than the contact's own fields do.
const VCARD_DETAILS: [&str; 8] = ["TEL", "EMAIL", "ADR", "ORG", "TITLE", "URL", "NOTE", "BDAY"];

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// It also reads an external reply and a poll's media, which have the same fields.
pub fn read(message: &Value) -> Body {
    let mut content = Body::default();
    content.line(formatted(message, "text", "entities"));
    rich::add_blocks(&mut content, &message["rich_message"]["blocks"]);
    add_media(&mut content, message);
    add_lists(&mut content, message);
    add_offers(&mut content, message);
    content.line(formatted(message, "caption", "caption_entities"));
    let previewed = string(&message["link_preview_options"]["url"]);
    if !content.text.contains(previewed.split_once("://").map_or(previewed, |(_, rest)| rest).trim_end_matches('/')) {
        content.note(&["link", previewed]);
    }
    for button in list(&message["reply_markup"]["inline_keyboard"]).iter().flat_map(list) {
        button["url"].as_str().into_iter().for_each(|url| content.note(&["button", string(&button["text"]), url]));
    }
    let Some(origin) = message.get("forward_origin").filter(|_| !content.is_empty()) else { return content };
    let sender = ["sender_user", "sender_chat", "chat"].iter().find_map(|field| origin.get(field)).map(name);
    let mut forwarded = Body::default();
    forwarded.note(&["forwarded from", sender.as_deref().unwrap_or(string(&origin["sender_user_name"]))]);
    forwarded.append(content);
    forwarded
}

/// Of a user, a chat or a contact.
fn name(who: &Value) -> String {
    ["title", "first_name", "last_name"].iter().filter_map(|field| who[field].as_str()).collect::<Vec<_>>().join(" ")
}

/// A text with the formatting that changes its meaning. The rest is left out, so that a bold `40` is still a number.
pub fn formatted(holder: &Value, text: &str, entities: &str) -> String {
    let units: Vec<u16> = string(&holder[text]).encode_utf16().collect();
    let mut marks: Vec<(usize, String)> = Vec::new();
    for entity in list(&holder[entities]) {
        let number = |field: &str| entity[field].as_u64().unwrap_or_default().min(units.len() as u64) as usize;
        let (start, end) = (number("offset"), (number("offset") + number("length")).min(units.len()));
        match string(&entity["type"]) {
            "strikethrough" => marks.extend([(start, "~~".into()), (end, "~~".into())]),
            "blockquote" | "expandable_blockquote" => {
                let starts_line = |at: &usize| *at == start || units[at - 1] == u16::from(b'\n');
                marks.extend((start..end).filter(starts_line).map(|at| (at, "> ".into())));
            }
            _ => marks.extend(hidden_value(entity).map(|value| (end, format!(" ({value})")))),
        }
    }
    marks.sort_by_key(|(at, _)| *at);
    let (mut written, mut done) = (String::new(), 0);
    for (at, mark) in marks.into_iter().chain([(units.len(), String::new())]) {
        written.push_str(&String::from_utf16_lossy(&units[done..at]));
        written.push_str(&mark);
        done = at;
    }
    written
}

/// What an entity or a piece of rich text stands for, beyond the words that it covers.
pub fn hidden_value(entity: &Value) -> Option<String> {
    match string(&entity["type"]) {
        "text_mention" => Some(format!("telegram:{}", entity["user"]["id"].as_i64()?)),
        // Without a format, the apps show the words as they are.
        "date_time" if !string(&entity["date_time_format"]).is_empty() => moment(entity["unix_time"].as_i64()?),
        _ => {
            ["url", "email_address", "phone_number"].iter().find_map(|field| entity[field].as_str()).map(str::to_owned)
        }
    }
}

pub fn add_media(body: &mut Body, holder: &Value) {
    let photo = holder.get("photo").unwrap_or(&holder["live_photo"]["photo"]);
    let largest = list(photo).iter().max_by_key(|size| size["width"].as_u64());
    body.files.extend(largest.and_then(|size| file(size, "photo.jpg", Some("image/jpeg"))));
    // An animation is given as a document too.
    let files = FILES.iter().find_map(|(field, name, media_type)| file(&holder[field], name, *media_type));
    body.files.extend(files);
    if let Some(title) = holder["audio"]["title"].as_str() {
        body.note(&["audio", string(&holder["audio"]["performer"]), title]);
    }
    if let Some(sticker) = holder.get("sticker") {
        body.line(sticker["emoji"].as_str().unwrap_or("[sticker]"));
    }
    if let Some(place) = holder["venue"].get("location").or(holder.get("location")) {
        let (venue, position) = (&holder["venue"], format!("{}, {}", place["latitude"], place["longitude"]));
        body.note(&[if place.get("live_period").is_some() { "live location, now at" } else { "location" }, &position]);
        body.line(string(&venue["title"]));
        body.line(string(&venue["address"]));
    }
    if let Some(contact) = holder.get("contact") {
        body.note(&["contact", &name(contact), string(&contact["phone_number"])]);
        for (property, value) in string(&contact["vcard"]).lines().filter_map(|line| line.split_once(':')) {
            let kind = property.split(['.', ';']).find(|word| VCARD_DETAILS.contains(word));
            kind.into_iter().for_each(|kind| body.line(format!("{kind}: {}", value.replace(';', " ").trim())));
        }
    }
    if let Some(dice) = holder.get("dice") {
        body.note(&["dice", string(&dice["emoji"]), &dice["value"].to_string()]);
    }
    if let Some(story) = holder.get("story") {
        body.line(describe_story(story));
    }
    if let Some(paid) = holder.get("paid_media") {
        body.note(&["paid media for", &paid["star_count"].to_string(), "stars"]);
        list(&paid["paid_media"]).iter().for_each(|item| add_media(body, item));
    }
    body.line(string(&holder["link"]["url"]));
}

pub fn describe_story(story: &Value) -> String {
    format!("[a story by {}, which Telegram does not show to bots]", name(&story["chat"]))
}

fn file(file: &Value, usual_name: &str, usual_type: Option<&str>) -> Option<RemoteFile> {
    Some(RemoteFile {
        source: file["file_id"].as_str()?.to_owned(),
        name: file["file_name"].as_str().unwrap_or(usual_name).to_owned(),
        media_type: file["mime_type"].as_str().or(usual_type).map(str::to_owned),
        size: file["file_size"].as_u64().unwrap_or_default(),
        is_paste: false,
    })
}

/// Polls and checklists.
fn add_lists(body: &mut Body, message: &Value) {
    let add_option = |body: &mut Body, option: &Value| {
        body.line(format!("- {}", formatted(option, "text", "text_entities")));
        add_media(body, &option["media"]);
    };
    if let Some(poll) = message.get("poll") {
        body.note(&["poll", &formatted(poll, "question", "question_entities")]);
        body.line(formatted(poll, "description", "description_entities"));
        add_media(body, &poll["media"]);
        list(&poll["options"]).iter().for_each(|option| add_option(body, option));
        body.line(formatted(poll, "explanation", "explanation_entities"));
        add_media(body, &poll["explanation_media"]);
    }
    if let Some(added) = message.get("poll_option_added") {
        body.note(&["added to a poll:", &formatted(added, "option_text", "option_text_entities")]);
    }
    for (field, heading) in [("checklist", "checklist"), ("checklist_tasks_added", "added to a checklist")] {
        let Some(checklist) = message.get(field) else { continue };
        body.note(&[heading, &formatted(checklist, "title", "title_entities")]);
        for task in list(&checklist["tasks"]) {
            let is_done = task["completion_date"].as_i64().is_some_and(|date| date > 0);
            body.line(format!("- {}{}", rich::checkbox(is_done), formatted(task, "text", "text_entities")));
        }
    }
}

/// What other bots and channels post, and a user can forward.
fn add_offers(body: &mut Body, message: &Value) {
    if let Some(game) = message.get("game") {
        body.note(&["game", string(&game["title"])]);
        body.line(string(&game["description"]));
        body.line(formatted(game, "text", "text_entities"));
    }
    if let Some(invoice) = message.get("invoice") {
        body.note(&["invoice", string(&invoice["title"])]);
        body.line(string(&invoice["description"]));
        body.line(format!("{} in the smallest unit of {}", invoice["total_amount"], string(&invoice["currency"])));
    }
    if let Some(giveaway) = message.get("giveaway").or(message.get("giveaway_winners")) {
        body.note(&["giveaway with", &giveaway["winner_count"].to_string(), "winners"]);
        body.line(string(&giveaway["prize_description"]));
        body.line(list(&giveaway["winners"]).iter().map(name).collect::<Vec<_>>().join(", "));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(13), ..ProptestConfig::default() })]

        #[test]
        fn no_entities_lose_any_text(
            text in "[a-zя\n]{0,20}",
            entities in prop::collection::vec((0..3_usize, 0..30_u64, 0..30_u64), 0..6),
        ) {
            let kinds = ["strikethrough", "blockquote", "bold"];
            let entities = entities.iter().map(|(kind, offset, length)| json!({"type": kinds[*kind], "offset": offset, "length": length}));
            let message = json!({"text": text, "entities": entities.collect::<Value>()});
            prop_assert_eq!(formatted(&message, "text", "entities").replace(['~', '>', ' '], ""), text);
        }
    }
}
