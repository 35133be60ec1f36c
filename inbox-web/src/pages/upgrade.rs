//! Upgrading one run, or all of a pipeline's, after a preview.

use askama::Template;
use axum::{Router, routing::get};
use baton_authoring::editing::{Difference, LineKind};
use baton_core::{RunStatus, ids::RunId, machine::UpgradeOptions, pipeline::Renames};
use baton_engine::runs::{Succession, UpgradeReport};
use indexmap::{IndexMap, IndexSet};

use super::{
    flash::{done, warn},
    frame::Frame,
    render,
    visitor::Visitor,
};
use crate::{
    App,
    extract::{Form, Query},
    present::{counted, form::Posted, upgrade::differences},
    problem::{Answer, Problem},
};

/// Of each group of runs, and of the older definitions.
const SHOWN: usize = 5;
const RENAME: &str = "rename.";

pub fn routes() -> Router<App> {
    Router::new().route("/upgrade", get(preview).post(upgrade))
}

/// The runs that a request is about.
struct Chosen {
    pipeline: String,
    run: Option<RunId>,
    runs: Vec<RunId>,
    successions: Vec<Succession>,
    may_retry: bool,
}

impl Chosen {
    async fn read(visitor: &Visitor, given: &Posted) -> Answer<Self> {
        let client = &visitor.client;
        let Some(id) = given.get("run") else {
            let pipeline = given.get("pipeline").unwrap_or_default().to_owned();
            let (runs, successions) = client.outdated_of(&pipeline).await?;
            return Ok(Self { pipeline, run: None, runs, successions, may_retry: true });
        };
        let run = client.root_of(id.parse().map_err(|_| Problem::not_found())?).await?;
        Ok(Self {
            successions: Vec::from_iter(client.run_succession(&run).await?),
            runs: Vec::from_iter(run.outdated.then_some(run.id)),
            may_retry: run.status == RunStatus::Failed,
            run: Some(run.id),
            pipeline: run.run.pipeline,
        })
    }

    fn address(&self) -> String {
        match self.run {
            Some(run) => format!("/upgrade?run={run}"),
            None => format!(
                "/upgrade?pipeline={}",
                url::form_urlencoded::byte_serialize(self.pipeline.as_bytes()).collect::<String>()
            ),
        }
    }
}

fn options(given: &Posted) -> UpgradeOptions {
    let renames = given.under(RENAME).filter(|(_, to)| !to.is_empty());
    UpgradeOptions {
        renames: renames.map(|(from, to)| (from.to_owned(), to.to_owned())).collect(),
        retry: given.get("retry").is_some(),
        definition: given.get("definition").and_then(|id| id.parse().ok()),
        preview: false,
    }
}

#[derive(Template)]
#[template(path = "runs/upgrade.html")]
struct UpgradePage {
    frame: Frame,
    chosen: Chosen,
    /// Each node that is gone, and the new ones that it may have become.
    lost: IndexMap<String, IndexSet<String>>,
    options: UpgradeOptions,
    report: UpgradeReport,
    /// For each older definition.
    differences: Vec<Vec<(String, Difference)>>,
}

async fn preview(visitor: Visitor, Query(given): Query<Posted>) -> Answer {
    let (chosen, mut options) =
        (Chosen::read(&visitor, &given).await?, UpgradeOptions { preview: true, ..options(&given) });
    let (mut lost, none) = (IndexMap::<_, IndexSet<_>>::new(), Renames::new());
    for edit in chosen.successions.iter().flat_map(|it| it.edits(&none)).filter(|it| !it.added_nodes().is_empty()) {
        for (node, twin) in edit.lost_nodes() {
            lost.entry(node.to_owned()).or_default().extend(edit.added_nodes().into_iter().map(str::to_owned));
            // Until the admin has chosen, a new node that does the very same is suggested.
            options
                .renames
                .extend(twin.filter(|_| given.get("mapped").is_none()).map(|to| (node.to_owned(), to.to_owned())));
        }
    }
    let report = visitor.client.upgrade_runs(&chosen.pipeline, chosen.runs.clone(), options.clone()).await?;
    let differences = chosen.successions.iter().take(SHOWN).map(differences).collect();
    render(&UpgradePage { frame: Frame::new(&visitor, "runs").await?, chosen, lost, options, report, differences })
}

async fn upgrade(visitor: Visitor, Form(given): Form<Posted>) -> Answer {
    let chosen = Chosen::read(&visitor, &given).await?;
    let report = visitor.client.upgrade_runs(&chosen.pipeline, chosen.runs.clone(), options(&given)).await?;
    let upgraded = format!("Upgraded {}", counted(&report.upgraded.len(), "run"));
    Ok(match (chosen.run, chosen.runs.len() - report.upgraded.len()) {
        (Some(run), 0) => done(&format!("/runs/{run}"), "Upgraded"),
        (None, 0) => done("/pipelines", &upgraded),
        (Some(_), _) => warn(&chosen.address(), "It was not upgraded"),
        (None, left) => warn(&chosen.address(), &format!("{upgraded}, and left {left}")),
    })
}
