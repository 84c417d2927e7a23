//! Records the entry and the exit of every API call.

use std::ffi::c_void;
use std::io::{Cursor, Write};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::{MARKER_CORE, MARKER_NAME, TABLES, index};
use roctap_recording::Record;
use roctap_recording::write::{Depth, Stream};
use roctap_support::clock;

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
            let domain =
                CALLBACK_TRACING_KIND_NAMES.get(kind as usize).copied().unwrap_or_default();
            let function = host::get().and_then(|host| host.operation_name(kind, operation));
            let mut name = Cursor::new([0; 256]);
            for part in [domain.to_bytes(), b":", function.unwrap_or_default().to_bytes()] {
                let _ = name.write(part);
            }
            stream.name(id, &name.get_ref()[..name.position() as usize]);
        }
        // Read last, so that the call is not charged for opening the file.
        stream.enter(id, correlation_id, clock::now_ns())
    };
    *depth = streams::with(enter).map_or(0, |entered| entered.0.into());
}

#[cold]
#[inline(never)]
extern "C" fn exit_slowly(depth: u32) {
    let now_ns = clock::now_ns();
    streams::with(|stream| stream.exit(Depth(depth), now_ns));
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
