//! `baton demo`: the example project, served from a folder of its own.

use std::{path::Path, process::ExitCode};

use baton_engine::{Engine, auth::NewPerson};

use super::{init::templates, output::print, serve};
use crate::config::{self, Config, Needs};

const ADMIN: &str = "admin";

macro_rules! manual {
    ($($page:literal),+) => { [$(($page, include_str!(concat!("../../../docs/", $page, ".md")))),+] };
}

/// What the demo answers questions from.
#[rustfmt::skip]
const MANUAL: &[(&str, &str)] = &manual![
    "agents", "api", "approvals", "changes", "chat", "commands", "configuration", "deploying", "discord",
    "editor", "expressions", "guarantees", "import", "inbox", "knowledge", "limits", "moderation",
    "nodes", "people", "pipelines", "speed", "telegram", "testing", "tickets", "tutorial"
];
const QUOTED: &str = include_str!("../../../examples/demo/manual/quoted.yaml");
const WORDED: &str = include_str!("../../../examples/demo/manual/worded.yaml");

pub async fn run(args: serve::Args) -> anyhow::Result<ExitCode> {
    let folder = Path::new(config::DEMO_FOLDER);
    // The `.env` that people expect to count is the one where they stand.
    let _ =
        std::fs::create_dir_all(folder).and_then(|()| std::os::unix::fs::symlink("../../.env", folder.join(".env")));
    for either_place in ["assistant.yaml", "welcome.yaml"] {
        let _ = std::fs::remove_file(folder.join(config::PIPELINES).join(either_place));
    }
    let mut files = templates::project(templates::DEMO, folder)?;
    let (_, config) = &mut files[0];
    config.push_str("\nknowledge: { manual: { folder: manual } }\n");
    let answers = if config.contains("\nproviders:") { WORDED } else { QUOTED };
    files.push((folder.join(config::PIPELINES).join("manual.yaml"), answers.to_owned()));
    files.extend(MANUAL.iter().map(|&(page, text)| (folder.join(format!("manual/{page}.md")), text.to_owned())));
    templates::write(&files)?;

    let config_file = folder.join(config::FILE_NAME);
    let config = Config::read(&config_file, Needs::Everything)?;
    let roles = config.roles.keys().cloned().collect();
    let chat_advice = if config.discord.is_some() || config.telegram.is_some() {
        "To approve from chat, open People, admin, Link an account, and send the bot the `/link` that it shows.\n\
         Ask for the refund from another chat account or from Try it: nobody approves their own request."
    } else {
        "Set DISCORD_TOKEN or TELEGRAM_BOT_TOKEN to take the same bot live."
    };
    serve::serve(args, config, &config_file, async |engine: &Engine, base_url: &str| {
        let admin = match engine.directory().named(ADMIN) {
            Some(admin) => admin.id,
            None => {
                let admin = NewPerson { name: ADMIN.to_owned(), roles, admin: true, ..NewPerson::default() };
                engine.operator().add_person(admin).await?
            }
        };
        let link = engine.operator().sign_in_link(admin).await?;
        Ok(print(format_args!(
            "\nSign in with this link, which works once:\n\n    {base_url}{link}\n\n\
             Open Try it, where you are a customer, and send these:\n\n    \
             How do I make a backup?   The bot answers from its manual.\n    \
             Refund 300                It asks a manager, and you approve under My roles.\n    \
             /ticket                   It opens a private ticket, which you answer under My roles.\n\n\
             {chat_advice}\n`baton init` writes this project out, to edit.\n"
        ))?)
    })
    .await
}
