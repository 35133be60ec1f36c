//! Copies a message's files before it is confirmed, because the platforms' links expire.

use std::time::Duration;

use baton_core::{
    Refusal, Wording,
    chat::{Attachment, Content, Inbound, TargetMessage},
    limits::{FILE_BYTES, FILE_TEXT_BYTES},
};
use baton_text::{clean, shorten};
use tokio::time::timeout;
use uuid::Uuid;

use super::{MessageSource, Origin, RemoteFile, Replied, Router};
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
            ..Attachment::default()
        }
    }

    fn is_readable_paste(&self) -> bool {
        self.is_paste && self.size <= PASTE_BYTES as u64
    }

    fn is_of_kind(&self, start: &str) -> bool {
        self.media_type.as_ref().is_some_and(|kind| kind.starts_with(start))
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
        let files: Vec<_> = others.chain(quoted.iter().filter(|file| file.is_of_kind("image/"))).collect();
        if files.is_empty() && paste.or(quoted_paste).is_none() {
            return Ok(());
        }
        let sender = Sender {
            conversation: inbound.conversation(),
            account: Some(inbound.speaker.account()),
            language: inbound.chat_info.language.clone(),
        };
        let settings = self.client.settings();
        let phrases = settings.phrases_for(&inbound.chat_info);
        let mut preview = message.clone();
        preview.attachments = files.iter().map(|file| file.listed(None)).collect();
        preview.is_partial |= paste.or(quoted_paste).is_some() || own.iter().any(|file| file.is_of_kind("audio/"));
        inbound.content = Content::Message(preview);
        if retry_during_outage(|| self.client.engine.would_take(inbound)).await? {
            message.attachments = self.keep_files(source, &sender, &inbound.id, &files).await?;
            let own_count = own.len() - usize::from(paste.is_some());
            message.attachments[own_count..].iter_mut().for_each(|file| file.is_quoted = true);
            message.target.iter_mut().for_each(|target| target.attachments = message.attachments[own_count..].to_vec());
            if let Some(words) = spoken_words(&mut message.attachments).filter(|_| message.text.is_empty()) {
                message.text = std::mem::take(words);
            }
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
                    Err(why) => message.attachments.push(file.listed(Some(why.say(phrases)))),
                }
            }
            if own.iter().any(|file| file.is_paste && !file.is_readable_paste()) {
                source.answer(&phrases.paste_too_long);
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
            let too_large =
                || self.say_to(sender, &Wording::of(|it| &it.file_over_size).with("limit", FILE_BYTES >> 20));
            let objection = if fits(file) { objection } else { Some(too_large()) };
            kept.push(self.keep_file(source, sender, format!("{message} {index}"), file, objection));
        }
        let (mut kept, mut room) = (futures::future::try_join_all(kept).await?, FILE_TEXT_BYTES);
        for Attachment { text, unread, .. } in &mut kept {
            let Some(text) = text else { continue };
            if text.len() > room {
                text.truncate(text.floor_char_boundary(room));
                *unread = Some(self.say_to(sender, &Wording::of(|it| &it.file_cut)));
            }
            room -= text.len();
        }
        Ok(kept)
    }

    /// A copy of the message that a command is about, with its files. `origin` is the command's, in its place.
    pub async fn copy_target(
        &self,
        source: &dyn MessageSource,
        origin: &Origin,
        replied: &Replied,
    ) -> Result<TargetMessage> {
        if replied.is_secret() {
            let why = self.client.settings().phrases_for(&origin.chat_info).target_is_secret.clone();
            return Err(Refusal::Invalid(why).into());
        }
        let (account, language) = (Some(origin.speaker.account()), origin.chat_info.language.clone());
        let (sender, files) =
            (Sender { conversation: origin.conversation(), account, language }, Vec::from_iter(&replied.body.files));
        let attachments = match files.is_empty() {
            true => Vec::new(),
            false => self.keep_files(source, &sender, &origin.once(), &files).await?,
        };
        let attachments = attachments.into_iter().map(|file| Attachment { is_quoted: true, ..file }).collect();
        Ok(TargetMessage { attachments, ..replied.target(origin) })
    }

    fn say_to(&self, sender: &Sender, words: &Wording) -> String {
        words.say(self.client.settings().phrases.of(sender.language.as_deref()))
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
        let turn = self.downloads.acquire().await;
        let Attachment { name, media_type, .. } = file.listed(None);
        let bytes = match download(source, file, FILE_BYTES).await {
            Ok(bytes) => bytes,
            Err(why) => return Ok(file.listed(Some(self.say_to(sender, &why)))),
        };
        let engine = &self.client.engine;
        let mut kept = retry_during_outage(|| engine.keep_attachment(sender, &id, &name, &media_type, &bytes)).await?;
        // It is within a quota now, and reading it must not hold up other users' downloads.
        drop(turn);
        let Some(caller) = engine.calls.caller.get().filter(|_| sender.account.is_some() && kept.missing.is_none())
        else {
            return Ok(kept);
        };
        if let Some((text, gap)) = caller.read_file(&name, &media_type, &bytes).await {
            kept.text = Some(clean(text.trim().to_owned())).filter(|text| !text.is_empty());
            let gap = gap.or_else(|| kept.text.is_none().then(|| Wording::of(|it| &it.file_has_no_text)));
            kept.unread = gap.map(|gap| self.say_to(sender, &gap));
        }
        Ok(kept)
    }
}

/// The words of a voice message, which is one recording and nothing else.
fn spoken_words(attachments: &mut [Attachment]) -> Option<&mut String> {
    let [only] = attachments else { return None };
    only.text.as_mut().filter(|text| only.media_type.starts_with("audio/") && text.len() <= PASTE_BYTES)
}

async fn download(source: &dyn MessageSource, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, Wording> {
    match timeout(DEADLINE, source.download(file, limit)).await {
        Ok(outcome) => outcome.map_err(|failure| Wording::of(|it| &it.file_not_downloaded).with("reason", failure)),
        Err(_) => Err(Wording::of(|it| &it.file_too_slow)),
    }
}
