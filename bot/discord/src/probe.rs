//! Finds out why the gateway cannot be reached, which serenity only tries again and again.

use std::time::Duration;

use baton_chat::http::{UNTRUSTED, is_about_certificate};
use futures::StreamExt;
use serenity::constants::GATEWAY_VERSION;
use tokio::time::timeout;
use tokio_tungstenite::{connect_async, tungstenite::Message};
use url::Url;

const PATIENCE: Duration = Duration::from_secs(10);

/// Connects as a shard does, and waits for Discord's greeting. It sends no token, so it uses up no session.
pub async fn gateway(address: &str) -> Result<(), String> {
    let mut url = Url::parse(address).map_err(|_| "Discord's gateway has no valid address".to_owned())?;
    url.set_query(Some(&format!("v={GATEWAY_VERSION}")));
    let greeted = async {
        let (mut socket, _) = connect_async(url.as_str()).await?;
        socket.next().await.transpose()
    };
    let why = match timeout(PATIENCE, greeted).await {
        Ok(Ok(Some(Message::Text(_) | Message::Binary(_)))) => return Ok(()),
        Ok(Err(error)) if is_about_certificate(&error) => {
            return Err(format!("cannot connect to Discord's gateway at {address}: {UNTRUSTED}"));
        }
        Ok(Err(error)) => error.to_string(),
        Ok(Ok(_)) => "the connection was closed at once".to_owned(),
        Err(_) => "it did not answer in time".to_owned(),
    };
    Err(format!(
        "cannot connect to Discord's gateway at {address} ({why}), so no message arrives. \
         Let Baton open a WebSocket there directly, since the gateway does not use HTTPS_PROXY"
    ))
}
