//! Storing an event that comes from outside.

use baton_core::{
    Refusal,
    ids::{self, EventId},
    machine::Event,
    nodes::{event_payload, valid_event_name},
};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::sql;
use crate::{
    error::Result,
    runtime::{Client, Engine},
};

impl Client {
    /// Stores an event. Repeating it with the same `idempotency_key` changes nothing.
    pub async fn emit_event(
        &self,
        name: &str,
        payload: Map<String, Value>,
        idempotency_key: Option<&str>,
    ) -> Result<EventId> {
        self.admin()?;
        let id = idempotency_key.map(|key| ids::derive(&["event", name, key]));
        self.engine.store_event(id, name, payload.into(), Vec::new()).await
    }
}

impl Engine {
    pub(crate) async fn store_event(
        &self,
        id: Option<Uuid>,
        name: &str,
        payload: Value,
        signed_for: Vec<String>,
    ) -> Result<EventId> {
        let invalid = |reason| Refusal::Invalid(format!("The event is refused: {reason}."));
        let event = Event {
            id: EventId(id.unwrap_or_else(Uuid::now_v7)),
            name: valid_event_name(name.to_owned()).map_err(invalid)?,
            payload: event_payload(payload).map_err(invalid)?,
            emitted_at: self.clock.now(),
            origin: None,
            requester: None,
            depth: 0,
            signed_for,
        };
        sql::append(&self.pool, &event).await?;
        self.events.set(event.emitted_at);
        Ok(event.id)
    }
}
