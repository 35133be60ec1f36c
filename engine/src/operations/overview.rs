//! A few figures on how the team and the pipelines are doing.

use chrono::{DateTime, Days, NaiveDate, NaiveTime, Utc};
use serde::Serialize;

use super::overview_sql as rows;
use crate::{error::Result, runtime::Client};

const DAYS: u64 = 14;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Overview {
    pub open_tasks: i64,
    /// Open tasks that have been escalated.
    pub overdue_tasks: i64,
    /// Of the tasks opened in these days.
    pub median_seconds_to_decide: Option<f64>,
    #[serde(flatten)]
    pub support: SupportFigures,
    pub roles: Vec<RoleLoad>,
    /// The last fourteen days in UTC, oldest first.
    pub days: Vec<Day>,
}

/// Of the same fourteen days.
#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct SupportFigures {
    /// From the opening of a live chat to staff's first reply.
    pub median_seconds_to_first_reply: Option<f64>,
    /// Of the latest conversations in which a user has written, from 0 to 1: those with no task and no 👎.
    pub share_settled_by_bot: Option<f64>,
    pub good_ratings: i64,
    pub bad_ratings: i64,
}

#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct RoleLoad {
    /// The roles that share these tasks.
    pub roles: Vec<String>,
    pub open: i64,
    pub overdue: i64,
    pub oldest_opened_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Day {
    pub day: NaiveDate,
    pub runs: i64,
    pub tasks: i64,
    pub tokens: i64,
}

impl Client {
    pub async fn overview(&self) -> Result<Overview> {
        self.admin()?;
        let first = self.engine.clock().now().date_naive() - Days::new(DAYS - 1);
        let midnights: Vec<_> =
            (0..=DAYS).map(|day| (first + Days::new(day)).and_time(NaiveTime::MIN).and_utc()).collect();
        let roles = rows::roles(&self.engine.pool).await?;
        Ok(Overview {
            open_tasks: roles.iter().map(|load| load.open).sum(),
            overdue_tasks: roles.iter().map(|load| load.overdue).sum(),
            median_seconds_to_decide: rows::median_seconds_to_decide(&self.engine.pool, midnights[0]).await?,
            support: rows::support(&self.engine.pool, midnights[0]).await?,
            days: rows::days(&self.engine.pool, &midnights).await?,
            roles,
        })
    }
}
