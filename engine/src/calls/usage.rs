//! What one call has cost, over all the requests that it has sent to a model.

use baton_core::{
    call::{Failure, Usage},
    machine::Call,
};
use parking_lot::Mutex;

use crate::{
    db::connection::patiently,
    model_usage::{self, Charge, DailyLimits},
    runtime::Engine,
};

pub(super) struct CallUsage<'a> {
    engine: &'a Engine,
    call: &'a Call,
    /// The latest request, and what it has used as far as is known.
    open: Mutex<Option<(Charge, Usage)>>,
    settled: Mutex<Option<Usage>>,
}

impl<'a> CallUsage<'a> {
    pub fn new(engine: &'a Engine, call: &'a Call) -> Self {
        Self { engine, call, open: Mutex::default(), settled: Mutex::default() }
    }

    pub async fn charge(&self, estimate: Usage, daily_tokens: Option<u64>) -> Result<(), Failure> {
        self.settle().await;
        let (pool, call) = (&self.engine.service_pool, self.call);
        let payer = patiently(|| model_usage::sql::payer_of(pool, call.conversation_id, call.run_id)).await?;
        let limits = DailyLimits { per_user: self.engine.settings().limits.daily_tokens_per_user, total: daily_tokens };
        let charge = self.engine.meter.charge(&call.pipeline, payer, estimate, limits).await?;
        *self.open.lock() = Some((charge, estimate));
        Ok(())
    }

    pub fn report(&self, usage: Usage) {
        self.open.lock().iter_mut().for_each(|(_, used)| *used = usage);
    }

    /// Corrects the latest request's estimate, and gives the total, if any request was sent.
    pub async fn settle(&self) -> Option<Usage> {
        let open = self.open.lock().take();
        if let Some((charge, used)) = open {
            *self.settled.lock().get_or_insert_default() += used;
            self.engine.counters.model_tokens.inc_by(used.input_tokens + used.output_tokens);
            if used != charge.estimate {
                self.engine.meter.correct(&self.call.pipeline, charge, used).await;
            }
        }
        *self.settled.lock()
    }
}
