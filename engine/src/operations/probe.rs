//! Trying a database without changing it.

use crate::{db::connection, error::Result};

/// Gives the server's major version, if Baton could work with the database at `url`.
pub async fn probe_database(url: &str) -> Result<i32> {
    Ok(connection::connect_if_fit(&connection::options(url)?).await?.1)
}
