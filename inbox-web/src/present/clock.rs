//! Times as people say them, in the reader's zone.

use askama::filters::Safe;
use chrono::{DateTime, Datelike, Days, NaiveDate, SecondsFormat, TimeDelta, Utc};
use chrono_tz::Tz;

#[derive(Clone, Copy)]
pub struct Clock {
    pub now: DateTime<Utc>,
    /// Unknown until the browser's script has reported it; times are then marked as UTC.
    pub zone: Option<Tz>,
}

impl Clock {
    /// `13:02` today, else with as much of the date as it takes.
    pub fn time(&self, at: &DateTime<Utc>) -> Safe<String> {
        let zone = self.zone.unwrap_or(Tz::UTC);
        let (local, today) = (at.with_timezone(&zone), self.now.with_timezone(&zone).date_naive());
        let day = match (local.date_naive() - today).num_days() {
            0 => "",
            -1 => "yesterday ",
            1 => "tomorrow ",
            _ if local.year() == today.year() => "%-d %b ",
            _ => "%-d %b %Y ",
        };
        let suffix = if self.zone.is_none() { " UTC" } else { "" };
        Safe(format!(
            r#"<time datetime="{}" title="{}">{}{suffix}</time>"#,
            at.to_rfc3339_opts(SecondsFormat::Secs, true),
            local.format("%A %-d %B %Y, %H:%M:%S %Z"),
            local.format(&format!("{day}%H:%M")),
        ))
    }

    pub fn day(&self, at: &DateTime<Utc>) -> NaiveDate {
        at.with_timezone(&self.zone.unwrap_or(Tz::UTC)).date_naive()
    }

    /// When the day that is `days_later` than `day` begins. Where clocks go forward at midnight, that is at one.
    pub fn midnight(&self, day: NaiveDate, days_later: u64) -> Option<DateTime<Utc>> {
        let (day, zone) = (day.checked_add_days(Days::new(days_later))?, self.zone.unwrap_or(Tz::UTC));
        (0..=2).find_map(|hour| day.and_hms_opt(hour, 0, 0)?.and_local_timezone(zone).earliest()).map(|at| at.to_utc())
    }

    /// How long ago, in one unit.
    pub fn age(&self, at: &DateTime<Utc>) -> String {
        if self.now - *at < TimeDelta::minutes(1) { "now".into() } else { span(self.now - *at) }
    }
}

/// A length of time, in one unit.
pub fn span(length: TimeDelta) -> String {
    match length.num_seconds() {
        ..1 => format!("{} ms", length.num_milliseconds().max(0)),
        seconds @ 1..60 => format!("{seconds} s"),
        60..7200 => format!("{} min", length.num_minutes()),
        7200..172_800 => format!("{} h", length.num_hours()),
        _ => format!("{} d", length.num_days()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_the_readers_own() {
        let now = "2026-03-10T16:00:00Z".parse().unwrap();
        let earlier = now - TimeDelta::hours(2);
        assert!(Clock { now, zone: Some(Tz::Asia__Tokyo) }.time(&earlier).0.contains(">yesterday 23:00<"));
        assert!(Clock { now, zone: None }.time(&earlier).0.contains(">14:00 UTC<"));
    }
}
