//! Unwinds the calling thread, and writes its stack if the file lacks it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_plugin_common::unwind::{Unwinder, regions};
use roctap_plugin_common::{memory, streams};
use roctap_recording::Record;
use roctap_recording::launch_stacks::{Frames, LaunchStack};
use roctap_recording::write::Stream;
use roctap_support::{ThreadKey, guard};

use super::tables;

/// The innermost are kept.
const MAX_DEPTH: usize = 256;

/// No stack starts with this word, so a module is never taken for one.
const MODULE: u64 = u64::MAX;

struct Walker {
    unwinder: Unwinder,
    encoded: Vec<u8>,
}

/// A thread's value is null or a leaked [`Walker`].
static KEY: ThreadKey = ThreadKey::new();

/// Spares most children a pass over the tables.
static HAS_WALKED: AtomicBool = AtomicBool::new(false);

pub fn prepare() -> Result<(), String> {
    unsafe extern "C" fn at_thread_exit(walker: *mut c_void) {
        // SAFETY: it is the box that `own` made, and the key no longer leads to it.
        guard(|| drop(unsafe { Box::from_raw(walker.cast::<Walker>()) }));
    }
    extern "C" fn in_child() {
        if HAS_WALKED.swap(false, Relaxed) {
            tables::forget();
        }
    }
    // SAFETY: the destructor takes the key's values, and this library is never unloaded.
    let has_key = unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        KEY.create(at_thread_exit)
    };
    has_key.then_some(()).ok_or("the process has no thread key left".into())
}

/// The id of the calling thread's stack. This keeps `errno`.
pub fn current_stack() -> Option<u32> {
    if !HAS_WALKED.load(Relaxed) {
        HAS_WALKED.store(true, Relaxed);
    }
    // SAFETY: the walker is this thread's, and a host does not run one callback inside another.
    streams::with(|stream| unsafe { own()?.as_mut() }?.walk(stream)).flatten()
}

fn own() -> Option<*mut Walker> {
    if KEY.get()?.is_null() {
        let encoded = Vec::with_capacity(MAX_DEPTH * Frames::BYTES_EACH);
        let walker = memory::try_box(Walker { unwinder: Unwinder::new(MAX_DEPTH), encoded })?;
        KEY.set(Box::into_raw(walker).cast());
    }
    KEY.get().map(<*mut c_void>::cast)
}

impl Walker {
    fn walk(&mut self, stream: &mut Stream) -> Option<u32> {
        let (cut, frames) = (self.unwinder.unwind_here(), self.unwinder.frames());
        // An address has 47 bits.
        let words = frames.iter().map(|frame| u64::from(frame.module) << 47 ^ frame.offset);
        let (id, is_new) = tables::identify([cut as u64].into_iter().chain(words))?;
        if is_new {
            for module in frames.iter().filter_map(|frame| regions::module(frame.module)) {
                if tables::identify([MODULE, module.id.into()]).is_none_or(|(_, is_new)| is_new) {
                    stream.write(&Record::Module(module));
                }
            }
            let frames = Frames::encode(frames, &mut self.encoded);
            stream.write(&Record::LaunchStack(LaunchStack::Defined { id, cut, frames }));
        }
        Some(id)
    }
}
