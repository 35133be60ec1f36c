//! What serenity tells of in its log alone: frames that it cannot read, and some of the closes.
//!
//! Its socket is private, and its shard runner swallows these errors, so there is no other way to learn of them.
//! The gateway's thread has a subscriber of its own for this, which prints nothing and ignores `--log`.
//! The tests of the connection fail if serenity rewords a line that is read here.

use std::fmt::Debug;

use baton_text::json;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tracing::{Level, Subscriber, field::Field};
use tracing_subscriber::{
    filter::Targets,
    layer::{Context, Layer, SubscriberExt},
};

use crate::gateway::Signal;

/// Every warning of this module is of a frame that was dropped.
const SOCKET: &str = "serenity::gateway::ws";

pub fn log_reader(signals: UnboundedSender<Signal>) -> impl Subscriber + Send + Sync {
    tracing_subscriber::registry()
        .with(Targets::new().with_target("serenity::gateway", Level::WARN))
        .with(LogReader(signals))
}

struct LogReader(UnboundedSender<Signal>);

impl<S: Subscriber> Layer<S> for LogReader {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, line: &dyn Debug| {
            let (signals, line) = (self.0.clone(), format!("{line:?}"));
            if event.metadata().target() == SOCKET {
                // Events that came before it are tasks that have not run yet.
                tokio::spawn(async move { dropped_frame(&line).map(|signal| signals.send(signal).is_ok()) });
            } else if let Some(signal) = close(&line) {
                let _ = signals.send(signal);
            }
        });
    }
}

/// The line quotes the frame, unless that was compressed.
fn dropped_frame(line: &str) -> Option<Signal> {
    match line.split_once("; text: ").and_then(|(_, frame)| json::parse::<Value>(frame).ok()) {
        Some(mut frame) => Signal::of_raw(frame["t"].take().as_str()?, frame["d"].take()),
        None => Some(Signal::Missed),
    }
}

fn close(line: &str) -> Option<Signal> {
    if line.ends_with("Sent invalid shard data.") || line.ends_with("Shard has too many guilds.") {
        return Some(Signal::WrongShards);
    }
    if line.ends_with("Sent no authentication.") {
        return Some(Signal::SessionVoid);
    }
    line.contains("] Unknown unclean close 4012")
        .then(|| Signal::Fatal("Discord no longer serves this version of its gateway. Upgrade Baton".into()))
}
