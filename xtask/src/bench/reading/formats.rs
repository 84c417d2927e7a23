//! How quickly the other exports of a timeline are written, and whether their memory stays flat.

use anyhow::Result;

use super::input::{Input, Kind};
use super::{LOADED_EVENTS, SCALES, Table, title};

pub fn run(table: &mut Table) -> Result<()> {
    for events in SCALES.map(|scale| LOADED_EVENTS * scale) {
        let input = Input::new(Kind::Training, events)?;
        for format in ["stats", "rocpd", "chrome", "hatchet"] {
            let cost = input.cost(&mut input.export_to(format, &input.path(format))?, 1)?;
            let name = format!("{format}, {}", title(Kind::Training, events));
            let rate =
                input.totals.events() as f64 / 1e6 / (cost.user_seconds + cost.system_seconds);
            table.rate(&name, rate, "million events a CPU second", None);
            table.row(&name, cost.peak_gb * 1e3, "MB at its peak", None);
        }
    }
    Ok(())
}
