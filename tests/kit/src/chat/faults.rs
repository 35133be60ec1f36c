//! What can go wrong with a request, and the rate limits.

use std::{
    collections::VecDeque,
    io,
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use bytes::Bytes;

use super::{Shared, world::World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A 429 that asks for this many seconds. Coming back sooner counts as a refusal.
    TooManyRequests(u64),
    Forbidden,
    /// A 400 about the text, as from a rule that the platform has added.
    InvalidText,
    /// teloxide sleeps for ten seconds after this.
    ServerError,
    /// No answer, ever.
    Hang,
    /// The connection breaks, and the request had no effect.
    Drop,
    /// The request takes effect, and then the connection breaks.
    DropAfterwards,
}

impl World {
    pub(crate) fn take_fault(&mut self, room: i64) -> Option<Fault> {
        let place = self.rooms.get_mut(&room)?;
        let (fault, times) = place.faults.as_mut()?;
        *times = times.checked_sub(1)?;
        if let Fault::TooManyRequests(seconds) = *fault {
            place.window.closed_until = Some(Instant::now() + Duration::from_secs(seconds));
        }
        Some(*fault)
    }
}

impl Shared {
    pub(crate) async fn download(&self, file: Option<i64>) -> Response {
        let changed = self.lock().signal(None);
        self.watch(&changed, |world| (!world.downloads_stall).then_some(())).await;
        let mut world = self.lock();
        world.downloads += 1;
        if world.broken_downloads > 0 {
            world.broken_downloads -= 1;
            return broken_connection();
        }
        match file.and_then(|id| world.files.get(&id)) {
            Some(bytes) => bytes.clone().into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    }
}

/// A body that fails makes the server close the connection.
pub(crate) fn broken_connection() -> Response {
    Body::from_stream(futures::stream::iter([Err::<Bytes, _>(io::Error::other("dropped on purpose"))])).into_response()
}

/// Counts recent requests.
#[derive(Default)]
pub(crate) struct Window {
    recent: VecDeque<Instant>,
    closed_until: Option<Instant>,
}

impl Window {
    /// What is left of a 429's wait.
    pub fn penalty(&self) -> Option<Duration> {
        self.closed_until?.checked_duration_since(Instant::now())
    }

    /// Counts a request, and gives how many more fit and when the next slot frees; or else how long to wait.
    pub fn admit(&mut self, limit: usize, span: Duration) -> Result<(usize, Duration), Duration> {
        while self.recent.front().is_some_and(|at| at.elapsed() >= span) {
            self.recent.pop_front();
        }
        let frees_in = self.recent.front().map_or(span, |oldest| span.saturating_sub(oldest.elapsed()));
        if self.recent.len() >= limit {
            return Err(frees_in);
        }
        self.recent.push_back(Instant::now());
        Ok((limit - self.recent.len(), frees_in))
    }
}
