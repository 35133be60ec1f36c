//! Copies a message's files before it is confirmed, because the platforms' links expire.

use std::time::Duration;

use baton_engine::{
    ConversationId,
    chat::Attachment,
    text::{clean, shorten},
};
use tokio::time::timeout;
use uuid::Uuid;

use super::{Desk, Origin};
use crate::chat::{
    retry::{insist, persist},
    text::Document,
};

/// The most that Telegram lets a bot download.
const FILE_BYTES: usize = 20 << 20;
/// Each download is held in memory until it is stored.
pub(super) const AT_ONCE: usize = 8;
const TRIES: u32 = 4;
/// Its message waits for it, and so do those behind that one.
const DEADLINE: Duration = Duration::from_secs(45);
const NAME_CHARACTERS: usize = 200;

pub struct RemoteFile {
    pub name: String,
    pub media_type: Option<String>,
    /// As the platform states it.
    pub size: u64,
    /// What the platform needs to fetch it. It may be a secret.
    pub source: String,
}

impl Desk {
    /// Only a conversation's messages hold files, and whoever sends one with anything else must know.
    pub fn decline_files(&self, origin: &Origin, files: &[RemoteFile]) {
        if !files.is_empty() {
            self.answer(origin, Document::markdown(&self.phrases().file_not_kept));
        }
    }

    /// A file that cannot be copied is still listed, with the reason.
    pub(super) async fn keep_files(
        &self,
        conversation: ConversationId,
        message: &str,
        files: &[RemoteFile],
    ) -> baton_engine::Result<Vec<Attachment>> {
        let kept = files
            .iter()
            .enumerate()
            .map(|(index, file)| self.keep_file(conversation, format!("{message} {index}"), file));
        futures::future::try_join_all(kept.collect::<Vec<_>>()).await
    }

    async fn keep_file(
        &self,
        conversation: ConversationId,
        id: String,
        file: &RemoteFile,
    ) -> baton_engine::Result<Attachment> {
        let name = clean(shorten(&file.name, NAME_CHARACTERS));
        let media_type =
            clean(shorten(file.media_type.as_deref().unwrap_or("application/octet-stream"), NAME_CHARACTERS));
        let missing = if file.size > FILE_BYTES as u64 {
            format!("it is larger than {} MiB", FILE_BYTES >> 20)
        } else {
            // Waiting for a turn is no fault of this file's, so its time starts afterwards.
            let _turn = self.downloads.acquire().await;
            match timeout(DEADLINE, persist(TRIES, || self.outlet.platform.download(file, FILE_BYTES))).await {
                Ok(Ok(bytes)) => {
                    return insist(|| self.engine().keep_attachment(conversation, &id, &name, &media_type, &bytes))
                        .await;
                }
                Ok(Err(failure)) => format!("it could not be downloaded: {failure}"),
                Err(_) => "it could not be downloaded in time".to_owned(),
            }
        };
        Ok(Attachment { id: Uuid::new_v4(), name, media_type, size: file.size, missing: Some(clean(missing)) })
    }
}
