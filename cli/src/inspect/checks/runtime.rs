//! Which runtimes the program uses, and whether their calls would reach the host.

use std::path::{Path, PathBuf};

use super::Findings;
use crate::inspect::elf::Image;
use crate::inspect::{Inspection, wheels};

const HIP: &str = "HIP";
const HSA: &str = "HSA";

/// Each runtime, and a function by which it is known.
const RUNTIMES: [(&str, &str); 4] =
    [(HIP, "hipMalloc"), (HSA, "hsa_init"), ("RCCL", "ncclAllReduce"), ("ROCTx", "roctxMarkA")];

const HIP_FILE: &str = "libamdhip64";

pub struct Runtime {
    pub name: &'static str,
    pub path: PathBuf,
    /// Whether it was built with rocprofiler-register.
    pub registers: bool,
    /// Whether the program starts with it. Any other is only likely to be the one.
    pub is_linked: bool,
}

impl Runtime {
    fn new(name: &'static str, image: &Image, is_linked: bool) -> Self {
        let registers = image.needs("librocprofiler-register");
        Self { name, path: image.path.clone(), registers, is_linked }
    }

    pub fn is_hip(&self) -> bool {
        self.name == HIP
    }

    pub fn is_hsa(&self) -> bool {
        self.name == HSA
    }
}

/// Those that the program links, or else the HIP that it is most likely to open.
pub fn find(inspection: &Inspection) -> Vec<Runtime> {
    let objects = inspection.process.at_start().iter().filter(|it| !it.is_roctap_preload());
    let linked = RUNTIMES.iter().filter_map(|(name, function)| {
        let object = objects.clone().find(|object| object.image.defines(function))?;
        Some(Runtime::new(name, &object.image, true))
    });
    let mut runtimes: Vec<_> = linked.collect();
    if !runtimes.iter().any(|runtime| runtime.is_hip() || runtime.is_hsa()) {
        let likely = in_wheel(inspection).or_else(|| installed(inspection));
        runtimes.extend(likely.map(|image| Runtime::new(HIP, &image, false)));
    }
    runtimes
}

fn in_wheel(inspection: &Inspection) -> Option<Image> {
    let python = inspection.program.as_ref().filter(|program| program.is_python())?;
    wheels::libraries(python, &inspection.environment, HIP_FILE, "hipMalloc").into_iter().next()
}

fn installed(inspection: &Inspection) -> Option<Image> {
    let Inspection { process, environment, .. } = inspection;
    let mut sonames =
        ["", ".7", ".6", ".5"].map(|major| format!("{HIP_FILE}.so{major}")).into_iter();
    let searched =
        sonames.find_map(|it| process.search(it.as_ref(), &process.objects[0].image).ok());
    let prefixes = ["ROCM_PATH", "CONDA_PREFIX"].into_iter().flat_map(|it| environment.list(it));
    let prefixes = prefixes.chain(["/opt/rocm".into()]);
    let files = prefixes.flat_map(|it| wheels::entries(&Path::new(&it).join("lib"), HIP_FILE));
    searched.into_iter().chain(files).find_map(|file| Image::read(&file).ok())
}

/// With `has_own_events`, a plugin has something to record even where there is no runtime.
pub fn check(
    found: &mut Findings,
    inspection: &Inspection,
    runtimes: &[Runtime],
    has_own_events: bool,
) {
    match &inspection.program {
        Some(program) if !runtimes.iter().any(|runtime| runtime.is_linked) => {
            let message =
                format!("{} links no HIP, HSA, RCCL or ROCTx library", program.path.display());
            if program.is_python() && !runtimes.is_empty() {
                found.note(format!("{message}, but Python opens them as it runs"));
            } else if has_own_events {
                found.note(message);
            } else {
                found.warning(
                    format!("{message}, so its trace may well be empty"),
                    "name the GPU program itself. If this one starts it, or opens a runtime as it \
                     runs, that is traced all the same",
                );
            }
        }
        None if runtimes.is_empty() => {
            found.note("no HIP runtime is in the usual places, though a program may bring its own");
        }
        _ => {}
    }
    for Runtime { name, path, registers, is_linked } in runtimes {
        let runtime = format!("{name} in {}", path.display());
        if *registers {
            found.ok(format!("{runtime} is traced through rocprofiler-register"));
        } else if inspection.process.has_preload() {
            found.ok(format!("{runtime} is traced through the preload"));
        } else {
            found.problem(
                *is_linked,
                format!(
                    "{runtime} was built without rocprofiler-register, and the preload is absent"
                ),
                inspection.how_to_preload(),
            );
        }
    }
}
