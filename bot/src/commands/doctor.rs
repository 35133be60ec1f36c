//! `baton doctor`: tries everything that the configuration names, and says how to mend what does not work.

use std::{process::ExitCode, sync::Arc};

use baton_calls::{LiveCaller, Workers};
use baton_chat::doctor::{Finding, Verdict};
use baton_core::{check::check_paths, pipeline::Catalog};
use baton_engine::operations::probe_database;

use super::{arguments::Global, output::print};
use crate::{
    config::{Config, Needs},
    platforms,
};

pub async fn run(global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Everything)?;
    let (pipelines, catalog) = check_pipelines(&config);
    let nodes = catalog.bundles().flat_map(|bundle| bundle.root().nodes.values());
    let models: Vec<_> = nodes.filter_map(|node| node.outline.model.clone()).collect();
    let caller = LiveCaller::new(config.calls(), Workers::new(std::env::current_exe()?));
    let (database, platforms, probes) =
        tokio::join!(check_database(&config), platforms::check(&config, &catalog), caller.probe(&models));
    let services = probes.into_iter().flat_map(|probe| {
        let outcome = probe.outcome.map_or_else(|fault| (Verdict::Fault, fault), |found| (Verdict::Fine, found));
        let warnings = probe.warnings.into_iter().map(|warning| (Verdict::Note, warning));
        let lines = [outcome].into_iter().chain(warnings);
        lines.map(move |(verdict, words)| Finding::new(verdict, probe.subject.clone(), words))
    });
    let forgotten = config.forgotten_sections(global.config_file());
    let forgotten = forgotten.into_iter().map(|(section, advice)| Finding::new(Verdict::Note, section, advice));
    let findings: Vec<_> =
        [pipelines].into_iter().chain(database).chain(platforms).chain(services).chain(forgotten).collect();
    for Finding { verdict, subject, words } in &findings {
        let verdict = match verdict {
            Verdict::Fine => "ok",
            Verdict::Note => "note",
            Verdict::Fault => "FAULT",
        };
        print(format_args!("{verdict:5}  {subject}: {words}"))?;
    }
    Ok(if findings.iter().any(|finding| finding.verdict == Verdict::Fault) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// The private Postgres needs no setting up, so only a configured one is tried.
async fn check_database(config: &Config) -> Option<Finding> {
    Some(match probe_database(config.database.url.as_ref()?).await {
        Ok(major) => Finding::new(Verdict::Fine, "database", format!("PostgreSQL {major}")),
        Err(error) => Finding::new(Verdict::Fault, "database", error.to_string()),
    })
}

fn check_pipelines(config: &Config) -> (Finding, Catalog) {
    let report = check_paths(std::slice::from_ref(&config.pipelines), Some(&config.configured_names()));
    let pipelines: Vec<_> = report.pipelines.into_iter().map(Arc::new).collect();
    let advice = "`baton check` shows what is wrong";
    let (verdict, words) = match (report.diagnostics.has_errors(), report.diagnostics.is_empty()) {
        (true, _) => (Verdict::Fault, advice.to_owned()),
        (false, false) => (Verdict::Note, format!("{} loaded, with warnings; {advice}", pipelines.len())),
        (false, true) => (Verdict::Fine, format!("{} loaded", pipelines.len())),
    };
    (Finding::new(verdict, "pipelines", words), Catalog::new(&pipelines))
}
