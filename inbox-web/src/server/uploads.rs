//! The unfinished bodies of requests whose sender is not known yet. They share a fixed amount of memory.
//!
//! When it is full, the oldest gives way. A real sender finishes in a moment, so stalled requests cannot keep it out,
//! as they could if they held their places.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::BUFFER_BYTES;
use crate::problem::{Answer, Problem};

const TOTAL_BYTES: usize = 32 << 20;

#[derive(Clone, Default)]
pub struct Uploads(Arc<Mutex<Unfinished>>);

#[derive(Default)]
struct Unfinished {
    by_age: BTreeMap<u64, Upload>,
    started: u64,
    bytes: usize,
}

struct Upload {
    received: Vec<u8>,
    /// Tells the reader when this is dropped.
    _reader: DropGuard,
}

impl Upload {
    /// The connection's buffer counts too, which bounds the number of uploads.
    fn bytes(&self) -> usize {
        BUFFER_BYTES + self.received.capacity()
    }
}

impl Unfinished {
    fn insert(&mut self, id: u64, upload: Upload) {
        self.bytes += upload.bytes();
        self.by_age.insert(id, upload);
        while self.bytes > TOTAL_BYTES
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.bytes -= oldest.bytes();
        }
    }

    fn remove(&mut self, id: u64) -> Option<Upload> {
        self.by_age.remove(&id).inspect(|upload| self.bytes -= upload.bytes())
    }
}

/// Frees an upload's memory however its request ends.
struct Reading<'a> {
    uploads: &'a Uploads,
    id: u64,
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        self.uploads.0.lock().remove(self.id);
    }
}

impl Uploads {
    pub async fn read(&self, body: Body, limit: usize) -> Answer<Vec<u8>> {
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        let evicted = CancellationToken::new();
        let (reading, mut chunks, mut length) = (self.start(&evicted), body.into_data_stream(), 0);
        while let Some(chunk) = evicted.run_until_cancelled(chunks.next()).await.ok_or_else(crowded_out)? {
            let chunk = chunk.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "The body broke off."))?;
            length += chunk.len();
            if length > limit {
                return Err(too_large(limit));
            }
            self.append(reading.id, &chunk);
        }
        let finished = self.0.lock().remove(reading.id);
        finished.map(|upload| upload.received).ok_or_else(crowded_out)
    }

    fn start(&self, evicted: &CancellationToken) -> Reading<'_> {
        let mut unfinished = self.0.lock();
        let id = unfinished.started;
        unfinished.started += 1;
        unfinished.insert(id, Upload { received: Vec::new(), _reader: evicted.clone().drop_guard() });
        Reading { uploads: self, id }
    }

    fn append(&self, id: u64, chunk: &[u8]) {
        let mut unfinished = self.0.lock();
        if let Some(mut upload) = unfinished.remove(id) {
            upload.received.extend_from_slice(chunk);
            unfinished.insert(id, upload);
        }
    }
}

pub fn too_large(limit: usize) -> Problem {
    let limit = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("The body is larger than {limit}."))
}

fn crowded_out() -> Problem {
    Problem::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "Too many requests are unfinished, and this was the oldest. Send it again.",
    )
}
