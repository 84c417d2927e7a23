//! Records the rank that MPI gives, its communicators, and its calls' exchanges.

use std::ffi::c_void;
use std::slice;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::mpi::*;
use roctap_recording::Record;
use roctap_recording::job::*;
use roctap_support::guard;
use roctap_support::launch::Launch;

use crate::calls::CallRecord;
use crate::{Contexts, Host, output, streams};

/// Subscribes to the rank alone, or to the exchanges too. Under AMD's host this does nothing.
pub fn subscribe(host: &Host, contexts: Contexts, with_exchanges: bool) -> Result<(), String> {
    let subscribe = |context, operations: &[u32]| {
        let operations: Vec<_> = operations.iter().map(|&it| it as i32).collect();
        host.subscribe(context, ROCTAP_CALLBACK_TRACING_MPI_EVENT, &operations, on_event, 0)
    };
    match (host.has_mpi(), with_exchanges) {
        (false, _) => Ok(()),
        (true, false) => subscribe(contexts.lasting, &[ROCTAP_MPI_START]),
        (true, true) => {
            // What is made during a pause is used after it, and what began before one ends in it.
            let lasting = [ROCTAP_MPI_START, ROCTAP_MPI_COMMUNICATOR, ROCTAP_MPI_COMPLETE];
            subscribe(contexts.lasting, &lasting)?;
            let pausable = [ROCTAP_MPI_SEND, ROCTAP_MPI_RECEIVE, ROCTAP_MPI_COLLECTIVE];
            subscribe(contexts.pausable, &pausable)
        }
    }
}

unsafe extern "C" fn on_event(record: CallRecord, _: *mut rocprofiler_user_data_t, _: *mut c_void) {
    let (operation, payload) = (record.operation as u32, record.payload);
    // SAFETY: each operation has this payload, and a new communicator has that many members.
    unsafe {
        match operation {
            ROCTAP_MPI_START => _ = guard(|| note_rank(&*payload.cast())),
            ROCTAP_MPI_COMMUNICATOR => {
                let it = &*payload.cast::<roctap_mpi_communicator_t>();
                let count = it.local_size as usize + it.remote_size as usize;
                write_communicator(it, slice::from_raw_parts(it.members, count));
            }
            _ => write_step(operation, record.correlation_id.internal, &*payload.cast()),
        }
    }
}

/// Each of torchrun's workers may start an MPI of its own, and is not rank 0 for that.
fn note_rank(world: &roctap_mpi_communicator_t) {
    if world.local_size > 1 || Launch::current().is_none() {
        output::note_rank(world.rank);
    }
}

fn write_communicator(it: &roctap_mpi_communicator_t, members: &[u32]) {
    let &roctap_mpi_communicator_t { id, key, rank, local_size: size, remote_size, .. } = it;
    let communicator = Communicator { id, library: Library::Mpi, key, rank, size, remote_size };
    streams::with(|stream| {
        stream.write(&Record::Job(JobRecord::Communicator(communicator, &Members::encode(members))))
    });
}

fn write_step(operation: u32, correlation_id: u64, it: &roctap_mpi_step_t) {
    let &roctap_mpi_step_t { communicator, request, sent_bytes, received_bytes, .. } = it;
    let message = |bytes| Message { peer: it.peer, tag: it.tag, bytes };
    let step = match operation {
        ROCTAP_MPI_SEND => Step::Send { communicator, request, message: message(sent_bytes) },
        ROCTAP_MPI_RECEIVE => {
            Step::Receive { communicator, request, message: message(received_bytes) }
        }
        ROCTAP_MPI_COLLECTIVE => {
            let pattern = match it.pattern {
                ROCTAP_MPI_ALL => Pattern::All,
                ROCTAP_MPI_FROM_ROOT => Pattern::FromRoot,
                ROCTAP_MPI_TO_ROOT => Pattern::ToRoot,
                ROCTAP_MPI_PREFIX => Pattern::Prefix,
                _ => Pattern::Loose,
            };
            let share = Share { pattern, root: it.peer, sent_bytes, received_bytes };
            Step::Collective { communicator, request, number: it.number, share }
        }
        _ => {
            let message = (it.has_message != 0).then(|| message(received_bytes));
            Step::Complete { request, message }
        }
    };
    let exchange = Exchange { step, correlation_id, begin_ns: it.begin_ns, end_ns: it.end_ns };
    output::note_event();
    streams::with(|stream| stream.write(&Record::Job(JobRecord::Exchange(exchange))));
}
