//! Subscribes to API calls, and reads what the host says of one.

use std::ffi::CStr;
use std::io::{Cursor, Write};
use std::sync::OnceLock;

use roctap_config::filter::Filter;
use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::mpi::{self, ROCTAP_CALLBACK_TRACING_MPI_API as MPI_API};
use roctap_plugin_api::operations::{MARKER_CONTROL, MARKER_CORE, MARKER_NAME, TABLES, index};
use roctap_recording::Record;

use crate::Contexts;
use crate::host::{self, Callback, Host, bytes_of};

/// What a callback is told.
pub type CallRecord = rocprofiler_callback_tracing_record_t;

/// The last argument of each is the id, in the recording, of its table's first operation.
pub struct Callbacks {
    /// For HIP, HSA, RCCL and MPI.
    pub call: Callback,
    /// For the core and naming tables of ROCTx.
    pub marker: Callback,
    /// For pauses and resumptions, even those that the filter leaves out.
    pub control: Callback,
}

/// A pause is followed even if the call that asks for it is not recorded.
static RECORDED_CONTROLS: OnceLock<Vec<i32>> = OnceLock::new();

/// Numbers the operations of all tables in one sequence, as the recording wants. The host's
/// tables may be longer than those that this was built with, so it is asked.
///
/// A function that the filter leaves out is not subscribed to, and so is not even wrapped.
pub fn subscribe(
    host: &Host,
    contexts: Contexts,
    filter: &Filter,
    callbacks: Callbacks,
) -> Result<(), String> {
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
        let (context, callback) = match table {
            MARKER_CORE | MARKER_NAME => (contexts.lasting, callbacks.marker),
            MARKER_CONTROL => (contexts.lasting, callbacks.control),
            _ => (contexts.pausable, callbacks.call),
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
    let is_kept = |name: &CStr| keeps_all || filter.keeps("mpi", &name.to_string_lossy());
    let kept = (0..).zip(mpi::FUNCTIONS).filter(|(_, name)| is_kept(name)).map(|(id, _)| id);
    let kept: Vec<_> = kept.collect();
    if host.has_mpi() && !kept.is_empty() {
        host.subscribe(contexts.pausable, MPI_API, &kept, callbacks.call, first_id)?;
    }
    Ok(())
}

/// Whether the filter keeps this pause or resumption.
pub fn is_control_recorded(record: &CallRecord) -> bool {
    RECORDED_CONTROLS.get().is_some_and(|recorded| recorded.contains(&record.operation))
}

/// Gives `body` what a recording calls an operation: `DOMAIN:function`.
pub fn with_name<R>(kind: u32, operation: i32, body: impl FnOnce(&[u8]) -> R) -> R {
    let domain = match kind {
        MPI_API => c"MPI_API",
        _ => CALLBACK_TRACING_KIND_NAMES.get(kind as usize).copied().unwrap_or_default(),
    };
    let function = host::get().and_then(|host| host.operation_name(kind, operation));
    let mut name = Cursor::new([0; 256]);
    for part in [domain.to_bytes(), b":", function.unwrap_or_default().to_bytes()] {
        let _ = name.write(part);
    }
    body(&name.get_ref()[..name.position() as usize])
}

/// The index of a call in the core or naming table of ROCTx, unless it is newer than this plugin.
pub fn marker_index(record: &CallRecord) -> Option<usize> {
    let table = if record.kind == MARKER_CORE.callback_kind { MARKER_CORE } else { MARKER_NAME };
    usize::try_from(record.operation).ok().filter(|&id| id < table.count).map(|id| table.first + id)
}

/// The message or the range id that this phase of a ROCTx call reveals.
///
/// # Safety
/// `record` is the host's, for a call in the core or naming table of ROCTx.
pub unsafe fn marker_detail(record: &CallRecord) -> Option<Record<'_>> {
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
