//! The tools that would load, and other profilers that are already attached.

use roctap_config::TOOL_LIBRARIES;

use super::Findings;
use crate::inspect::Inspection;
use crate::terminal::counted;

/// How the file names of known profilers start.
const PROFILERS: [(&str, &str); 7] = [
    ("librocprofiler-sdk-tool", "rocprofv3"),
    ("librocprof-sys", "rocprofiler-systems"),
    ("libomnitrace", "Omnitrace"),
    ("librocprofiler_tool", "rocprofv2"),
    ("librocprof-tool", "rocprof"),
    ("libroctracer_tool", "rocprof"),
    ("libhpcrun", "HPCToolkit"),
];

pub fn check(found: &mut Findings, inspection: &Inspection) {
    let Inspection { discovery, process, environment, .. } = inspection;
    for (entry, fault) in &discovery.refused {
        let (entry, list) = (entry.name.display(), entry.route.name());
        found.error(format!("{entry} in {list} is skipped: {}", fault.cause), &fault.cure);
    }
    for entry in environment.preloads() {
        if process.position(&entry).is_none_or(|position| position >= process.global) {
            found.warning(
                format!("{} in LD_PRELOAD cannot be loaded", entry.display()),
                "check its path, which may hold no space or colon",
            );
        }
    }
    for tool in &discovery.tools {
        if let Some(symbol) = process.undefined(tool.object) {
            let library = process.objects[tool.object].path();
            found.warning(
                format!("{library} uses {symbol}, which nothing defines, and will fail there"),
                "link the library that has it, or build the tool for rocprofiler-sdk 1.0",
            );
        }
    }
    match discovery.tools.len() as u64 {
        0 => found.error(
            "no tool would load, so nothing would be recorded",
            format!("use `roctap record` with a profile that has plugins, or set {TOOL_LIBRARIES}"),
        ),
        count => found.ok(format!(
            "{} would load; `roctap tools` has the list",
            counted(count, "tool", "tools")
        )),
    }
}

pub fn check_profilers(found: &mut Findings, inspection: &Inspection) {
    let Inspection { process, environment, .. } = inspection;
    for object in &process.objects {
        let name = object.image.path.file_name().unwrap_or_default().to_string_lossy();
        if let Some((_, profiler)) = PROFILERS.iter().find(|known| name.starts_with(known.0)) {
            found.warning(
                format!("{profiler} is attached through {}, and may take events or add its cost to them", object.path()),
                format!("run one profiler at a time, and check LD_PRELOAD and {TOOL_LIBRARIES}"),
            );
        }
    }
    if let Some(list) = environment.text("HSA_TOOLS_LIB").filter(|list| !list.trim().is_empty()) {
        found.warning(
            format!("HSA_TOOLS_LIB attaches {list}, which may intercept the same queues"),
            "unset HSA_TOOLS_LIB",
        );
    }
    found.ok_unless_said("no other profiler is attached");
}
