//! `baton import`

use std::{path::PathBuf, process::ExitCode};

use baton_authoring::import::{Imported, import};
use baton_text::count;

use super::{arguments::existing_file, output::print};

#[derive(clap::Args)]
pub struct Args {
    /// A Chain Nodes workflow, or an ELITEA pipeline as YAML or as its Markdown export
    #[arg(value_parser = existing_file())]
    file: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Imported { yaml, problems, notes } = match import(&args.file) {
        Ok(imported) => imported,
        Err(faults) => {
            eprintln!("{faults}");
            return Ok(ExitCode::FAILURE);
        }
    };
    print(yaml.trim_end())?;
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    if problems.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!(
        "{problems}\n\n{} to mend by hand before `baton check` accepts the pipeline.",
        count(problems.len(), "thing")
    );
    Ok(ExitCode::FAILURE)
}
