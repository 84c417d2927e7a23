//! Records the entry and the exit of every API call.

use std::ffi::c_void;
use std::io::{Cursor, Write};
use std::sync::OnceLock;

use roctap_config::filter::Filter;
use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::{MARKER_CONTROL, MARKER_CORE, MARKER_NAME, TABLES, index};
use roctap_recording::Record;
use roctap_recording::write::{Depth, Stream};
use roctap_support::{clock, guard, say};

use crate::host::{self, Callback, Host, bytes_of};
use crate::{Contexts, output, pause, streams};

type CallRecord = rocprofiler_callback_tracing_record_t;

/// A pause is followed even if the call that asks for it is not recorded.
static RECORDED_CONTROLS: OnceLock<Vec<i32>> = OnceLock::new();

/// Numbers the operations of all tables in one sequence, as the recording wants. The host's
/// tables may be longer than those that this was built with, so it is asked.
///
/// A function that the filter leaves out is not subscribed to, and so is not even wrapped.
pub fn subscribe(host: &Host, contexts: Contexts, filter: &Filter) -> Result<(), String> {
    let (mut first_id, keeps_all) = (0, filter.keeps_everything());
    for table in TABLES {
        let kind = table.callback_kind;
        let own = table.operations().iter().map(|operation| operation.name);
        let newer = (table.count as i32..).map_while(|id| host.operation_name(kind, id));
        let names: Vec<_> = own.chain(newer).collect();
        let is_kept = |&id: &i32| {
            keeps_all || filter.keeps(table.name, &names[id as usize].to_string_lossy())
        };
        let kept: Vec<_> = (0..names.len() as i32).filter(is_kept).collect();
        let (context, callback): (_, Callback) = match table {
            MARKER_CORE | MARKER_NAME => (contexts.lasting, on_marker),
            MARKER_CONTROL => (contexts.lasting, on_control),
            _ => (contexts.pausable, on_call),
        };
        if table == MARKER_CONTROL {
            RECORDED_CONTROLS.get_or_init(|| kept);
            host.subscribe(context, kind, &[], callback, first_id)?;
        } else if !kept.is_empty() {
            // Unlisted, since an older host refuses an operation that it does not have.
            let listed = if kept.len() == names.len() { &[][..] } else { &kept };
            host.subscribe(context, kind, listed, callback, first_id)?;
        }
        first_id += names.len();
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

/// Pauses at the entry of the one call, and resumes at the exit of the other. Whichever thread the
/// argument names, the whole process is meant, as it is under rocprofv3.
unsafe extern "C" fn on_control(
    record: CallRecord,
    depth: *mut rocprofiler_user_data_t,
    first_id: *mut c_void,
) {
    if RECORDED_CONTROLS.get().is_some_and(|recorded| recorded.contains(&record.operation)) {
        // SAFETY: the arguments are the host's.
        unsafe { on_call(record, depth, first_id) };
    }
    let pause = match (MARKER_CONTROL.first + record.operation as usize, record.phase) {
        (index::roctxProfilerPause, ROCPROFILER_CALLBACK_PHASE_ENTER) => true,
        (index::roctxProfilerResume, ROCPROFILER_CALLBACK_PHASE_EXIT) => false,
        _ => return,
    };
    guard(|| {
        let problem = pause::request(host::get()?, pause).err()?;
        say!("api-trace cannot {}: {problem}", if pause { "pause" } else { "resume" });
        Some(())
    });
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
            (Some(index::roctxRangePushA), _) => pause::push(),
            (Some(index::roctxRangePop), _) => pause::pop(),
            (_, Some(Record::RangeId(id))) => pause::stop_range(id),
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
        pause::leave_out_range(id);
    }
}

/// The index of a call in the core or naming table of ROCTx, unless it is newer than this plugin.
fn marker_index(record: &CallRecord) -> Option<usize> {
    let table = if record.kind == MARKER_CORE.callback_kind { MARKER_CORE } else { MARKER_NAME };
    usize::try_from(record.operation).ok().filter(|&id| id < table.count).map(|id| table.first + id)
}

/// # Safety
/// `record` is the host's, for a call in the core or naming table of ROCTx.
unsafe fn marker_detail(record: &CallRecord) -> Option<Record<'_>> {
    let payload = record.payload.cast::<rocprofiler_callback_tracing_marker_api_data_t>();
    // SAFETY: each arm reads a member that the operation has set. Where there is a message or a
    // name, it is the first argument.
    unsafe {
        let arguments = &raw const (*payload).args;
        match (marker_index(record)?, record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) {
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
