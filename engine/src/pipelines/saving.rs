//! Saving a pipeline, which is for admins.

use baton_authoring::editing::{Folder, LineKind, tests_of, version};
use baton_core::{Refusal, audit::NewAuditEntry, chat::Surface, people::Who};
use serde_json::{Value, json};

use crate::{
    audit,
    error::{Error, Result},
    runtime::{Client, Engine},
};

/// The pipelines' folder, which only an admin's [`Client`] opens.
pub struct PipelineFolder(Folder);

impl From<Folder> for PipelineFolder {
    fn from(folder: Folder) -> Self {
        Self(folder)
    }
}

impl Client {
    /// `folder`, with the roles, secrets and served pipelines as they are now.
    /// Providers and tool servers change only at a restart.
    pub fn open_folder(&self, folder: &PipelineFolder) -> Result<Folder, Refusal> {
        self.admin()?;
        let mut folder = folder.0.clone();
        folder.configured_names.roles = self.engine.directory().role_names().into_iter().map(str::to_owned).collect();
        folder.configured_names.secrets = self.engine.settings().secrets.keys().cloned().collect();
        folder.serving = self.engine.catalog();
        Ok(folder)
    }

    /// Adds the tests in `text` to those of the pipeline in `file`.
    pub async fn save_tests(&self, folder: Folder, file: String, text: String) -> Result<()> {
        self.admin()?;
        let detail = json!({ "file": tests_of(&file), "added": text.lines().count(), "removed": 0 });
        let (engine, by) = (self.engine.clone(), self.by());
        let save = move || engine.write_audited(by, detail, || folder.add_tests(&file, &text));
        tokio::task::spawn_blocking(save).await.map_err(|error| Error::Internal(error.to_string()))?
    }

    /// Gives the file's new version. The server loads it as it does any file that has changed.
    pub async fn save_pipeline(&self, folder: Folder, file: String, text: String, over: String) -> Result<String> {
        self.admin()?;
        let (engine, by) = (self.engine.clone(), self.by());
        // A task of its own, so that a visitor who leaves cannot part the write from its audit entry.
        let save = tokio::task::spawn_blocking(move || {
            let (text, difference) = folder.review(&file, &text, &over)?;
            if version(&text) == folder.open(&file)?.version {
                return Ok(version(&text));
            }
            let (added, removed) = (difference.count(LineKind::Added), difference.count(LineKind::Removed));
            let detail =
                json!({ "file": file, "added": added, "removed": removed, "from": over, "to": version(&text) });
            engine.write_audited(by, detail, || folder.write(&file, &text, &over)).map(|()| version(&text))
        });
        save.await.map_err(|error| Error::Internal(error.to_string()))?
    }
}

impl Engine {
    /// It blocks. The entry goes first: with the database away, nothing is saved.
    fn write_audited(
        &self,
        by: Option<(Who, Surface)>,
        detail: Value,
        write: impl FnOnce() -> Result<(), Refusal>,
    ) -> Result<()> {
        let entry = NewAuditEntry { detail, ..NewAuditEntry::new(self.clock().now(), "pipeline_saved", by) };
        tokio::runtime::Handle::current().block_on(async {
            let mut audit = self.pool.begin().await?;
            audit::sql::append(&mut *audit, &entry).await?;
            write()?;
            Ok(audit.commit().await?)
        })
    }
}
