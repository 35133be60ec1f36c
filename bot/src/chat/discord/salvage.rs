//! What serenity would lose: messages that it cannot parse, and the closes that it only logs.

use std::fmt::Debug;

use serde::Deserialize;
use serde_json::{Value, json};
use serenity::all::Message;
use tokio::sync::mpsc::UnboundedSender;
use tracing::field::Field;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::gateway::Signal;
use crate::chat::json;

/// Parts of a message that Discord keeps adding to, and that Baton can do without.
const EXTRAS: [&str; 10] = [
    "components",
    "poll",
    "thread",
    "reactions",
    "activity",
    "application",
    "interaction",
    "interaction_metadata",
    "message_snapshots",
    "sticker_items",
];

/// One part of a newer shape must not cost the whole message.
pub fn message(mut raw: Value) -> Option<Message> {
    Message::deserialize(&raw).ok().or_else(|| {
        strip(&mut raw);
        Message::deserialize(&raw).ok()
    })
}

fn strip(message: &mut Value) {
    let Some(fields) = message.as_object_mut() else { return };
    fields.retain(|name, _| !EXTRAS.contains(&name.as_str()));
    fields.insert("embeds".into(), json!([]));
    fields.get_mut("referenced_message").into_iter().for_each(strip);
}

/// serenity tells of an unreadable event, and of a close over shards or the version, in its log alone.
/// This reads that log on the gateway's thread, and prints none of it. The tests pin the wording.
pub fn log_reader(signals: UnboundedSender<Signal>) -> impl Subscriber + Send + Sync {
    tracing_subscriber::registry()
        .with(Targets::new().with_target("serenity::gateway", Level::WARN))
        .with(Reader(signals))
}

struct Reader(UnboundedSender<Signal>);

impl<S: Subscriber> Layer<S> for Reader {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, line: &dyn Debug| {
            let signals = self.0.clone();
            match signal(&format!("{line:?}")) {
                // Events that came before it are tasks that have not run yet.
                Some(signal @ Signal::Message(_)) => drop(tokio::spawn(async move { signals.send(signal).is_ok() })),
                Some(signal) => drop(signals.send(signal)),
                None => {}
            }
        });
    }
}

fn signal(line: &str) -> Option<Signal> {
    if let Some(rest) = line.strip_prefix("Err deserializing text: ") {
        let mut event: Value = json::parse(rest.split_once("; text: ")?.1)?;
        let is_message = event["t"] == "MESSAGE_CREATE";
        return is_message.then(|| message(event["d"].take()))?.map(|message| Signal::Message(Box::new(message)));
    }
    if line.ends_with("Sent invalid shard data.") || line.ends_with("Shard has too many guilds.") {
        return Some(Signal::WrongShards);
    }
    line.contains("] Unknown unclean close 4012")
        .then(|| Signal::Fatal("Discord no longer serves this version of its gateway. Upgrade Baton".into()))
}
