//! The command line. Each command is a module with its `Args` and its `run`.

mod address;
mod arguments;
mod backup;
mod check;
mod database;
mod demo;
mod doctor;
mod erase;
mod graph;
mod import;
mod init;
mod output;
mod replay;
mod run;
mod schema;
mod search;
mod serve;
mod test;
mod upgrade;
mod user;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use self::{
    arguments::{Global, WrongCall},
    output::{explain, print},
};
use crate::logging;

const FIRST_STEPS: &str = "\
To look around:          baton demo
To make your own bot:    baton init my-bot
For a command's options: baton COMMAND --help";

/// A Discord and Telegram bot with a social inbox, on durable YAML pipelines.
#[derive(Parser)]
#[command(name = "baton", version, after_help = FIRST_STEPS)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an example project, with nothing to set up
    Demo(serve::Args),
    /// Start a project from an example
    Init(init::Args),
    /// Run the engine, the chat platforms and the inbox
    Serve(serve::Args),
    /// Look for faults in pipelines, without running them
    Check(check::Args),
    /// Run a pipeline once, on a throwaway database
    Run(run::Args),
    /// Run pipelines' own tests
    Test(test::Args),
    /// Play recorded conversations against the files as they are now, and show what changes
    Replay(replay::Args),
    /// Move waiting and failed runs to the pipeline as it is now
    Upgrade(upgrade::Args),
    /// Draw a pipeline, and list who reads and writes its state
    Graph(graph::Args),
    /// Print a Chain Nodes or ELITEA file as a Baton pipeline
    Import(import::Args),
    /// Print the JSON Schema of pipelines, for editors
    Schema,
    /// Check tokens, permissions, channels, providers and tools
    Doctor,
    /// Add, change and list people
    #[command(
        subcommand,
        after_help = "To shut somebody out: `baton user edit NAME --disabled true`. To remove them for good: `baton erase NAME`."
    )]
    User(user::UserCommand),
    /// Make API tokens
    #[command(
        subcommand,
        after_help = "To list or revoke a person's tokens, open their page under People in the inbox."
    )]
    Token(user::TokenCommand),
    /// Copy the database to a file, even while Baton serves
    Backup(backup::BackupArgs),
    /// Fill an empty database from a backup
    Restore(backup::RestoreArgs),
    /// Show what a knowledge base finds for a question
    Search(search::Args),
    /// Erase what one person wrote, everywhere
    Erase(erase::Args),
    /// Print a shell's completion script
    Completions {
        /// For bash, say: `source <(baton completions bash)`
        shell: clap_complete::Shell,
    },
    /// Run the JavaScript that a parent process sends
    #[command(hide = true)]
    JsWorker,
    /// Read the PDF that a parent process sends
    #[command(hide = true)]
    PdfWorker { bytes: usize },
}

impl Cli {
    pub fn run(self) -> ExitCode {
        self.try_run().unwrap_or_else(|error| {
            eprintln!("error: {}", explain(&error));
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        })
    }

    fn try_run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Command::JsWorker => return Ok(baton_calls::serve_worker().map(|()| ExitCode::SUCCESS)?),
            Command::PdfWorker { bytes } => {
                return Ok(baton_calls::serve_pdf_worker(bytes).map(|()| ExitCode::SUCCESS)?);
            }
            _ => {}
        }
        // These report on their runs themselves.
        let is_quiet = matches!(
            self.command,
            Command::Init(_) | Command::Test(_) | Command::Run(_) | Command::Replay(_) | Command::Upgrade(_)
        );
        logging::start(self.global.log_format, self.global.log.or((!is_quiet).then_some(LevelFilter::INFO)));
        #[expect(deprecated, reason = "ring is the one provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(self.command.run(&self.global));
        // Blocking work that nobody waits for any more, such as a name lookup, must not hold up the exit.
        runtime.shutdown_background();
        result
    }
}

impl Command {
    async fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args).await,
            Self::Init(args) => init::run(args).await,
            Self::Serve(args) => serve::run(args, global).await,
            Self::Check(args) => check::run(args, global),
            Self::Run(args) => run::run(args, global).await,
            Self::Test(args) => test::run(args, global).await,
            Self::Replay(args) => replay::run(args, global).await,
            Self::Upgrade(args) => upgrade::run(args, global).await,
            Self::Graph(args) => graph::run(args),
            Self::Import(args) => import::run(args),
            Self::Schema => schema::run(),
            Self::Doctor => doctor::run(global).await,
            Self::User(command) => user::run(command, global).await,
            Self::Token(command) => user::token(command, global).await,
            Self::Backup(args) => backup::backup(args, global).await,
            Self::Restore(args) => backup::restore(args, global).await,
            Self::Search(args) => search::run(args, global).await,
            Self::Erase(args) => erase::run(args, global).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "baton", &mut script);
                print(String::from_utf8_lossy(&script).trim_end())?;
                Ok(ExitCode::SUCCESS)
            }
            Self::JsWorker | Self::PdfWorker { .. } => unreachable!("a worker starts no runtime"),
        }
    }
}
