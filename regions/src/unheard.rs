//! Tells a user who has asked for the tracer, but left out the preload, why no region is recorded.
//!
//! The first push may be in a signal handler, so nothing here allocates or locks.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const NEEDS_PRELOAD: &str = "roctap: regions are not recorded without libroctap_preload.so; add it \
    to LD_PRELOAD, or use `roctap record --profile functions`\n";

static HAS_LOOKED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn explain_once() {
    if !HAS_LOOKED.load(Relaxed) {
        look();
    }
}

#[cold]
fn look() {
    let is_wanted = || {
        variable(c"ROCTAP_CONFIG", |name| !name.trim_ascii().is_empty())
            || mentions(c"ROCTAP_PLUGINS", b"tracer")
            || mentions(c"ROCP_TOOL_LIBRARIES", b"libroctap_tracer.so")
    };
    // `RTLD_DEEPBIND` leads here even with the preload.
    if !HAS_LOOKED.swap(true, Relaxed)
        && is_wanted()
        && !mentions(c"LD_PRELOAD", b"libroctap_preload.so")
    {
        roctap_support::guard(|| roctap_support::write_text(NEEDS_PRELOAD));
    }
}

fn mentions(name: &CStr, word: &[u8]) -> bool {
    variable(name, |value| value.windows(word.len()).any(|part| part == word))
}

/// Whether the variable is set to something that passes `test`.
fn variable(name: &CStr, test: impl FnOnce(&[u8]) -> bool) -> bool {
    // SAFETY: the name is a string, and the result is null or a string.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        !value.is_null() && test(CStr::from_ptr(value).to_bytes())
    }
}
