//! What Telegram's errors mean.

use baton_chat::platform::Failure;
use baton_text::json;
use teloxide::{ApiError, RequestError, types::MessageId};

use crate::address;

pub fn failure(error: RequestError) -> Failure {
    match error {
        RequestError::RetryAfter(pause) => Failure::Wait(pause.duration()),
        RequestError::MigrateToChatId(chat) => Failure::Moved(address(chat, None)),
        RequestError::Network(error) => Failure::from(&*error),
        RequestError::InvalidJson { .. } | RequestError::Io(_) => {
            Failure::Passing("Telegram's answer was unreadable".into())
        }
        RequestError::Api(ApiError::InvalidToken) => Failure::BadToken,
        RequestError::Api(
            ApiError::MessageToEditNotFound | ApiError::MessageToDeleteNotFound | ApiError::MessageIdInvalid,
        ) => Failure::Gone,
        RequestError::Api(error) => match description(&error).split_once(": ") {
            Some(("Bad Request" | "Forbidden" | "Unauthorized", why)) => {
                Failure::Refused(format!("Telegram says: {why}"))
            }
            _ => Failure::Passing(format!("Telegram says: {}", description(&error))),
        },
    }
}

pub fn is_bad_request(error: &RequestError) -> bool {
    matches!(error, RequestError::Api(error) if description(error).starts_with("Bad Request"))
}

pub fn is_about_formatting(error: &RequestError) -> bool {
    let RequestError::Api(error) = error else { return false };
    ["entities", "ENTITIES", "URL"].iter().any(|word| description(error).contains(word))
}

/// How Telegram refuses to speak of a user whom it has never seen in the chat.
pub fn says_no_such_member(refusal: &str) -> bool {
    let phrases =
        ["user not found", "member not found", "PARTICIPANT_ID_INVALID", "USER_ID_INVALID", "invalid user_id"];
    phrases.iter().any(|phrase| refusal.contains(phrase))
}

pub fn is_not_modified(error: &RequestError) -> bool {
    matches!(error, RequestError::Api(error) if description(error).contains("message is not modified"))
}

/// The answer repeats the message that was replied to, which teloxide may be unable to read.
pub fn written_anyway(error: &RequestError) -> Option<MessageId> {
    let RequestError::InvalidJson { raw, .. } = error else { return None };
    let answer: serde_json::Value = json::parse(raw).ok()?;
    answer["result"]["message_id"].as_i64()?.try_into().ok().map(MessageId)
}

fn description(error: &ApiError) -> String {
    if let ApiError::Unknown(text) = error { text.clone() } else { error.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_work_later_is_tried_again() {
        let read = |text: &str| failure(RequestError::Api(serde_json::from_value(text.into()).unwrap()));
        for text in ["Internal Server Error", "Bad Gateway", "Conflict: terminated by other getUpdates request"] {
            assert!(matches!(read(text), Failure::Passing(_)), "{text}");
        }
        for text in [
            "Forbidden: bot was blocked by the user",
            "Forbidden: user is deactivated",
            "Forbidden: bot was kicked from the supergroup chat",
            "Forbidden: bot can't initiate conversation with a user",
            "Bad Request: chat not found",
            "Bad Request: message thread not found",
            "Bad Request: message is too long",
            "Bad Request: BUTTON_DATA_INVALID",
            "Bad Request: can't parse entities: Unsupported start tag",
        ] {
            assert!(matches!(read(text), Failure::Refused(_)), "{text}");
        }
        assert_eq!(read("Bad Request: message to edit not found"), Failure::Gone);
        assert_eq!(read("Unauthorized"), Failure::BadToken);
    }
}
