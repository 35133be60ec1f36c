//! An empty database for each test, on one server that ends with the test process.

use baton_engine::postgres::Postgres;
use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::OnceCell;
use url::Url;
use uuid::Uuid;

static SERVER: OnceCell<Postgres> = OnceCell::const_new();

/// Databases whose tests are over. `Drop` cannot wait, so the next test to begin removes them.
static FINISHED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct TestDatabase {
    name: String,
    url: Url,
}

impl TestDatabase {
    pub async fn new() -> Self {
        let start = async || Postgres::throwaway().await.unwrap_or_else(|error| panic!("{error}"));
        let server = SERVER.get_or_init(start).await;
        let name = format!("test_{}", Uuid::new_v4().simple());
        let finished = std::mem::take(&mut *FINISHED.lock());
        let removals = finished.iter().map(|name| format!("DROP DATABASE {name} WITH (FORCE)"));
        let statements: Vec<_> = removals.chain([format!("CREATE DATABASE {name}")]).collect();

        let mut connection = PgConnection::connect(server.url()).await.expect("the test server takes connections");
        for statement in statements {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.expect("the test server obeys");
        }
        let mut url = Url::parse(server.url()).expect("the server's URL is valid");
        url.set_path(&name);
        Self { name, url }
    }

    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// For looking behind the product's back.
    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(self.url()).await.expect("the test database takes connections")
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        FINISHED.lock().push(std::mem::take(&mut self.name));
    }
}
