//! The flat table of one image's call trees. Unlike the other files, it covers throttled calls.

use std::io;
use std::path::Path;

use roctap_analysis::Image;
use roctap_analysis::trees::{Functions, Totals};

use super::sheet::Sheet;

pub const NAME: &str = "function_stats.csv";

const COLUMNS: &[&str] = &[
    "Name",
    "Kind",
    "Calls",
    "TimedCalls",
    "TotalDurationNs",
    "SelfNs",
    "EstimatedNs",
    "AverageNs",
    "MinNs",
    "MaxNs",
    "StdDev",
];

pub fn write(image: &Image, path: &Path) -> io::Result<()> {
    let mut functions = Functions::default();
    image.trees.iter().for_each(|tree| functions.add(tree));
    let mut sheet = Sheet::create(path, COLUMNS)?;
    for (callee, totals) in functions.rows() {
        let Totals { calls, timed_calls, total_ns, self_ns, estimated_ns, ended, .. } = *totals;
        sheet.text(&callee.name).text(callee.kind.name());
        sheet.integers([calls, timed_calls, total_ns, self_ns, estimated_ns]);
        sheet.real(ended.mean_ns(), 6).integers([ended.min_ns, ended.max_ns]);
        sheet.real(ended.deviation_ns(), 6).end_row();
    }
    sheet.finish()
}
