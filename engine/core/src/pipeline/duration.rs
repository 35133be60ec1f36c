//! Durations such as `90s`, `2h30m` and `3d`.

use std::time::Duration;

use baton_expr::{Scope, Template, parse_duration};
use schemars::JsonSchema;
use serde::Deserialize;

/// Far enough for any process, and near enough that date arithmetic cannot overflow.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

fn parse(text: &str) -> Result<Duration, String> {
    match parse_duration(text) {
        Some(duration) if duration <= LONGEST => Ok(duration),
        Some(_) => Err(format!("`{text}` is longer than 100 years")),
        None => Err(format!("`{text}` is not a duration; write one like `90s`, `2h30m` or `3d`")),
    }
}

/// A duration such as `90s`, `2h30m` or `3d`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Template")]
#[schemars(with = "String")]
pub struct FixedDuration(pub Duration);

impl TryFrom<Template> for FixedDuration {
    type Error = String;

    fn try_from(template: Template) -> Result<Self, String> {
        parse(template.source()).map(Self)
    }
}

/// A duration such as `90s`, `2h30m` or `3d`, or a template that gives one.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Template")]
#[schemars(with = "String")]
pub struct DurationTemplate(pub Template);

impl TryFrom<Template> for DurationTemplate {
    type Error = String;

    fn try_from(template: Template) -> Result<Self, String> {
        template.as_literal().map(parse).transpose()?;
        Ok(Self(template))
    }
}

impl DurationTemplate {
    pub fn resolve(&self, scope: &dyn Scope) -> Result<Duration, String> {
        parse(&self.0.render(scope).map_err(|error| error.to_string())?)
    }
}
