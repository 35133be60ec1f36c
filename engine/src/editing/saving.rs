//! Saving a pipeline, and trying the version that was saved. Both are for admins.

use std::{path::Path, time::Duration};

use serde_json::json;

use super::{
    Difference, Folder, LineKind, as_written,
    folder::{changed_meanwhile, version},
};
use crate::{
    Engine, RunView, StartRun,
    activity::Activity,
    error::{Error, Refusal, Result},
    inbox::{require_admin, test_customer},
    people::{Standing, Surface},
    pipeline::Source,
    store,
};

/// Many times what the server takes to notice that a file has changed.
const RELOAD_PATIENCE: Duration = Duration::from_secs(10);
const RELOAD_POLL: Duration = Duration::from_millis(100);

impl Folder {
    /// The bytes that saving `text` over `version` of `file` would write, and how they differ; or why it cannot be.
    pub fn review(&self, file: &str, text: &str, version: &str) -> Result<(String, Difference), Refusal> {
        let opened = self.open(file)?;
        if opened.version != version {
            return Err(changed_meanwhile(file));
        }
        let saved = opened.text.unwrap_or_default();
        let text = as_written(text, &saved);
        if let Some(error) = self.findings(file, &text).iter().find(|finding| finding.is_error()) {
            return Err(Refusal::Invalid(format!("A pipeline with errors cannot be saved. {error}")));
        }
        let difference = Difference::between(&saved, &text);
        Ok((text, difference))
    }
}

impl Engine {
    /// `folder`, with the roles and secrets as they are now.
    pub fn folder_now(&self, folder: &Folder) -> Folder {
        let mut folder = folder.clone();
        folder.surroundings.roles = self.directory().role_names().into_iter().map(str::to_owned).collect();
        folder.surroundings.secrets = self.settings().secrets.keys().cloned().collect();
        folder
    }

    /// Gives the file's new version. The server loads it as it does any file that has changed.
    pub async fn save_pipeline(
        &self,
        admin: &Standing,
        folder: Folder,
        file: String,
        text: String,
        over: String,
    ) -> Result<String> {
        require_admin(admin)?;
        let (engine, by) = (self.clone(), Some((admin.who.clone(), Surface::Web)));
        // A task of its own, so that a visitor who leaves cannot part the write from its audit entry.
        let save = tokio::task::spawn_blocking(move || {
            let (text, difference) = folder.review(&file, &text, &over)?;
            if version(&text) == over {
                return Ok(over);
            }
            let (added, removed) = (difference.count(LineKind::Added), difference.count(LineKind::Removed));
            let detail =
                json!({ "file": file, "added": added, "removed": removed, "from": over, "to": version(&text) });
            let entry = Activity { detail, ..Activity::new(engine.clock().now(), "pipeline_saved", by) };
            tokio::runtime::Handle::current().block_on(async {
                // The entry goes first: with the database away, nothing is saved.
                let mut audit = engine.pool.begin().await?;
                store::activity::append(&mut *audit, &entry).await?;
                folder.write(&file, &text, &over)?;
                audit.commit().await?;
                Ok(version(&text))
            })
        });
        save.await.map_err(|error| Error::Internal(error.to_string()))?
    }

    /// Starts the pipeline that is being served from `saved`, whatever its triggers, in the admin's test chat.
    pub async fn try_pipeline(&self, admin: &Standing, saved: &Source, input: String) -> Result<RunView> {
        let speaker = test_customer(admin)?;
        let is_saved = |source: &Source| source.text == saved.text && Path::new(&source.file).ends_with(&saved.file);
        let served = async {
            loop {
                let catalog = self.catalog();
                match catalog.bundles().find(|bundle| is_saved(&bundle.root().source)) {
                    Some(bundle) => break bundle.root().name.clone(),
                    None => tokio::time::sleep(RELOAD_POLL).await,
                }
            }
        };
        let pipeline = tokio::time::timeout(RELOAD_PATIENCE, served).await.map_err(|_| {
            Refusal::Conflict("The saved file is not being served: it has errors, or there is a higher version.".into())
        })?;
        self.start_run(StartRun { pipeline, input: Some(input), speaker: Some(speaker), ..StartRun::default() }).await
    }
}
