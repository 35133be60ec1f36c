//! Sharing the calls that can be in flight among services and conversations.
//!
//! A service gets another slot only while it holds few enough of them, compared with those that are free. So one that
//! hangs leaves room for the others, and a conversation with many calls leaves room for others' first.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use baton_core::{ids::ConversationId, limits::CALLS_IN_FLIGHT, machine::Call};
use parking_lot::Mutex;
use uuid::Uuid;

/// How many times the free slots a service may hold, and still take the only call of a conversation.
const FOR_FIRST_CALLS: usize = 15;
/// The same, for a conversation that has a call in flight already.
const FOR_FURTHER_CALLS: usize = 1;

#[derive(Clone, Default)]
pub(crate) struct CallSlots(Arc<Mutex<Held>>);

#[derive(Default)]
struct Held {
    total: usize,
    by_service: HashMap<Uuid, usize>,
    by_conversation: HashMap<ConversationId, usize>,
}

/// Dropping it frees the slot.
pub(crate) struct CallSlot {
    slots: CallSlots,
    service: Uuid,
    conversation: ConversationId,
}

impl Held {
    fn free(&self) -> usize {
        CALLS_IN_FLIGHT.saturating_sub(self.total)
    }

    /// How many more slots `service` can take before it holds `times` as many as are free.
    fn room(&self, service: Uuid, times: usize) -> usize {
        (times * self.free()).saturating_sub(self.by_service.get(&service).copied().unwrap_or(0)).div_ceil(times + 1)
    }
}

impl CallSlots {
    pub fn free(&self) -> usize {
        self.0.lock().free()
    }

    /// How many of a service's waiting calls can leave now. If it also names conversations, there is room only for
    /// one call each of the others.
    pub fn room_for(&self, service: Uuid) -> (usize, Vec<ConversationId>) {
        let held = self.0.lock();
        match held.room(service, FOR_FURTHER_CALLS) {
            0 => (held.room(service, FOR_FIRST_CALLS), held.by_conversation.keys().copied().collect()),
            room => (room, Vec::new()),
        }
    }

    pub fn try_take(&self, call: &Call) -> Option<CallSlot> {
        self.try_take_for(call.order.request.service(), call.conversation_id)
    }

    /// For a call that has been claimed by [`Self::room_for`].
    pub fn take(&self, call: &Call) -> CallSlot {
        self.take_for(call.order.request.service(), call.conversation_id)
    }

    fn try_take_for(&self, service: Uuid, conversation: ConversationId) -> Option<CallSlot> {
        let held = self.0.lock();
        let times = if held.by_conversation.contains_key(&conversation) { FOR_FURTHER_CALLS } else { FOR_FIRST_CALLS };
        let has_room = held.room(service, times) > 0;
        drop(held);
        has_room.then(|| self.take_for(service, conversation))
    }

    fn take_for(&self, service: Uuid, conversation: ConversationId) -> CallSlot {
        let mut held = self.0.lock();
        held.total += 1;
        *held.by_service.entry(service).or_default() += 1;
        *held.by_conversation.entry(conversation).or_default() += 1;
        CallSlot { slots: self.clone(), service, conversation }
    }
}

impl Drop for CallSlot {
    fn drop(&mut self) {
        let mut held = self.slots.0.lock();
        held.total -= 1;
        count_down(&mut held.by_service, self.service);
        count_down(&mut held.by_conversation, self.conversation);
    }
}

fn count_down<K: Copy + Eq + Hash>(counts: &mut HashMap<K, usize>, key: K) {
    if let Some(count @ 2..) = counts.remove(&key) {
        counts.insert(key, count - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes all that `service` can get, for one conversation or else for a new one each time.
    fn fill(slots: &CallSlots, service: u128, conversation: Option<ConversationId>) -> Vec<CallSlot> {
        let conversation = || conversation.unwrap_or_else(|| ConversationId(Uuid::new_v4()));
        std::iter::from_fn(|| slots.try_take_for(Uuid::from_u128(service), conversation())).collect()
    }

    #[test]
    fn services_that_hang_leave_room_for_another() {
        let slots = CallSlots::default();
        let held = [1, 2, 3].map(|service| fill(&slots, service, None));
        assert_eq!(held.each_ref().map(Vec::len), [1920, 120, 8]);
        drop(held);
        assert_eq!(slots.free(), CALLS_IN_FLIGHT);
        assert!(slots.0.lock().by_conversation.is_empty());
    }

    #[test]
    fn conversations_with_many_calls_leave_room_for_others_at_the_same_service() {
        let slots = CallSlots::default();
        let held = [1, 2, 3].map(|id| fill(&slots, 1, Some(ConversationId(Uuid::from_u128(id)))));
        assert_eq!(held.each_ref().map(Vec::len), [1024, 1, 1]);
        let (room, except) = slots.room_for(Uuid::from_u128(1));
        assert_eq!((room, except.len()), (894, 3));
    }
}
