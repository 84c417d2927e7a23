//! Reports the preload's MPI calls and events, as `roctap/mpi.h` describes.
//!
//! MPI has no dispatch table, so the preload hands over each call with the means to make it.

use std::ffi::c_void;
use std::ptr;

use roctap_plugin_api::abi::ROCPROFILER_CALLBACK_PHASE_NONE;
use roctap_plugin_api::mpi::private::{Body, Host, Interest};
use roctap_plugin_api::mpi::*;
use roctap_support::{clock, guard, thread_word};

use super::call::trace;
use super::operation::Operation;
use crate::tracing::context;
use crate::tracing::domain::{Domain, FIRST_MPI_TOPIC};
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::listeners::Listeners;
use crate::tracing::origin::Origin;
use crate::tracing::routing::Service;
use crate::{settings, thread};

#[unsafe(export_name = "roctap_private_mpi")]
pub static FOR_THE_PRELOAD: Host = Host { interest, now_ns, call, tell };

static OPERATIONS: [Operation; FUNCTIONS.len()] = {
    const fn operation(id: usize) -> Operation {
        Operation::outside_tables(ROCTAP_CALLBACK_TRACING_MPI_API, FIRST_MPI_TOPIC, id, proceed)
    }
    let (mut all, mut id) = ([const { operation(0) }; _], 0);
    while id < FUNCTIONS.len() {
        all[id] = operation(id);
        id += 1;
    }
    all
};

/// A payload, and what follows it that tools do not see.
#[repr(C)]
struct Pending {
    payload: roctap_mpi_call_t,
    body: Body,
    data: *mut c_void,
    outer_id: u64,
}

// Who listened to events as the thread's call began. A pause may begin or end while it waits.
thread_word!(mod listeners_at_entry: Listeners);

extern "C" fn interest() -> Interest {
    let is_event = |service: &Service| service.domain == Domain::Events(Kind::Mpi);
    let needs_more = |service: &Service| match service.topics.operations(Kind::Mpi.topic()) {
        Some(operations) => operations != 1 << ROCTAP_MPI_START,
        None => service.domain == Domain::Mpi,
    };
    let find = || match () {
        () if !settings().all.is_on(&roctap_config::schema::MPI) => Interest::Nothing,
        () if context::has_service(needs_more) => Interest::Everything,
        () if context::has_service(is_event) => Interest::Start,
        () => Interest::Nothing,
    };
    guard(find).unwrap_or(Interest::Nothing)
}

extern "C" fn now_ns() -> u64 {
    clock::now_ns()
}

unsafe extern "C-unwind" fn call(
    operation: usize,
    payload: &roctap_mpi_call_t,
    body: Body,
    data: *mut c_void,
) -> i32 {
    listeners_at_entry::set(Kind::Mpi.listeners().map_or(ptr::null(), ptr::from_ref).cast_mut());
    let outer_id = thread::current().frame.get().correlation_id;
    let mut pending = Pending { payload: *payload, body, data, outer_id };
    // SAFETY: this is what `proceed` expects.
    unsafe {
        match OPERATIONS.get(operation) {
            Some(operation) => trace((&raw mut pending).cast(), 0, operation),
            None => proceed((&raw mut pending).cast(), 0),
        }
    }
    pending.payload.result
}

unsafe extern "C-unwind" fn proceed(pending: *mut c_void, _: usize) {
    let (pending, thread) = (pending.cast::<Pending>(), thread::current());
    // SAFETY: it is that of `call`, whose body the preload gave with this data.
    unsafe {
        let mut id = thread.frame.get().correlation_id;
        // The events of a call that nobody listens to share an id all the same.
        if id == (*pending).outer_id {
            let _in_tool = thread.enter_tool();
            id = thread.new_correlation_id();
        }
        (*pending).payload.result = ((*pending).body)((*pending).data, id);
    }
}

unsafe extern "C" fn tell(operation: u32, correlation_id: u64, payload: *mut c_void) -> bool {
    // SAFETY: the word is null or a set of listeners, and those are never freed.
    let listeners = unsafe { listeners_at_entry::get().as_ref() };
    let listeners = listeners.filter(|it| it.contexts(1 << operation).next().is_some());
    let (Some(listeners), Some(origin)) = (listeners, Origin::of_call(correlation_id)) else {
        return false;
    };
    let mut place = None;
    let event = Event::begin_call(&mut place, listeners, Kind::Mpi.labels(), operation, origin);
    event.notify(operation, ROCPROFILER_CALLBACK_PHASE_NONE, payload);
    true
}
