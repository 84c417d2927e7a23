//! Hears API calls, ROCTx, kernels and copies from the host.
//!
//! They always go into the tree. They go into the timeline too, unless the API tracer is there to
//! record them all.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::index;
use roctap_plugin_common::calls::{self, CallRecord, Callbacks, marker_detail, marker_index};
use roctap_plugin_common::host::bytes_of;
use roctap_plugin_common::settings::Filter;
use roctap_plugin_common::{Contexts, Host, allocations, gpu, mpi, output, pause, rccl, streams};
use roctap_recording::Record;
use roctap_recording::tree::SiteKind;
use roctap_support::{clock, names};

use crate::detached::{self, StartedRange};
use crate::event::{Callee, Drawing, Event, Name, Operation};
use crate::tree::Position;
use crate::{generation, plan, thread};

type UserData = *mut rocprofiler_user_data_t;

/// The top of no tree in particular.
const NOWHERE: Position = Position { tree: u32::MAX, path: 0 };

/// What a tracker has worked out about a call holds only on one side of a pause.
pub const PAUSE_HOOKS: pause::Hooks = pause::Hooks {
    before_resuming: || (),
    after_change: || {
        thread::notice_fork();
        generation::advance();
    },
};

pub fn subscribe(
    host: &Host,
    contexts: Contexts,
    filter: &Filter,
    owns_api: bool,
) -> Result<(), String> {
    let callbacks = Callbacks { call: on_call, marker: on_marker, control: on_control };
    calls::subscribe(host, contexts, filter, callbacks)?;
    gpu::subscribe(host, contexts, filter, [on_kernel, on_copy])?;
    if owns_api {
        gpu::subscribe_to_symbols(host, contexts, filter)?;
        let is_kept = filter.has_domain("mpi") && !plan::current().is_summary_only;
        mpi::subscribe(host, contexts, is_kept)?;
        if !plan::current().is_summary_only {
            allocations::subscribe(host, filter)?;
            rccl::subscribe(host, filter)?;
        }
    }
    let kind = ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION;
    host.subscribe(contexts.lasting, kind, &[], on_runtime, 0)
}

fn deliver(event: Event) {
    thread::deliver(&event, thread::stack_pointer(), None);
}

fn is_entry(record: &CallRecord) -> bool {
    record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER
}

fn deliver_call(record: &CallRecord, first_id: *mut c_void, drawing: Drawing) {
    let correlation_id = record.correlation_id.internal;
    let id = (first_id.addr() as u16).wrapping_add(record.operation as u16);
    let operation = Operation { id, kind: record.kind, number: record.operation };
    deliver(match is_entry(record) {
        true => Event::Call { operation, correlation_id, drawing },
        false => Event::Return { correlation_id },
    });
}

/// The first of the plugin's other streams names the GPUs.
unsafe extern "C" fn on_runtime(record: CallRecord, data: UserData, unused: *mut c_void) {
    // SAFETY: the arguments are the host's.
    unsafe { output::on_runtime(record, data, unused) };
    if plan::current().owns_api && record.operation as u32 == ROCPROFILER_RUNTIME_INITIALIZATION_HSA
    {
        streams::with(|_| ());
    }
}

unsafe extern "C" fn on_call(record: CallRecord, _: UserData, first_id: *mut c_void) {
    deliver_call(&record, first_id, Drawing::Usual);
}

unsafe extern "C" fn on_control(record: CallRecord, _: UserData, first_id: *mut c_void) {
    if calls::is_control_recorded(&record) {
        deliver_call(&record, first_id, Drawing::Usual);
    }
    thread::notice_fork();
    pause::follow(&record);
}

unsafe extern "C" fn on_marker(record: CallRecord, _: UserData, first_id: *mut c_void) {
    // SAFETY: the record is the host's, for one of these tables.
    let detail = unsafe { marker_detail(&record) };
    let annotate = || {
        let annotated = detail.and_then(|it| thread::with_tracker(|tracker| tracker.annotate(&it)));
        annotated == Some(true)
    };
    match (marker_index(&record), detail) {
        (Some(index::roctxRangePushA), Some(Record::Message(text))) => {
            deliver(Event::PushRange(intern(text)))
        }
        (Some(index::roctxRangePop), _) if is_entry(&record) => deliver(Event::PopRange),
        (Some(index::roctxRangePushA | index::roctxRangePop), _) => {}
        (Some(index::roctxRangeStartA), Some(Record::RangeId(id))) => {
            let is_drawn = annotate();
            deliver_call(&record, first_id, Drawing::Never);
            // SAFETY: the payload of this operation has these arguments.
            let text = unsafe {
                let payload =
                    record.payload.cast::<rocprofiler_callback_tracing_marker_api_data_t>();
                bytes_of((*(&raw const (*payload).args).cast::<args::roctxRangeStartA>()).message)
            };
            start_range(id, text, is_drawn);
        }
        (Some(index::roctxRangeStop), Some(Record::RangeId(id))) => {
            let is_drawn = stop_range(id);
            deliver_call(
                &record,
                first_id,
                if is_drawn { Drawing::Always } else { Drawing::Never },
            );
            annotate();
        }
        (marker, Some(Record::Message(text))) => {
            let parent = position_of(0);
            deliver_call(&record, first_id, Drawing::AtEntry);
            annotate();
            if marker == Some(index::roctxNameOsThread) {
                thread::with_tracker(|tracker| tracker.name_thread(text));
            } else if marker == Some(index::roctxMarkA) && !pause::is_paused() {
                let parent = parent.or_else(top_of_thread).unwrap_or(NOWHERE);
                detached::count(
                    parent,
                    Callee::Named(SiteKind::StartedRange, intern(text)),
                    0,
                    None,
                );
            }
        }
        _ => deliver_call(&record, first_id, Drawing::Usual),
    }
}

fn intern(text: &[u8]) -> Name {
    Name(names::intern(text))
}

fn position_of(correlation_id: u64) -> Option<Position> {
    thread::with_tracker(|tracker| tracker.position_of(correlation_id))
}

fn top_of_thread() -> Option<Position> {
    position_of(0).map(|position| Position { path: 0, ..position })
}

fn start_range(id: u64, text: &[u8], is_drawn: bool) {
    let (parent, name) = (position_of(0).unwrap_or(NOWHERE), intern(text));
    let range = StartedRange { parent, name, start_ns: clock::now_ns(), is_drawn };
    if !pause::is_paused() && !range.keep(id) {
        output::count_lost();
    }
}

/// Gives `true` if the timeline has the range's start.
fn stop_range(id: u64) -> bool {
    let now_ns = clock::now_ns();
    let Some(StartedRange { parent, name, start_ns, is_drawn }) = StartedRange::take(id) else {
        return false;
    };
    let callee = Callee::Named(SiteKind::StartedRange, name);
    detached::count(parent, callee, now_ns.saturating_sub(start_ns), None);
    is_drawn
}

/// Whether single kernels and copies are recorded here.
fn draws_gpu_work() -> bool {
    let plan = plan::begin();
    plan.owns_api && !plan.is_summary_only
}

/// Keeps the launching call's place in `data` until the work ends, and gives it then.
///
/// # Safety
/// `data` is the host's word for this piece of work.
unsafe fn launcher(record: &CallRecord, data: UserData, has_ended: bool) -> Option<Position> {
    // SAFETY: the host keeps the word from the launch to the end.
    let word = unsafe { &mut (*data).value };
    if is_entry(record) {
        // Inverted, so that the host's zero is nowhere.
        *word = !position_of(record.correlation_id.internal).unwrap_or(NOWHERE).to_word();
    }
    has_ended.then(|| if *word == 0 { NOWHERE } else { Position::from_word(!*word) })
}

unsafe extern "C" fn on_kernel(record: CallRecord, data: UserData, unused: *mut c_void) {
    let has_ended = record.operation as u32 == ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
    // SAFETY: the arguments are the host's, and this kind has this payload.
    unsafe {
        if let Some(parent) = launcher(&record, data, has_ended) {
            let kernel =
                &*record.payload.cast::<rocprofiler_callback_tracing_kernel_dispatch_data_t>();
            let callee = Callee::Numbered(SiteKind::Kernel, kernel.dispatch_info.kernel_id);
            detached::count(
                parent,
                callee,
                kernel.end_timestamp.saturating_sub(kernel.start_timestamp),
                None,
            );
        }
        if draws_gpu_work() {
            gpu::on_kernel(record, data, unused);
        }
    }
}

unsafe extern "C" fn on_copy(record: CallRecord, data: UserData, unused: *mut c_void) {
    // SAFETY: the arguments are the host's, and this kind has this payload.
    unsafe {
        if let Some(parent) = launcher(&record, data, !is_entry(&record)) {
            let copy = &*record.payload.cast::<rocprofiler_callback_tracing_memory_copy_data_t>();
            let callee = Callee::Numbered(SiteKind::Copy, record.operation as u64);
            detached::count(
                parent,
                callee,
                copy.end_timestamp.saturating_sub(copy.start_timestamp),
                Some(copy.bytes),
            );
        }
        if draws_gpu_work() {
            gpu::on_copy(record, data, unused);
        }
    }
}
