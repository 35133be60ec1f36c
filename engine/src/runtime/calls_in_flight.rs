//! The calls that this process is making now.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use baton_calls::Caller;
use baton_core::{ids::CallId, machine::Call};
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{CallSlot, Engine, call_slots::CallSlots, service::Alarm};

#[derive(Default)]
pub(crate) struct Calls {
    pub alarm: Alarm,
    pub caller: OnceLock<Arc<dyn Caller>>,
    /// By call and attempt.
    pub in_flight: Mutex<HashMap<(CallId, i32), CancellationToken>>,
    pub slots: CallSlots,
    pub tasks: TaskTracker,
}

impl Calls {
    pub fn cancel(&self, call: CallId) {
        self.in_flight.lock().iter().filter(|((id, _), _)| *id == call).for_each(|(_, call_task)| call_task.cancel());
    }

    pub fn leases(&self) -> Vec<(CallId, i32)> {
        self.in_flight.lock().keys().copied().collect()
    }
}

impl Engine {
    pub fn calls_in_flight(&self) -> usize {
        self.calls.in_flight.lock().len()
    }

    /// `None` if the call must wait as a row.
    pub(crate) fn slot_for(&self, call: &Call) -> Option<CallSlot> {
        let makes_calls = self.calls.caller.get().is_some() && !self.stop_services.is_cancelled();
        makes_calls.then(|| self.calls.slots.try_take(call))?
    }
}
