//! Whether the sampler would start, and whether it may use perf events.

use std::{fs, io};

use roctap_config::schema::PERF_EVENTS;

use super::Findings;
use crate::inspect::{Inspection, system};
use crate::launch::libraries::SAMPLER;

const TIMERS: &str = "timers, which tick no faster than the scheduler (100 to 1000 Hz)";

/// Gives whether the sampler is loaded. If it is not, nothing here is a problem.
pub fn check(found: &mut Findings, inspection: &Inspection, uses_perf: bool) -> bool {
    let is_loaded = inspection.lists(SAMPLER);
    if is_loaded && !inspection.process.has_preload() {
        found.warning(
            "the preload is absent, so sampling starts only when a runtime loads the host",
            inspection.how_to_preload(),
        );
    }
    if !uses_perf {
        found.note(format!("`{}` is off, so the sampler uses {TIMERS}", PERF_EVENTS.name));
    } else if let Err(error) = system::try_task_clock() {
        let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
        let cure = cure(&error, paranoia.ok().and_then(|text| text.trim().parse().ok()));
        let message = format!("perf events are refused: {error}. The sampler would use {TIMERS}");
        if is_loaded {
            found.warning(message, cure);
        } else {
            found.note(format!("{message}; {cure}"));
        }
    } else {
        found.ok("perf events are allowed, so the sampler can reach any rate up to 5000 Hz");
    }
    is_loaded
}

/// `paranoia` is the kernel's setting, which is absent if it was built without perf events.
fn cure(error: &io::Error, paranoia: Option<i32>) -> String {
    const CONTAINER: &str = "in a container, allow perf_event_open (--cap-add PERFMON, or a \
                             seccomp profile that has it)";
    match (error.raw_os_error(), paranoia) {
        (Some(libc::EACCES | libc::EPERM), Some(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level}; run `sudo sysctl kernel.perf_event_paranoid=2` \
             on the host, and {CONTAINER}"
        ),
        (Some(libc::EACCES | libc::EPERM | libc::ENOSYS), Some(level)) => {
            format!(
                "kernel.perf_event_paranoid is {level}, but a security policy forbids them; {CONTAINER}"
            )
        }
        _ => format!(
            "use a kernel or sandbox that has perf events, or accept timers with --set {}=false",
            PERF_EVENTS.name
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_is_blamed_only_if_it_forbids_a_users_own_events() {
        let said = |errno, level| cure(&io::Error::from_raw_os_error(errno), level);
        assert!(said(libc::EACCES, Some(4)).contains("is 4; run `sudo sysctl"));
        assert!(said(libc::EPERM, Some(2)).contains("is 2, but a security policy"));
        assert!(said(libc::ENOSYS, None).starts_with("use a kernel"));
    }
}
