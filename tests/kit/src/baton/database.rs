//! An empty database for each test, on one server that ends with the test process.

use baton_engine::Engine;
use baton_postgres::Postgres;
use parking_lot::Mutex;
use sqlx::{Connection, PgConnection};
use tokio::sync::OnceCell;

static SERVER: OnceCell<Postgres> = OnceCell::const_new();

/// Databases whose tests are over. `Drop` cannot wait, so the next test to begin removes them.
static FINISHED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct TestDatabase {
    url: String,
}

impl TestDatabase {
    pub async fn new() -> Self {
        let start = async || Postgres::throwaway().await.unwrap_or_else(|error| panic!("{error}"));
        let server = SERVER.get_or_init(start).await;
        let finished = std::mem::take(&mut *FINISHED.lock());
        for url in finished {
            // Postgres gives up if a busy machine is slow to end the connections. One that stays goes with the server.
            let _ = Engine::drop_sibling_database(server.url(), &url).await;
        }
        Self { url: Engine::create_sibling_database(server.url()).await.expect("the test server obeys") }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// For looking behind the product's back.
    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(self.url()).await.expect("the test database takes connections")
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        FINISHED.lock().push(std::mem::take(&mut self.url));
    }
}
