//! Estimates what recording cost a process, from how many events it has.
//!
//! The prices are those of `docs/reference/performance.md`, in reads of the clock, which is the
//! unit that carries best from one machine to another.

use roctap_analysis::summary::ProcessSummary;
use roctap_support::clock_ns;

const START_UP: f64 = 170_000.0;
/// More for each of the other three plugins.
const PLUGIN_START_UP: f64 = 80_000.0;
const API_CALL: f64 = 1.15;
const KERNEL_OR_COPY: f64 = 12.0;
/// More for each of those under the critical trace.
const LINKS: f64 = 29.0;
const TIMED_FUNCTION: f64 = 0.75;
const THROTTLED_FUNCTION: f64 = 0.2;
/// Only those of user code count. Another thread samples a blocked one, and a system call is not interrupted.
const SAMPLE_BY_PERF: f64 = 1100.0;
const SAMPLE_BY_TIMER: f64 = 165.0;

/// What one read of the clock takes here. The quickest round is the one that nothing interrupted.
pub fn clock_read_ns() -> f64 {
    const READS: u32 = 200;
    let now_ns = || clock_ns(libc::CLOCK_BOOTTIME);
    let round = |_| {
        let start_ns = now_ns();
        (0..READS).fold(start_ns, |_, _| now_ns()) - start_ns
    };
    (0..5).map(round).min().unwrap_or(0) as f64 / f64::from(READS)
}

/// Over all its threads.
pub fn in_clock_reads(entry: &ProcessSummary) -> f64 {
    let count = |it: u64| it as f64;
    let work = count(entry.kernels) + count(entry.copies);
    let plugins = [entry.has_tracer, entry.has_links, entry.sampler.is_some()];
    let throttled = count(entry.throttled_calls);
    let timed = (count(entry.function_calls) - throttled).max(0.0);
    let (by_perf, by_timer) = entry.sampler.as_ref().map_or((0, 0), |it| (it.by_perf, it.by_timer));
    START_UP
        + PLUGIN_START_UP * plugins.into_iter().map(f64::from).sum::<f64>()
        + API_CALL * count(entry.calls)
        + (KERNEL_OR_COPY + LINKS * f64::from(entry.has_links)) * work
        + TIMED_FUNCTION * timed
        + THROTTLED_FUNCTION * throttled
        + SAMPLE_BY_PERF * count(by_perf)
        + SAMPLE_BY_TIMER * count(by_timer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_event_has_its_price() {
        let idle = ProcessSummary::default();
        let more = |entry: ProcessSummary| (in_clock_reads(&entry) - in_clock_reads(&idle)).round();
        assert_eq!(
            more(ProcessSummary { calls: 100, kernels: 3, copies: 1, ..idle.clone() }),
            163.0
        );
        let functions =
            ProcessSummary { function_calls: 1100, throttled_calls: 1000, ..idle.clone() };
        assert_eq!(more(functions), 275.0);
    }
}
