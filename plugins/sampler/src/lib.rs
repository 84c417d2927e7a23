//! Samples the call stacks of every thread.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

pub mod series;

use roctap_plugin_common::settings::Settings;
use roctap_plugin_common::{Host, export_tool, output};
use roctap_recording::samples::SAMPLER_TAG;
use roctap_support::arena;

#[global_allocator]
static ALLOCATOR: arena::Allocator = arena::Allocator;

export_tool!("sampler", start, finish);

fn start(host: &'static Host) -> Result<(), String> {
    let settings = Settings::read(host, "sampler")?;
    output::prepare(output::Plugin { tag: SAMPLER_TAG, traces_functions: false }, &settings);
    host.at_immediate_exit(output::finish_immediately);
    Ok(())
}

fn finish() {
    output::finish_immediately();
}
