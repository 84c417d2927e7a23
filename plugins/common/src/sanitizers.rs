//! Finds the sanitizers that must see every thread, signal and access to memory.

use roctap_support::link_map;

/// `memory` or `thread`, if the program was built with that one.
pub fn watchful() -> Option<&'static str> {
    // gcc's static runtime exports only the functions that it replaces.
    let is_linked_in = |object: &link_map::Object| {
        let defines = |name| object.symbol(name).is_some();
        object.path.is_empty() && defines(c"pthread_spin_lock") && defines(c"sigsuspend")
    };
    link_map::find_map(|object| match object.symbol(c"__msan_init") {
        Some(_) => Some("memory"),
        None => {
            (object.symbol(c"__tsan_init").is_some() || is_linked_in(object)).then_some("thread")
        }
    })
}
