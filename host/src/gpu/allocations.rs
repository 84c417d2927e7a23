//! Reports HSA's allocations and frees, which are behind HIP's too.
//!
//! As with AMD's host, a free names only its address, and a virtual-memory handle stands in for
//! the address of what it holds. An allocation that fails has address zero.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use roctap_plugin_api::abi::*;
use roctap_support::{clock, guard};

use super::agents;
use super::hsa::{self, Handle, SUCCESS, Status, divert};
use crate::sync::AddressMap;
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;

type Payload = rocprofiler_callback_tracing_memory_allocation_data_t;
type Record = rocprofiler_buffer_tracing_memory_allocation_record_t;
type Operation = rocprofiler_memory_allocation_operation_t;

/// The agent of each pool. A region has the handle of the pool that it stands for.
static OWNERS: AddressMap<AtomicU64, 64> = AddressMap::new();
static OWNERS_ARE_KNOWN: AtomicBool = AtomicBool::new(false);

macro_rules! pairs {
    ($($allocate:ident($($extra:ident: $type:ty),*) => $allocation:ident, $free:ident => $release:ident;)*) => {
        divert! {$(
            $allocate => {
                unsafe extern "C" fn allocate(pool: Handle, bytes: u64, $($extra: $type,)* out: *mut u64) -> Status {
                    // SAFETY: the arguments are the program's own, and on success `out` is filled.
                    trace($allocation, || describe(pool, bytes), |address| unsafe {
                        let status = hsa::$allocate(pool, bytes, $($extra,)* out);
                        *address = if status == SUCCESS { out.read_unaligned() } else { 0 };
                        status
                    })
                }
                allocate
            },
            $free => {
                unsafe extern "C" fn free(handle: u64) -> Status {
                    let address = rocprofiler_address_t { handle };
                    // SAFETY: the argument is the program's own.
                    trace($release, || Payload { address, ..Default::default() }, |_| unsafe { hsa::$free(handle) })
                }
                free
            },
        )*}
    };
}

pub fn enable() {
    pairs! {
        hsa_memory_allocate() => ROCPROFILER_MEMORY_ALLOCATION_ALLOCATE,
        hsa_memory_free => ROCPROFILER_MEMORY_ALLOCATION_FREE;
        hsa_amd_memory_pool_allocate(flags: u32) => ROCPROFILER_MEMORY_ALLOCATION_ALLOCATE,
        hsa_amd_memory_pool_free => ROCPROFILER_MEMORY_ALLOCATION_FREE;
        hsa_amd_vmem_handle_create(kind: u32, flags: u64) => ROCPROFILER_MEMORY_ALLOCATION_VMEM_ALLOCATE,
        hsa_amd_vmem_handle_release => ROCPROFILER_MEMORY_ALLOCATION_VMEM_FREE;
    }
}

/// The next runtime's pools may have the handles of others.
pub fn forget_runtime() {
    OWNERS_ARE_KNOWN.store(false, Release);
}

/// `call` may change the address.
fn trace(
    operation: Operation,
    describe: impl FnOnce() -> Payload,
    call: impl FnOnce(&mut u64) -> Status,
) -> Status {
    let enter = || {
        let mut event = Event::begin(Kind::Allocations, operation, Origin::here)?;
        let payload = Payload { size: size_of::<Payload>() as u64, ..describe() };
        event.notify(operation, ROCPROFILER_CALLBACK_PHASE_ENTER, &mut { payload });
        Some((event, Payload { start_timestamp: clock::now_ns(), ..payload }))
    };
    let Some((mut event, mut payload)) = guard(enter).flatten() else { return call(&mut 0) };
    let status = call(&mut payload.address.handle);
    guard(move || {
        payload.end_timestamp = clock::now_ns();
        event.notify(operation, ROCPROFILER_CALLBACK_PHASE_EXIT, &mut { payload });
        event.append(operation, |correlation_id| Record {
            size: size_of::<Record>() as u64,
            kind: ROCPROFILER_BUFFER_TRACING_MEMORY_ALLOCATION,
            operation,
            correlation_id,
            thread_id: event.origin().thread_id,
            start_timestamp: payload.start_timestamp,
            end_timestamp: payload.end_timestamp,
            agent_id: payload.agent_id,
            address: payload.address,
            allocation_size: payload.allocation_size,
        });
    });
    status
}

fn describe(pool: Handle, allocation_size: u64) -> Payload {
    unsafe extern "C" fn on_agent(agent: Handle, _: *mut c_void) -> Status {
        // SAFETY: the runtime has just named the agent, and the visitor is given its id.
        unsafe {
            let mut id = agents::of_hsa(agent).map_or(0, |agent| agent.id.handle);
            hsa::hsa_amd_agent_iterate_memory_pools(agent, on_pool, (&raw mut id).cast())
        }
    }
    unsafe extern "C" fn on_pool(pool: Handle, id: *mut c_void) -> Status {
        // SAFETY: `on_agent` passes an id.
        OWNERS.get_or_insert(pool).store(unsafe { *id.cast() }, Relaxed);
        SUCCESS
    }
    if !OWNERS_ARE_KNOWN.load(Acquire) {
        // SAFETY: the visitor takes no data.
        let status = unsafe { hsa::hsa_iterate_agents(on_agent, std::ptr::null_mut()) };
        OWNERS_ARE_KNOWN.store(status == SUCCESS, Release);
    }
    let handle = OWNERS.get(pool).map_or(0, |id| id.load(Relaxed));
    Payload { agent_id: rocprofiler_agent_id_t { handle }, allocation_size, ..Default::default() }
}
