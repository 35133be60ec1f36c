//! What a pipeline's own tests need of the engine, on a throwaway database.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use url::Url;
use uuid::Uuid;

use super::{Engine, Webhook};
use crate::{
    chat::Message,
    error::{Error, Result},
    machine::RunView,
    store::rehearsal,
    task::Task,
};

/// All that has happened, each kind oldest first.
pub struct Survey {
    /// Without children.
    pub runs: Vec<RunView>,
    pub open_tasks: Vec<Task>,
    pub sent: Vec<Message>,
}

impl Engine {
    /// Makes an empty database beside the one at `url`, and gives its URL.
    pub async fn create_sibling_database(url: &str) -> Result<String> {
        let name = format!("test_{}", Uuid::new_v4().simple());
        rehearsal::create_database(url, &name).await?;
        let mut url = Url::parse(url).map_err(|error| Error::Internal(format!("the database's URL: {error}")))?;
        url.set_path(&name);
        Ok(url.into())
    }

    pub async fn survey(&self) -> Result<Survey> {
        let pool = &self.pool;
        let (runs, open_tasks) = (rehearsal::root_runs(pool).await?, rehearsal::open_tasks(pool).await?);
        Ok(Survey { runs, open_tasks, sent: rehearsal::sent_messages(pool).await? })
    }

    /// Whether any call is yet to be answered. When the engine is idle, it is one that waits to be tried again.
    pub async fn has_calls(&self) -> Result<bool> {
        Ok(rehearsal::has_calls(&self.pool).await?)
    }
}

impl Webhook<'_> {
    /// The `X-Hub-Signature-256` that a sender gives.
    pub fn sign(secret: &str, body: &[u8]) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        format!("sha256={}", hex::encode(mac.chain_update(body).finalize().into_bytes()))
    }
}
