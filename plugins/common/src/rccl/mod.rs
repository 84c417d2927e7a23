//! Records who exchanges what with whom through RCCL, from its calls' arguments.
//!
//! It has a context of its own, which runs through pauses: communicators are made and collectives
//! are counted then too. RCCL calls its own public functions, so only a thread's outermost call counts.

mod communicators;
mod kernels;
mod splits;
mod steps;

use std::cell::Cell;
use std::ffi::c_void;

use roctap_config::filter::Filter;
use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::{RCCL, index};
use roctap_recording::Record;
use roctap_recording::job::{Exchange, JobRecord, Step};
use roctap_support::{clock, guard};

use crate::calls::CallRecord;
use crate::{Host, output, pause, streams};
use communicators::Member;

/// The calls that move no data themselves, but that must be followed.
const BOOKKEEPING: [usize; 8] = [
    index::ncclGroupStart,
    index::ncclGroupEnd,
    index::ncclCommInitRank,
    index::ncclCommInitRankConfig,
    index::ncclCommInitAll,
    index::ncclCommSplit,
    index::ncclCommDestroy,
    index::ncclCommAbort,
];

/// Subscribes, if the filter keeps any call that moves data.
pub fn subscribe(host: &Host, filter: &Filter) -> Result<(), String> {
    let id = |index: usize| index - RCCL.first;
    let name = |index| RCCL.operations()[id(index)].name.to_string_lossy();
    if !steps::TRANSFERS.into_iter().any(|index| filter.keeps(RCCL.name, &name(index))) {
        return Ok(());
    }
    if filter.has_domain("kernels") {
        kernels::subscribe(host)?;
    }
    let all = steps::TRANSFERS.into_iter().chain(BOOKKEEPING);
    let operations: Vec<_> = all.map(|index| id(index) as i32).collect();
    let context = host.create_context()?;
    host.subscribe(context, RCCL.callback_kind, &operations, on_call, 0)?;
    host.start_context(context)
}

/// One phase of an RCCL call.
#[derive(Clone, Copy)]
struct Call<'a> {
    index: usize,
    correlation_id: u64,
    thread: u64,
    payload: &'a rocprofiler_callback_tracing_rccl_api_data_t,
}

impl Call<'_> {
    /// # Safety
    /// The operation's arguments start as `T` does.
    unsafe fn arguments<T>(self) -> T {
        // SAFETY: the caller vouches for it.
        unsafe { (&raw const self.payload.args).cast::<T>().read() }
    }

    /// Whether a call that has returned was accepted. A nonblocking communicator finishes it later.
    fn has_succeeded(self) -> bool {
        const IN_PROGRESS: u32 = 7;
        matches!(self.payload.retval.words[0] as u32, 0 | IN_PROGRESS)
    }
}

/// A thread's outermost call.
#[derive(Clone, Copy)]
struct Open {
    correlation_id: u64,
    begin_ns: u64,
    is_recorded: bool,
    tags_kernels: bool,
    /// Of the communicator that it uses.
    member: Option<Member>,
}

/// A thread's outermost group.
#[derive(Clone, Copy, Default)]
struct Group {
    depth: u32,
    /// The correlation id of its `ncclGroupStart`.
    request: u64,
    has_steps: bool,
}

thread_local! {
    static OPEN: Cell<Option<Open>> = const { Cell::new(None) };
    static GROUP: Cell<Group> = const { Cell::new(Group { depth: 0, request: 0, has_steps: false }) };
}

unsafe extern "C" fn on_call(record: CallRecord, _: *mut rocprofiler_user_data_t, _: *mut c_void) {
    let call = Call {
        index: RCCL.first + record.operation as usize,
        correlation_id: record.correlation_id.internal,
        thread: record.thread_id,
        // SAFETY: this kind has this payload.
        payload: unsafe { &*record.payload.cast() },
    };
    guard(|| match (record.phase, OPEN.get()) {
        (ROCPROFILER_CALLBACK_PHASE_ENTER, None) => OPEN.set(Some(enter(call))),
        (ROCPROFILER_CALLBACK_PHASE_EXIT, Some(open))
            if open.correlation_id == call.correlation_id =>
        {
            exit(call, open);
            OPEN.set(None);
        }
        _ => {}
    });
}

fn enter(call: Call) -> Open {
    let (is_recorded, group) = (!pause::is_paused(), GROUP.get());
    let handle = match call.index {
        // SAFETY: these are the operation's arguments.
        index::ncclCommSplit => Some(unsafe { call.arguments::<args::ncclCommSplit>() }.comm),
        _ => steps::communicator(call),
    };
    if call.index == index::ncclCommSplit {
        // The program may use one variable for the results of several.
        splits::settle();
    }
    let member = handle.and_then(|handle| communicators::about_to_use(handle.addr()));
    let launches = match call.index {
        index::ncclGroupEnd => group.depth == 1 && group.has_steps,
        index::ncclCommSplit => false,
        _ => group.depth == 0 && member.is_some(),
    };
    let tags_kernels = is_recorded && launches && kernels::tag(call.thread, call.correlation_id);
    let begin_ns = clock::now_ns();
    Open { correlation_id: call.correlation_id, begin_ns, is_recorded, tags_kernels, member }
}

fn exit(call: Call, open: Open) {
    let (end_ns, mut group) = (clock::now_ns(), GROUP.get());
    if open.tags_kernels {
        kernels::untag(call.thread);
    }
    let Open { correlation_id, begin_ns, .. } = open;
    let record = |step| write_exchange(Exchange { step, correlation_id, begin_ns, end_ns });
    match (call.index, open.member) {
        // Even one that fails ends the group.
        (index::ncclGroupEnd, _) if group.depth > 1 => group.depth -= 1,
        (index::ncclGroupEnd, _) => {
            if group.has_steps && call.has_succeeded() {
                record(Step::Complete { request: group.request, message: None });
            }
            group = Group::default();
            splits::settle();
        }
        _ if !call.has_succeeded() => {}
        (index::ncclGroupStart, _) if group.depth > 0 => group.depth += 1,
        (index::ncclGroupStart, _) => group = Group { depth: 1, request: correlation_id, ..group },
        (index::ncclCommSplit, Some(parent)) => splits::begin(call, parent),
        (_, Some(member)) => {
            // This also counts the collective.
            let step = steps::of(call, member, group.request);
            if let Some(step) = step.filter(|_| open.is_recorded) {
                record(step);
                group.has_steps = group.depth > 0;
            }
        }
        (_, None) => communicators::follow(call),
    }
    GROUP.set(group);
}

fn write_exchange(exchange: Exchange) {
    output::note_event();
    write(JobRecord::Exchange(exchange));
}

fn write(record: JobRecord) {
    streams::with(|stream| stream.write(&Record::Job(record)));
}
