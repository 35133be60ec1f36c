//! Chats whose id has changed, as when a Telegram group becomes a supergroup. The old id keeps working.

use std::collections::HashMap;

use baton_core::chat::Chat;

use super::PlatformClient;
use crate::error::Result;

/// Chat ids, both ways.
#[derive(Default)]
pub(crate) struct ChatMoves {
    to_new: HashMap<String, String>,
    to_old: HashMap<String, String>,
}

impl PlatformClient {
    /// Where the chat is now.
    pub fn current(&self, chat: &Chat) -> Chat {
        Chat { id: self.moves.read().to_new.get(&chat.id).unwrap_or(&chat.id).clone(), ..chat.clone() }
    }

    /// The id that the chat had before it moved.
    pub(crate) fn former(&self, chat: &Chat) -> Option<Chat> {
        self.moves.read().to_old.get(&chat.id).map(|id| Chat { id: id.clone(), ..chat.clone() })
    }

    pub async fn load_moves(&self) -> Result<()> {
        let moves: Vec<(String, String)> =
            sqlx::query_as("select old, new from chat_moves").fetch_all(self.db()).await?;
        let moves = moves.iter().filter_map(|(old, new)| old.parse::<Chat>().ok().zip(new.parse().ok()));
        moves.filter(|(old, _)| old.platform == self.platform).for_each(|(old, new)| self.note_move(&old, &new));
        Ok(())
    }

    pub async fn record_move(&self, old: &Chat, new: &Chat) -> Result<()> {
        self.note_move(old, new);
        let (old, new) = (Chat { thread: None, ..old.clone() }.to_string(), new.to_string());
        let insert = sqlx::query("insert into chat_moves values ($1, $2) on conflict do nothing");
        insert.bind(&old).bind(&new).execute(self.db()).await?;
        tracing::info!("{old} has moved to {new}; the old id keeps working");
        Ok(())
    }

    fn note_move(&self, old: &Chat, new: &Chat) {
        let mut moves = self.moves.write();
        moves.to_new.insert(old.id.clone(), new.id.clone());
        moves.to_old.insert(new.id.clone(), old.id.clone());
    }
}
