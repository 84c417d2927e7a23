//! Samples the call stacks of every thread.
//!
//! A `perf` event or a `timer` sends a running thread the `signal`, whose handler finds the thread's
//! slot in `threads`. The `subject` there weighs the sample in its `ledger`, and its `journal` has the
//! stack unwound and writes it. The `monitor` thread samples blocked threads from outside, with no signal.
//!
//! The handler may interrupt any instruction of the program, so nothing here calls `malloc` or the loader.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod journal;
mod ledger;
mod listener;
mod monitor;
mod perf;
mod plan;
mod procfs;
mod rounds;
mod series;
mod session;
mod signal;
mod subject;
mod threads;
mod timer;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use roctap_plugin_common::settings::Settings;
use roctap_plugin_common::{Contexts, Host, export_tool, meter, output, pause, sanitizers, unwind};
use roctap_recording::samples::SAMPLER_TAG;
use roctap_support::{arena, clock, guard, link_map, say};

#[global_allocator]
static ALLOCATOR: arena::Allocator = arena::Allocator;

/// With room for fewer queued signals, perf events could fill it before the monitor sees that.
const LEAST_QUEUE: u64 = 4096;

roctap_plugin_common::direct_system_calls!();
export_tool!("sampler", start, finish);

fn start(host: &'static Host) -> Result<(), String> {
    refuse_sanitizers()?;
    let settings = Settings::read(host, "sampler")?;
    clock::calibrate();
    let plan = plan::prepare(host)?;
    output::prepare(output::Plugin { tag: SAMPLER_TAG, traces_functions: false }, &settings);
    if output::recorder().is_none() {
        return Ok(());
    }
    match timer::prepare() {
        _ if !plan.may_use_perf => {}
        ..LEAST_QUEUE => perf::give_up(libc::EAGAIN),
        _ => perf::check(),
    }
    if perf::error() != 0 && !settings.is_quiet {
        let why = io::Error::from_raw_os_error(perf::error());
        say!(
            "sampling with timers, which are slower, as perf events fail: {why}; see `roctap doctor`"
        );
    }
    pause::observe(pause::Hooks { before_resuming: subject::note_resumption, after_change: || () });
    let contexts = Contexts::new(host)?;
    listener::subscribe(host, contexts)?;
    pause::lend_thread();
    contexts.start(host)?;
    let has_preload =
        host.listen_to_program(&listener::LISTENER).is_ok() && link_map::has_preload();
    unwind::regions::prepare(has_preload);
    meter::watch_forks();
    host.at_immediate_exit(finish_immediately);
    session::start(plan, has_preload)
}

/// These must see every signal and every access to memory, and the handler hides both.
fn refuse_sanitizers() -> Result<(), String> {
    let is_valgrinds = |path: &[u8]| path.windows(14).any(|part| part == b"vgpreload_core");
    if link_map::find_map(|object| is_valgrinds(object.path.to_bytes()).then_some(())).is_some() {
        return Err("it would upset valgrind; run the two apart".into());
    }
    sanitizers::watchful().map_or(Ok(()), |kind| {
        Err(format!("it would upset the sanitizer; build without -fsanitize={kind}"))
    })
}

fn finish() {
    let Some(session) = session::own() else { return };
    session.end();
    if output::has_recorder() {
        session.monitor.read_series(session.plan);
    }
    output::finish_with(if journal::has_samples() { "" } else { NO_SAMPLES });
}

const NO_SAMPLES: &str = ", with no samples, as it ran too briefly outside the delay and any pause \
    (raise sampler.frequency_hz, or set sampler.clock=both for a program that waits)";

extern "C" fn finish_immediately() {
    guard(|| session::own().map(session::Session::end));
    output::finish_immediately();
}

/// The clock's last digits are as good as random here.
fn random_below(limit: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    clock::now_ns().hash(&mut hasher);
    hasher.finish() % limit
}
