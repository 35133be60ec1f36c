//! What the engine sees to before a platform carries out an action.

use std::time::Duration;

use baton_core::{
    call::Failure,
    chat::{Action, ActionKind, Platform},
    ids::ConversationId,
};
use tokio::time::timeout;

use crate::{db::connection::patiently, outbox::queue_sql, runtime::Engine};

/// A member who has been removed can often not be written to, so a message to them gets this long to leave first.
const LAST_MESSAGE_WAIT: Duration = Duration::from_secs(30);
const FAREWELL_POLL: Duration = Duration::from_millis(50);

pub(super) async fn act(engine: &Engine, conversation: ConversationId, action: &Action) -> Result<(), Failure> {
    let (platform, member) = (action.chat.platform, action.member());
    // A test chat has no members to act on.
    if platform == Platform::Web {
        return Ok(());
    }
    let actions = engine.platform_actions.read().get(&platform).cloned();
    let actions = actions
        .ok_or_else(|| Failure::permanent(format!("there is no bot on {}; set {platform}.token", platform.title())))?;
    if action.action.punishes() {
        let unknown = |platform: Platform| {
            Failure::not_done(format!("{} cannot be asked whether {member} is staff", platform.title()))
        };
        if engine.is_staff(&member).await.map_err(unknown)? {
            return Err(Failure::permanent(format!(
                "{member} is staff, and an action never punishes staff; take their roles away first"
            )));
        }
    }
    if matches!(action.action, ActionKind::Kick | ActionKind::Ban | ActionKind::DeclineJoin) {
        let is_queued = || patiently(|| queue_sql::has_message_for(&engine.service_pool, conversation, &member));
        let sent = async {
            while is_queued().await.unwrap_or(false) {
                tokio::time::sleep(FAREWELL_POLL).await;
            }
        };
        let _ = timeout(LAST_MESSAGE_WAIT, sent).await;
    }
    actions.act(action).await
}
