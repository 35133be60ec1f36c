//! The server-sent events in which both HTTP transports carry a server's messages.

use std::future::ready;

use baton_text::json;
use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::Response;
use sse_stream::{Error, Sse, SseStream};

use super::MAX_MESSAGE_BYTES;

pub(super) type Events = BoxStream<'static, Result<Sse, Error>>;

/// The stream ends at an event that is too long.
pub(super) fn of(response: Response) -> Events {
    let (mut event_bytes, mut previous) = (0, b'\n');
    let bytes = response.bytes_stream().map_err(reqwest::Error::without_url).take_while(move |chunk| {
        for &byte in chunk.iter().flatten().filter(|byte| **byte != b'\r') {
            event_bytes = if [previous, byte] == *b"\n\n" { 0 } else { event_bytes + 1 };
            previous = byte;
        }
        ready(event_bytes <= MAX_MESSAGE_BYTES)
    });
    mended(SseStream::from_bytes_stream(bytes))
}

pub(super) fn mended(events: impl Stream<Item = Result<Sse, Error>> + Send + 'static) -> Events {
    let mend = |data: String| if data.trim_start().starts_with('{') { json::mend(&data).into_owned() } else { data };
    events.map_ok(move |event| Sse { data: event.data.map(mend), ..event }).boxed()
}
