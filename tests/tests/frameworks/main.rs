//! RCCL's exchanges, and the names that Kokkos and OpenMP give.

mod exchanged;
mod kokkos;
mod openmp;
mod rccl;
#[allow(dead_code)]
#[path = "../functions/traced.rs"]
mod traced;
#[path = "../functions/tree.rs"]
mod tree;

use std::path::Path;

use roctap_tests::{Place, program, run};
use serde_json::Value;
use traced::Traced;
use xtask::Build;

/// Starts building a file of `tests/programs/frameworks` that may call `launch` and `finish`.
fn launching(file: &str) -> Build {
    let library = program("frameworks/launch.hip").shared().compile().unwrap();
    let build = program(&format!("frameworks/{file}")).rocm(&[]);
    build.flags(["-Xlinker".as_ref(), library.as_os_str()])
}

/// Adds the run path and the library directory `lib`.
fn with_libraries_in(build: Build, lib: &Path) -> Build {
    build.flags([format!("-L{0}", lib.display()), format!("-Wl,-rpath,{}", lib.display())])
}

/// Records a program on the virtual GPU, with the profile `functions` unless the settings name another.
#[track_caller]
fn trace(settings: &[&str], variables: &[(&str, &Path)], program: &Path, args: &[&str]) -> Traced {
    let (place, settings) = (Place::new(), [settings, &["--virtual-gpu"]].concat());
    let mut command = traced::record(&place, &settings, program, args);
    let finished = run(command.envs(variables.iter().copied())).success();
    Traced::read(place, finished)
}

/// Not the runtime's own calls, nor the compiler's glue.
fn is_the_programs(node: &Value) -> bool {
    node["kind"] != "api" || node["name"].as_str().unwrap().starts_with("hip")
}

/// How many regions of any name the report has.
fn region_count(traced: &Traced) -> usize {
    let rows = traced.report["functions"].as_array().unwrap();
    rows.iter().filter(|row| row["kind"] == "region").count()
}
