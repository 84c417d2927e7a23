//! Says, once, when another rocprofiler-sdk in the process costs events.
//!
//! A runtime gives its tables to one SDK, and the tools of any other record nothing. A copy that
//! is merely loaded, as a Python wheel's often is, harms nobody and is not mentioned.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_plugin_api::abi::functions::rocprofiler_is_initialized;
use roctap_support::link_map::{self, Object};
use roctap_support::say;

/// At start-up: the preload and rocprofiler-register both choose the SDK that was loaded first.
pub fn check_order() {
    // A shell or a launcher has no tables to lose. One that opens a runtime later is told at exit.
    if link_map::find(c"hsa_init").is_some() {
        report(|_, is_ahead| is_ahead);
    }
}

/// At exit: another SDK that has started was given either tables or a tool.
pub fn check_use() {
    report(|sdk, _| {
        let mut status = 0;
        // SAFETY: the ABI gives the symbol this type, and it only reads a word.
        unsafe {
            let ask = sdk.function::<rocprofiler_is_initialized>(c"rocprofiler_is_initialized");
            ask.map(|ask| ask(&mut status));
        }
        status != 0
    });
}

/// `is_costly` gets each other SDK, and whether it was loaded before this one.
fn report(is_costly: impl Fn(&Object, bool) -> bool) {
    static HAS_SPOKEN: AtomicBool = AtomicBool::new(false);
    let (mut ours, mut rival) = (None, None);
    link_map::for_each(|object| {
        let path = || match object.path.to_string_lossy() {
            path if path.is_empty() => "the program".to_string(),
            path => path.into(),
        };
        if object.contains(check_use as *const () as usize) {
            ours = Some(path());
        } else if rival.is_none()
            && object.symbol(c"rocprofiler_set_api_table").is_some()
            && is_costly(object, ours.is_none())
        {
            rival = Some((path(), ours.is_none()));
        }
    });
    let (Some(ours), Some((rival, is_ahead))) = (ours, rival) else { return };
    if HAS_SPOKEN.swap(true, Relaxed) {
        return;
    }
    if is_ahead {
        say!(
            "a second rocprofiler-sdk, {rival}, was loaded before {ours} and takes its events; \
             run without the other profiler, or put roctap's libraries first in LD_PRELOAD"
        );
    } else {
        say!(
            "a second rocprofiler-sdk, {rival}, was started beside {ours}, and the tools of only \
             one can get events; open it by the name librocprofiler-sdk.so.1 and not by its \
             path, or replace it with a symbolic link to roctap's"
        );
    }
}
