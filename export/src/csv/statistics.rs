//! A `_stats.csv` file.

use std::io;
use std::path::Path;

use roctap_analysis::Table;

use super::sheet::Sheet;

const COLUMNS: &[&str] =
    &["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage", "MinNs", "MaxNs", "StdDev"];

pub fn write(table: &Table, path: &Path) -> io::Result<()> {
    let (mut sheet, whole) = (Sheet::create(path, COLUMNS)?, table.total());
    for (name, row) in table.rows() {
        sheet.text(name).integers([row.calls, row.total_ns]);
        sheet.real(row.mean_ns(), 6).real(row.percent_of(&whole), 2);
        sheet.integers([row.min_ns, row.max_ns]).real(row.deviation_ns(), 6).end_row();
    }
    sheet.finish()
}
