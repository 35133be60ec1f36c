//! `baton.yaml`. Each section's type belongs to the part that uses it.

mod environment;

use std::fmt;
use std::path::{Path, PathBuf};

use baton_engine::calls::{CallSettings, McpServerSettings, ProviderSettings};
use baton_engine::yaml::{Diagnostic, Diagnostics, Document, child};
use baton_inbox_web::WebSettings;
use indexmap::IndexMap;
use serde::Deserialize;
use url::Url;

pub use self::environment::Environment;
use crate::chat::{DiscordSettings, TelegramSettings};

pub const FILE_NAME: &str = "baton.yaml";

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub pipelines: PathBuf,
    pub data_dir: PathBuf,
    pub database: DatabaseSettings,
    pub web: WebSettings,
    pub discord: Option<DiscordSettings>,
    pub telegram: Option<TelegramSettings>,
    pub providers: IndexMap<String, ProviderSettings>,
    pub mcp: IndexMap<String, McpServerSettings>,
    pub secrets: IndexMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseSettings {
    /// With none, Baton runs a Postgres of its own.
    pub url: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            pipelines: "pipelines".into(),
            data_dir: ".baton".into(),
            database: DatabaseSettings::default(),
            web: WebSettings::default(),
            discord: None,
            telegram: None,
            providers: IndexMap::new(),
            mcp: IndexMap::new(),
            secrets: IndexMap::new(),
        }
    }
}

/// Every fault of a configuration, a line each. It shows no snippets, because a line may hold a token.
#[derive(Debug)]
pub struct Faults(Diagnostics);

impl Config {
    pub fn read(path: &Path) -> Result<Self, Faults> {
        Self::from_document(Document::read(path).map_err(Faults)?, folder_of(path)).map_err(Faults)
    }

    fn from_document(mut document: Document, folder: &Path) -> Result<Self, Diagnostics> {
        expand(&mut document, &Environment::read(&folder.join(".env"))?)?;
        let mut config: Self = document.deserialize("")?;
        let faults = config.faults(&document);
        if !faults.is_empty() {
            return Err(Diagnostics(faults));
        }
        config.pipelines = folder.join(&config.pipelines);
        config.data_dir = folder.join(&config.data_dir);
        for server in config.mcp.values_mut() {
            server.cwd = Some(Path::new(".").join(folder).join(server.cwd.take().unwrap_or_default()));
        }
        Ok(config)
    }

    /// What the types alone let through.
    fn faults(&self, document: &Document) -> Vec<Diagnostic> {
        let providers = self.providers.iter().map(|(name, provider)| (child("/providers", name), provider.check()));
        let servers = self.mcp.iter().map(|(name, server)| (child("/mcp", name), server.check()));
        let database = self.database.url.iter().map(|url| ("/database/url".to_owned(), check_database_url(url)));
        let checks = providers.chain(servers).chain(database);
        checks.filter_map(|(pointer, check)| Some(document.error(&pointer, check.err()?))).collect()
    }

    pub fn calls(&self) -> CallSettings {
        CallSettings {
            providers: self.providers.clone(),
            mcp: self.mcp.clone(),
            secrets: self.secrets.clone(),
            daily_tokens: None,
        }
    }
}

pub fn folder_of(config_file: &Path) -> &Path {
    config_file.parent().unwrap_or(Path::new(""))
}

/// Fills in each `${NAME}`. A key whose whole value comes to nothing, as `${NAME:-}` can, counts as left out.
fn expand(document: &mut Document, environment: &Environment) -> Result<(), Diagnostics> {
    let mut left_out = Vec::new();
    let faults = document.map_strings(|pointer, text| {
        let expanded = environment.expand(text)?;
        if expanded.is_empty() && !text.is_empty() && !pointer.starts_with("/secrets/") {
            left_out.push(pointer.to_owned());
        }
        *text = expanded;
        Ok(())
    });
    for (parent, key) in left_out.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
        if let Some(serde_json::Value::Object(entries)) = document.value_mut().pointer_mut(parent) {
            entries.shift_remove(key);
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

fn check_database_url(url: &str) -> Result<(), String> {
    match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "postgres" | "postgresql") => Ok(()),
        _ => Err("this is not an address like postgres://USER:PASSWORD@HOST:5432/DATABASE; \
                  in a password, write `@`, `/`, `#` and `?` as %40, %2F, %23 and %3F"
            .into()),
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Faults {}
