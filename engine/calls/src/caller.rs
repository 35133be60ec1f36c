//! The two sides of a call: whoever makes it, and the runtime that it is made for.

use async_trait::async_trait;
use baton_core::{
    call::{Answer, Failure, PromptMessage, Request, Services, Usage},
    chat::Attachment,
};
use bytes::Bytes;
use uuid::Uuid;

#[async_trait]
pub trait Caller: Send + Sync {
    /// Makes one attempt. The future is dropped when the node times out or its run is cancelled.
    async fn call(&self, request: &Request, context: &dyn CallContext) -> Result<Answer, Failure>;

    /// What a user's document or recording says. `None` for any other kind of file.
    async fn read_file(&self, _name: &str, _media_type: &str, _bytes: &[u8]) -> Option<crate::FileText> {
        None
    }

    /// The text of each page of a knowledge base's PDF.
    async fn read_pdf(&self, _bytes: &[u8]) -> Option<Vec<String>> {
        None
    }

    /// A vector for each text, in order.
    async fn embed(&self, _provider: Option<&str>, _model: &str, _texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        Err(Failure::permanent("no embedding model is asked here"))
    }

    /// Whether a request that names no model would get one.
    fn has_model(&self) -> bool {
        false
    }
}

#[async_trait]
pub trait CallContext: Services {
    /// The same for every attempt at this call, and for no other call.
    fn idempotency_key(&self) -> String;
    fn pipeline(&self) -> &str;
    fn node(&self) -> &str;
    /// The end of the conversation as it stood when the call was recorded, oldest first.
    async fn transcript(&self, newest: usize) -> Result<Vec<PromptMessage>, Failure>;
    async fn attachment(&self, id: Uuid) -> Result<Option<Bytes>, Failure>;
    /// Stores a file that the call has downloaded, in its conversation.
    async fn keep_file(&self, name: &str, media_type: &str, bytes: &[u8]) -> Result<Attachment, Failure>;
    /// Counts a request that is about to go to a model. It fails if a daily limit is spent, and the request must not go.
    async fn charge_tokens(&self, estimate: Usage, daily_tokens: Option<u64>) -> Result<(), Failure>;
    /// What the latest request has cost so far, in place of its estimate.
    fn report_tokens(&self, usage: Usage);
    /// Shows the user a reply that is still being written.
    fn draft(&self, text_so_far: &str);
}
