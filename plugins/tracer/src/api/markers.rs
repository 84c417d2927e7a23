//! Turns ROCTx's calls into ranges, marks and the names of threads.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::index;
use roctap_plugin_common::calls::{CallRecord, marker_detail, marker_index};
use roctap_plugin_common::host::bytes_of;
use roctap_plugin_common::{output, pause};
use roctap_recording::Record;
use roctap_recording::tree::SiteKind;
use roctap_support::{clock, names};

use super::{NOWHERE, UserData, deliver, deliver_call, is_entry, position_of};
use crate::detached;
use crate::event::{Callee, Drawing, Event, Name};
use crate::started::StartedRange;
use crate::thread;
use crate::tree::Position;

pub unsafe extern "C" fn on_marker(record: CallRecord, _: UserData, first_id: *mut c_void) {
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
