//! What one call has cost, over all the requests that it has sent to a model.

use parking_lot::Mutex;

use super::{
    context::patiently,
    meter::{Charge, Meter},
};
use crate::{
    calls::{Failure, Usage},
    machine::Call,
    runtime::Engine,
    store,
};

pub(super) struct Bill<'a> {
    engine: &'a Engine,
    call: &'a Call,
    /// The latest request, and what it has used as far as is known.
    open: Mutex<Option<(Charge, Usage)>>,
    settled: Mutex<Option<Usage>>,
}

impl<'a> Bill<'a> {
    pub fn new(engine: &'a Engine, call: &'a Call) -> Self {
        Self { engine, call, open: Mutex::default(), settled: Mutex::default() }
    }

    pub async fn charge(&self, estimate: Usage, daily_tokens: Option<u64>) -> Result<(), Failure> {
        self.settle().await;
        let (pool, call) = (&self.engine.service_pool, self.call);
        let payer = patiently(|| store::tokens::payer_of(pool, call.conversation_id, call.run_id)).await?;
        let charge = self.meter().charge(&call.pipeline, payer, estimate, daily_tokens).await?;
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
                self.meter().correct(&self.call.pipeline, charge, used).await;
            }
        }
        *self.settled.lock()
    }

    fn meter(&self) -> &Meter {
        self.engine.calls.meter(self.engine)
    }
}
