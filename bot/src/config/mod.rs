//! `baton.yaml`. Each section's type belongs to the part that uses it.

mod dotenv;
mod environment;

use std::{
    fmt,
    ops::Deref,
    path::{Path, PathBuf},
};

use baton_calls::{CallSettings, LiveCaller, McpServerSettings, ProviderSettings, Workers};
use baton_core::{
    Phrasebook, Settings, UserLimits,
    check::{ConfiguredNames, check_sources},
    load::read_sources,
    people::{ADMINS, Member, RoleSettings, Roles},
    pipeline::{FixedDuration, Pipeline},
};
use baton_discord::DiscordSettings;
use baton_inbox_web::WebSettings;
use baton_knowledge::BaseSettings;
use baton_telegram::TelegramSettings;
use baton_text::yaml::{Diagnostic, Diagnostics, Document, child};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

pub(crate) use self::environment::Environment;

pub const FILE_NAME: &str = "baton.yaml";
/// Its database is kept from one start to the next. Its other files are written afresh.
pub const DEMO_FOLDER: &str = ".baton/demo";
pub const PIPELINES: &str = "pipelines";

/// The sections that `baton serve` follows while it runs.
const RELOADABLE: [&str; 5] = ["roles", "support_role", "limits", "phrases", "knowledge"];

/// The sections that the example project has commented out, and the variables that call for each.
pub const OPTIONAL_SECTIONS: [(&str, &[&str]); 3] = [
    ("discord", &["DISCORD_TOKEN"]),
    ("telegram", &["TELEGRAM_BOT_TOKEN"]),
    ("providers", &["OPENAI_API_KEY", "OPENAI_BASE_URL"]),
];

/// What a command uses. Other sections that hold secrets are not read, so their variables need not be set.
#[derive(Clone, Copy)]
pub enum Needs {
    Everything,
    Database,
    /// Models, tools and HTTP services.
    Calls,
    /// The database and the models.
    Knowledge,
    /// The database, and all that a model is offered.
    Replay,
    Files,
}

impl Needs {
    fn includes(self, section: &str) -> bool {
        match section {
            "discord" | "telegram" => matches!(self, Self::Everything),
            "providers" => matches!(self, Self::Everything | Self::Calls | Self::Knowledge | Self::Replay),
            "mcp" | "secrets" => matches!(self, Self::Everything | Self::Calls | Self::Replay),
            "database" => matches!(self, Self::Everything | Self::Database | Self::Knowledge | Self::Replay),
            _ => true,
        }
    }
}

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
    pub knowledge: IndexMap<String, BaseSettings>,
    pub roles: Roles,
    pub support_role: Option<String>,
    pub limits: UserLimits,
    pub phrases: Phrasebook,
    /// Model tokens a day, for all pipelines together.
    pub daily_tokens: Option<u64>,
    /// How long finished work is kept. With none, for ever.
    pub retention: Option<FixedDuration>,
    /// The sections as they were written, with variables filled in, to tell which have changed.
    #[serde(skip)]
    sections: Map<String, Value>,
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
            pipelines: PIPELINES.into(),
            data_dir: ".baton".into(),
            database: DatabaseSettings::default(),
            web: WebSettings::default(),
            discord: None,
            telegram: None,
            providers: IndexMap::new(),
            mcp: IndexMap::new(),
            secrets: IndexMap::new(),
            knowledge: IndexMap::new(),
            roles: Roles::new(),
            support_role: None,
            limits: UserLimits::default(),
            phrases: Phrasebook::default(),
            daily_tokens: None,
            retention: None,
            sections: Map::new(),
        }
    }
}

impl Config {
    pub fn read(file: &Path, needs: Needs) -> Result<Self, Faults> {
        let mut document = Document::read(file)?;
        if let Value::Object(sections) = document.value_mut() {
            sections.retain(|name, _| needs.includes(name));
        }
        Environment::read(&dotenv_beside(file))?.fill_in(&mut document)?;
        let mut config: Self = document.deserialize("")?;
        let faults = config.faults(&document);
        if !faults.is_empty() {
            return Err(Diagnostics(faults).into());
        }
        let folder = file.parent().unwrap_or(Path::new(""));
        config.pipelines = folder.join(&config.pipelines);
        config.data_dir = folder.join(&config.data_dir);
        config.knowledge.values_mut().for_each(|base| base.folder = folder.join(&base.folder));
        for server in config.mcp.values_mut() {
            server.cwd = Some(Path::new(".").join(folder).join(server.cwd.take().unwrap_or_default()));
        }
        config.sections = document.value().as_object().cloned().unwrap_or_default();
        Ok(config)
    }

    /// What the types alone let through.
    fn faults(&self, document: &Document) -> Vec<Diagnostic> {
        let providers = self.providers.iter().map(|(name, provider)| (child("/providers", name), provider.check()));
        let servers = self.mcp.iter().map(|(name, server)| (child("/mcp", name), server.check()));
        let roles = self.roles.iter().map(|(name, role)| (child("/roles", name), check_role(role)));
        let database = self.database.url.iter().map(|url| ("/database/url".to_owned(), check_database_url(url)));
        let bases = self.knowledge.iter().map(|(name, base)| (child("/knowledge", name), base.check()));
        let checks = providers.chain(servers).chain(bases).chain(roles).chain(database);
        let mut faults: Vec<_> = checks.filter_map(|(at, check)| Some(document.error(&at, check.err()?))).collect();

        if let Some(role) = self.support_role.as_ref().filter(|role| *role != ADMINS && !self.roles.contains_key(*role))
        {
            let fault = document.error("/support_role", format!("`{role}` is not among the `roles`"));
            let fault = fault.with_help("list it there, even if it has no members yet");
            faults.push(fault.suggesting(role, self.roles.keys().map(String::as_str)));
        }
        faults
    }

    /// Takes over what can change while serving. Gives the changed sections: those taken over, and the others.
    pub fn adopt(&mut self, changed: Self) -> (Vec<String>, Vec<String>) {
        let names: IndexSet<_> = self.sections.keys().chain(changed.sections.keys()).cloned().collect();
        let differing = names.into_iter().filter(|name| self.sections.get(name) != changed.sections.get(name));
        let (adopted, others): (Vec<_>, _) = differing.partition(|name| RELOADABLE.contains(&name.as_str()));
        self.sections.retain(|name, _| !adopted.contains(name));
        self.sections.extend(changed.sections.into_iter().filter(|(name, _)| adopted.contains(name)));
        (self.roles, self.support_role) = (changed.roles, changed.support_role);
        (self.limits, self.phrases, self.knowledge) = (changed.limits, changed.phrases, changed.knowledge);
        (adopted, others)
    }

    /// Each section that is off although the `.env` beside `file` has its variable, with what to do about it.
    pub fn forgotten_sections(&self, file: &Path) -> Vec<(&'static str, String)> {
        let environment = Environment::read(&dotenv_beside(file)).unwrap_or_default();
        let off = OPTIONAL_SECTIONS.into_iter().filter(|(section, _)| !self.sections.contains_key(*section));
        off.filter_map(|(section, variables)| {
            let variable = variables.iter().find(|name| environment.is_in_file(name))?;
            let file = file.display();
            Some((section, format!(".env has {variable}, but {file} has no `{section}:`; add it, or remove its `#`")))
        })
        .collect()
    }

    pub fn settings(&self) -> Settings {
        Settings {
            roles: self.roles.clone(),
            support_role: self.support_role.clone(),
            limits: self.limits,
            phrases: self.phrases.clone(),
            secrets: self.secrets.clone(),
        }
    }

    pub fn caller(&self) -> std::io::Result<std::sync::Arc<LiveCaller>> {
        Ok(LiveCaller::new(self.calls(), Workers::new(std::env::current_exe()?)).into())
    }

    fn calls(&self) -> CallSettings {
        CallSettings {
            providers: self.providers.clone(),
            mcp: self.mcp.clone(),
            secrets: self.secrets.clone(),
            daily_tokens: self.daily_tokens,
        }
    }

    /// What `baton serve` would serve, if it started now.
    pub fn read_pipelines(&self) -> anyhow::Result<Vec<std::sync::Arc<Pipeline>>> {
        let (sources, mut faults) = read_sources(&self.pipelines);
        let report = check_sources(sources, None);
        faults.extend(report.diagnostics);
        faults.0.retain(Diagnostic::is_error);
        anyhow::ensure!(faults.is_empty(), "the pipelines have errors\n\n{faults}");
        Ok(report.pipelines.into_iter().map(Into::into).collect())
    }

    pub fn configured_names(&self) -> ConfiguredNames {
        configured_names(&self.sections)
    }
}

/// What a configuration offers pipelines, going by its keys alone.
pub fn read_configured_names(file: &Path) -> Result<ConfiguredNames, Faults> {
    Ok(configured_names(&Document::read(file)?.deserialize("")?))
}

fn configured_names(sections: &Map<String, Value>) -> ConfiguredNames {
    let names = |section| {
        let entries = sections.get(section).and_then(Value::as_object);
        entries.into_iter().flat_map(Map::keys).cloned().collect()
    };
    ConfiguredNames {
        roles: names("roles"),
        providers: names("providers"),
        servers: names("mcp"),
        secrets: names("secrets"),
        bases: names("knowledge"),
    }
}

pub fn dotenv_beside(config_file: &Path) -> PathBuf {
    config_file.with_file_name(".env")
}

fn check_role(role: &RoleSettings) -> Result<(), String> {
    if role.channels.is_empty() && role.members.iter().any(|member| matches!(member, Member::PlatformRole(..))) {
        return Err(
            "a role with a `discord_role` member needs `channels`: its holders cannot be written to one by one".into(),
        );
    }
    Ok(())
}

fn check_database_url(url: &str) -> Result<(), String> {
    match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "postgres" | "postgresql") => Ok(()),
        _ => Err("this is not an address like postgres://USER:PASSWORD@HOST:5432/DATABASE; \
                  in a password, write `@`, `/`, `#` and `?` as %40, %2F, %23 and %3F"
            .into()),
    }
}

/// Every fault of a configuration, a line each. It shows no snippets, because a line may hold a token.
#[derive(Debug)]
pub struct Faults(Diagnostics);

impl From<Diagnostics> for Faults {
    fn from(faults: Diagnostics) -> Self {
        Self(faults)
    }
}

impl Deref for Faults {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Faults {}
