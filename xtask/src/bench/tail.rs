//! The slowest calls of a loop, as `tail.h` prints them.

use serde::Deserialize;

use super::Table;
use super::measures::median;

#[derive(Clone, Copy, Deserialize)]
pub struct Tail {
    median_ns: f64,
    /// The 99.9th percentile.
    rare_ns: f64,
    worst_ns: f64,
    /// The calls that took over 0.1 ms.
    stalls: f64,
}

/// Gives the median over runs. The machine itself stalls a run now and then, and the product each.
pub fn show(table: &mut Table, name: &str, runs: &[Tail]) {
    table.row(name, median(runs, |run| run.median_ns), "ns, median", None);
    table.row(name, median(runs, |run| run.rare_ns), "ns, 99.9th percentile", None);
    table.row(name, median(runs, |run| run.worst_ns / 1e3), "µs at worst", None);
    table.row(name, median(runs, |run| run.stalls), "calls of over 100 µs", None);
}
