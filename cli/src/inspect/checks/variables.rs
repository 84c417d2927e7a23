//! The variables of rocprofiler-register and ROCr that keep a runtime from offering its tables.

use super::Findings;
use super::runtime::Runtime;
use crate::inspect::Inspection;
use crate::inspect::discovery::CONFIGURE;

const ENABLED: &str = "ROCPROFILER_REGISTER_ENABLED";
const FORCE_LOAD: &str = "ROCPROFILER_REGISTER_FORCE_LOAD";
const SECURE: &str = "ROCPROFILER_REGISTER_SECURE";
const DISABLE_REGISTER: &str = "HSA_TOOLS_DISABLE_REGISTER";

pub fn check(found: &mut Findings, inspection: &Inspection, runtimes: &[Runtime]) {
    let Inspection { environment, process, .. } = inspection;
    let mut report = |name: &str, value: &str, is_certain: bool, effect: &str| {
        let message = format!("{name}={value:?} {effect}");
        if !runtimes.is_empty() && !runtimes.iter().any(|runtime| runtime.registers) {
            found.note(format!("{message}, but these runtimes do not use rocprofiler-register"));
        } else {
            found.problem(is_certain && !runtimes.is_empty(), message, format!("unset {name}"));
        }
    };
    // A tool that `dlsym` can see is reason enough for it to load a host.
    let has_global_tool = process.at_start().iter().any(|object| object.image.defines(CONFIGURE));
    for name in [ENABLED, FORCE_LOAD, SECURE] {
        let Some(value) = environment.text(name) else { continue };
        let (is_certain, effect) = match (name, is_on(&value)) {
            _ if value.is_empty() => (true, "is no switch, and makes rocprofiler-register throw"),
            (ENABLED, false) => (true, "turns rocprofiler-register off"),
            (FORCE_LOAD, false) if !has_global_tool => {
                (true, "makes rocprofiler-register ignore ROCP_TOOL_LIBRARIES")
            }
            (SECURE, true) => {
                (false, "makes rocprofiler-register refuse a runtime by its file name")
            }
            _ => continue,
        };
        report(name, &value, is_certain, effect);
    }
    // ROCr then offers its table to the preload.
    if environment.text(DISABLE_REGISTER).as_deref() == Some("1") && !process.has_preload() {
        report(DISABLE_REGISTER, "1", true, "hides HSA, and so every kernel and copy");
    }
    found.ok_unless_said("no ROCPROFILER_REGISTER_* or HSA_TOOLS_* variable turns tracing off");
}

/// As rocprofiler-register reads a switch: anything that it does not know is on.
fn is_on(value: &str) -> bool {
    let is_off =
        ["off", "false", "no", "n", "f"].iter().any(|word| value.eq_ignore_ascii_case(word));
    !is_off && !value.bytes().all(|byte| byte == b'0')
}
