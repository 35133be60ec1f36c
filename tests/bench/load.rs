//! Closed loops of load, each bounded in count and time, and what they measured.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};

pub const SECONDS: Duration = Duration::from_secs(4);
pub const WARM_UP: Duration = Duration::from_secs(1);
/// How many callers a throughput is measured with.
pub const CALLERS: usize = 128;

pub struct Measured<T> {
    pub results: Vec<T>,
    /// In the order in which they ended.
    pub latencies: Vec<Duration>,
    pub took: Duration,
}

impl<T> Measured<T> {
    pub fn per_second(&self) -> f64 {
        self.results.len() as f64 / self.took.as_secs_f64()
    }

    pub fn ms(&self, percent: usize) -> f64 {
        percentile_ms(&self.latencies, percent)
    }
}

pub fn percentile_ms(latencies: &[Duration], percent: usize) -> f64 {
    percentile(latencies.iter().map(|latency| latency.as_secs_f64() * 1000.0).collect(), percent)
}

/// By nearest rank.
pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100).max(1) - 1]
}

/// Each of `callers` does one operation after another, until `count` are begun or `time` is up.
pub async fn drive<T>(
    callers: usize,
    count: usize,
    time: Duration,
    operation: impl AsyncFn(usize) -> T,
) -> Measured<T> {
    let (began, next, done) = (Instant::now(), Cell::new(0), RefCell::new((Vec::new(), Vec::new())));
    let caller = async || {
        while next.get() < count && began.elapsed() < time {
            let started = Instant::now();
            let result = operation(next.replace(next.get() + 1)).await;
            let (results, latencies) = &mut *done.borrow_mut();
            results.push(result);
            latencies.push(started.elapsed());
        }
    };
    (0..callers).map(|_| caller()).collect::<FuturesUnordered<_>>().count().await;
    let (results, latencies) = done.into_inner();
    Measured { results, latencies, took: began.elapsed() }
}

pub async fn for_time<T>(callers: usize, time: Duration, operation: impl AsyncFn(usize) -> T) -> Measured<T> {
    drive(callers, 10_000_000, time, operation).await
}

pub async fn times<T>(callers: usize, count: usize, operation: impl AsyncFn(usize) -> T) -> Measured<T> {
    let measured = drive(callers, count, Duration::from_secs(900), operation).await;
    assert_eq!(measured.results.len(), count, "the work did not finish in time");
    measured
}

/// One line of the report, to three significant digits.
pub fn report(what: impl Display, value: f64, unit: &str) {
    let decimals = (2 - value.abs().max(0.01).log10().floor() as i32).clamp(0, 3) as usize;
    println!("  {:<62} {value:>10.decimals$} {unit}", what.to_string());
}

/// Reports an operation's throughput with many callers, and its latency with one.
pub async fn report_speed<T>(what: &str, operation: impl AsyncFn(usize) -> T) {
    for_time(CALLERS, WARM_UP, &operation).await;
    report(what, for_time(CALLERS, SECONDS, &operation).await.per_second(), "a second");
    report_latency(&format!("{what}, one at a time"), &for_time(1, SECONDS / 2, &operation).await.latencies);
}

pub fn report_latency(what: &str, latencies: &[Duration]) {
    for percent in [50, 99] {
        report(format_args!("{what}, p{percent}"), percentile_ms(latencies, percent), "ms");
    }
}
