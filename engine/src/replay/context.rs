//! What a call of a replay may ask for. It can neither act, nor store, nor show anything.

use baton_calls::CallContext;
use baton_core::{
    call::{Failure, Passage, PromptMessage, Search, Services, Usage},
    chat::{Action, Attachment, Message},
    machine::Call,
};
use bytes::Bytes;
use parking_lot::Mutex;
use uuid::Uuid;

use super::Player;
use crate::conversations::files_sql;

pub(super) struct Context<'a> {
    pub player: &'a Player,
    pub call: &'a Call,
    pub history: Vec<Message>,
    /// Of each request to a model.
    pub usage: Mutex<Vec<Usage>>,
}

fn not_in_a_replay() -> Failure {
    Failure::permanent("a replay changes nothing")
}

#[async_trait::async_trait]
impl Services for Context<'_> {
    async fn act(&self, _: &Action) -> Result<(), Failure> {
        Err(not_in_a_replay())
    }

    async fn search(&self, search: &Search) -> Result<Vec<Passage>, Failure> {
        let engine = self.player.knowledge.as_ref().ok_or_else(|| Failure::permanent("there is no knowledge base"))?;
        let said = if search.in_conversation { self.transcript(Search::MESSAGES).await? } else { Vec::new() };
        engine.search(search, &said).await.map_err(|error| Failure::permanent(error.to_string()))
    }
}

#[async_trait::async_trait]
impl CallContext for Context<'_> {
    fn idempotency_key(&self) -> String {
        self.call.idempotency_key.to_string()
    }

    fn pipeline(&self) -> &str {
        &self.call.pipeline
    }

    fn node(&self) -> &str {
        &self.call.node
    }

    async fn transcript(&self, newest: usize) -> Result<Vec<PromptMessage>, Failure> {
        let messages = &self.history[self.history.len().saturating_sub(newest)..];
        Ok(PromptMessage::from_transcript(messages.to_vec(), &self.call.masks))
    }

    async fn attachment(&self, id: Uuid) -> Result<Option<Bytes>, Failure> {
        let bytes = files_sql::bytes(&self.player.records.pool, self.call.conversation_id, id).await;
        Ok(bytes.map_err(|error| Failure::not_done(format!("the database failed: {error}")))?.map(Bytes::from))
    }

    async fn keep_file(&self, _: &str, _: &str, _: &[u8]) -> Result<Attachment, Failure> {
        Err(not_in_a_replay())
    }

    async fn charge_tokens(&self, estimate: Usage, _: Option<u64>) -> Result<(), Failure> {
        self.usage.lock().push(estimate);
        Ok(())
    }

    fn report_tokens(&self, usage: Usage) {
        self.usage.lock().last_mut().into_iter().for_each(|latest| *latest = usage);
    }

    fn draft(&self, _: &str) {}
}
