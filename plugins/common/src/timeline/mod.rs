//! Records the entry and the exit of every API call, and every range, kernel and copy.

mod ranges;

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{MARKER_NAME, index};
use roctap_recording::Record;
use roctap_recording::write::{Depth, Stream};
use roctap_support::clock;

use crate::calls::{self, CallRecord, Callbacks, marker_detail, marker_index};
use crate::settings::Settings;
use crate::{Contexts, Host, allocations, gpu, mpi, output, pause, rccl, streams};

/// Subscribes to all that the settings keep.
pub fn subscribe(host: &Host, contexts: Contexts, settings: &Settings) -> Result<(), String> {
    let callbacks = Callbacks { call: on_call, marker: on_marker, control: on_control };
    calls::subscribe(host, contexts, &settings.filter, callbacks)?;
    gpu::subscribe_to_symbols(host, contexts, &settings.filter)?;
    gpu::subscribe(host, contexts, &settings.filter, [gpu::on_kernel, gpu::on_copy])?;
    allocations::subscribe(host, &settings.filter)?;
    rccl::subscribe(host, &settings.filter)?;
    mpi::subscribe(host, contexts, settings.filter.has_domain("mpi"))?;
    if settings.leaves_events_out() {
        let kind = ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION;
        host.subscribe(contexts.lasting, kind, &[], output::on_runtime, 0)?;
    }
    Ok(())
}

unsafe extern "C" fn on_call(
    record: CallRecord,
    depth: *mut rocprofiler_user_data_t,
    first_id: *mut c_void,
) {
    // SAFETY: the host keeps this word for us from the entry to the exit.
    record_phase(&record, unsafe { &mut (*depth).value }, first_id.addr());
}

/// The usual case makes no call, and so saves no register.
#[inline(always)]
fn record_phase(record: &CallRecord, depth: &mut u64, first_id: usize) {
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
        let id = (first_id as u16).wrapping_add(record.operation as u16);
        let correlation_id = record.correlation_id.internal;
        match streams::try_with(|stream| stream.try_enter(id, correlation_id, clock::try_now_ns()?))
        {
            Some(entered) => *depth = entered.0.into(),
            None => enter_slowly(depth, id, correlation_id, record.kind, record.operation),
        }
    } else {
        let depth = Depth(*depth as u32);
        let exit = |stream: &mut Stream| stream.try_exit(depth, clock::try_now_ns()?).then_some(());
        if streams::try_with(exit).is_none() {
            exit_slowly(depth.0);
        }
    }
}

#[cold]
#[inline(never)]
extern "C" fn enter_slowly(
    depth: &mut u64,
    id: u16,
    correlation_id: u64,
    kind: u32,
    operation: i32,
) {
    let enter = |stream: &mut Stream| {
        if !stream.knows(id) {
            output::note_event();
            calls::with_name(kind, operation, |name| stream.name(id, name));
        }
        // Read only now, so that the call is not charged for opening the file.
        let entered = stream.enter(id, correlation_id, clock::now_ns());
        stream.keep_time();
        entered
    };
    *depth = streams::with(enter).map_or(0, |entered| entered.0.into());
}

#[cold]
#[inline(never)]
extern "C" fn exit_slowly(depth: u32) {
    let now_ns = clock::now_ns();
    streams::with(|stream| {
        stream.exit(Depth(depth), now_ns);
        stream.keep_time();
    });
}

unsafe extern "C" fn on_control(
    record: CallRecord,
    depth: *mut rocprofiler_user_data_t,
    first_id: *mut c_void,
) {
    if calls::is_control_recorded(&record) {
        // SAFETY: the arguments are the host's.
        unsafe { on_call(record, depth, first_id) };
    }
    pause::follow(&record);
}

/// Records a ROCTx call with its message or range id inside it.
unsafe extern "C" fn on_marker(
    record: CallRecord,
    depth: *mut rocprofiler_user_data_t,
    first_id: *mut c_void,
) {
    /// No depth is this large.
    const LEFT_OUT: u64 = u64::MAX;
    // SAFETY: the host keeps this word for us, and a marker's payload has this type.
    let (depth, detail) = unsafe { (&mut (*depth).value, marker_detail(&record)) };
    let write_detail = || detail.and_then(|detail| streams::with(|stream| stream.write(&detail)));
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
        // A range is recorded whole if it begins outside a pause, and otherwise not at all.
        let is_recorded = match (marker_index(&record), detail) {
            (Some(index::roctxRangePushA), _) => ranges::push(),
            (Some(index::roctxRangePop), _) => ranges::pop(),
            (_, Some(Record::RangeId(id))) => ranges::stop(id),
            (Some(index::roctxNameOsThread), Some(Record::Message(name))) => {
                streams::with(|stream| stream.remember_name(name));
                true
            }
            (Some(name), _) if name >= MARKER_NAME.first => true,
            _ => !pause::is_paused(),
        };
        if is_recorded {
            record_phase(&record, depth, first_id.addr());
            write_detail();
        } else {
            *depth = LEFT_OUT;
        }
    } else if *depth != LEFT_OUT {
        write_detail();
        record_phase(&record, depth, first_id.addr());
    } else if let Some(Record::RangeId(id)) = detail {
        ranges::leave_out(id);
    }
}
