//! Hears the program's regions, jumps and requests from the host.

use std::ffi::{c_char, c_int};

use roctap_plugin_api::program::*;
use roctap_plugin_common::host::bytes_of;
use roctap_plugin_common::pause;
use roctap_support::guard;

use crate::event::{Event, Name};
use crate::hooks::{on_enter, on_exit};
use crate::tracker::Tracker;
use crate::{generation, modules, plan, thread};

pub const LISTENER: roctap_program_listener_t = roctap_program_listener_t {
    size: size_of::<roctap_program_listener_t>(),
    enter: Some(on_enter),
    exit: Some(on_exit),
    event: Some(on_event),
};

unsafe extern "C-unwind" fn on_event(event: *const roctap_program_event_t) -> c_int {
    // SAFETY: the host passes an event, whose name is null or never freed. The layouts agree.
    let (event, name) =
        unsafe { (&*event, (*event).name.cast::<roctap_support::names::Name>().as_ref()) };
    let may_throttle = event.flags & ROCTAP_PROGRAM_UNTHROTTLED == 0;
    let event = match (event.kind, name.map(Name)) {
        (ROCTAP_PROGRAM_PUSH, Some(name)) => Event::PushRegion { name, may_throttle },
        (ROCTAP_PROGRAM_PARALLEL, Some(name)) => Event::PushParallel(name, event.function.addr()),
        (ROCTAP_PROGRAM_POP, Some(name)) => Event::PopRegion(name),
        (ROCTAP_PROGRAM_RESET_THROTTLE, Some(name)) => Event::ResetThrottle(name),
        (ROCTAP_PROGRAM_FINALIZE, _) => Event::PopRegions,
        (ROCTAP_PROGRAM_JUMP, _) => Event::Jump(event.stack.addr()),
        (ROCTAP_PROGRAM_IS_THROTTLED, Some(name)) => {
            return thread::with_tracker(|tracker| tracker.is_throttled(name).into()).unwrap_or(0);
        }
        (
            ROCTAP_PROGRAM_INIT
            | ROCTAP_PROGRAM_SET
            | ROCTAP_PROGRAM_ENVIRONMENT
            | ROCTAP_PROGRAM_UNLOAD,
            _,
        ) => return guard(|| on_change(event)).unwrap_or(false).into(),
        (kind, _) => {
            pause::follow_program(kind);
            return 0;
        }
    };
    thread::deliver(&event, thread::stack_pointer(), None);
    0
}

/// Takes an event that concerns every thread. Gives `true` for a setting that is taken.
fn on_change(event: &roctap_program_event_t) -> bool {
    // SAFETY: the host's texts are null or C strings.
    let text = |text: *const c_char| String::from_utf8_lossy(unsafe { bytes_of(text) });
    thread::notice_fork();
    let mut is_taken = false;
    match event.kind {
        ROCTAP_PROGRAM_INIT => plan::init(&text(event.key), &text(event.value)),
        ROCTAP_PROGRAM_SET => is_taken = plan::set(&text(event.key), &text(event.value)),
        ROCTAP_PROGRAM_ENVIRONMENT => plan::review(),
        ROCTAP_PROGRAM_UNLOAD => {
            modules::note_unload();
            generation::advance();
        }
        _ => {}
    }
    // So that the file has the new settings, even if nothing more is recorded.
    thread::with_tracker(Tracker::refresh);
    is_taken
}
