//! The command line. Each command is a module with its `Args` and its `run`.

mod backup;
mod check;
mod database;
mod demo;
mod doctor;
mod erase;
mod graph;
mod import;
mod init;
mod run;
mod schema;
mod serve;
mod test;
mod user;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use baton_engine::check::Surroundings;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::config::{self, Config};
use crate::logging;

/// A Discord and Telegram bot with a social inbox, on durable YAML pipelines.
#[derive(Parser)]
#[command(name = "baton", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The configuration [default: baton.yaml]
    #[arg(long, global = true, value_name = "FILE", env = "BATON_CONFIG")]
    config: Option<PathBuf>,
    /// What to log: error, warn, info or debug [default: info]
    #[arg(long, global = true, value_name = "LEVEL", env = "BATON_LOG")]
    log: Option<LevelFilter>,
    /// How to write logs
    #[arg(long, global = true, value_name = "FORMAT", env = "BATON_LOG_FORMAT", default_value = "text")]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an example project, with nothing to set up
    Demo(serve::Args),
    /// Write the example project out, to edit
    Init(init::Args),
    /// Run the engine, the chat platforms and the inbox
    Serve(serve::Args),
    /// Look for faults in pipelines, without running them
    Check(check::Args),
    /// Run a pipeline once, on a throwaway database
    Run(run::Args),
    /// Run pipelines' own tests
    Test(test::Args),
    /// Draw a pipeline, and list who reads and writes its state
    Graph(graph::Args),
    /// Print a Chain Nodes or ELITEA file as a Baton pipeline
    Import(import::Args),
    /// Print the JSON Schema of pipelines, for editors
    Schema(schema::Args),
    /// Check tokens, permissions, channels, providers and tools
    Doctor(doctor::Args),
    /// Add, change and list people
    #[command(subcommand)]
    User(user::UserCommand),
    /// Make API tokens
    #[command(subcommand)]
    Token(user::TokenCommand),
    /// Copy the database to a file, even while Baton serves
    Backup(backup::Args),
    /// Fill an empty database from a backup
    Restore(backup::Args),
    /// Erase what one person wrote, everywhere
    Erase(erase::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Run the JavaScript that a parent process sends
    #[command(hide = true)]
    JsWorker,
}

/// An error that ends the command with status 2, as an unknown option does. Any other gives 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

impl Global {
    fn config_file(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(config::FILE_NAME))
    }

    fn has_config(&self) -> bool {
        self.config.is_some() || self.config_file().exists()
    }

    /// The configuration, unless none was named and there is no `baton.yaml` here.
    pub fn config_if_present(&self) -> anyhow::Result<Option<Config>> {
        self.has_config().then(|| self.config()).transpose()
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        self.config_by(Config::read)
    }

    /// For commands that need only the database, and so work without the services' tokens at hand.
    fn config_without_services(&self) -> anyhow::Result<Config> {
        self.config_by(Config::read_without_services)
    }

    /// What the configuration offers pipelines. It reads only names, so no token need be set.
    pub fn surroundings(&self) -> anyhow::Result<Option<Surroundings>> {
        Ok(self.has_config().then(|| config::read_surroundings(self.config_file())).transpose()?)
    }

    /// A folder of pipelines is a project even without a `baton.yaml`. Anywhere else is taken for a mistake.
    fn config_by(&self, read: fn(&Path) -> Result<Config, config::Faults>) -> anyhow::Result<Config> {
        if self.has_config() {
            return Ok(read(self.config_file())?);
        }
        Some(Config::default()).filter(|config| config.pipelines.is_dir()).with_context(|| {
            match Path::new(demo::FOLDER).join(config::FILE_NAME) {
                demo if demo.exists() => {
                    format!("there is no baton.yaml here; for the demo, add `--config {}`", demo.display())
                }
                _ => "there is no baton.yaml here; name one with --config, or start a project with `baton init`".into(),
            }
        })
    }
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if matches!(self.command, Command::JsWorker) {
            baton_engine::javascript::serve_worker()?;
            return Ok(ExitCode::SUCCESS);
        }
        // These report on their runs themselves.
        let is_quiet = matches!(self.command, Command::Test(_) | Command::Run(_));
        let level = self.global.log.unwrap_or(if is_quiet { LevelFilter::ERROR } else { LevelFilter::INFO });
        logging::start(self.global.log_format, level);
        #[expect(deprecated, reason = "ring is the one provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(self.command.run(&self.global));
        // A thread that is still reading the terminal must not hold up the exit.
        runtime.shutdown_background();
        result
    }
}

impl Command {
    async fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args).await,
            Self::Init(args) => init::run(args),
            Self::Serve(args) => serve::run(args, global).await,
            Self::Check(args) => check::run(args, global).await,
            Self::Run(args) => run::run(args, global).await,
            Self::Test(args) => test::run(args, global).await,
            Self::Graph(args) => graph::run(args, global).await,
            Self::Import(args) => import::run(args, global).await,
            Self::Schema(args) => schema::run(args, global).await,
            Self::Doctor(args) => doctor::run(args, global).await,
            Self::User(command) => user::run(command, global).await,
            Self::Token(command) => user::token(command, global).await,
            Self::Backup(args) => backup::backup(args, global).await,
            Self::Restore(args) => backup::restore(args, global).await,
            Self::Erase(args) => erase::run(args, global).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "baton", &mut script);
                print(String::from_utf8_lossy(&script).trim_end())?;
                Ok(ExitCode::SUCCESS)
            }
            Self::JsWorker => unreachable!("a worker starts no runtime"),
        }
    }
}

/// A line of results. Unlike `println!`, it does not panic when the reader has gone, as `head` does.
pub fn print(text: impl std::fmt::Display) -> std::io::Result<()> {
    use std::io::{ErrorKind, Write};
    writeln!(std::io::stdout(), "{text}").or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}

/// An error with its causes, leaving out any that the one before already quotes.
pub fn explain(error: &anyhow::Error) -> String {
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, earlier| earlier.contains(cause.as_str()));
    causes.join(": ")
}
