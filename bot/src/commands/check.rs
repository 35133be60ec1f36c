//! `baton check`

use std::{path::PathBuf, process::ExitCode};

use baton_core::{check::check_paths, load::is_pipeline_file};
use baton_text::count;

use super::{
    arguments::{Global, existing_path},
    output::{explain, in_colour, print},
};

#[derive(clap::Args)]
pub struct Args {
    /// Pipelines, or folders of them [default: the configuration's folder of pipelines]
    #[arg(value_name = "PATH", value_parser = existing_path())]
    paths: Vec<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { paths, json }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    // The configuration is optional here, so one that was not asked for by name cannot fail the check.
    let configured_names = match global.configured_names() {
        Err(error) if !global.names_config() && !paths.is_empty() => {
            eprintln!("Roles, providers, servers and secrets are not checked: {}\n", explain(&error));
            None
        }
        configured_names => configured_names?,
    };
    let mut paths = global.or_pipelines_folder(paths)?;
    // A pattern like `*.yaml` brings the tests and the configuration with it.
    paths.retain(|path| is_pipeline_file(path) || !path.is_file() || path.extension().is_none_or(|it| it != "yaml"));

    let report = check_paths(&paths, configured_names.as_ref());
    let (files, diagnostics) = (report.files, report.strict_diagnostics());
    anyhow::ensure!(
        files > 0,
        "there are no pipelines there; they are `*.yaml` files, and `baton test` runs `*.test.yaml`"
    );
    if json {
        print(serde_json::to_string_pretty(&diagnostics)?)?;
    } else {
        diagnostics.iter().try_for_each(|diagnostic| print(format_args!("{}\n", diagnostic.render(in_colour()))))?;
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        let verdict = match (errors, diagnostics.len() - errors) {
            (0, 0) => "all fine".to_owned(),
            (errors, 0) => count(errors, "error"),
            (0, warnings) => count(warnings, "warning"),
            (errors, warnings) => format!("{}, {}", count(errors, "error"), count(warnings, "warning")),
        };
        print(format_args!("Checked {}: {verdict}.", count(files, "pipeline")))?;
    }
    Ok(if diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
