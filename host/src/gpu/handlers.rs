//! Reports the signal handlers that the runtime's own thread waits for and runs.
//!
//! HIP holds a stream up until such a handler has run, for a host function and behind some graphs.

use std::ffi::c_void;

use roctap_plugin_api::dependencies::*;
use roctap_support::guard;

use super::hsa::{self, Handle, SUCCESS, SignalHandler, Status, divert};
use crate::dependencies::{self, Words};
use crate::sync::{Pool, Pooled};
use crate::thread;

#[derive(Default)]
struct Registration {
    signal: Handle,
    handler: Option<SignalHandler>,
    data: usize,
    words: Words,
}

static REGISTRATIONS: Pool<Registration> = Pool::new();

pub fn enable() {
    divert! { hsa_amd_signal_async_handler => register }
}

impl Registration {
    fn tell(&mut self, kind: u32) {
        dependencies::tell_own_wait(kind, ROCTAP_ON_HANDLER, self.signal, &mut self.words);
    }
}

unsafe extern "C" fn register(
    signal: Handle,
    condition: u32,
    value: i64,
    handler: Option<SignalHandler>,
    data: usize,
) -> Status {
    let pack = || {
        let mut ours =
            REGISTRATIONS.take().filter(|_| handler.is_some() && !thread::is_in_tool())?;
        *ours = Registration { signal, handler, data, words: Words::default() };
        ours.tell(ROCTAP_WAIT_POST);
        Some(ours.into_word())
    };
    // SAFETY: the arguments are the program's own, or a handler of ours with its data. The runtime
    // keeps none that it has refused.
    unsafe {
        let Some(word) = guard(pack).flatten() else {
            return hsa::hsa_amd_signal_async_handler(signal, condition, value, handler, data);
        };
        let status =
            hsa::hsa_amd_signal_async_handler(signal, condition, value, Some(run), word as usize);
        if status != SUCCESS {
            drop(Pooled::<Registration>::from_word(word));
        }
        status
    }
}

/// Gives whether the runtime is to call it again.
unsafe extern "C-unwind" fn run(value: i64, word: *mut c_void) -> bool {
    // SAFETY: the word is that of `register`, and the runtime makes one call with it at a time.
    let Some(mut ours) = (unsafe { Pooled::<Registration>::from_word(word as u64) }) else {
        return false;
    };
    ours.tell(ROCTAP_WAIT_END);
    // SAFETY: the program registered the handler with this data.
    let stays = ours.handler.is_some_and(|handler| unsafe { handler(value, ours.data as _) });
    ours.tell(ROCTAP_WAIT_BEGIN);
    if stays {
        ours.into_word();
    }
    stays
}
