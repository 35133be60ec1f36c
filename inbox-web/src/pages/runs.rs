//! Runs: the list, one run's steps, and starting one.

use askama::{Template, filters::Safe};
use axum::{
    Router,
    routing::{get, post},
};
use baton_authoring::editing::{Difference, LineKind};
use baton_core::{RunStatus, call::RecordedRequest, ids::RunId, machine::RunView, pipeline::Step, task::Task};
use baton_engine::{
    db::Page,
    runs::{RunQuery, RunRow, StartRun, TracedStep, VisibleRun},
};
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;

use super::{
    flash::{done, warn},
    frame::Frame,
    paging::ListQuery,
    problems::seen_end,
    render, render_refused,
    visitor::Visitor,
};
use crate::{
    App,
    extract::{Form, Path, Query},
    present::{
        self, Mark,
        clock::{Clock, span},
        form::{Control, Posted, Widget, controls, input_fields},
        mark, task as words,
    },
    problem::{Answer, Problem},
};

/// A loop can take thousands of steps. The API has them all.
const STEPS_SHOWN: usize = 200;
const TASKS_SHOWN: i64 = 20;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/runs", get(list))
        .route("/runs/new", get(show_form).post(start))
        .route("/runs/{id}", get(show))
        .route("/runs/{id}/cancel", post(cancel))
        .route("/runs/{id}/retry", post(retry))
}

fn duration(started: &DateTime<Utc>, ended: &Option<DateTime<Utc>>, clock: &Clock) -> String {
    span(ended.unwrap_or(clock.now) - *started)
}

#[derive(Template)]
#[template(path = "runs/list.html")]
struct ListPage {
    frame: Frame,
    query: RunQuery,
    page: Page<RunRow>,
    pipelines: Vec<String>,
}

async fn list(visitor: Visitor, ListQuery(query): ListQuery<RunQuery>) -> Answer {
    let page = visitor.client.run_rows(&query).await?;
    render(&ListPage {
        frame: Frame::new(&visitor, "runs").await?,
        query,
        page,
        pipelines: visitor.client.pipeline_names(),
    })
}

#[derive(Template)]
#[template(path = "runs/run.html")]
struct RunPage {
    frame: Frame,
    run: RunView,
    withheld: bool,
    outdated: bool,
    differences: Vec<(String, Difference)>,
    steps: Vec<TracedStep>,
    steps_left_out: usize,
    tokens: i64,
    drawing: Option<Safe<String>>,
    tasks: Vec<Task>,
    children: Page<RunRow>,
}

/// The link to a step's own page, if that has more to show.
fn calls_in(step: &Step) -> Option<&'static str> {
    let requests = || step.calls.iter().map(|call| &call.request);
    match requests().any(|it| matches!(it, RecordedRequest::Model(_))) {
        true => Some("What the model saw"),
        false => requests().any(|it| !matches!(it, RecordedRequest::Code(_))).then_some("Request and reply"),
    }
}

impl RunPage {
    fn can_go_on(&self) -> bool {
        self.run.status.is_active() || self.run.status.is_retryable(self.run.error.as_deref())
    }

    fn step_mark(&self, step: &TracedStep) -> Mark {
        let is_last = self.steps.last().is_some_and(|last| last.step.visit == step.step.visit);
        match self.run.status {
            _ if step.step.error.is_some() => mark("problem", "bad"),
            status if is_last && status != RunStatus::Completed => present::run_mark(&status),
            _ => mark("done", "good"),
        }
    }

    /// "took 1 s · 120 tokens in, 30 out"
    fn cost(&self, step: &TracedStep) -> String {
        let in_calls = step.step.call_ms.map(|time| TimeDelta::milliseconds(time.cast_signed()));
        let time = in_calls.or(Some(step.updated_at - step.entered_at)).filter(|time| !time.is_zero());
        let tokens =
            step.step.usage.as_ref().map(|it| format!("{} tokens in, {} out", it.input_tokens, it.output_tokens));
        time.map(span).into_iter().chain(tokens).collect::<Vec<_>>().join(" · ")
    }
}

async fn show(visitor: Visitor, Path(id): Path<RunId>) -> Answer {
    let client = &visitor.client;
    let run = client.run(id).await?;
    let differences = client.run_succession(&run).await?.iter().flat_map(present::upgrade::differences).collect();
    let VisibleRun { run, withheld, outdated } = run;
    let mut steps = if withheld { Vec::new() } else { client.steps(id).await? };
    let tokens =
        steps.iter().filter_map(|it| it.step.usage.as_ref()).map(|it| it.input_tokens + it.output_tokens).sum::<u64>();
    let steps_left_out = steps.drain(..steps.len().saturating_sub(STEPS_SHOWN)).count();
    render(&RunPage {
        frame: Frame::new(&visitor, "runs").await?,
        drawing: present::drawing(client.run_graph(id).await).await,
        tasks: client.conversation_tasks(run.conversation_id, Some(id), TASKS_SHOWN).await?,
        children: client.run_rows(&RunQuery { parent: Some(id), ..RunQuery::default() }).await?,
        tokens: tokens.cast_signed(),
        run,
        withheld,
        outdated,
        differences,
        steps,
        steps_left_out,
    })
}

async fn cancel(visitor: Visitor, Path(id): Path<RunId>) -> Answer {
    Ok(match visitor.client.cancel_run(id).await?.run.error {
        Some(_) => warn(&format!("/runs/{id}"), "Cancelled, but its call may have taken effect"),
        None => done(&format!("/runs/{id}"), "Cancelled"),
    })
}

async fn retry(visitor: Visitor, Path(id): Path<RunId>, Form(posted): Form<Posted>) -> Answer {
    visitor.client.retry_run(id, seen_end(&posted)).await?;
    Ok(done(&format!("/runs/{id}"), "Trying again"))
}

#[derive(Deserialize)]
struct Chosen {
    pipeline: Option<String>,
}

#[derive(Template)]
#[template(path = "runs/new.html")]
struct NewPage<'a> {
    frame: Frame,
    /// Names and descriptions.
    pipelines: Vec<(String, String)>,
    chosen: Option<(String, String, Vec<Control>)>,
    input: &'a str,
    problem: Option<&'a Problem>,
}

async fn form_page(visitor: &Visitor, chosen: Option<&str>, posted: &Posted, problem: Option<&Problem>) -> Answer {
    let catalog = visitor.client.catalog()?;
    let pipelines = catalog.bundles().map(|bundle| bundle.root());
    let about = |pipeline: &baton_core::pipeline::Pipeline| pipeline.header.description.clone().unwrap_or_default();
    let faults = problem.map_or(&[][..], |problem| &problem.errors);
    let page = NewPage {
        frame: Frame::new(visitor, "runs").await?,
        pipelines: pipelines.map(|pipeline| (pipeline.name.clone(), about(pipeline))).collect(),
        chosen: chosen.and_then(|name| catalog.get(name)).map(|bundle| bundle.root()).map(|pipeline| {
            (pipeline.name.clone(), about(pipeline), controls(&input_fields(pipeline), posted, faults))
        }),
        input: posted.get("input").unwrap_or_default(),
        problem,
    };
    render_refused(&page, problem)
}

async fn show_form(visitor: Visitor, Query(chosen): Query<Chosen>) -> Answer {
    form_page(&visitor, chosen.pipeline.as_deref(), &Posted::default(), None).await
}

async fn start(visitor: Visitor, Query(chosen): Query<Chosen>, Form(posted): Form<Posted>) -> Answer {
    let pipeline = chosen.pipeline.unwrap_or_default();
    let fields = visitor.client.catalog()?.get(&pipeline).map(|bundle| input_fields(bundle.root())).unwrap_or_default();
    let request = StartRun {
        pipeline: pipeline.clone(),
        input: posted.get("input").filter(|input| !input.is_empty()).map(|input| input.replace("\r\n", "\n")),
        state: posted.entries(&fields),
        speaker: None,
        idempotency_key: posted.get("once").map(str::to_owned),
    };
    match visitor.client.start_run(request).await {
        Ok(VisibleRun { run, .. }) => Ok(done(&format!("/runs/{}", run.id), "Started")),
        Err(error) => form_page(&visitor, Some(&pipeline), &posted, Some(&error.into())).await,
    }
}
