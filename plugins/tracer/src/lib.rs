//! Times every function, region and API call of a program, and only counts the tiny, hot ones.
//!
//! `hooks`, `listener` and `api` turn what the host reports into an `Event`, and `thread` hands that to the
//! thread's `tracker`, one at a time even if a signal handler interrupts. The tracker keeps a call
//! tree whose counters are in the mapped file, and writes timed calls to a timeline.
//!
//! A hook may run in a signal handler or inside the program's `malloc`. So nothing here calls
//! `malloc`, and whatever is done only the first time runs with signals blocked, under `Careful`.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod api;
mod deferred;
mod detached;
mod event;
mod generation;
mod hooks;
mod listener;
mod liveness;
mod modules;
mod plan;
mod started;
mod thread;
mod throttle;
mod tracker;
mod tree;

use roctap_plugin_common::settings::Settings;
use roctap_plugin_common::{Contexts, Host, export_tool, host, meter, output, pause, streams};
use roctap_recording::tree::TRACER_TAG;
use roctap_support::{arena, clock, say};

#[global_allocator]
static ALLOCATOR: arena::Allocator = arena::Allocator;

export_tool!("tracer", start, finish);

fn start(host: &'static Host) -> Result<(), String> {
    let settings = Settings::read(host, "tracer")?;
    meter::watch_forks();
    if !output::prepare(output::Plugin { tag: TRACER_TAG, traces_functions: true }, &settings) {
        return Ok(());
    }
    let owns_api = !host::has_plugin(c"api-trace");
    plan::prepare(host, owns_api);
    generation::prepare();
    clock::calibrate();
    streams::prepare();
    thread::prepare()?;
    host.at_immediate_exit(finish_immediately);
    pause::observe(api::PAUSE_HOOKS);
    let contexts = Contexts::new(host)?;
    api::subscribe(host, contexts, &settings.filter, owns_api)?;
    contexts.start(host)?;
    if let Err(why) = host.listen_to_program(&listener::LISTENER) {
        say!("tracer records API calls, but no functions or regions: {why}");
    }
    Ok(())
}

fn finish() {
    thread::settle();
    output::finish();
}

extern "C" fn finish_immediately() {
    thread::settle();
    output::finish_immediately();
}
