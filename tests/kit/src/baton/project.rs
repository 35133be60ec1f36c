//! A project folder, as a user would lay it out.

use std::{
    fs,
    path::{Path, PathBuf},
};

use baton_text::yaml::Document;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Invocation, Output, Server, TestDatabase};

pub struct Project {
    binary: PathBuf,
    folder: TempDir,
    config: Mutex<Value>,
    database: Option<TestDatabase>,
}

impl Project {
    /// An empty folder. Until [`Self::with_database`], commands that need a database start the private Postgres.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let folder = tempfile::Builder::new().prefix("baton-test-").tempdir().expect("a temporary folder");
        Self { binary: binary.into(), folder, config: Mutex::new(json!({})), database: None }
    }

    /// Points `database.url` at a fresh [`TestDatabase`].
    pub async fn with_database(mut self) -> Self {
        let database = TestDatabase::new().await;
        self.configure(json!({"database": {"url": database.url()}}));
        self.database = Some(database);
        self
    }

    pub fn database(&self) -> &TestDatabase {
        self.database.as_ref().expect("the project was made `with_database`")
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Sets these top-level sections of `baton.yaml`, and keeps the others.
    pub fn configure(&self, sections: Value) -> &Self {
        let mut config = self.config.lock();
        for (name, section) in sections.as_object().expect("sections by name") {
            config[name] = section.clone();
        }
        self.write("baton.yaml", format!("{config:#}"))
    }

    /// [`Self::configure`], with the sections in YAML, as the fakes' `config()` gives them.
    pub fn configure_yaml(&self, sections: &str) -> &Self {
        self.configure(
            Document::parse("sections", sections).unwrap_or_else(|faults| panic!("{faults}")).value().clone(),
        )
    }

    /// Writes `pipelines/NAME.yaml`.
    pub fn pipeline(&self, name: &str, yaml: &str) -> &Self {
        self.write(&format!("pipelines/{name}.yaml"), yaml)
    }

    /// Writes a file in one step, so that a server never reloads half of it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let (path, draft) = (self.path().join(name), self.path().join(".draft"));
        fs::create_dir_all(path.parent().expect("a file in the project")).expect("the folder is writable");
        fs::write(&draft, contents).and_then(|()| fs::rename(&draft, &path)).expect("the file is writable");
        self
    }

    /// `baton ARGS...` in the project's folder, to be adjusted before it runs.
    pub fn command(&self, args: &[&str]) -> Invocation {
        Invocation::new(&self.binary, self.path(), args)
    }

    /// Runs `baton ARGS...` to its end.
    pub async fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().await
    }

    /// Starts `baton serve` on a free port, and waits until it is ready.
    pub async fn serve(&self) -> Server {
        self.command(&["serve"]).serve().await
    }

    /// `baton user add NAME OPTIONS...`, then an API token that acts as that person.
    pub async fn user_token(&self, name: &str, options: &[&str]) -> String {
        self.run(&[&["user", "add", name], options].concat()).await.success();
        self.token(name).await
    }

    /// Adds the admin `admin`, and gives their API token.
    pub async fn admin_token(&self) -> String {
        self.user_token("admin", &["--admin"]).await
    }

    /// `baton user add NAME --password-stdin OPTIONS...`
    pub async fn add_user(&self, name: &str, password: &str, options: &[&str]) {
        let args = [&["user", "add", name, "--password-stdin"], options].concat();
        self.command(&args).stdin(password).output().await.success();
    }

    pub async fn token(&self, name: &str) -> String {
        self.run(&["token", "create", name]).await.success().trim().to_owned()
    }
}
