//! Whether the settings are valid, and whether they leave anything to record.

use std::path::Path;

use roctap_config::Origin;
use roctap_config::filter::Filter;
use roctap_config::schema::{PLUGINS, START_PAUSED};

use super::Findings;
use super::runtime::Runtime;
use crate::inspect::{Fault, Inspection, Plan, Subject};
use crate::launch::libraries::{API_TRACE, CRITICAL_TRACE, SAMPLER, TRACER};

/// A program may leave these undefined, for the preload to supply.
const MARKERS: [&str; 3] = ["roctxMarkA", "roctxRangePushA", "roctxRangeStartA"];

/// Gives `None` if `record` would refuse them. A process on its own ignores what is wrong.
pub fn check(found: &mut Findings, subject: &Subject, libdir: &Path) -> Option<Plan> {
    let cure = "mend that; `roctap config` shows each value and where it comes from";
    let (settings, problems) = subject.settings();
    for problem in &problems {
        found.problem(!problem.is_doubt, problem.to_string(), cure);
    }
    if !subject.no_record && problems.iter().any(|problem| !problem.is_doubt) {
        return None;
    }
    let plan = subject.plan_with(settings, libdir);
    let plan = found.unless_fault(plan.map_err(|error| Fault::new(format!("{error:#}"), cure)))?;

    let is_loaded = |library| plan.entries.iter().any(|entry| entry.is(library));
    let records = [API_TRACE, TRACER, SAMPLER, CRITICAL_TRACE].into_iter().any(is_loaded);
    let origin = plan.settings.origin(&PLUGINS);
    if !records && origin != Origin::Default {
        found.warning(
            format!(
                "{origin}: `plugins` does not name api-trace, tracer, sampler or critical-trace, so nothing is recorded"
            ),
            "add one of them, unless the other plugins are all that you want",
        );
    }
    if records && plan.settings.is_on(&START_PAUSED) {
        let (origin, key) = (plan.settings.origin(&START_PAUSED), START_PAUSED.name);
        found.warning(
            format!("{origin}: with `{key}`, nothing is recorded before roctxProfilerResume"),
            "turn it off, unless the program calls that",
        );
    }
    if let Some(choice) = plan.settings.choice_of_processes().filter(|_| records) {
        found.note(format!(
            "only the processes chosen by {choice} are recorded, and one with no rank counts as rank 0"
        ));
    }
    Some(plan)
}

pub fn check_domains(
    found: &mut Findings,
    filter: &Filter,
    inspection: &Inspection,
    runtimes: &[Runtime],
) {
    let linked: Vec<_> = runtimes.iter().filter(|runtime| runtime.is_linked).collect();
    let has_gpu_work = filter.has_domain("kernels") || filter.has_domain("copies");
    let is_chosen = |runtime: &&Runtime| {
        filter.has_domain(runtime.name) || has_gpu_work && (runtime.is_hip() || runtime.is_hsa())
    };
    if let Some(program) = &inspection.program
        && !linked.is_empty()
        && !linked.iter().any(is_chosen)
        && !(filter.has_domain("roctx") && MARKERS.iter().any(|it| program.image.imports(it)))
    {
        let names: Vec<_> = linked.iter().map(|runtime| runtime.name).collect();
        let (program, names) = (program.path.display(), names.join(", "));
        found.warning(
            format!(
                "`domains` has nothing that {program} links ({names}), so its trace may be empty"
            ),
            "add one of those to `domains`, unless the program opens a chosen runtime as it runs",
        );
    }
}
