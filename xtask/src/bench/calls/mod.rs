//! What the host costs an API call, beside LTTng-UST.

mod counts;
mod driver;
mod lttng;
mod times;

use anyhow::Result;
pub use counts::count_instructions;
use driver::{Driver, Tool};

use super::{SCALES, Table};

pub fn run(table: &mut Table) -> Result<()> {
    let driver = Driver::build(&[])?;
    for scale in SCALES {
        times::time_calls(table, &driver, scale)?;
    }
    lttng::run(table)?;
    for scale in SCALES {
        times::time_tails(table, &driver, scale)?;
    }
    SCALES.into_iter().try_for_each(|scale| watch_memory(table, &driver, scale))
}

fn watch_memory(table: &mut Table, driver: &Driver, scale: u64) -> Result<()> {
    // A busy thread has up to three 1 MiB chunks mapped, and when it does is a matter of timing.
    const FLAT_MIB: f64 = 2.0;
    let (first, millions) = (1_000_000, 100 * scale);
    for tool in [Tool::Callback, Tool::Buffer, Tool::Recorded] {
        let outcome = driver.run(tool, "memory", &[first, millions * 1_000_000])?;
        let [early, late] = outcome.peak_kib.map(|kib| kib as f64 / 1024.0);
        let name = format!("{}, {millions} million calls", tool.name());
        table.row(&name, early, "MiB after the first million", None);
        table.row(&name, late - early, "MiB more at the end", Some(FLAT_MIB));
        if tool == Tool::Recorded {
            let mib = |bytes| bytes as f64 / f64::from(1 << 20);
            table.row(&name, mib(outcome.recording_bytes), "MiB on disk", None);
            table.row(&name, mib(outcome.cached_bytes), "MiB of that in the page cache", None);
        }
    }
    Ok(())
}
