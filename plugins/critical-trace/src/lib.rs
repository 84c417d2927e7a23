//! Records what waits for what, as the links from which the dependency graph is rebuilt.
//!
//! `hip` follows streams, events and graphs, `hsa` signals and packets, and `waits` threads and locks.
//! Each writes to the thread's `journal`. A link has its own times, so no filter or throttling of
//! calls can remove one.
//!
//! A wait may come inside the program's `malloc` or a signal handler, so nothing here calls `malloc`.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod hip;
mod hsa;
mod journal;
mod payload;
mod polls;
mod waits;

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::dependencies::roctap_dependency_listener_t;
use roctap_plugin_api::operations::MARKER_CONTROL;
use roctap_plugin_common::calls::CallRecord;
use roctap_plugin_common::host::has_plugin;
use roctap_plugin_common::settings::Settings;
use roctap_plugin_common::{Contexts, Host, export_tool, output, pause, streams, timeline};
use roctap_recording::links::CRITICAL_TAG;
use roctap_support::{arena, clock, link_map, say};

#[global_allocator]
static ALLOCATOR: arena::Allocator = arena::Allocator;

roctap_plugin_common::direct_system_calls!();
export_tool!("critical-trace", start, finish);

fn start(host: &'static Host) -> Result<(), String> {
    let settings = Settings::read(host, "critical-trace")?;
    let traces_functions = has_plugin(c"tracer");
    if !output::prepare(output::Plugin { tag: CRITICAL_TAG, traces_functions }, &settings) {
        return Ok(());
    }
    clock::calibrate();
    streams::prepare();
    journal::prepare()?;
    host.at_immediate_exit(finish_immediately);

    let contexts = Contexts::new(host)?;
    if traces_functions || has_plugin(c"api-trace") {
        host.subscribe(contexts.lasting, MARKER_CONTROL.callback_kind, &[], on_control, 0)?;
    } else {
        timeline::subscribe(host, contexts, &settings)?;
    }
    contexts.start(host)?;
    pause::expect_orders();

    // It runs through a pause, in which streams and graphs may be made that are used after it.
    let links = host.create_context()?;
    hip::subscribe(host, links)?;
    hsa::subscribe(host, links, settings.filter.has_domain("copies"))?;
    host.start_context(links)?;
    listen(host);
    Ok(())
}

fn listen(host: &Host) {
    waits::prepare();
    let listener = roctap_dependency_listener_t {
        size: size_of::<roctap_dependency_listener_t>(),
        wait: Some(waits::on_wait),
        packet: Some(hsa::on_packet),
    };
    if let Err(why) = host.listen_to_dependencies(&listener) {
        say!("critical-trace records streams and signals, but no threads, locks or packets: {why}");
    } else if !link_map::has_preload() {
        say!("critical-trace records no threads or locks: add libroctap_preload.so to LD_PRELOAD");
    }
}

unsafe extern "C" fn on_control(
    record: CallRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    pause::follow(&record);
}

fn finish() {
    output::note_others_events();
    journal::close();
    output::finish();
}

extern "C" fn finish_immediately() {
    journal::close();
    output::finish_immediately();
}
