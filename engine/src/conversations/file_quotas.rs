//! Keeping users' files, within the quotas.

use baton_core::{Phrases, chat::Attachment, ids};

use super::{
    Sender,
    files_sql::{self, Usage},
};
use crate::{error::Result, runtime::Engine};

/// However the quotas are set, it takes at least this many accounts to use up the total.
const FEWEST_TO_FILL: i64 = 4;

impl Engine {
    /// For files of these sizes, in turn, why each would not be kept. It saves downloading those.
    pub(crate) async fn quota_objections(&self, sender: &Sender, sizes: &[u64]) -> Result<Vec<Option<String>>> {
        let mut usage = files_sql::usage(&self.pool, sender).await?;
        let objection = |size: &u64| {
            let size = i64::try_from(*size).unwrap_or(i64::MAX);
            let grown = Usage { account: usage.account.saturating_add(size), total: usage.total.saturating_add(size) };
            let objection = self.quota_objection(sender, grown);
            if objection.is_none() {
                usage = grown;
            }
            objection
        };
        Ok(sizes.iter().map(objection).collect())
    }

    /// Keeps a copy of a file, for a message that is about to be received. `platform_id` makes a repeat harmless.
    /// Past a quota, the attachment is `missing`.
    pub async fn keep_attachment(
        &self,
        sender: &Sender,
        platform_id: &str,
        name: &str,
        media_type: &str,
        bytes: &[u8],
    ) -> Result<Attachment> {
        let attachment = Attachment {
            id: ids::derive(&["attachment", &sender.conversation.to_string(), platform_id]),
            name: baton_text::clean(name.to_owned()),
            media_type: baton_text::clean(media_type.to_owned()),
            size: bytes.len() as u64,
            ..Attachment::default()
        };
        let missing =
            files_sql::keep(&self.pool, sender, &attachment, bytes, |usage| self.quota_objection(sender, usage))
                .await?;
        Ok(Attachment { missing, ..attachment })
    }

    fn quota_objection(&self, sender: &Sender, usage: Usage) -> Option<String> {
        let settings = self.settings();
        let (limits, phrases) = (settings.limits, settings.phrases.of(sender.language.as_deref()));
        let total = i64::from(limits.file_megabytes_total) << 20;
        let own = (i64::from(limits.file_megabytes_per_user) << 20).min(total / FEWEST_TO_FILL);
        if usage.account > own {
            return Some(Phrases::fill(
                &phrases.file_over_quota,
                &[("limit", &(own as f64 / f64::from(1 << 20)).to_string())],
            ));
        }
        (usage.total > total).then(|| {
            tracing::warn!("a user's file was not kept: raise limits.file_megabytes_total, or set a retention");
            phrases.file_no_room.clone()
        })
    }
}
