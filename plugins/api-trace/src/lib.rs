//! Records API calls, kernels and copies.
//!
//! This is an ordinary tool, which uses only the public ABI. It takes callbacks and never a
//! buffer, so that each event is in the file before the program goes on.

mod calls;
mod ranges;

use roctap_plugin_api::abi::*;
use roctap_plugin_common::settings::Settings;
use roctap_plugin_common::{Contexts, Host, export_tool, gpu, output, streams};
use roctap_support::clock;

#[global_allocator]
static ALLOCATOR: roctap_support::MallocWithReserve = roctap_support::MallocWithReserve;

export_tool!("api-trace", start, output::finish);

fn start(host: &'static Host) -> Result<(), String> {
    let settings = Settings::read(host, "api-trace")?;
    let plugin = output::Plugin { tag: *b"apit", traces_functions: false };
    if !output::prepare(plugin, &settings) {
        return Ok(());
    }
    clock::calibrate();
    streams::prepare();
    host.at_immediate_exit(output::finish_immediately);
    let contexts = Contexts::new(host)?;
    calls::subscribe(host, contexts, &settings.filter)?;
    gpu::subscribe_to_symbols(host, contexts, &settings.filter)?;
    gpu::subscribe(host, contexts, &settings.filter, [gpu::on_kernel, gpu::on_copy])?;
    if settings.leaves_events_out() {
        let kind = ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION;
        host.subscribe(contexts.lasting, kind, &[], output::on_runtime, 0)?;
    }
    contexts.start(host, settings.starts_paused)
}
