//! `baton check`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use baton_engine::check::check_paths;
use baton_engine::pipeline::is_pipeline_file;

use super::{Global, WrongCall, explain, print};

#[derive(clap::Args)]
pub struct Args {
    /// Pipelines, or folders of them [default: the configuration's folder of pipelines]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { mut paths, json }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    // The configuration is optional here, so one that was not asked for by name cannot fail the check.
    let surroundings = match global.surroundings() {
        Err(error) if global.config.is_none() && !paths.is_empty() => {
            eprintln!("Roles, providers, servers and secrets are not checked: {}\n", explain(&error));
            None
        }
        surroundings => surroundings?,
    };
    if paths.is_empty() {
        let config = global.config_without_services();
        let name_them =
            |error| if global.has_config() { error } else { WrongCall("name the pipelines to check".into()).into() };
        paths.push(config.map_err(name_them)?.pipelines);
    }
    // A pattern like `*.yaml` brings the tests and the configuration with it.
    paths.retain(|path| is_pipeline_file(path) || !path.is_file() || path.extension().is_none_or(|it| it != "yaml"));

    let report = check_paths(&paths, surroundings.as_ref());
    let (files, diagnostics) = (report.files, report.strict_diagnostics());
    anyhow::ensure!(
        files > 0,
        "there are no pipelines there; they are `*.yaml` files, and `baton test` runs `*.test.yaml`"
    );
    if json {
        print(serde_json::to_string_pretty(&diagnostics)?)?;
    } else {
        let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        diagnostics.iter().try_for_each(|diagnostic| print(format_args!("{}\n", diagnostic.render(colour))))?;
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

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
