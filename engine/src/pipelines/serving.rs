//! Which pipelines start new runs.

use std::sync::Arc;

use baton_core::{
    Refusal,
    machine::takeover_bundle,
    pipeline::{Catalog, Pipeline},
};

use crate::{
    error::Result,
    runtime::{Changes, Client, Engine},
};

impl Client {
    pub fn catalog(&self) -> Result<Arc<Catalog>, Refusal> {
        self.admin().map(|_| self.engine.catalog())
    }

    /// All staff may narrow a list of tasks to one.
    pub fn pipeline_names(&self) -> Vec<String> {
        self.engine.catalog().bundles().map(|bundle| bundle.root().name.clone()).collect()
    }
}

impl Engine {
    /// Serves these from now on. Runs that have begun keep the definitions that they began with.
    pub async fn set_pipelines(&self, pipelines: impl IntoIterator<Item = impl Into<Arc<Pipeline>>>) -> Result<()> {
        let catalog = Catalog::new(&pipelines.into_iter().map(Into::into).collect::<Vec<_>>());
        // Those that it replaces were served until now.
        let bundles: Vec<_> = catalog.bundles().chain(self.catalog().bundles()).cloned().collect();
        self.definitions.store(&self.pool, &bundles).await?;
        *self.catalog.write() = Arc::new(catalog);
        self.schedules.set(self.clock.now());
        self.bus.tell_this_process(Changes { pipelines: true, ..Changes::default() });
        Ok(())
    }

    /// Keeps the definitions that this process serves from retention, and puts back any that has been removed.
    pub(crate) async fn renew_definitions(&self) -> Result<()> {
        let bundles: Vec<_> = self.catalog().bundles().chain([takeover_bundle()]).cloned().collect();
        Ok(self.definitions.store(&self.pool, &bundles).await?)
    }
}
