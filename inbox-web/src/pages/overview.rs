//! The overview.

use askama::Template;
use axum::{Router, routing::get};
use baton_engine::operations::{Day, Overview};
use chrono::TimeDelta;

use super::{frame::Frame, render, visitor::Visitor};
use crate::{
    App,
    present::{self, clock::span},
    problem::Answer,
};

pub fn routes() -> Router<App> {
    Router::new().route("/overview", get(show))
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    overview: Overview,
    time_to_decide: Option<String>,
    first_response: Option<String>,
    settled_by_bot: Option<String>,
    rated_good: Option<String>,
    charts: [Chart; 3],
}

struct Chart {
    title: &'static str,
    total: i64,
    bars: Vec<Bar>,
}

struct Bar {
    day: String,
    value: i64,
    /// Out of 100, and never so low that it cannot be seen.
    height: i64,
}

fn chart(title: &'static str, days: &[Day], value: fn(&Day) -> i64) -> Chart {
    let tallest = days.iter().map(value).fold(1, i64::max);
    let bar = |day| Bar {
        value: value(day),
        height: (value(day) * 100 / tallest).max(2),
        day: day.day.format("%-d %b").to_string(),
    };
    Chart { title, total: days.iter().map(value).sum(), bars: days.iter().map(bar).collect() }
}

async fn show(visitor: Visitor) -> Answer {
    let overview = visitor.client.overview().await?;
    let (days, support) = (&overview.days, &overview.support);
    let ratings = support.good_ratings + support.bad_ratings;
    let time = |seconds: f64| span(TimeDelta::milliseconds((seconds * 1e3) as i64));
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    render(&OverviewPage {
        frame: Frame::new(&visitor, "overview").await?,
        time_to_decide: overview.median_seconds_to_decide.map(time),
        first_response: support.median_seconds_to_first_reply.map(time),
        settled_by_bot: support.share_settled_by_bot.map(percent),
        rated_good: (ratings > 0).then(|| percent(support.good_ratings as f64 / ratings as f64)),
        charts: [
            chart("Runs", days, |it| it.runs),
            chart("Tasks", days, |it| it.tasks),
            chart("Tokens", days, |it| it.tokens),
        ],
        overview,
    })
}
