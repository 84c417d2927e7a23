//! Whether the critical trace would see the program's threads and locks.

use super::Findings;
use crate::inspect::Inspection;
use crate::launch::libraries::{CRITICAL_TRACE, PRELOAD};

/// Gives whether it would. If the plugin is not loaded, there is nothing to say.
pub fn check(found: &mut Findings, inspection: &Inspection) -> bool {
    if !inspection.entries.iter().any(|entry| entry.is(CRITICAL_TRACE)) {
        return false;
    }
    let has_preload = inspection.process.has_preload();
    if has_preload {
        found.ok("the critical trace would follow streams, signals, threads and locks");
    } else {
        let preload = inspection.libdir.join(PRELOAD);
        found.warning(
            "the preload is absent, so the critical trace would follow no thread or lock",
            format!("use `roctap record`, or add {} to LD_PRELOAD", preload.display()),
        );
    }
    has_preload
}
