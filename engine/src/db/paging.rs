//! Lists that are read a page at a time.

use baton_core::Refusal;
use serde::Serialize;

const DEFAULT_PAGE: usize = 50;
/// Items are read whole, and a run's state can be large.
pub const LARGEST_PAGE: usize = 500;

/// Part of a list. `next`, given as `after`, asks for what follows.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Page<T> {
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }

    /// `rows` was read with room for one more than `size`, which shows whether anything follows.
    pub(crate) fn cut(mut rows: Vec<T>, size: usize, position: impl Fn(&T) -> String) -> Self {
        let more = rows.len() > size;
        rows.truncate(size);
        Self { next: rows.last().filter(|_| more).map(position), items: rows }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

pub(crate) fn page_size(limit: Option<usize>) -> usize {
    limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE)
}

pub(crate) fn position<T: std::str::FromStr>(after: Option<&str>) -> Result<Option<T>, Refusal> {
    let invalid = |_| Refusal::Invalid("`after` must be the `next` of an earlier page of this list.".into());
    after.map(|text| text.parse().map_err(invalid)).transpose()
}
