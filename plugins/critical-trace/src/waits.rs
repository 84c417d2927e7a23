//! Records threads that start, end, wait for one another and wake one another.

use std::ops::Range;
use std::sync::OnceLock;

use roctap_plugin_api::dependencies::*;
use roctap_plugin_common::pause;
use roctap_recording::links::{Act, Link, Object};
use roctap_support::link_map;

use crate::journal::{self, instant, now_ns};

/// Where the host, the plugins and the virtual GPU are. Their threads are not the program's.
static OURS: OnceLock<Vec<Range<usize>>> = OnceLock::new();

pub fn prepare() {
    let mut ours = Vec::new();
    link_map::for_each(|object| {
        let marks = [c"roctap_start", c"roctap_plugin_info", c"vkfd_inject_event"];
        // A program may be a plugin too.
        if !object.path.is_empty() && marks.iter().any(|mark| object.symbol(mark).is_some()) {
            ours.push(object.span());
        }
    });
    OURS.get_or_init(|| ours);
}

pub unsafe extern "C-unwind" fn on_wait(event: *const roctap_wait_event_t, begin_ns: *mut u64) {
    // SAFETY: the host passes an event, and our word.
    unsafe { record(&*event, &mut *begin_ns) };
}

fn record(event: &roctap_wait_event_t, begin_ns: &mut u64) -> Option<()> {
    let on = match event.on {
        ROCTAP_ON_LOCK => Object::Mutex,
        ROCTAP_ON_CONDITION | ROCTAP_ON_SEMAPHORE => Object::Condition,
        ROCTAP_ON_BROADCAST => Object::Broadcast,
        ROCTAP_ON_BARRIER => Object::Barrier,
        ROCTAP_ON_THREAD_START => Object::Start,
        ROCTAP_ON_THREAD_END => Object::End,
        ROCTAP_ON_GPU => Object::Signal,
        ROCTAP_ON_HANDLER => return record_handler(event, begin_ns),
        _ => return None,
    };
    if OURS.get()?.iter().any(|ours| ours.contains(&event.code.addr())) {
        return None;
    }
    // Made even in a pause, so that a thread which starts there has its end recorded.
    let journal = journal::current()?;
    match event.kind {
        ROCTAP_WAIT_POST if !pause::is_paused() => {
            journal.write_step(instant(Act::Post { on, object: event.object }, now_ns()));
        }
        ROCTAP_WAIT_BEGIN if !pause::is_paused() && journal.open_syncs.get() == 0 => {
            *begin_ns = now_ns();
        }
        ROCTAP_WAIT_END | ROCTAP_WAIT_GIVE_UP if *begin_ns != 0 => {
            let end_ns = if on == Object::Start { *begin_ns } else { now_ns() };
            // Nothing posts object zero, so a wait that gave up has no waker.
            let object = if event.kind == ROCTAP_WAIT_END { event.object } else { 0 };
            let act = match (event.on, event.kind) {
                (ROCTAP_ON_GPU, ROCTAP_WAIT_END) => Act::SyncDevice { device: None },
                _ => Act::Wait { on, object },
            };
            journal.write_step(Link { end_ns, ..instant(act, *begin_ns) });
            if event.mutex != 0 {
                journal
                    .write(instant(Act::Wait { on: Object::Mutex, object: event.mutex }, end_ns));
            }
        }
        _ => {}
    }
    Some(())
}

/// The runtime's thread waits first for a handler to be registered, which is written as a lock that
/// the registering thread lets go of, and then for its signal.
fn record_handler(event: &roctap_wait_event_t, registered_ns: &mut u64) -> Option<()> {
    let (journal, object, time_ns) = (journal::current()?, event.object, now_ns());
    let wait = |on, begin_ns, end_ns| {
        journal.write_step(Link { end_ns, ..instant(Act::Wait { on, object }, begin_ns) })
    };
    match event.kind {
        ROCTAP_WAIT_BEGIN => journal.idle_since_ns.set(time_ns),
        _ if pause::is_paused() => {}
        ROCTAP_WAIT_POST => {
            *registered_ns = time_ns;
            journal.write_step(instant(Act::Post { on: Object::Mutex, object }, time_ns));
        }
        _ => {
            let idle_ns = journal.idle_since_ns.get().min(time_ns);
            if idle_ns < *registered_ns {
                wait(Object::Mutex, idle_ns, *registered_ns);
            }
            wait(Object::Signal, idle_ns.max(*registered_ns), time_ns);
        }
    }
    Some(())
}
