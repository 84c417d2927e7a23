//! Reports the HIP streams that calls create, use and destroy, and numbers them.
//!
//! The null stream is 0. A stream that was created unseen gets its number at its first use.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{HIP_RUNTIME, index};

use crate::arguments::Argument;
use crate::sync::AddressMap;
use crate::thread::Thread;
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;

type Payload = rocprofiler_callback_tracing_hip_stream_data_t;

/// `hipStreamLegacy`, another name for the null stream.
const LEGACY: u64 = 1;

/// What a call does to a stream, and where among its arguments that is.
#[derive(Clone, Copy)]
struct Role {
    operation: rocprofiler_hip_stream_operation_t,
    offset: usize,
}

static IDS: AddressMap<AtomicU64, 256> = AddressMap::new();
static LAST_ID: AtomicU64 = AtomicU64::new(0);

/// By operation id.
fn roles() -> &'static [Option<Role>] {
    static ROLES: OnceLock<Vec<Option<Role>>> = OnceLock::new();
    let role = |index| {
        Argument::of(index).iter().find_map(|argument| {
            let operation = match argument.type_name().to_bytes() {
                b"PP12ihipStream_t" => ROCPROFILER_HIP_STREAM_CREATE,
                b"P12ihipStream_t" if index == index::hipStreamDestroy => {
                    ROCPROFILER_HIP_STREAM_DESTROY
                }
                b"P12ihipStream_t" => ROCPROFILER_HIP_STREAM_SET,
                _ => return None,
            };
            Some(Role { operation, offset: argument.offset() })
        })
    };
    ROLES.get_or_init(|| (HIP_RUNTIME.first..).take(HIP_RUNTIME.count).map(role).collect())
}

/// Creation is always followed, or a new stream at an old one's address would keep its number.
pub fn sources(is_started: bool) -> impl Iterator<Item = usize> {
    let is_followed =
        move |role: Role| is_started || role.operation == ROCPROFILER_HIP_STREAM_CREATE;
    (HIP_RUNTIME.first..)
        .zip(roles())
        .filter_map(move |(index, role)| role.is_some_and(is_followed).then_some(index))
}

/// Makes a HIP call, and reports what it does to its stream.
///
/// # Safety
/// `payload` is that of the call, which is the operation with this index.
pub unsafe fn around(
    thread: &Thread,
    operation: usize,
    payload: *mut rocprofiler_callback_tracing_hip_api_data_t,
    call: impl FnOnce(),
) {
    let Some(Role { operation, offset }) = roles()[operation - HIP_RUNTIME.first] else {
        return call();
    };
    // SAFETY: the argument at that offset is a pointer.
    let argument = unsafe { (&raw const (*payload).args).byte_add(offset).cast::<u64>().read() };
    // SAFETY: each of these calls returns a `hipError_t`, which is read only after it has.
    let has_succeeded = || unsafe { (&raw const (*payload).retval).cast::<u32>().read() } == 0;
    if operation == ROCPROFILER_HIP_STREAM_CREATE {
        call();
        if argument != 0 && has_succeeded() {
            // SAFETY: the runtime has just written the stream there.
            let stream = unsafe { (argument as *const u64).read() };
            Notice::new(thread, operation, stream).give(ROCPROFILER_CALLBACK_PHASE_NONE);
        }
        return;
    }
    // Numbered before the call, after which another thread may have a new stream at this address.
    let mut notice = Notice::new(thread, operation, argument);
    if operation == ROCPROFILER_HIP_STREAM_SET {
        notice.give(ROCPROFILER_CALLBACK_PHASE_ENTER);
    }
    call();
    if operation == ROCPROFILER_HIP_STREAM_DESTROY && has_succeeded() {
        notice.give(ROCPROFILER_CALLBACK_PHASE_NONE);
    }
}

/// That of a use gives its exit when it is dropped, even if the runtime throws.
struct Notice {
    event: Option<Event>,
    operation: rocprofiler_hip_stream_operation_t,
    payload: Payload,
}

impl Notice {
    fn new(thread: &Thread, operation: rocprofiler_hip_stream_operation_t, stream: u64) -> Self {
        let _in_tool = thread.leave_program();
        let id = (stream > LEGACY).then(|| IDS.get_or_insert(stream)).map_or(0, |id| {
            let seen = id.load(Relaxed);
            if seen == 0 || operation == ROCPROFILER_HIP_STREAM_CREATE {
                let _ =
                    id.compare_exchange(seen, LAST_ID.fetch_add(1, Relaxed) + 1, Relaxed, Relaxed);
            }
            id.load(Relaxed)
        });
        let payload = Payload {
            size: size_of::<Payload>() as u64,
            stream_id: rocprofiler_stream_id_t { handle: id },
            stream_value: rocprofiler_address_t { handle: stream },
        };
        let event = Event::begin(Kind::Streams, operation, || Some(Origin::uncorrelated()));
        Self { event, operation, payload }
    }

    fn give(&mut self, phase: rocprofiler_callback_phase_t) {
        if let Some(event) = &mut self.event {
            event.notify(self.operation, phase, &mut self.payload);
        }
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        if self.operation == ROCPROFILER_HIP_STREAM_SET {
            self.give(ROCPROFILER_CALLBACK_PHASE_EXIT);
        }
    }
}
