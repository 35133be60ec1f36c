//! Answers to presses, commands and modals: one acknowledgement within three seconds, then follow-ups.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    events,
    rest::Outcome,
    rules::{self, Refusal, list, require},
};
use crate::chat::{
    File, Press, Shared,
    world::{ActKind, BOT, World},
};

const FIRST_RESPONSE: Duration = Duration::from_secs(3);
const TOKEN_LIFE: Duration = Duration::from_secs(15 * 60);

fn is_private(data: &Value) -> bool {
    data["flags"].as_u64().is_some_and(|flags| flags & 64 != 0)
}

fn act_of(world: &World, token: &str) -> Option<i64> {
    token.strip_prefix("interaction-token-")?.parse().ok().filter(|id| world.acts.contains_key(id))
}

pub(super) fn callback(world: &mut World, token: &str, request: &Value) -> Outcome {
    let id = act_of(world, token).ok_or(Refusal::mistake(404, 10062, "Unknown interaction"))?;
    let act = &world.acts[&id];
    if act.acknowledged {
        return Err(Refusal::mistake(400, 40060, "Interaction has already been acknowledged."));
    }
    if act.at.elapsed() > FIRST_RESPONSE {
        return Err(Refusal::mistake(404, 10062, "Unknown interaction"));
    }
    let (data, room, mut modal) = (&request["data"], act.room, None);
    match (request["type"].as_u64(), act.kind) {
        (Some(4), _) => drop(respond(world, id, (data, &[]), is_private(data), true)?),
        (Some(5), _) => drop(world.discord.deferred.insert(id, is_private(data))),
        (Some(kind @ (6 | 7)), ActKind::Press { message } | ActKind::Submit { message: Some(message) }) => {
            world.discord.originals.insert(id, message);
            if kind == 7 {
                edit(world, room, message, data)?;
            }
        }
        (Some(9), ActKind::Command | ActKind::Press { .. }) => {
            rules::check_modal(data)?;
            modal = Some(data.clone());
        }
        _ => require(false, "this interaction cannot have that callback")?,
    }
    let act = world.acts.get_mut(&id).expect("found above");
    (act.acknowledged, act.modal) = (true, modal);
    world.changed.notify_waiters();
    Ok(Value::Null)
}

/// A follow-up when `message` is `None`, else an edit of that message or of `@original`.
pub(super) fn webhook(
    world: &mut World,
    token: &str,
    message: Option<&str>,
    request: &Value,
    files: &[File],
) -> Outcome {
    let id = act_of(world, token).filter(|id| world.acts[id].acknowledged);
    let id = id.ok_or(Refusal::mistake(404, 10015, "Unknown Webhook"))?;
    if world.acts[&id].has_lapsed || world.acts[&id].at.elapsed() > TOKEN_LIFE {
        return Err(Refusal::new(401, 50027, "Invalid Webhook Token"));
    }
    // The first answer after a deferral takes its place, and is as private as the deferral was.
    if let Some(private) = world.discord.deferred.remove(&id) {
        return respond(world, id, (request, files), private, true);
    }
    let target = match message {
        None => return respond(world, id, (request, files), is_private(request), false),
        Some("@original") => world.discord.originals.get(&id).copied(),
        Some(other) => other.parse().ok(),
    };
    if let Some(answer) = target.filter(|id| world.discord.answers.contains(id)) {
        return Ok(json!({"id": answer.to_string()}));
    }
    edit(world, world.acts[&id].room, target.unwrap_or_default(), request)
}

pub(super) fn delete(world: &mut World, token: &str, message: &str) -> Outcome {
    let id = act_of(world, token).ok_or(Refusal::mistake(404, 10015, "Unknown Webhook"))?;
    let message = message.parse().unwrap_or_default();
    let was_there = world.discord.answers.remove(&message) || world.delete(world.acts[&id].room, message);
    was_there.then_some(Value::Null).ok_or(Refusal::new(404, 10008, "Unknown Message"))
}

fn respond(world: &mut World, id: i64, (data, files): (&Value, &[File]), private: bool, is_original: bool) -> Outcome {
    let mut message = events::blank(world, BOT, world.acts[&id].room, None);
    (message.private, message.files) = (private, files.to_vec());
    rules::apply(&mut message, data)?;
    if is_original {
        world.discord.originals.insert(id, message.id);
    }
    let wire = message.wire.clone();
    let act = world.acts.get_mut(&id).expect("a known interaction");
    if private && act.kind != ActKind::Command && message.buttons.is_empty() && files.is_empty() {
        act.answers.push_back(message.text);
        world.discord.answers.insert(message.id);
        world.changed.notify_waiters();
    } else {
        world.put(message);
    }
    Ok(wire)
}

pub(super) fn edit(world: &mut World, room: i64, id: i64, request: &Value) -> Outcome {
    let mut message = world.room(room).messages.get(&id).cloned().ok_or(Refusal::new(404, 10008, "Unknown Message"))?;
    if message.author != BOT {
        return Err(Refusal::mistake(403, 50005, "Cannot edit a message authored by another user"));
    }
    rules::apply(&mut message, request)?;
    let wire = message.wire.clone();
    world.put(message);
    Ok(wire)
}

/// A form that a press opened.
pub struct Modal {
    shared: Shared,
    opened_by: i64,
    definition: Value,
}

impl Press {
    pub async fn modal(&self) -> Modal {
        let definition = self.shared.expect(None, "a modal", |world| world.acts[&self.id].modal.clone()).await;
        Modal { shared: self.shared.clone(), opened_by: self.id, definition }
    }
}

impl Modal {
    fn inputs(&self) -> impl Iterator<Item = &Value> {
        list(&self.definition["components"]).iter().map(|row| &row["components"][0])
    }

    /// Each input's label, and what it holds at first.
    pub fn fields(&self) -> Vec<(&str, &str)> {
        self.inputs()
            .map(|input| (input["label"].as_str().unwrap_or(""), input["value"].as_str().unwrap_or("")))
            .collect()
    }

    /// Types into the inputs with these labels, leaves the others as they are, and submits.
    pub fn submit(&self, typed: &[(&str, &str)]) -> Press {
        for (label, _) in typed {
            assert!(self.inputs().any(|input| input["label"] == *label), "no {label:?} among {:?}", self.fields());
        }
        let rows = self.inputs().zip(self.fields()).map(|(input, (label, first))| {
            let value = typed.iter().find(|(name, _)| *name == label).map_or(first, |(_, value)| value);
            json!({"type": 1, "components": [{"type": 4, "custom_id": input["custom_id"], "value": value}]})
        });
        let data = json!({"custom_id": self.definition["custom_id"], "components": rows.collect::<Value>()});
        let mut world = self.shared.lock();
        let opener = &world.acts[&self.opened_by];
        let (user, room) = (opener.user, opener.room);
        let message = if let ActKind::Press { message } = opener.kind { Some(message) } else { None };
        let shown = message.and_then(|id| world.rooms[&room].messages.get(&id)).map(|message| message.wire.clone());
        let id = world.add_act(user, room, ActKind::Submit { message });
        events::interact(&mut world, id, 5, data, shown);
        Press { shared: self.shared.clone(), id }
    }
}
