//! HIP programs that take away what a profiler relies on.

use crate::compared::{Case, source};

const ONE_USE: [(&str, u64); 2] = [("hipGetDeviceCount", 40_000), ("hipMalloc", 1)];

pub fn habit(name: &str) -> Case {
    Case::new(source("habits.hip").compile().unwrap(), &[name]).on_gpu()
}

#[test]
fn it_closes_every_descriptor_and_gives_the_numbers_to_a_file() {
    // The plugins would then say at exit where they have recorded.
    let recorded = habit("descriptors").variable("ROCTAP_QUIET", "0").compare(3, "used");
    recorded.has_traced(&ONE_USE, 1);
    assert_eq!(std::fs::read_to_string(recorded.place.path("own")).unwrap(), "");
}

#[test]
fn it_removes_its_directory_clears_its_environment_and_has_its_own_malloc() {
    let allocator = source("allocator.c").shared().flags(["-fno-builtin"]).compile().unwrap();
    let case = habit("surroundings").variable("LD_PRELOAD", allocator);
    case.compare(3, "used\nno variables").has_traced(&ONE_USE, 1);
}

#[test]
fn it_calls_hip_from_constructors_and_every_kind_of_destructor() {
    let lifetimes = habit("lifetimes").variable("USE_GPU_OUTSIDE_MAIN", "1");
    let recorded = lifetimes.compare(3, "static constructor\n");
    assert_eq!(recorded.behaviour.stdout.lines().count(), 7);
    recorded.has_traced(&[("hipFree", 7), ("hipMalloc", 7)], 4);
}

#[test]
fn it_closes_the_runtime_and_opens_it_again() {
    let reopen = Case::new(source("reopen.c").rocm(&[]).compile().unwrap(), &[]).on_gpu();
    let recorded = reopen.compare(3, &"hipMalloc 0\nhipFree 0\ndlclose 0\n".repeat(2));
    recorded.has_traced(&[("hipFree", 2), ("hipMalloc", 2)], 0);
}
