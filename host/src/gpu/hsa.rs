//! The part of the HSA interface that the host itself uses, and the three functions of HIP's.

use std::ffi::{c_char, c_void};
use std::mem::transmute;

use roctap_plugin_api::operations::index;

use super::aql::Packet;
use crate::intercept::runtime_function;

pub type Status = u32;
pub const SUCCESS: Status = 0;
const ERROR: Status = 0x1000;

/// Agents, signals, executables and their like are structs of one 64-bit handle.
pub type Handle = u64;

pub const CONDITION_LESS_THAN: u32 = 2;

/// The start of `hsa_queue_t`.
#[repr(C)]
pub struct Queue {
    _head: [u64; 3],
    /// In packets, a power of two.
    pub size: u32,
}

/// When a kernel or copy ran, as the runtime gives it. See [`super::times`].
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

pub type Dimensions = *const roctap_plugin_api::abi::rocprofiler_dim3_t;
pub type PacketWriter = unsafe extern "C" fn(*const Packet, u64);
pub type Interceptor = unsafe extern "C" fn(*const Packet, u64, u64, *mut c_void, PacketWriter);
pub type SignalHandler = unsafe extern "C-unwind" fn(i64, *mut c_void) -> bool;
pub type Visitor = unsafe extern "C" fn(Handle, Handle, *mut c_void) -> Status;
pub type HandleVisitor = unsafe extern "C" fn(Handle, *mut c_void) -> Status;
pub type AgentSymbolVisitor = unsafe extern "C" fn(Handle, Handle, Handle, *mut c_void) -> Status;

/// Declares a caller for each function, and its type for diversions to be checked against.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $absent:expr;)*) => {$(
        /// # Safety
        /// The arguments are as the runtime's documentation asks.
        #[allow(clippy::too_many_arguments, non_snake_case)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            match runtime_function(index::$name) {
                0 => $absent,
                // SAFETY: the address came from this function's slot.
                address => unsafe { transmute::<usize, $name>(address)($($argument),*) },
            }
        }

        #[allow(non_camel_case_types)]
        pub type $name = unsafe extern "C" fn($($type),*) -> $result;
    )*};
}

/// Sends each HSA function to a function of the same type.
macro_rules! divert {
    ($($name:ident => $function:expr),* $(,)?) => {{
        let diversions = [$((
            roctap_plugin_api::operations::index::$name,
            $function as $crate::gpu::hsa::$name as *const (),
        )),*];
        // SAFETY: the casts above check each function against the declared signature.
        unsafe { $crate::intercept::divert(&diversions) };
    }};
}
pub(super) use divert;

functions! {
    hsa_init() -> Status = ERROR;
    hsa_shut_down() -> Status = ERROR;
    hsa_system_get_info(attribute: u32, value: *mut c_void) -> Status = ERROR;
    hsa_system_get_major_extension_table(extension: u16, major: u16, bytes: usize, table: *mut c_void) -> Status = ERROR;
    hsa_agent_get_info(agent: Handle, attribute: u32, value: *mut c_void) -> Status = ERROR;
    hsa_iterate_agents(visit: HandleVisitor, data: *mut c_void) -> Status = ERROR;

    hsa_amd_agent_iterate_memory_pools(agent: Handle, visit: HandleVisitor, data: *mut c_void) -> Status = ERROR;
    hsa_memory_allocate(region: Handle, bytes: u64, address: *mut u64) -> Status = ERROR;
    hsa_memory_free(address: u64) -> Status = ERROR;
    hsa_amd_memory_pool_allocate(pool: Handle, bytes: u64, flags: u32, address: *mut u64) -> Status = ERROR;
    hsa_amd_memory_pool_free(address: u64) -> Status = ERROR;
    hsa_amd_vmem_handle_create(pool: Handle, bytes: u64, kind: u32, flags: u64, memory: *mut Handle) -> Status = ERROR;
    hsa_amd_vmem_handle_release(memory: Handle) -> Status = ERROR;

    hsa_signal_create(value: i64, consumer_count: u32, consumers: *const Handle, signal: *mut Handle) -> Status = ERROR;
    hsa_amd_signal_create(value: i64, consumer_count: u32, consumers: *const Handle, attributes: u64, signal: *mut Handle) -> Status = ERROR;
    hsa_signal_destroy(signal: Handle) -> Status = ERROR;
    hsa_signal_load_scacquire(signal: Handle) -> i64 = 0;
    hsa_signal_silent_store_relaxed(signal: Handle, value: i64) -> () = ();
    hsa_signal_store_screlease(signal: Handle, value: i64) -> () = ();
    hsa_signal_subtract_screlease(signal: Handle, value: i64) -> () = ();
    hsa_amd_signal_async_handler(signal: Handle, condition: u32, value: i64, handler: Option<SignalHandler>, data: usize) -> Status = ERROR;
    hsa_amd_signal_wait_any(count: u32, signals: *const Handle, conditions: *const u32, values: *const i64, timeout: u64, wait_state: u32, value: *mut i64) -> u32 = 0;

    hsa_executable_freeze(executable: Handle, options: *const c_char) -> Status = ERROR;
    hsa_executable_destroy(executable: Handle) -> Status = ERROR;
    hsa_executable_iterate_agent_symbols(executable: Handle, agent: Handle, visit: AgentSymbolVisitor, data: *mut c_void) -> Status = ERROR;
    hsa_executable_symbol_get_info(symbol: Handle, attribute: u32, value: *mut c_void) -> Status = ERROR;

    hsa_queue_create(agent: Handle, size: u32, kind: u32, on_error: *mut c_void, data: *mut c_void, private_bytes: u32, group_bytes: u32, queue: *mut *mut Queue) -> Status = ERROR;
    hsa_amd_queue_intercept_create(agent: Handle, size: u32, kind: u32, on_error: *mut c_void, data: *mut c_void, private_bytes: u32, group_bytes: u32, queue: *mut *mut Queue) -> Status = ERROR;
    hsa_amd_queue_intercept_register(queue: *mut Queue, interceptor: Interceptor, data: *mut c_void) -> Status = ERROR;
    hsa_queue_destroy(queue: *mut Queue) -> Status = ERROR;
    hsa_amd_queue_set_priority(queue: *mut Queue, priority: u32) -> Status = ERROR;
    hsa_amd_queue_cu_set_mask(queue: *mut Queue, bits: u32, mask: *const u32) -> Status = ERROR;
    hsa_queue_add_write_index_scacq_screl(queue: *mut Queue, count: u64) -> u64 = 0;
    hsa_queue_add_write_index_scacquire(queue: *mut Queue, count: u64) -> u64 = 0;
    hsa_queue_add_write_index_relaxed(queue: *mut Queue, count: u64) -> u64 = 0;
    hsa_queue_add_write_index_screlease(queue: *mut Queue, count: u64) -> u64 = 0;
    hsa_queue_cas_write_index_scacq_screl(queue: *mut Queue, expected: u64, new: u64) -> u64 = 0;
    hsa_queue_cas_write_index_scacquire(queue: *mut Queue, expected: u64, new: u64) -> u64 = 0;
    hsa_queue_cas_write_index_relaxed(queue: *mut Queue, expected: u64, new: u64) -> u64 = 0;
    hsa_queue_cas_write_index_screlease(queue: *mut Queue, expected: u64, new: u64) -> u64 = 0;

    hsa_amd_profiling_set_profiler_enabled(queue: *mut Queue, enable: i32) -> Status = ERROR;
    hsa_amd_profiling_async_copy_enable(enable: u8) -> Status = ERROR;
    hsa_amd_profiling_get_dispatch_time(agent: Handle, signal: Handle, span: *mut Span) -> Status = ERROR;
    hsa_amd_profiling_get_async_copy_time(signal: Handle, span: *mut Span) -> Status = ERROR;

    hsa_amd_memory_async_copy(to: *mut c_void, to_agent: Handle, from: *mut c_void, from_agent: Handle, bytes: u64, wait_count: u32, wait_for: *const Handle, signal: Handle) -> Status = ERROR;
    hsa_amd_memory_async_copy_on_engine(to: *mut c_void, to_agent: Handle, from: *mut c_void, from_agent: Handle, bytes: u64, wait_count: u32, wait_for: *const Handle, signal: Handle, engine: u32, force_sdma: u8) -> Status = ERROR;
    hsa_amd_memory_async_copy_rect(to: *const PitchedPointer, to_offset: *mut c_void, from: *const PitchedPointer, from_offset: *mut c_void, range: *const [u32; 3], agent: Handle, direction: u32, wait_count: u32, wait_for: *const Handle, signal: Handle) -> Status = ERROR;

    __hipRegisterFatBinary(wrapper: *const [u64; 2]) -> Handle = 0;
    __hipRegisterFunction(module: Handle, function: u64, name: *const c_char, device_name: *const c_char, thread_limit: u32, thread: Dimensions, block: Dimensions, block_size: Dimensions, grid_size: Dimensions, workgroup_size: *const i32) -> () = ();
    __hipUnregisterFatBinary(module: Handle) -> () = ();
}

/// The start of `hsa_pitched_ptr_t`.
#[repr(C)]
pub struct PitchedPointer {
    pub base: u64,
}

/// # Safety
/// `agent` is one that the program has named to the runtime.
pub unsafe fn is_gpu(agent: Handle) -> bool {
    const DEVICE: u32 = 17;
    const GPU: u32 = 1;
    // SAFETY: the attribute is a 32-bit enum.
    unsafe { attribute::<u32>(hsa_agent_get_info, agent, DEVICE) == GPU }
}

/// The signature that all `get_info` functions share.
pub type GetInfo = unsafe extern "C" fn(Handle, u32, *mut c_void) -> Status;

/// An attribute of an object, or zero if the runtime does not know it.
///
/// # Safety
/// `object` is of the kind that `get` takes, and the attribute is no larger than `T`.
pub unsafe fn attribute<T: Default>(get: GetInfo, object: Handle, attribute: u32) -> T {
    let mut value = T::default();
    // SAFETY: the caller vouches for the object and the size.
    unsafe { get(object, attribute, (&raw mut value).cast()) };
    value
}
