//! A recording as text, from any server with OpenAI's `/audio/transcriptions`.

use std::time::Duration;

use baton_core::call::Failure;
use reqwest::multipart::{Form, Part};

use super::provider::Provider;
use crate::network;

/// Its message waits for it.
const TIMEOUT: Duration = Duration::from_secs(45);

pub(super) async fn transcribe(
    provider: &Provider,
    model: &str,
    media_type: &str,
    bytes: &[u8],
) -> Result<String, Failure> {
    // Servers go by the name, and refuse Telegram's `.oga`.
    let ending = match media_type.split([';', '/']).nth(1).unwrap_or_default().trim_start_matches("x-") {
        "opus" => "ogg",
        "mpeg" => "mp3",
        "mp4" => "m4a",
        other => other,
    };
    let file = Part::bytes(bytes.to_vec()).file_name(format!("voice.{ending}"));
    let request = network::client()?.post(format!("{}/audio/transcriptions", provider.base_url())).timeout(TIMEOUT);
    let answer =
        provider.ask(request.multipart(Form::new().text("model", model.to_owned()).part("file", file))).await?;
    answer["text"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| Failure::permanent(format!("{} gave no `text`", provider.whom)))
}
