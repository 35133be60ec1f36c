//! When a role is at work.

use chrono::{DateTime, Datelike, Days, NaiveTime, TimeDelta, Utc, Weekday};
use chrono_tz::Tz;
use serde::Deserialize;

use super::{RoleSettings, Roles};

/// Such as `mon-fri 09:00-17:00`. One that ends before it begins runs past midnight.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Shift {
    days: (Weekday, Weekday),
    hours: (NaiveTime, NaiveTime),
}

impl TryFrom<String> for Shift {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = |time: &str| NaiveTime::parse_from_str(if time == "24:00" { "0:00" } else { time }, "%H:%M").ok();
        let read = |words: &[&str]| {
            let (days, [from, to]) = words.split_last_chunk().filter(|(days, _)| days.len() <= 2)?;
            let days = (days.first()?.parse().ok()?, days.last()?.parse().ok()?);
            Some(Self { days, hours: (time(from)?, time(to)?) })
        };
        let words = text.split(|next: char| next.is_whitespace() || "-–".contains(next)).filter(|it| !it.is_empty());
        read(&words.collect::<Vec<_>>()).ok_or_else(|| {
            format!("`{text}` is not a shift; write one like `mon-fri 09:00-17:00` or `sat 10:00-14:00`")
        })
    }
}

impl Shift {
    /// The beginning and end of each, from the one that began yesterday to a week ahead.
    fn around(&self, now: DateTime<Tz>) -> impl Iterator<Item = (DateTime<Tz>, DateTime<Tz>)> {
        let ((first, last), (from, to)) = (self.days, self.hours);
        // A time that the clocks skip counts as an hour later.
        let at = move |local: chrono::NaiveDateTime| {
            (0..2).find_map(|hours| (local + TimeDelta::hours(hours)).and_local_timezone(now.timezone()).earliest())
        };
        let days = (now.date_naive() - Days::new(1)).iter_days().take(9);
        days.filter(move |day| day.weekday().days_since(first) <= last.days_since(first))
            .filter_map(move |day| at(day.and_time(from)).zip(at((day + Days::new((to <= from).into())).and_time(to))))
    }
}

impl RoleSettings {
    /// `None` while it is at work, which a role with no `hours` always is.
    pub fn back_at(&self, now: DateTime<Utc>) -> Option<DateTime<Tz>> {
        let now = now.with_timezone(&self.timezone.0);
        let shifts = self.hours.iter().flat_map(|shift| shift.around(now)).filter(|(_, end)| *end > now);
        shifts.map(|(start, _)| start).min().filter(|start| *start > now)
    }
}

/// When the first of the roles `named` is back, if none of them is at work.
pub fn back_at(roles: &Roles, named: &[String], now: DateTime<Utc>) -> Option<DateTime<Tz>> {
    named.iter().map(|role| roles.get(role)?.back_at(now)).min()?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn back(hours: &[&str], now: &str) -> Option<String> {
        let role = serde_json::json!({ "hours": hours, "timezone": "Europe/Berlin" });
        let role: RoleSettings = serde_json::from_value(role).unwrap();
        role.back_at(now.parse().unwrap()).map(|at| at.format("%a %H:%M").to_string())
    }

    #[test]
    fn a_role_is_back_at_its_next_shift_in_its_own_zone() {
        let office = ["mon-fri 09:00-17:00", "Saturday 10:00 – 14:00"];
        assert_eq!(back(&office, "2027-01-04T07:59:00Z").unwrap(), "Mon 09:00");
        assert_eq!(back(&office, "2027-01-04T08:00:00Z"), None);
        assert_eq!(back(&office, "2027-01-08T16:00:00Z").unwrap(), "Sat 10:00");
        assert_eq!(back(&office, "2027-01-09T13:00:00Z").unwrap(), "Mon 09:00");
        assert_eq!(back(&["fri-mon 22:00-06:00"], "2027-01-05T04:00:00Z"), None);
        assert_eq!(back(&["fri-mon 22:00-06:00"], "2027-01-05T05:00:00Z").unwrap(), "Fri 22:00");
        assert_eq!(back(&["mon 00:00-24:00"], "2027-01-04T22:59:00Z"), None);
        assert_eq!(back(&["sun 02:30-08:00"], "2027-03-27T12:00:00Z").unwrap(), "Sun 03:30");
        assert_eq!(back(&[], "2027-01-04T03:00:00Z"), None);
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["09:00-17:00", "mon-fri 9-5", "mon-wed-fri 09:00-17:00", "weekdays 09:00-17:00", ""] {
            assert!(Shift::try_from(text.to_owned()).unwrap_err().contains("is not a shift"), "{text}");
        }
    }
}
