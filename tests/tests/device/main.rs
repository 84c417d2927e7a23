//! The host's services that concern the device, on the real runtimes and the virtual GPU.

mod allocations;
mod driver_events;
mod gpu_trace;
mod hardware;
mod kernels;
mod launch_stacks;
mod scratch;
mod self_test;
mod sensors;
mod symbols;
mod virtual_gpu;

use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, list, program, release, run};
use xtask::Build;

fn library(name: &str) -> PathBuf {
    release().join(format!("libroctap_{name}.so"))
}

/// A program on the virtual GPU, whose runtimes' tables arrive through the preload.
fn command(place: &Place, program: &Path, args: &[&str]) -> Command {
    let mut command = place.command(program, args);
    command.env("LD_PRELOAD", list(&[&library("virtual_gpu"), &library("preload")]));
    command.env("VKFD_ROOT", place.path("device"));
    command
}

/// Links `device_tool.c`, and the host with it.
fn with_tool(build: Build) -> PathBuf {
    let tool = program("device_tool.c").shared().host().unwrap().compile().unwrap();
    build.flags(["-Wl,--no-as-needed".into(), tool]).compile().unwrap()
}

fn hip_work() -> PathBuf {
    with_tool(program("device_work.hip"))
}

/// What a program and its tool print, which must end well and with nothing on stderr.
#[track_caller]
fn stdout_with(services: &str, command: &mut Command) -> String {
    let finished = run(command.env("SERVICES", services)).success();
    assert_eq!(finished.stderr, "");
    finished.stdout
}
