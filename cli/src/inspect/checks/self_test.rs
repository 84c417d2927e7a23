//! Judges the [probe](crate::inspect::probe): every call that it made must be in its recording.

use super::Findings;
use crate::inspect::probe::{LIMIT, Outcome};

pub fn check(found: &mut Findings, outcome: &Outcome) {
    let Outcome { seen, status, stderr, recorded } = outcome;
    let said = stderr.lines().last().map(|line| format!(". It said: {line}")).unwrap_or_default();
    let cure = "mend the other findings first. If there are none, check that the runtime works \
                without roctap, and that roctap's libraries are all from one build";
    let seen = match (seen, status) {
        (Some(seen), Some(status)) if status.success() => seen,
        (_, Some(status)) => {
            return found.error(format!("a traced process failed ({status}){said}"), cure);
        }
        (_, None) => {
            return found.error(format!("a traced process hung for {LIMIT:?}{said}"), cure);
        }
    };
    if let Some(Err(error)) = &seen.hip_devices {
        found.warning(format!("the HIP runtime could not be tried: {error}"), "check it with ldd");
    }
    let lost: Vec<_> = seen.calls.iter().filter(|call| !recorded.contains(call)).cloned().collect();
    if !lost.is_empty() {
        found.error(
            format!(
                "a test process called {}, and that was not recorded{said}",
                lost.join(" and ")
            ),
            cure,
        );
    } else if seen.calls.is_empty() {
        found.note("there was no ROCTx or HIP function to try");
    } else {
        found.ok(format!(
            "a test process called {}, and its recording shows that",
            seen.calls.join(" and ")
        ));
    }
}
