//! `baton init`: the example project, which is compiled into the binary.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};

use super::output::print;
use crate::config::{self, Environment, OPTIONAL_SECTIONS};

const CONFIG: &str = include_str!("../../../examples/demo/baton.yaml");
const REFUND: &str = include_str!("../../../examples/demo/pipelines/refund.yaml");
const REFUND_TESTS: &str = include_str!("../../../examples/demo/pipelines/refund.test.yaml");
const WELCOME: &str = include_str!("../../../examples/demo/pipelines/welcome.yaml");
const ASSISTANT: &str = include_str!("../../../examples/demo/assistant.yaml");

#[derive(clap::Args)]
pub struct Args {
    /// Where to put it
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> anyhow::Result<ExitCode> {
    let files = example_project(&folder)?;
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        bail!("{} exists already, so nothing was written; name an empty folder", path.display());
    }
    write(&files)?;
    let ignore = folder.join(".gitignore");
    if !ignore.exists() {
        write(&[(ignore, ".baton\n.env\n".to_owned())])?;
    }
    print(format_args!(
        "Wrote a project to {}. From that folder:\n\n  \
         baton user add NAME --admin --role billing-managers   # prints a sign-in link\n  \
         baton serve\n\n\
         Edit the files in pipelines/, and try them with `baton check`, `baton run FILE` and `baton test`.\n\
         To go live, put a bot's token in .env, turn its line on in baton.yaml, and run `baton doctor`.",
        folder.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// The project's files, with each service turned on whose token is in the environment.
pub(super) fn example_project(folder: &Path) -> anyhow::Result<Vec<(PathBuf, String)>> {
    let config_file = folder.join(config::FILE_NAME);
    let environment = Environment::read(&config::dotenv_beside(&config_file))?;
    let mut config = CONFIG.to_owned();
    for (section, variables) in OPTIONAL_SECTIONS {
        if variables.iter().any(|name| environment.get(name).is_some()) {
            config = config.replace(&format!("\n# {section}:"), &format!("\n{section}:"));
        }
    }
    let pipelines = folder.join(config::PIPELINES);
    let (assistant, welcome) =
        if config.contains("\nproviders:") { (&*pipelines, folder) } else { (folder, &*pipelines) };
    Ok(vec![
        (config_file, config),
        (pipelines.join("refund.yaml"), REFUND.to_owned()),
        (pipelines.join("refund.test.yaml"), REFUND_TESTS.to_owned()),
        (welcome.join("welcome.yaml"), WELCOME.to_owned()),
        (assistant.join("assistant.yaml"), ASSISTANT.to_owned()),
    ])
}

pub(super) fn write(files: &[(PathBuf, String)]) -> anyhow::Result<()> {
    files.iter().try_for_each(|(path, text)| {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    })
}
