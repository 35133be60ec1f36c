//! What a call in flight may ask of the engine.

use baton_calls::CallContext;
use baton_core::{
    call::{Failure, Passage, PromptMessage, Search, Services, Usage},
    chat::{Action, Attachment},
    machine::Call,
};
use bytes::Bytes;
use uuid::Uuid;

use super::usage::CallUsage;
use crate::{
    conversations::{self, Sender},
    db::connection::patiently,
    runtime::{Draft, Engine, retry_during_outage},
};

pub(super) struct Context<'a> {
    pub engine: &'a Engine,
    pub call: &'a Call,
    pub usage: &'a CallUsage<'a>,
}

#[async_trait::async_trait]
impl Services for Context<'_> {
    async fn act(&self, action: &Action) -> Result<(), Failure> {
        super::actions::act(self.engine, self.call.conversation_id, action).await
    }

    async fn search(&self, search: &Search) -> Result<Vec<Passage>, Failure> {
        let said = if search.in_conversation { self.transcript(Search::MESSAGES).await? } else { Vec::new() };
        retry_during_outage(|| self.engine.search(search, &said))
            .await
            .map_err(|error| Failure::permanent(error.to_string()))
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
        let (pool, call) = (&self.engine.service_pool, self.call);
        let span = [(call.conversation_id, call.history)];
        let histories = patiently(|| conversations::messages_sql::histories(pool, &span, newest)).await?;
        Ok(PromptMessage::from_transcript(histories.concat(), &call.masks))
    }

    async fn attachment(&self, id: Uuid) -> Result<Option<Bytes>, Failure> {
        let read = || conversations::files_sql::bytes(&self.engine.service_pool, self.call.conversation_id, id);
        Ok(patiently(read).await?.map(Bytes::from))
    }

    async fn keep_file(&self, name: &str, media_type: &str, bytes: &[u8]) -> Result<Attachment, Failure> {
        let (sender, id) = (
            Sender { conversation: self.call.conversation_id, account: None, language: None },
            self.call.id.to_string(),
        );
        match retry_during_outage(|| self.engine.keep_attachment(&sender, &id, name, media_type, bytes)).await {
            Ok(Attachment { missing: Some(why), .. }) => Err(Failure::permanent(format!("{name} was not kept: {why}"))),
            kept => kept.map_err(|error| Failure::permanent(format!("{name} was not kept: {error}"))),
        }
    }

    async fn charge_tokens(&self, estimate: Usage, daily_tokens: Option<u64>) -> Result<(), Failure> {
        self.usage.charge(estimate, daily_tokens).await
    }

    fn report_tokens(&self, usage: Usage) {
        self.usage.report(usage);
    }

    fn draft(&self, text_so_far: &str) {
        if let Some(chat) = self.call.chat.clone() {
            let (call, conversation) = (self.call.id, self.call.conversation_id);
            self.engine.bus.draft(Draft::Text { call, conversation, chat, text: text_so_far.into() });
        }
    }
}
