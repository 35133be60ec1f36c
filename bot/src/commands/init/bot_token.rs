//! Asking for a bot's token, trying it, and keeping it in `.env`.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use baton_chat::doctor::Verdict;
use baton_core::{chat::Platform, pipeline::Catalog};
use serde_json::json;

use crate::{
    commands::doctor::print_findings,
    config::{self, Config, Environment},
    platforms,
};

/// Says whether a token was kept.
pub async fn offer(config: &mut Config, config_file: &Path, catalog: &Catalog) -> anyhow::Result<bool> {
    let dotenv = config::dotenv_beside(config_file);
    let environment = Environment::read(&dotenv)?;
    if ["DISCORD_TOKEN", "TELEGRAM_BOT_TOKEN"].iter().any(|name| environment.get(name).is_some()) {
        eprintln!("It uses the bot token that is set already. `baton doctor` checks it.");
        return Ok(false);
    }
    loop {
        eprint!("\nPaste a Discord or Telegram bot token, which stays hidden, or press Enter to skip: ");
        let typed = console::Term::stderr().read_secure_line()?;
        let token = typed.trim().trim_matches(['"', '\'']).trim_start_matches("Bot ");
        if token.is_empty() {
            eprintln!(
                "To connect later, put the token in .env, turn its line on in baton.yaml, and run `baton doctor`."
            );
            return Ok(false);
        }
        if !token.chars().all(|it| it.is_ascii_alphanumeric() || "._-:".contains(it)) {
            eprintln!("That is not a token. Paste the token alone, with no other words.");
            continue;
        }
        // Only Telegram's tokens have a colon, so a token is never sent to the other platform.
        let (platform, variable, address) = match token.contains(':') {
            true => (Platform::Telegram, "TELEGRAM_BOT_TOKEN", "TELEGRAM_API_URL"),
            false => (Platform::Discord, "DISCORD_TOKEN", "DISCORD_API_URL"),
        };
        let mut section = json!({ "token": token });
        environment.get(address).into_iter().for_each(|url| section["api_url"] = url.into());
        let tried: Config = serde_json::from_value(json!({ platform.as_str(): section }))?;
        (config.discord, config.telegram) = (tried.discord, tried.telegram);
        let mut findings = platforms::check(config, catalog).await;
        // The example's own chats are made up.
        findings.retain(|finding| finding.subject == platform.as_str());
        print_findings(&findings)?;
        if findings.first().is_some_and(|signed_in| signed_in.verdict == Verdict::Fine) {
            let mut file = File::options().append(true).create(true).mode(0o600).open(&dotenv)?;
            writeln!(file, "{}{variable}={token}", if file.metadata()?.len() > 0 { "\n" } else { "" })?;
            eprintln!("The token is kept in {}.", dotenv.display());
            return Ok(true);
        }
    }
}
