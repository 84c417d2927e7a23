//! The sampler's settings, which do not change once it has started.

use std::sync::OnceLock;

use roctap_config::Value;
use roctap_config::measure::{self, Measurement, Source};
use roctap_config::schema::*;
use roctap_plugin_common::{Host, settings};
use roctap_recording::samples::{MAX_FRAMES, Sampling};
use roctap_support::clock;

const NS_PER_SECOND: f64 = 1e9;

pub struct Plan {
    /// Its `perf_error` is left at zero.
    pub sampling: Sampling,
    pub measurements: Vec<Measurement>,
    /// Zero if there is no series.
    pub series_period_ns: u64,
    pub may_use_perf: bool,
    /// When the delay is over. It does not begin again in the child of a `fork`.
    pub start_ns: u64,
}

static PLAN: OnceLock<Plan> = OnceLock::new();

pub fn get() -> Option<&'static Plan> {
    PLAN.get()
}

/// Under AMD's host, every key has its default.
pub fn prepare(host: &Host) -> Result<&'static Plan, String> {
    let value = |key: &Key| settings::value_or_default(host, key);
    let number = |key| match value(key) {
        Some(Value::Number(number)) => number,
        Some(Value::Integer(number)) => number as f64,
        _ => 0.0,
    };
    let is_on = |key| value(key) == Some(Value::Switch(true));
    let period_ns =
        |key| Some(number(key)).filter(|&hz| hz > 0.0).map_or(0.0, |hz| NS_PER_SECOND / hz);
    let is_given = |key| settings::given(host, key).is_some();
    let clock_is =
        |name| matches!(value(&CLOCK), Some(Value::Text(it)) if it.eq_ignore_ascii_case(name));

    let (cpu_period_ns, wall_period_ns) = if clock_is("wall") {
        let has_only_other = is_given(&FREQUENCY) && !is_given(&WALL_FREQUENCY);
        let period_ns = period_ns(if has_only_other { &FREQUENCY } else { &WALL_FREQUENCY });
        (period_ns, period_ns)
    } else {
        (period_ns(&FREQUENCY), if clock_is("both") { period_ns(&WALL_FREQUENCY) } else { 0.0 })
    };
    let sampling = Sampling {
        cpu_period_ns: (cpu_period_ns as u64).max(1),
        wall_period_ns: wall_period_ns as u64,
        max_depth: (number(&SAMPLER_DEPTH) as u32).clamp(1, MAX_FRAMES as u32),
        keeps_suffixes: is_on(&KEEP_SUFFIXES),
        perf_error: 0,
        delay_ns: (number(&DELAY) * NS_PER_SECOND) as u64,
    };
    let names = value(&SAMPLER_MEASURE).map(|list| list.texts()).unwrap_or_default();
    let mut measurements = measure::parse_all(&names)?;
    measurements.retain(|it| !matches!(it.source(), Source::WallClock | Source::ThreadClock));
    Ok(PLAN.get_or_init(|| Plan {
        sampling,
        measurements,
        series_period_ns: (period_ns(&SERIES_FREQUENCY) as u64).min(u64::MAX / 4),
        may_use_perf: is_on(&PERF_EVENTS),
        start_ns: clock::now_ns().saturating_add(sampling.delay_ns),
    }))
}
