//! The project's database, whether it is the configured one or Baton's own.

use baton_engine::{Engine, replay::Records};
use baton_postgres::{Postgres, Purpose};

use crate::config::Config;

pub enum Database {
    Configured(String),
    Private(Postgres),
}

impl Database {
    pub async fn open(config: &Config, purpose: Purpose) -> anyhow::Result<Self> {
        Ok(match &config.database.url {
            Some(url) => Self::Configured(url.clone()),
            None => Self::Private(Postgres::private(&config.data_dir, purpose).await?),
        })
    }

    pub fn url(&self) -> &str {
        match self {
            Self::Configured(url) => url,
            Self::Private(postgres) => postgres.url(),
        }
    }

    pub async fn close(self) {
        if let Self::Private(postgres) = self {
            postgres.stop().await;
        }
    }
}

/// Lends `work` an engine that does nothing by itself. It is safe while `baton serve` runs.
pub async fn with_engine<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Engine) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let database = Database::open(config, Purpose::Command).await?;
    let engine = Engine::open(database.url(), config.settings()).await?;
    let result = work(&engine).await;
    engine.stop().await;
    database.close().await;
    result
}

/// Lends `work` the database to read.
pub async fn with_records<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Records) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let database = Database::open(config, Purpose::Command).await?;
    let records = Records::open(database.url()).await?;
    let result = work(&records).await;
    records.close().await;
    database.close().await;
    result
}
