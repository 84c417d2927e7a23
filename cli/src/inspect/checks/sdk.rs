//! Other copies of rocprofiler-sdk. The runtimes report to one, and tools of any other get nothing.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Findings;
use super::runtime::Runtime;
use crate::inspect::elf::Image;
use crate::inspect::process::{SDK_ENTRY, is_path};
use crate::inspect::{Inspection, wheels};
use crate::launch::libraries::HOST;

const REGISTER_LIBRARY: &str = "ROCPROFILER_REGISTER_LIBRARY";

pub fn check(found: &mut Findings, inspection: &Inspection, runtimes: &[Runtime]) {
    let Inspection { process, program, environment, host, .. } = inspection;
    let ours = inspection.our_host().path();
    for (position, other) in process.objects.iter().enumerate() {
        if position == *host || !other.is_sdk() {
            continue;
        }
        let second = format!("a second rocprofiler-sdk, {},", other.path());
        if position > *host || position >= process.global {
            found.note(format!(
                "{second} is loaded after {ours}. That does no harm unless the program starts it \
                 through its own handle, and then the host says so at exit"
            ));
        } else if let Some(entry) = inspection.preloaded_by(position) {
            found.error(
                format!("{second} is preloaded before {ours}, and would take its events"),
                format!("take {} out of LD_PRELOAD", entry.display()),
            );
        } else {
            found.error(
                format!("{second} is linked by the program, and would take the events of {ours}"),
                "use `roctap record`, whose LD_PRELOAD wins over a run path",
            );
        }
    }
    if !inspection.starts_with_host()
        && inspection.rival_ahead().is_none()
        && let Some(runtime) = runtimes.iter().find(|runtime| runtime.registers)
    {
        check_register_choice(found, inspection, runtime);
    }
    if let Some(python) = program.as_ref().filter(|program| program.is_python()) {
        let copies = wheels::libraries(python, environment, "librocprofiler-sdk", SDK_ENTRY);
        for copy in copies.iter().filter(|copy| process.position(&copy.path).is_none()) {
            let second =
                format!("a Python package has a second rocprofiler-sdk, {}", copy.path.display());
            if inspection.starts_with_host() {
                found.warning(
                    format!("{second}. roctap records all the same, but a profiler that the package starts in that copy gets no events"),
                    format!("if you need that profiler too, replace the file with a symbolic link to {ours}"),
                );
            } else {
                found.error(
                    format!("{second}, which its run path would make the host"),
                    "use `roctap record`, whose LD_PRELOAD wins over a run path",
                );
            }
        }
    }
    found.ok_unless_said(format!("no rocprofiler-sdk but {ours} would be loaded"));
}

/// With no SDK in the process, rocprofiler-register opens one by name, or from its own directory.
fn check_register_choice(found: &mut Findings, inspection: &Inspection, runtime: &Runtime) {
    let Inspection { process, environment, libdir, .. } = inspection;
    let named = environment.get(REGISTER_LIBRARY).filter(|name| !name.is_empty());
    let name = named.unwrap_or(OsString::from("librocprofiler-sdk.so"));
    let register = process
        .at_start()
        .iter()
        .find(|it| it.image.defines("rocprofiler_register_library_api_table"));
    let searched = match register.unwrap_or(&process.objects[0]) {
        _ if is_path(&name) => Some(PathBuf::from(&name)),
        caller => process.search(&name, &caller.image).ok(),
    };
    let beside = register.map_or(&runtime.path, |it| &it.image.path).with_file_name(&name);
    let chosen = searched.into_iter().chain([beside]).find_map(|file| Image::read(&file).ok());
    let message = match chosen {
        Some(image) if image.identity == inspection.our_host().image.identity => return,
        Some(image) => {
            format!("rocprofiler-register would load {} as the host", image.path.display())
        }
        None => format!("rocprofiler-register would not find {}, and would abort", name.display()),
    };
    let ours = libdir.join(HOST);
    found.error(
        message,
        format!("use `roctap record`, or set {REGISTER_LIBRARY}={}", ours.display()),
    );
}
