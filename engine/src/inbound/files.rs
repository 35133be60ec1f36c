//! Copies a message's files before it is confirmed, because the platforms' links expire.

use std::time::Duration;

use baton_core::{
    chat::{Attachment, Content, Inbound},
    limits::FILE_BYTES,
};
use baton_text::{clean, shorten};
use tokio::time::timeout;
use uuid::Uuid;

use super::{MessageSource, RemoteFile, Router};
use crate::{conversations::Sender, error::Result, runtime::retry_during_outage};

/// A longer paste would not fit the engine's limit on a message, and stays a file.
const PASTE_BYTES: usize = 200 << 10;
/// Each download is held in memory until it is stored.
pub(super) const AT_ONCE: usize = 8;
/// Its message waits for it, and so do those behind that one.
const DEADLINE: Duration = Duration::from_secs(45);
const NAME_CHARACTERS: usize = 200;

impl RemoteFile {
    /// As it is listed without a copy.
    fn listed(&self, missing: Option<String>) -> Attachment {
        let media_type = self.media_type.as_deref().unwrap_or("application/octet-stream");
        Attachment {
            id: Uuid::new_v4(),
            name: clean(shorten(&self.name, NAME_CHARACTERS)),
            media_type: clean(shorten(media_type, NAME_CHARACTERS)),
            size: self.size,
            missing: missing.map(clean),
        }
    }

    fn is_readable_paste(&self) -> bool {
        self.is_paste && self.size <= PASTE_BYTES as u64
    }

    fn is_picture(&self) -> bool {
        self.media_type.as_ref().is_some_and(|kind| kind.starts_with("image/"))
    }
}

impl Router {
    /// Gives a message its `own` files and the pictures among those `quoted`, and the text of a paste among either.
    /// Nothing is downloaded for a message that nobody would take.
    pub(super) async fn add_files(
        &self,
        source: &dyn MessageSource,
        inbound: &mut Inbound,
        own: &[RemoteFile],
        quoted: &[RemoteFile],
    ) -> Result<()> {
        let Content::Message(mut message) = inbound.content.clone() else { return Ok(()) };
        let [paste, quoted_paste] = [own, quoted].map(|files| files.iter().find(|file| file.is_readable_paste()));
        let others = own.iter().filter(|file| paste.is_none_or(|paste| !std::ptr::eq(*file, paste)));
        let files: Vec<_> = others.chain(quoted.iter().filter(|file| file.is_picture())).collect();
        if files.is_empty() && paste.or(quoted_paste).is_none() {
            return Ok(());
        }
        let sender = Sender { conversation: inbound.conversation(), account: Some(inbound.speaker.account()) };
        let mut preview = message.clone();
        preview.attachments = files.iter().map(|file| file.listed(None)).collect();
        preview.is_partial |= paste.or(quoted_paste).is_some();
        inbound.content = Content::Message(preview);
        if retry_during_outage(|| self.client.engine.would_take(inbound)).await? {
            message.attachments = self.keep_files(source, &sender, &inbound.id, &files).await?;
            let quoted_text = message.replied_to.as_mut().map(|replied| &mut replied.text);
            let pastes = [Some(&mut message.text).zip(paste), quoted_text.zip(quoted_paste)];
            for (text, file) in pastes.into_iter().flatten() {
                let downloaded = {
                    let _turn = self.downloads.acquire().await;
                    download(source, file, PASTE_BYTES).await
                };
                match downloaded.map(String::from_utf8) {
                    Ok(Ok(paste)) => *text = format!("{text}\n{}", paste.trim_start_matches('\u{FEFF}')).trim().into(),
                    // The app writes UTF-8, so this is a file of the user's own with the same name.
                    Ok(Err(_)) => {
                        let id = format!("{} paste", inbound.id);
                        message.attachments.extend(self.keep_files(source, &sender, &id, &[file]).await?);
                    }
                    Err(why) => message.attachments.push(file.listed(Some(why))),
                }
            }
            if own.iter().any(|file| file.is_paste && !file.is_readable_paste()) {
                source.answer(&self.client.settings().phrases.paste_too_long);
            }
        } else {
            message.attachments = own.iter().map(|file| file.listed(Some(Attachment::NOT_TAKEN.into()))).collect();
        }
        inbound.content = Content::Message(message);
        Ok(())
    }

    /// A file that cannot be copied is still listed, with the reason.
    pub(super) async fn keep_files(
        &self,
        source: &dyn MessageSource,
        sender: &Sender,
        message: &str,
        files: &[&RemoteFile],
    ) -> Result<Vec<Attachment>> {
        let fits = |file: &RemoteFile| file.size <= FILE_BYTES as u64;
        let sizes: Vec<_> = files.iter().map(|file| if fits(file) { file.size } else { 0 }).collect();
        let objections = retry_during_outage(|| self.client.engine.quota_objections(sender, &sizes)).await?;
        let mut kept = Vec::new();
        for (index, (file, objection)) in files.iter().zip(objections).enumerate() {
            let objection =
                if fits(file) { objection } else { Some(format!("it is larger than {} MiB", FILE_BYTES >> 20)) };
            kept.push(self.keep_file(source, sender, format!("{message} {index}"), file, objection));
        }
        futures::future::try_join_all(kept).await
    }

    async fn keep_file(
        &self,
        source: &dyn MessageSource,
        sender: &Sender,
        id: String,
        file: &RemoteFile,
        objection: Option<String>,
    ) -> Result<Attachment> {
        if objection.is_some() {
            return Ok(file.listed(objection));
        }
        // Waiting for a turn is no fault of this file's, so its time starts afterwards.
        let _turn = self.downloads.acquire().await;
        let Attachment { name, media_type, .. } = file.listed(None);
        match download(source, file, FILE_BYTES).await {
            Ok(bytes) => {
                retry_during_outage(|| self.client.engine.keep_attachment(sender, &id, &name, &media_type, &bytes))
                    .await
            }
            Err(why) => Ok(file.listed(Some(why))),
        }
    }
}

async fn download(source: &dyn MessageSource, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, String> {
    match timeout(DEADLINE, source.download(file, limit)).await {
        Ok(outcome) => outcome.map_err(|failure| format!("it could not be downloaded: {failure}")),
        Err(_) => Err("it could not be downloaded in time".to_owned()),
    }
}
