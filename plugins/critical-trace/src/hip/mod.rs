//! Records what HIP calls do to streams, events and graphs.
//!
//! A link is written as its call returns, since only then is it known to have succeeded.

mod blocking;
mod graphs;
mod roles;
mod runtime;

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{HIP_COMPILER, HIP_RUNTIME, index};
use roctap_plugin_common::calls::CallRecord;
use roctap_plugin_common::{Host, pause};
use roctap_recording::links::{Act, GpuStream, Link};
use roctap_support::guard;

use crate::journal::{self, Journal, instant, now_ns};
use crate::payload::{Payload, word_at};
use roles::{Does, Role};
use runtime::{Handle, Memory, Runtime};

const NOT_READY: u32 = 600;
/// `hipStreamLegacy`, another name for the null stream.
const LEGACY: Handle = 1;
const NON_BLOCKING: u32 = 1;

static ROLES: OnceLock<Vec<Option<Role>>> = OnceLock::new();

/// Until then, a question would start the runtime from inside a tool, where nothing is traced.
static HAS_HSA_STARTED: AtomicBool = AtomicBool::new(false);

/// At least as many as are under way. While there are none, no stream need be asked.
static CAPTURES: AtomicUsize = AtomicUsize::new(0);

pub fn subscribe(host: &Host, context: rocprofiler_context_id_t) -> Result<(), String> {
    unsafe extern "C" fn on_hsa(_: CallRecord, _: *mut rocprofiler_user_data_t, _: *mut c_void) {
        HAS_HSA_STARTED.store(true, Relaxed);
    }
    let roles = (0..).zip(ROLES.get_or_init(roles::all));
    let operations: Vec<_> = roles.filter_map(|(id, role)| role.map(|_| id)).collect();
    host.subscribe(context, HIP_RUNTIME.callback_kind, &operations, on_call, 0)?;
    let unloading = [(index::__hipUnregisterFatBinary - HIP_COMPILER.first) as i32];
    host.subscribe(context, HIP_COMPILER.callback_kind, &unloading, on_unloading, 0)?;
    let hsa = [ROCPROFILER_RUNTIME_INITIALIZATION_HSA as i32];
    host.subscribe(context, ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION, &hsa, on_hsa, 0)
}

/// HIP waits for every device as it first unloads a module, which is mostly at exit.
unsafe extern "C" fn on_unloading(
    record: CallRecord,
    data: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    // SAFETY: the host keeps the word for us.
    let begin_ns = unsafe { &mut (*data).value };
    let is_entry = record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER;
    let waits = match is_entry {
        true => {
            IS_FIRST.swap(false, Relaxed) && HAS_HSA_STARTED.load(Relaxed) && !pause::is_paused()
        }
        false => *begin_ns != 0,
    };
    let Some(journal) = waits.then(journal::current).flatten() else { return };
    if is_entry {
        journal.end_polls();
        journal.open_syncs.update(|open| open + 1);
        *begin_ns = now_ns();
    } else {
        journal.open_syncs.update(|open| open.saturating_sub(1));
        let link = instant(Act::SyncDevice { device: None }, *begin_ns);
        journal.write(Link {
            correlation_id: record.correlation_id.internal,
            end_ns: now_ns(),
            ..link
        });
    }
}

/// What a call's entry leaves for its exit, in the host's word. Zero is a call that is left out.
#[derive(Clone, Copy)]
struct Entry {
    begin_ns: u64,
    waits: bool,
}

impl Entry {
    fn to_word(self) -> u64 {
        self.begin_ns << 1 | u64::from(self.waits)
    }

    fn from_word(word: u64) -> Option<Self> {
        (word != 0).then_some(Self { begin_ns: word >> 1, waits: word & 1 == 1 })
    }
}

struct Call<'a> {
    role: Role,
    operation: usize,
    payload: Payload,
    correlation_id: u64,
    hip: &'a Runtime,
    journal: &'a Journal,
}

unsafe extern "C" fn on_call(
    record: CallRecord,
    data: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    let follow = || {
        // SAFETY: the record is the host's, for a HIP call, and it keeps the word for us.
        let (payload, word) = unsafe { (Payload::of_hip(&record), &mut (*data).value) };
        let call = Call {
            role: (*ROLES.get()?.get(record.operation as usize)?)?,
            operation: HIP_RUNTIME.first + record.operation as usize,
            payload,
            correlation_id: record.correlation_id.internal,
            hip: runtime::get()?,
            journal: journal::current()?,
        };
        if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
            *word = call.enter().map_or(0, Entry::to_word);
            return Some(());
        }
        call.exit(Entry::from_word(*word)?)
    };
    guard(follow);
}

impl Call<'_> {
    /// An argument. Each caller passes an offset at which its role has one of that type.
    fn at<T>(&self, offset: usize) -> T {
        // SAFETY: see above.
        unsafe { self.payload.at(offset) }
    }

    fn enter(&self) -> Option<Entry> {
        use Does::*;
        let outlasts_pause = matches!(
            self.role.does,
            Create { .. } | BeginCapture | EndCapture | ChangeGraph | Configure
        );
        if pause::is_paused() && !outlasts_pause {
            return None;
        }
        let (begin_ns, hip) = (now_ns(), HAS_HSA_STARTED.load(Relaxed).then_some(self.hip));
        let waits = match self.role.does {
            // SAFETY: it is this call's role.
            Submit(blocks) => unsafe { blocking::decide(hip, blocks, self.payload) }?,
            SubmitEach { .. } => {
                const NO_POST_SYNC: u32 = 2;
                self.at::<u32>(12) & NO_POST_SYNC == 0
            }
            Free if self.at::<Handle>(0) == 0 => return None,
            Free => {
                // The memory cannot be asked about once it is gone.
                self.journal.freed_on.set(match hip.and_then(|hip| hip.memory_at(self.at(0))) {
                    Some(Memory::Host(device) | Memory::Device(device)) => Some(device),
                    _ => None,
                });
                true
            }
            SyncStream | SyncEvent | SyncDevice | PollStream | PollEvent => true,
            _ => false,
        };
        match self.role.does {
            PollStream | PollEvent => self.journal.review_polls(),
            _ => self.journal.end_polls(),
        }
        self.journal.open_calls.update(|open| open + 1);
        self.journal.open_syncs.update(|open| open + u32::from(waits));
        Some(Entry { begin_ns, waits })
    }

    fn exit(&self, Entry { mut begin_ns, waits }: Entry) -> Option<()> {
        let end_ns = now_ns();
        self.journal.open_calls.update(|open| open.saturating_sub(1));
        self.journal.open_syncs.update(|open| open.saturating_sub(waits.into()));
        // SAFETY: each function that has a role returns a `hipError_t`.
        let status = unsafe { self.payload.result::<u32>() };
        if let Does::PollStream | Does::PollEvent = self.role.does {
            if status == NOT_READY {
                self.journal.note_poll(begin_ns, end_ns);
                return None;
            }
            begin_ns = self.journal.polling_since(begin_ns);
        }
        let link =
            Link { correlation_id: self.correlation_id, end_ns, ..instant(Act::Exit, begin_ns) };
        (status == 0).then(|| self.record(link, waits))?
    }

    /// `link` has the call's times and id.
    fn record(&self, link: Link, blocks: bool) -> Option<()> {
        let write = |act| self.journal.write(Link { act, ..link });
        let submit = |handle| {
            self.unless_captured(handle).map(|stream| write(Act::Submit { stream, blocks }))
        };
        let handle = self.role.stream_at.map_or(GpuStream::NULL, |offset| self.at(offset));
        // SAFETY: the call has succeeded, so it has read or written what its first argument leads to.
        let in_first = |offset| unsafe { word_at(self.at(0), offset) };
        match self.role.does {
            Does::Create { flags_at } => write(Act::NewStream {
                stream: self.stream(in_first(0)?),
                is_blocking: flags_at.is_none_or(|at| self.at::<u32>(at) & NON_BLOCKING == 0),
            }),
            Does::Submit(_) => submit(handle)?,
            Does::SubmitBetween { events_at } => {
                let stream = self.unless_captured(handle)?;
                let [start, stop] = self.at::<[Handle; 2]>(events_at);
                let mark = |event, time_ns| {
                    let act = Act::RecordEvent { stream, event };
                    let link = Link { act, begin_ns: time_ns, end_ns: time_ns, ..link };
                    (event != 0).then(|| self.journal.write(link))
                };
                mark(start, link.begin_ns);
                write(Act::Submit { stream, blocks });
                mark(stop, link.end_ns);
            }
            Does::SubmitConfigured => {
                const STREAM_IN_CONFIGURATION: usize = 32;
                submit(in_first(STREAM_IN_CONFIGURATION)?)?
            }
            Does::SubmitEach { stream_in_item } => {
                const ITEM_BYTES: usize = 56;
                for item in 0..self.at::<u32>(8) as usize {
                    submit(in_first(item * ITEM_BYTES + stream_in_item)?);
                }
            }
            Does::Configure => self.journal.configured_stream.set(handle),
            Does::SubmitByPointer => submit(self.journal.configured_stream.get())?,
            Does::RecordEvent => {
                write(Act::RecordEvent { stream: self.unless_captured(handle)?, event: self.at(0) })
            }
            Does::WaitEvent => {
                write(Act::WaitEvent { stream: self.unless_captured(handle)?, event: self.at(8) })
            }
            Does::LaunchGraph => {
                write(Act::LaunchGraph { stream: self.unless_captured(handle)?, graph: self.at(0) })
            }
            Does::SyncStream | Does::PollStream => {
                write(Act::SyncStream { stream: self.stream(handle) })
            }
            Does::SyncEvent | Does::PollEvent => write(Act::SyncEvent { event: self.at(0) }),
            Does::SyncDevice | Does::Free => {
                let owner =
                    self.journal.freed_on.take().filter(|_| matches!(self.role.does, Does::Free));
                write(Act::SyncDevice {
                    device: Some(owner.unwrap_or_else(|| self.hip.current_device())),
                })
            }
            Does::BeginCapture => _ = CAPTURES.fetch_add(1, Relaxed),
            Does::EndCapture => {
                _ = CAPTURES.update(Relaxed, Relaxed, |count| count.saturating_sub(1))
            }
            // SAFETY: the call has this role, and has succeeded.
            Does::ChangeGraph => unsafe {
                graphs::follow(self.hip, self.operation, self.payload, self.journal, link)
            },
        }
        Some(())
    }

    fn stream(&self, handle: Handle) -> GpuStream {
        let handle = match handle {
            GpuStream::NULL | LEGACY if self.role.is_per_thread => GpuStream::PER_THREAD,
            LEGACY => GpuStream::NULL,
            other => other,
        };
        GpuStream { handle, device: self.hip.current_device() }
    }

    /// Work that goes into a graph is not on the stream.
    fn unless_captured(&self, handle: Handle) -> Option<GpuStream> {
        let stream = self.stream(handle);
        let may_be = CAPTURES.load(Relaxed) != 0 && stream.handle != GpuStream::NULL;
        // SAFETY: the call has just accepted the stream.
        (!(may_be && unsafe { self.hip.is_capturing(stream.handle) })).then_some(stream)
    }
}
