//! The parts of the report that compare ranks, and those that count bytes.

pub mod json;
mod ranks;
mod traffic;
mod verdict;

use std::io;

use roctap_analysis::job::Job;
pub use traffic::{bytes, rate, transfers};
pub use verdict::{alignment, evidence};

use super::grid::Page;

/// One process alone has none of these tables, unless it was the only rank chosen of several.
pub fn write(page: &mut Page, job: &Job) -> io::Result<()> {
    let are_several = job.ranks.len() > 1;
    if are_several || (job.ranks.len() == 1 && job.size > 1 && !job.transfers.is_empty()) {
        ranks::each(page, job)?;
        if are_several {
            verdict::write(page, job)?;
            ranks::times(page, job)?;
            ranks::names(page, job)?;
        }
        traffic::matrix(page, job)?;
    }
    ranks::clocks(page, &job.clocks)
}

/// Sorted numbers in the kernel's list format, such as `0-3,8`.
pub fn listed(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| b - a == 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Some(Vec::from_iter(runs).join(",")).filter(|it| !it.is_empty()).unwrap_or("-".into())
}

/// A byte a nanosecond is a gigabyte a second.
pub fn gb_per_s(bytes: u64, ns: u64) -> Option<f64> {
    (bytes > 0 && ns > 0).then(|| bytes as f64 / ns as f64)
}
