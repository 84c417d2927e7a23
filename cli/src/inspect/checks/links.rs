//! Whether the critical trace would see the program's threads and locks.

use super::Findings;
use crate::inspect::Inspection;
use crate::launch::libraries::CRITICAL_TRACE;

/// Gives whether it would. If the plugin is not loaded, there is nothing to say.
pub fn check(found: &mut Findings, inspection: &Inspection) -> bool {
    if !inspection.lists(CRITICAL_TRACE) {
        return false;
    }
    let has_preload = inspection.process.has_preload();
    if has_preload {
        found.ok("the critical trace would follow streams, signals, threads and locks");
    } else {
        found.warning(
            "the preload is absent, so the critical trace would follow no thread or lock",
            inspection.how_to_preload(),
        );
    }
    has_preload
}
