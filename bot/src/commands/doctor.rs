//! `baton doctor`: tries everything that the configuration names, and says how to mend what does not work.

use std::{process::ExitCode, sync::Arc};

use baton_calls::Caller;
use baton_chat::doctor::{Finding, Verdict};
use baton_core::{check::check_paths, pipeline::Catalog};
use baton_engine::operations::probe_database;
use baton_knowledge::Base;
use baton_text::count;

use super::{arguments::Global, output::print};
use crate::{
    config::{Config, Needs},
    platforms,
};

const EMBEDDING_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(15);

pub async fn run(global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Everything)?;
    let (pipelines, catalog) = check_pipelines(&config);
    let nodes = catalog.bundles().flat_map(|bundle| bundle.root().nodes.values());
    let models: Vec<_> = nodes.filter_map(|node| node.outline.model.clone()).collect();
    let caller = config.caller()?;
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
    let findings: Vec<_> = [pipelines]
        .into_iter()
        .chain(database)
        .chain(platforms)
        .chain(services)
        .chain(check_knowledge(&config, &*caller).await)
        .chain(forgotten)
        .collect();
    print_findings(&findings)?;
    Ok(if findings.iter().any(|finding| finding.verdict == Verdict::Fault) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

pub(super) fn print_findings(findings: &[Finding]) -> std::io::Result<()> {
    findings.iter().try_for_each(|Finding { verdict, subject, words }| {
        let verdict = match verdict {
            Verdict::Fine => "ok",
            Verdict::Note => "note",
            Verdict::Fault => "FAULT",
        };
        print(format_args!("{verdict:5}  {subject}: {words}"))
    })
}

/// The private Postgres needs no setting up, so only a configured one is tried.
async fn check_database(config: &Config) -> Option<Finding> {
    Some(match probe_database(config.database.url.as_ref()?).await {
        Ok(major) => Finding::new(Verdict::Fine, "database", format!("PostgreSQL {major}")),
        Err(error) => Finding::new(Verdict::Fault, "database", error.to_string()),
    })
}

async fn check_knowledge(config: &Config, caller: &dyn Caller) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, settings) in &config.knowledge {
        let (base, subject) = (Base::new(settings.clone()), format!("knowledge {name}"));
        let read_pdf = |bytes: &[u8]| tokio::runtime::Handle::current().block_on(caller.read_pdf(bytes));
        let indexed = tokio::task::block_in_place(|| base.refresh(&[], &read_pdf));
        let mut faults = Vec::from_iter(indexed.err().map(|error| format!("cannot write its index: {error}")));
        faults.extend(base.unreadable().into_iter().map(|it| format!("{} is left out: {}", it.source, it.cause)));
        if let Some(model) = &settings.embedding_model {
            let words = ["doctor".into()];
            let asked =
                tokio::time::timeout(EMBEDDING_TIMEOUT, caller.embed(settings.provider.as_deref(), model, &words));
            faults.extend(
                asked
                    .await
                    .map_or(Some("the embedding model did not answer".into()), |it| it.err().map(|it| it.message)),
            );
        }
        let (documents, passages) = base.size();
        findings.push(Finding::new(
            Verdict::Fine,
            subject.clone(),
            format!("{}, {}", count(documents, "document"), count(passages, "passage")),
        ));
        findings.extend(faults.into_iter().map(|fault| Finding::new(Verdict::Fault, subject.clone(), fault)));
    }
    findings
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
