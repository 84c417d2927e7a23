//! Whether the program has functions or regions for the tracer, and whether they would reach it.

use super::Findings;
use crate::inspect::Inspection;
use crate::inspect::process::Object;
use crate::launch::libraries::{SAMPLER, TRACER};

const HOOK: &str = "__cyg_profile_func_enter";
const REGION_PREFIXES: [&str; 2] = ["roctap_region_push", "timemory_push_"];
/// What GCC and clang call for a parallel region.
const TEAM_STARTERS: [&str; 2] = ["GOMP_parallel", "__kmpc_fork_call"];

/// Gives whether the tracer would have any to record. It says nothing of a program that has none,
/// unless the tracer is loaded.
pub fn check(found: &mut Findings, inspection: &Inspection, has_other_events: bool) -> bool {
    let Some(program) = &inspection.program else { return false };
    let (path, process) = (program.path.display(), &inspection.process);
    let first = |has: fn(&Object) -> bool| process.at_start().iter().find(|object| has(object));
    let (team, runtime) = (first(starts_teams), first(is_openmp_runtime));
    let lacks_ompt = runtime.filter(|it| team.is_some() && !it.image.defines("ompt_start_tool"));
    let sources: Vec<_> = [
        first(|it| it.image.imports(HOOK))
            .map(|it| format!("{} is built with -finstrument-functions", it.path())),
        first(pushes_regions).map(|it| format!("{} has regions", it.path())),
        team.filter(|_| lacks_ompt.is_none())
            .map(|it| format!("{} has OpenMP parallel regions", it.path())),
    ]
    .into_iter()
    .flatten()
    .collect();

    if !inspection.lists(TRACER) {
        if !sources.is_empty() {
            let sources = sources.join(", and ");
            found.note(format!("{sources}; `--profile functions` would record that"));
        }
        return false;
    }
    if let Some(runtime) = lacks_ompt {
        found.note(format!(
            "{} has no OMPT, so OpenMP's parallel regions are not recorded; put LLVM's libomp.so, \
             which also runs GCC's programs, in LD_PRELOAD",
            runtime.path()
        ));
    }
    if !process.has_preload() {
        found.error(
            "the tracer hears of functions and regions through the preload, which is absent",
            inspection.how_to_preload(),
        );
    } else if program.image.defines(HOOK) {
        found.warning(
            format!("{path} defines {HOOK} itself, so its functions do not reach the tracer"),
            "link it without its own hooks, or move those to a shared library",
        );
    } else if !sources.is_empty() {
        found.ok(sources.join(", and "));
    } else {
        let message =
            format!("{path} is not built with -finstrument-functions and links no region function");
        let is_sampled = inspection.lists(SAMPLER);
        if has_other_events || is_sampled || program.is_python() {
            found.note(format!("{message}, so its own functions are not in the call tree"));
        } else {
            found.warning(
                message,
                "rebuild it with that option. Libraries that it opens, programs that it starts and \
                 regions that it finds as it runs are traced all the same",
            );
        }
    }
    !sources.is_empty()
}

fn starts_teams(object: &Object) -> bool {
    TEAM_STARTERS.iter().any(|name| object.image.imports(name))
}

fn is_openmp_runtime(object: &Object) -> bool {
    TEAM_STARTERS.iter().any(|name| object.image.defines(name))
}

fn pushes_regions(object: &Object) -> bool {
    let is_push = |name: &[u8]| REGION_PREFIXES.iter().any(|it| name.starts_with(it.as_bytes()));
    object.image.requirements().any(is_push)
}
