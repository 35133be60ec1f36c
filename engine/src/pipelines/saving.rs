//! Saving a pipeline, which is for admins.

use baton_authoring::editing::{Folder, LineKind, version};
use baton_core::{
    audit::NewAuditEntry,
    people::{Principal, Surface},
};
use serde_json::json;

use crate::{
    audit,
    db::require_admin,
    error::{Error, Result},
    runtime::Engine,
};

impl Engine {
    /// `folder`, with the roles, secrets and served pipelines as they are now.
    /// Providers and tool servers change only at a restart.
    pub fn folder_now(&self, folder: &Folder) -> Folder {
        let mut folder = folder.clone();
        folder.surroundings.roles = self.directory().role_names().into_iter().map(str::to_owned).collect();
        folder.surroundings.secrets = self.settings().secrets.keys().cloned().collect();
        folder.serving = self.catalog();
        folder
    }

    /// Gives the file's new version. The server loads it as it does any file that has changed.
    pub async fn save_pipeline(
        &self,
        admin: &Principal,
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
            if version(&text) == folder.open(&file)?.version {
                return Ok(version(&text));
            }
            let (added, removed) = (difference.count(LineKind::Added), difference.count(LineKind::Removed));
            let detail =
                json!({ "file": file, "added": added, "removed": removed, "from": over, "to": version(&text) });
            let entry = NewAuditEntry { detail, ..NewAuditEntry::new(engine.clock().now(), "pipeline_saved", by) };
            tokio::runtime::Handle::current().block_on(async {
                // The entry goes first: with the database away, nothing is saved.
                let mut audit = engine.pool.begin().await?;
                audit::sql::append(&mut *audit, &entry).await?;
                folder.write(&file, &text, &over)?;
                audit.commit().await?;
                Ok(version(&text))
            })
        });
        save.await.map_err(|error| Error::Internal(error.to_string()))?
    }
}
