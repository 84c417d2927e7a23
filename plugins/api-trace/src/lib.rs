//! Records API calls, kernels and copies.
//!
//! This is an ordinary tool, which uses only the public ABI. It takes callbacks and never a
//! buffer, so that each event is in the file before the program goes on.

mod launch_stacks;

use roctap_plugin_common::settings::Settings;
use roctap_plugin_common::{Contexts, Host, export_tool, output, streams, timeline};
use roctap_recording::launch_stacks::API_TRACE_TAG;
use roctap_support::clock;

#[global_allocator]
static ALLOCATOR: roctap_support::MallocWithReserve = roctap_support::MallocWithReserve;

export_tool!("api-trace", start, finish);

fn start(host: &'static Host) -> Result<(), String> {
    let settings = Settings::read(host, "api-trace")?;
    let plugin = output::Plugin { tag: API_TRACE_TAG, traces_functions: false };
    if !output::prepare(plugin, &settings) {
        return Ok(());
    }
    clock::calibrate();
    streams::prepare();
    host.at_immediate_exit(output::finish_immediately);
    let contexts = Contexts::new(host)?;
    timeline::subscribe(host, contexts, &settings)?;
    contexts.start(host)?;
    launch_stacks::subscribe(host, &settings)
}

fn finish() {
    roctap_support::MallocWithReserve::spare_malloc();
    output::finish();
}
