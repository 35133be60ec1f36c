//! `baton user` and `baton token`: people, for whoever can reach the database.

use std::{io::BufRead, process::ExitCode};

use anyhow::{Context, ensure};
use baton_core::{
    ids::PersonId,
    load::read_sources,
    people::{ADMINS, Person},
};
use baton_engine::{
    Engine,
    auth::{NewPerson, PersonChange, Profile},
};
use baton_text::yaml;
use clap::Subcommand;

use super::{address, arguments::Global, database::with_engine, output::print};
use crate::config::{Config, Needs};

#[derive(Subcommand)]
pub enum UserCommand {
    /// Add a person. Without a password, print a one-time sign-in link
    Add {
        /// What to call them. They sign in by this name
        name: String,
        #[command(flatten)]
        grants: Grants,
    },
    /// Change a person's roles, accounts or password, or disable them
    Edit {
        /// The person, as `baton user list` shows them
        name: String,
        #[command(flatten)]
        grants: Grants,
        /// Take a role away. `admins` undoes --admin
        #[arg(long = "remove-role", value_name = "ROLE")]
        removed_roles: Vec<String>,
        /// Stop them signing in and deciding, or let them again
        #[arg(long, value_name = "true|false", hide_possible_values = true)]
        disabled: Option<bool>,
    },
    /// Print a fresh one-time sign-in link
    #[command(alias = "link")]
    Login {
        /// The person, as `baton user list` shows them
        name: String,
    },
    /// List everybody, with their roles and accounts
    List,
}

#[derive(clap::Args)]
pub struct Grants {
    /// A role to give them. May be repeated
    #[arg(long = "role", value_name = "ROLE")]
    roles: Vec<String>,
    /// Let them see everything and manage people. It does not let them decide other roles' tasks
    #[arg(long)]
    admin: bool,
    /// A chat account of theirs, such as telegram:1001, which the bot's /whoami shows. May be repeated
    #[arg(long = "link", value_name = "PLATFORM:ID")]
    accounts: Vec<String>,
    /// Read their password from the first line of standard input
    #[arg(long)]
    password_stdin: bool,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print an API token that acts as a person. It is shown this once
    Create {
        /// The person, as `baton user list` shows them
        name: String,
        /// What it is for, as the inbox will show
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        label: String,
    },
}

pub async fn run(command: UserCommand, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Database)?;
    let password = match &command {
        UserCommand::Add { grants, .. } | UserCommand::Edit { grants, .. } => grants.password()?,
        _ => None,
    };
    with_engine(&config, async |engine| match command {
        UserCommand::Add { name, grants: Grants { roles, admin, accounts, .. } } => {
            ensure!(
                engine.directory().named(&name).is_none(),
                "somebody is already called {name}; `baton user edit` changes them, and `baton user login` prints a link"
            );
            warn_of_unknown_roles(engine, &config, &roles);
            let has_password = password.is_some();
            let id = engine.operator().add_person(NewPerson { name, roles, admin, accounts, password }).await?;
            print(format_args!("Added {}", describe(engine, id)?))?;
            if has_password { Ok(()) } else { print_sign_in_link(engine, &config, id).await }
        }
        UserCommand::Edit { name, grants, removed_roles, disabled } => {
            let Person { id, mut roles, .. } = named(engine, &name)?;
            for role in removed_roles.iter().filter(|role| *role != ADMINS) {
                ensure!(
                    roles.contains(role),
                    "no admin gave {name} the role `{role}`; look under `roles` in baton.yaml"
                );
            }
            roles.retain(|role| !removed_roles.contains(role));
            warn_of_unknown_roles(engine, &config, &grants.roles);
            roles.extend(grants.roles);
            let demoted = removed_roles.iter().any(|role| role == ADMINS);
            let admin = (grants.admin || demoted).then_some(!demoted);
            let change = PersonChange { roles: Some(roles), admin, disabled };
            for account in &grants.accounts {
                engine.operator().link_account(id, account).await?;
            }
            if let Some(password) = password {
                engine.operator().reset_password(id, password).await?;
            }
            // Last, so that nothing is granted if an account or the password is refused.
            engine.operator().change_person(id, change).await?;
            Ok(print(describe(engine, id)?)?)
        }
        UserCommand::Login { name } => print_sign_in_link(engine, &config, named(engine, &name)?.id).await,
        UserCommand::List => {
            if engine.directory().people().next().is_none() {
                eprintln!("There is nobody yet; `baton user add NAME --admin` adds the first person.");
            }
            engine.directory().people().try_for_each(|person| Ok(print(describe(engine, person.id)?)?))
        }
    })
    .await?;
    Ok(ExitCode::SUCCESS)
}

pub async fn token(TokenCommand::Create { name, label }: TokenCommand, global: &Global) -> anyhow::Result<ExitCode> {
    let create = async |engine: &Engine| Ok(engine.operator().create_token(named(engine, &name)?.id, &label).await?);
    print(with_engine(&global.config(Needs::Database)?, create).await?)?;
    Ok(ExitCode::SUCCESS)
}

impl Grants {
    fn password(&self) -> anyhow::Result<Option<String>> {
        let first_line = || std::io::stdin().lock().lines().next().transpose().ok().flatten();
        self.password_stdin.then(|| first_line().context("standard input has no password on it; pipe one in, or leave out --password-stdin to get a sign-in link")).transpose()
    }
}

pub(super) fn named(engine: &Engine, name: &str) -> anyhow::Result<Person> {
    let directory = engine.directory();
    directory.named(name).cloned().with_context(|| {
        match yaml::closest(name, directory.people().map(|person| person.name.as_str())) {
            Some(closest) => format!("nobody is called {name}; did you mean {closest}?"),
            None => {
                format!("nobody is called {name}; `baton user list` shows everybody, and `baton user add` adds one")
            }
        }
    })
}

/// Any name is a role once somebody holds it, so a slip would otherwise go unseen.
fn warn_of_unknown_roles(engine: &Engine, config: &Config, roles: &[String]) {
    let (directory, (pipelines, _)) = (engine.directory(), read_sources(&config.pipelines));
    let known = directory.role_names();
    let is_known = |role: &str| known.contains(role) || pipelines.iter().any(|pipeline| pipeline.text.contains(role));
    for role in roles.iter().filter(|role| !is_known(role)) {
        let hint = yaml::did_you_mean(role, known.iter().copied()).map(|hint| format!("; {hint}")).unwrap_or_default();
        eprintln!("warning: no pipeline, configuration or other person has the role `{role}`{hint}");
    }
}

/// `Ann (roles: admins, billing; accounts: telegram:1001)`
fn describe(engine: &Engine, id: PersonId) -> anyhow::Result<String> {
    let Profile { person, roles } = engine.operator().profile(id)?;
    if person.disabled {
        return Ok(format!("{} (disabled)", person.name));
    }
    let list = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
    let roles = list(roles);
    let accounts = list(person.accounts.iter().map(ToString::to_string).collect());
    Ok(format!("{} (roles: {roles}; accounts: {accounts})", person.name))
}

pub(super) async fn print_sign_in_link(engine: &Engine, config: &Config, id: PersonId) -> anyhow::Result<()> {
    let path = engine.operator().sign_in_link(id).await?;
    let mut web = config.web.clone();
    match address::in_use(&config.data_dir) {
        Some(address) => web.listen = address,
        None if web.public_url.is_none() => {
            eprintln!("Open this while `baton serve` runs. If the inbox is reached elsewhere, set `web.public_url`.");
        }
        None => {}
    }
    Ok(print(format_args!("{}{path}", web.base_url()))?)
}
