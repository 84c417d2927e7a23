//! Hears API calls, ROCTx, kernels and copies from the host.
//!
//! They always go into the tree. They go into the timeline too, unless the API tracer is there to
//! record them all.

mod markers;
mod work;

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_common::calls::{self, CallRecord, Callbacks};
use roctap_plugin_common::settings::Filter;
use roctap_plugin_common::{Contexts, Host, allocations, gpu, mpi, output, pause, rccl, streams};

use self::markers::on_marker;
use self::work::{on_copy, on_kernel};
use crate::event::{Drawing, Event, Operation};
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

fn position_of(correlation_id: u64) -> Option<Position> {
    thread::with_tracker(|tracker| tracker.position_of(correlation_id))
}
