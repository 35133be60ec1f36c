//! Following a base's folder and its articles. Each process has an index of its own.
//!
//! The folder is listed again and again, because change notifications miss network folders, mounts and swapped links.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use baton_calls::Caller;
use baton_knowledge::{Article, Base, BaseSettings};
use indexmap::IndexMap;
use tokio::{runtime::Handle, task::spawn_blocking, time::timeout};

use super::{articles_sql, embedding};
use crate::runtime::{Changes, Engine, ServedBase};

const INTERVAL: Duration = Duration::from_secs(1);
/// Listing a very large folder takes no more than this share of a core.
const IDLE_PER_BUSY: u32 = 20;
const LONGEST_INTERVAL: Duration = Duration::from_secs(5);

impl Engine {
    /// Serves these bases and no others. One whose settings are unchanged keeps its index.
    pub fn set_knowledge(&self, bases: &IndexMap<String, BaseSettings>, caller: Arc<dyn Caller>) {
        let mut served = self.bases.write();
        let mut earlier = std::mem::take(&mut *served);
        for (name, settings) in bases {
            let kept =
                earlier.get(name).is_some_and(|it| it.base.settings == *settings).then(|| earlier.shift_remove(name));
            served.insert(name.clone(), kept.flatten().unwrap_or_else(|| self.serve_base(name, settings, &caller)));
        }
        earlier.values().for_each(|it| it.stop.cancel());
    }

    fn serve_base(&self, name: &str, settings: &BaseSettings, caller: &Arc<dyn Caller>) -> Arc<ServedBase> {
        let served = Arc::new(ServedBase {
            name: name.to_owned(),
            base: Base::new(settings.clone()),
            caller: caller.clone(),
            progress: Default::default(),
            wake: Default::default(),
            stop: self.stop_services.child_token(),
            question_failed_at: Default::default(),
        });
        let work = futures::future::join(
            follow(self.clone(), served.clone()),
            embedding::follow(self.clone(), served.clone()),
        );
        self.tasks.spawn(served.stop.clone().run_until_cancelled_owned(work));
        served
    }
}

impl ServedBase {
    /// Waits until what has been stored so far can be found by its words.
    pub(super) async fn catch_up(&self) {
        // A pass that is under way may have looked already.
        let (mut progress, begun) = (self.progress.subscribe(), self.progress.borrow().passes);
        let two_passes = async {
            for passes in [begun + 1, begun + 2] {
                self.wake.notify_one();
                let _ = progress.wait_for(|now| now.passes >= passes).await;
            }
        };
        let _ = timeout(LONGEST_INTERVAL, two_passes).await;
    }
}

async fn follow(engine: Engine, served: Arc<ServedBase>) {
    let (mut articles, mut unreadable) = (Arc::<[Article]>::default(), Vec::new());
    loop {
        // While the database is away, the files are still followed.
        let changed =
            timeout(LONGEST_INTERVAL, articles_sql::if_changed(&engine.service_pool, &served.name, &articles)).await;
        articles = changed.ok().and_then(Result::ok).flatten().map_or(articles, Arc::from);
        let (began, base, current) = (Instant::now(), served.clone(), articles.clone());
        let refresh =
            move || base.base.refresh(&current, &|bytes| Handle::current().block_on(base.caller.read_pdf(bytes)));
        let outcome = spawn_blocking(refresh).await.unwrap_or_else(|panic| Err(panic.into()));
        let (has_changed, fault) = (matches!(outcome, Ok(true)), outcome.err().map(|error| error.to_string()));
        if has_changed {
            let (before, (documents, passages)) =
                (std::mem::replace(&mut unreadable, served.base.unreadable()), served.base.size());
            for it in unreadable.iter().filter(|it| !before.contains(it)) {
                tracing::warn!(base = served.name, "{} is left out: {}", it.source, it.cause);
            }
            tracing::info!(base = served.name, documents, passages, "serving knowledge");
            engine.bus.tell_this_process(Changes { everything: before != unreadable, ..Changes::default() });
        } else if let Some(fault) = fault.as_ref().filter(|_| served.progress.borrow().index_fault.is_none()) {
            tracing::error!(base = served.name, "cannot write the index in the temporary folder: {fault}");
        }
        served.progress.send_modify(|now| {
            (now.passes, now.version, now.index_fault) = (now.passes + 1, now.version + u64::from(has_changed), fault);
        });
        let pause =
            if has_changed { INTERVAL } else { (began.elapsed() * IDLE_PER_BUSY).clamp(INTERVAL, LONGEST_INTERVAL) };
        let _ = timeout(pause, served.wake.notified()).await;
    }
}
