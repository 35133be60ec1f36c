//! Pruning finished work. Nothing is touched in a conversation that has an active run or something left to send.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::time::sleep;
use uuid::Uuid;

use super::retention_sql as rows;
use crate::{db::search, error::Result, runtime::Engine};

/// A pass reads through every conversation and event that is kept, so it is made a few times a day at most.
const LONGEST_INTERVAL: Duration = Duration::from_secs(6 * 3600);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// After each page, pruning rests this many times as long as the page took.
const REST: u32 = 3;

impl Engine {
    /// Keeps removing what ended longer ago than `retention`. It never returns, and can be dropped at any moment.
    pub async fn keep_pruning(&self, retention: Duration) {
        let mut audit_done = 0;
        loop {
            if let Err(error) = self.prune(self.clock().now() - retention, &mut audit_done).await {
                tracing::warn!(%error, "pruning stopped short, and will be tried again");
            }
            sleep((retention / 24).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)).await;
        }
    }

    /// Makes what is left of erased or pruned rows searchable again.
    pub(super) async fn index_words(&self) -> Result<()> {
        let mut db = self.pool.acquire().await?;
        Ok(search::fill_missing(&mut db).await?)
    }

    /// The audit log has nothing left to prune up to the entry `audit_done`.
    async fn prune(&self, before: DateTime<Utc>, audit_done: &mut i64) -> Result<()> {
        let pool = &self.pool;
        // Messages go before the tasks that keep them from somebody, and a conversation goes after its tasks.
        page_by_page(Uuid::nil(), |after| rows::prune_conversations(pool, before, after)).await?;
        page_by_page(Uuid::nil(), |after| rows::prune_runs(pool, before, after)).await?;
        page_by_page(Uuid::nil(), |after| rows::prune_conversations(pool, before, after)).await?;
        page_by_page((Uuid::nil(), Uuid::nil()), |after| rows::prune_receipts(pool, before, after)).await?;
        self.renew_definitions().await?;
        rows::prune_definitions(pool, before).await?;
        // A run may yet wait for any event that was emitted since it began.
        let unheeded_before = rows::oldest_active_start(pool).await?.map_or(before, |start| start.min(before));
        page_by_page(Uuid::nil(), |after| rows::prune_events(pool, unheeded_before, after)).await?;
        let (done, _) =
            page_by_page((*audit_done, *audit_done), |place| rows::prune_audit_log(pool, before, place)).await?;
        *audit_done = done;
        self.index_words().await
    }
}

/// Gives the place after the last page.
async fn page_by_page<Place: Copy, Page>(mut place: Place, prune: impl Fn(Place) -> Page) -> Result<Place>
where
    Page: Future<Output = sqlx::Result<Option<Place>>>,
{
    loop {
        let began = Instant::now();
        let Some(next) = prune(place).await? else { return Ok(place) };
        place = next;
        sleep(began.elapsed() * REST).await;
    }
}
