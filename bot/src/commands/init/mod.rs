//! `baton init`: writes an example project, and on a terminal sets up its bot and its first admin.

mod bot_token;
pub(super) mod templates;

use std::{
    io::{IsTerminal, stderr, stdin},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::bail;
use baton_core::pipeline::Catalog;
use baton_engine::auth::NewPerson;
use clap::builder::PossibleValuesParser;

use super::{
    database::with_engine,
    output::{ask, explain, print},
    user::print_sign_in_link,
};
use crate::config::{self, Config, Needs};

#[derive(clap::Args)]
pub struct Args {
    /// Where to put it
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The example to start from
    #[arg(long, value_name = "NAME", default_value = templates::DEMO, value_parser = PossibleValuesParser::new(templates::names()))]
    template: String,
}

pub async fn run(Args { folder, template }: Args) -> anyhow::Result<ExitCode> {
    let files = templates::project(&template, &folder)?;
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        bail!("{} exists already, so nothing was written; name an empty folder", path.display());
    }
    templates::write(&files)?;
    let (ignore, config_file) = (folder.join(".gitignore"), folder.join(config::FILE_NAME));
    if !ignore.exists() {
        templates::write(&[(ignore, ".baton\n.env\n".to_owned())])?;
    }
    print(format_args!("Wrote a project to {}.", folder.display()))?;

    let mut config = Config::read(&config_file, Needs::Database)?;
    let mut steps = Vec::new();
    if stdin().is_terminal() && stderr().is_terminal() {
        let catalog = Catalog::new(&config.read_pipelines()?);
        if bot_token::offer(&mut config, &config_file, &catalog).await? {
            templates::write(&templates::project(&template, &folder)?[..1])?;
        }
        add_admin(&config).await?;
    } else {
        let roles = String::from_iter(config.roles.keys().map(|role| format!(" --role {role}")));
        steps.push(format!("baton user add NAME --admin{roles}   # prints a sign-in link"));
    }
    steps.push("baton serve".into());
    print(format_args!("\nFrom that folder:\n\n  {}\n", steps.join("\n  ")))?;
    what_is_left(&config_file, &files).into_iter().try_for_each(print)?;
    print("Edit the files in pipelines/, and try them with `baton check` and `baton test`.")?;
    Ok(ExitCode::SUCCESS)
}

async fn add_admin(config: &Config) -> anyhow::Result<()> {
    let mut name = ask("\nWhat is the first admin called? [admin]")?;
    with_engine(config, async |engine| {
        loop {
            let (roles, given) = (config.roles.keys().cloned().collect(), Some(name).filter(|it| !it.is_empty()));
            let admin = NewPerson { name: given.unwrap_or("admin".into()), roles, admin: true, ..NewPerson::default() };
            match engine.operator().add_person(admin).await {
                Ok(admin) => break print_sign_in_link(engine, config, admin).await,
                Err(error @ baton_engine::Error::Refused(_)) => eprintln!("{}", explain(&error.into())),
                Err(error) => return Err(error.into()),
            }
            name = ask("Another name:")?;
            anyhow::ensure!(!name.is_empty(), "no admin was added; `baton user add NAME --admin` adds one");
        }
    })
    .await
}

/// What only the user can fill in.
fn what_is_left(config_file: &Path, files: &templates::Files) -> Vec<String> {
    let mut left = Vec::new();
    match Config::read(config_file, Needs::Everything) {
        Err(faults) => left.push(format!("Before you serve it, set these in .env:\n{faults}\n")),
        Ok(config) => left.extend(
            config
                .providers
                .values()
                .any(|it| it.api_key.is_none() && it.base_url.as_str().contains("api.openai.com"))
                .then(|| {
                    "It uses a model. Put OPENAI_API_KEY in .env, or OPENAI_BASE_URL for another server.".to_owned()
                }),
        ),
    }
    let names_a_chat = |(path, text): &&(PathBuf, String)| {
        path != config_file && !path.to_string_lossy().ends_with(".test.yaml") && text.contains("\"discord:")
    };
    left.extend(
        files
            .iter()
            .filter(names_a_chat)
            .map(|(path, _)| format!("Put your own chats' ids into {}. The bot's /whoami shows them.", path.display())),
    );
    left
}
