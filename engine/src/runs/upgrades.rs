//! Runs that are pinned to an older definition: finding them, and moving them to the one that is served.

use std::{collections::BTreeMap, sync::Arc};

use baton_core::{
    Refusal,
    ids::RunId,
    machine::{UpgradeOptions, UpgradeRun, takeover_bundle},
    pipeline::{Bundle, Edit, Renames},
};
use futures::StreamExt;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use uuid::Uuid;

use super::{sql, upgrades_sql};
use crate::{
    error::{Error, Result},
    runtime::{Client, Engine},
};

/// Few enough that the batch which holds them keeps nobody else waiting.
const UPGRADES_AT_ONCE: usize = 64;

/// A definition that runs are pinned to, and the one that is served in its place.
pub struct Succession {
    pub pinned: Arc<Bundle>,
    pub served: Arc<Bundle>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct UpgradeReport {
    /// The definition that is served.
    pub definition: Uuid,
    /// The runs that were upgraded, or in a preview would be.
    pub upgraded: Vec<RunId>,
    /// What an admin should know about some of those.
    pub notes: Vec<RunGroup>,
    /// The runs that stay as they are, by reason.
    pub refused: Vec<RunGroup>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct RunGroup {
    pub text: String,
    pub runs: Vec<RunId>,
}

impl Succession {
    /// Of each pipeline that both have.
    pub fn edits<'a>(&'a self, renames: &'a Renames) -> impl Iterator<Item = Edit<'a>> {
        self.pinned.pipelines().iter().filter_map(move |old| {
            let new = self.served.find(&old.name, Some(old.version)).or_else(|| self.served.find(&old.name, None))?;
            Some(Edit { old, new, renames })
        })
    }
}

impl Engine {
    /// `None` unless another definition is served in this one's place.
    pub(super) async fn succession(&self, definition: Uuid) -> Result<Option<Succession>> {
        let catalog = self.catalog();
        if catalog.bundles().chain([takeover_bundle()]).any(|bundle| bundle.id == definition) {
            return Ok(None);
        }
        let pinned = self.definitions.get(&mut *self.pool.acquire().await?, definition).await?.ok();
        Ok(pinned.and_then(|pinned| Some(Succession { served: catalog.successor(&pinned)?.clone(), pinned })))
    }

    /// The steps that have been edited, of those that the run and then its ancestors have yet to finish.
    pub(crate) async fn edited_steps(&self, run: RunId) -> Result<Vec<String>> {
        let (mut next, mut edited, renames) = (Some(run), IndexSet::new(), Renames::new());
        while let Some(run) = next {
            let Some(pin) = sql::pin(&self.pool, run).await?.filter(|pin| pin.status.is_active()) else { break };
            let Some(succession) = self.succession(pin.definition_id).await? else { break };
            let is_its = |edit: &Edit| edit.old.name == pin.pipeline && edit.old.version as i32 == pin.version;
            let bundles = (&*succession.pinned, &*succession.served);
            let changes = succession.edits(&renames).find(is_its).map(|edit| edit.changes_from(&pin.node, bundles));
            edited.extend(changes.unwrap_or_else(|| vec![&pin.node]).into_iter().map(str::to_owned));
            next = pin.parent_id;
        }
        Ok(edited.into_iter().collect())
    }
}

impl Client {
    pub async fn run_succession(&self, run: &super::VisibleRun) -> Result<Option<Succession>> {
        self.admin()?;
        self.engine.succession(run.definition_id).await
    }

    /// For each pipeline that has any, how many active runs are pinned to an older definition than the served one.
    pub async fn outdated_runs(&self) -> Result<BTreeMap<String, i64>> {
        let catalog = self.catalog()?;
        let current = Vec::from_iter(catalog.bundles().chain([takeover_bundle()]).map(|bundle| bundle.id));
        let counts = upgrades_sql::count_active(&self.engine.pool, &self.pipeline_names(), &current).await?;
        Ok(counts.into_iter().collect())
    }

    /// How many runs are active of the pipelines that use `file`, which saving it would leave on an older definition.
    pub async fn runs_using(&self, file: &str) -> Result<i64> {
        let catalog = self.catalog()?;
        let uses =
            |bundle: &&Arc<Bundle>| bundle.sources().iter().any(|it| std::path::Path::new(&it.file).ends_with(file));
        let names = Vec::from_iter(catalog.bundles().filter(uses).map(|bundle| bundle.root().name.clone()));
        Ok(upgrades_sql::count_active(&self.engine.pool, &names, &[]).await?.into_iter().map(|(_, count)| count).sum())
    }

    /// Gives what the admin should know of it. A run that is not outdated stays as it is.
    pub async fn upgrade_run(&self, run: RunId, options: UpgradeOptions) -> Result<Vec<String>> {
        self.engine.submit(UpgradeRun { run, actor: self.actor.clone(), options: options.into() }).await
    }

    /// The outdated runs of a pipeline that are active, or failed and not dismissed; and their definitions, newest first.
    pub async fn outdated_of(&self, pipeline: &str) -> Result<(Vec<RunId>, Vec<Succession>)> {
        let runs = upgrades_sql::outdated(&self.engine.pool, pipeline, self.served(pipeline)?.id).await?;
        let mut successions = Vec::new();
        for definition in IndexSet::<_>::from_iter(runs.iter().rev().map(|(_, definition)| *definition)) {
            successions.extend(self.engine.succession(definition).await?);
        }
        Ok((runs.into_iter().map(|(run, _)| run).collect(), successions))
    }

    /// Each run is upgraded or refused by itself.
    pub async fn upgrade_runs(
        &self,
        pipeline: &str,
        runs: Vec<RunId>,
        options: UpgradeOptions,
    ) -> Result<UpgradeReport> {
        let definition = self.served(pipeline)?.id;
        let options = Arc::new(UpgradeOptions { definition: options.definition.or(Some(definition)), ..options });
        let upgrade = |run| {
            let command = UpgradeRun { run, actor: self.actor.clone(), options: options.clone() };
            async move { (run, self.engine.submit(command).await) }
        };
        let mut results = futures::stream::iter(runs).map(upgrade).buffered(UPGRADES_AT_ONCE);
        let (mut upgraded, mut notes, mut refused) = (Vec::new(), IndexMap::new(), IndexMap::new());
        let add = |groups: &mut IndexMap<String, Vec<RunId>>, text, run| groups.entry(text).or_default().push(run);
        while let Some((run, result)) = results.next().await {
            match result {
                Ok(said) => {
                    upgraded.push(run);
                    said.into_iter().for_each(|note| add(&mut notes, note, run));
                }
                Err(Error::Refused(refusal)) => add(&mut refused, refusal.to_string(), run),
                Err(error) => return Err(error),
            }
        }
        let [notes, refused] = [notes, refused].map(|groups| {
            let most_first = groups.sorted_by(|_, these, _, those| those.len().cmp(&these.len()));
            most_first.map(|(text, runs)| RunGroup { text, runs }).collect()
        });
        Ok(UpgradeReport { definition, upgraded, notes, refused })
    }

    pub(super) fn served(&self, pipeline: &str) -> Result<Arc<Bundle>, Refusal> {
        let served = self.catalog()?.get(pipeline).cloned();
        served.ok_or_else(|| Refusal::no_such(&format!("pipeline `{}`", baton_text::shorten(pipeline, 128))))
    }
}
