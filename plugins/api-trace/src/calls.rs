//! Records the entry and the exit of every API call.

use std::ffi::c_void;
use std::io::Write;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::{MARKER_CORE, MARKER_NAME, TABLES, index};
use roctap_recording::Record;
use roctap_recording::write::{Depth, Stream};

use crate::host::{self, Callback, Host, bytes_of};
use crate::streams;

type CallRecord = rocprofiler_callback_tracing_record_t;

/// Numbers the operations of all tables in one sequence, as the recording wants. The host's
/// tables may be longer than those that this was built with, so it is asked.
pub fn subscribe(host: &Host, context: rocprofiler_context_id_t) -> Result<(), String> {
    let mut first_id = 0;
    for table in TABLES {
        let callback: Callback =
            if [MARKER_CORE, MARKER_NAME].contains(&table) { on_marker } else { on_call };
        host.subscribe(context, table.callback_kind, callback, first_id)?;
        let is_known = |&id: &usize| host.operation_name(table.callback_kind, id as i32).is_some();
        first_id += table.count + (table.count..).take_while(is_known).count();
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

#[inline(always)]
fn record_phase(record: &CallRecord, depth: &mut u64, first_id: usize) {
    let Some(host) = host::get() else { return };
    let now_ns = host.now_ns();
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
        let id = (first_id as u16).wrapping_add(record.operation as u16);
        let entered = streams::try_with(|stream| {
            stream.try_enter(id, record.correlation_id.internal, now_ns)
        });
        *depth = entered.unwrap_or_else(|| enter_slowly(host, record, id)).0.into();
    } else {
        let depth = Depth(*depth as u32);
        if streams::try_with(|stream| stream.try_exit(depth, now_ns).then_some(())).is_none() {
            exit_slowly(depth, now_ns);
        }
    }
}

#[cold]
#[inline(never)]
fn enter_slowly(host: &Host, record: &CallRecord, id: u16) -> Depth {
    let enter = |stream: &mut Stream| {
        let domain = CALLBACK_TRACING_KIND_NAMES.get(record.kind as usize).copied();
        let function = host.operation_name(record.kind, record.operation);
        let mut name = [0; 256];
        let mut unused = &mut name[..];
        for part in
            [domain.unwrap_or_default().to_bytes(), b":", function.unwrap_or_default().to_bytes()]
        {
            let _ = unused.write(part);
        }
        let unused = unused.len();
        // Read afresh, so that the call is not charged for opening the file.
        stream.enter(
            id,
            &name[..name.len() - unused],
            record.correlation_id.internal,
            host.now_ns(),
        )
    };
    streams::with(enter).unwrap_or(Depth(0))
}

#[cold]
#[inline(never)]
fn exit_slowly(depth: Depth, now_ns: u64) {
    streams::with(|stream| stream.exit(depth, now_ns));
}

/// Records a ROCTx call with its message or range id inside it.
unsafe extern "C" fn on_marker(
    record: CallRecord,
    depth: *mut rocprofiler_user_data_t,
    first_id: *mut c_void,
) {
    // SAFETY: the host keeps this word for us, and a marker's payload has this type.
    let (depth, detail) = unsafe { (&mut (*depth).value, marker_detail(&record)) };
    let write_detail = || detail.and_then(|detail| streams::with(|stream| stream.write(&detail)));
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
        record_phase(&record, depth, first_id.addr());
        write_detail();
    } else {
        write_detail();
        record_phase(&record, depth, first_id.addr());
    }
}

/// # Safety
/// `record` is the host's, for a call in the core or naming table of ROCTx.
unsafe fn marker_detail(record: &CallRecord) -> Option<Record<'_>> {
    let table = if record.kind == MARKER_CORE.callback_kind { MARKER_CORE } else { MARKER_NAME };
    let id = usize::try_from(record.operation).ok().filter(|&id| id < table.count)?;
    let payload = record.payload.cast::<rocprofiler_callback_tracing_marker_api_data_t>();
    // SAFETY: each arm reads a member that the operation has set. Where there is a message or a
    // name, it is the first argument.
    unsafe {
        let arguments = &raw const (*payload).args;
        match (table.first + id, record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) {
            (index::roctxRangeStartA, false) => Some(Record::RangeId((*payload).retval.words[0])),
            (index::roctxRangeStop, true) => {
                Some(Record::RangeId((*arguments.cast::<args::roctxRangeStop>()).id))
            }
            (index::roctxRangePop | index::roctxGetThreadId, _) | (_, false) => None,
            (_, true) => {
                Some(Record::Message(bytes_of((*arguments.cast::<args::roctxMarkA>()).message)))
            }
        }
    }
}
