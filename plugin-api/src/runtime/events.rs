//! The callbacks that the host calls, which turn its records into the arguments of hooks.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::{ptr, slice};

use super::{instance, kernel_names};
use crate::abi::*;
use crate::event::Bytes;
use crate::operations::{HSA_CORE, TABLES, Table};
use crate::setup::Subscriptions;
use crate::{Call, Direction, Kernel, MemoryCopy, Plugin};

type Record = rocprofiler_callback_tracing_record_t;
type UserData = *mut rocprofiler_user_data_t;
type Callback = unsafe extern "C" fn(Record, UserData, *mut c_void);

/// A service to ask the host for. The callback expects records of that kind, and that data.
pub struct Subscription {
    pub kind: rocprofiler_callback_tracing_kind_t,
    /// Empty for all of them.
    pub operations: Vec<rocprofiler_tracing_operation_t>,
    pub callback: Callback,
    pub data: *const c_void,
}

/// The services that give a plugin of the configured type `P` what it asked for.
pub fn subscriptions<P: Plugin>(wanted: &Subscriptions) -> Vec<Subscription> {
    let mut all = Vec::new();
    let mut add = |kind, operations, callback: Callback, data| {
        all.push(Subscription { kind, operations, callback, data });
    };
    for table in const { &TABLES } {
        let is_wanted = |id: &i32| wanted.operations[table.first + *id as usize];
        let ids: Vec<_> = (0..table.count as i32).filter(is_wanted).collect();
        if !ids.is_empty() {
            // A host with a shorter table would refuse the whole list.
            let ids = if ids.len() == table.count { Vec::new() } else { ids };
            add(table.callback_kind, ids, on_call::<P>, ptr::from_ref(table).cast());
        }
    }
    if wanted.kernels {
        let symbols = vec![ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER as i32];
        add(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, symbols, on_symbol, ptr::null());
        let ends = vec![ROCPROFILER_KERNEL_DISPATCH_COMPLETE as i32];
        add(ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, ends, on_kernel::<P>, ptr::null());
    }
    if wanted.copies {
        add(ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, Vec::new(), on_copy::<P>, ptr::null());
    }
    all
}

/// The arguments and the result in a call's payload, which is its size and then those two unions.
/// The result is found from the end, as another host's union of arguments may be larger.
///
/// # Safety
/// `payload` is that of a call in `table`, and outlives the result.
#[inline]
pub unsafe fn split_payload<'a>(table: &Table, payload: *const c_void) -> (Bytes<'a>, Bytes<'a>) {
    let result_size = match table.first < HSA_CORE.first {
        true => size_of::<rocprofiler_hip_api_retval_t>(),
        false => size_of::<u64>(),
    };
    // SAFETY: a payload starts with its size.
    let whole = unsafe { slice::from_raw_parts(payload.cast(), *payload.cast::<usize>()) };
    let unions = whole.get(size_of::<u64>()..).unwrap_or_default();
    unions.split_at_checked(unions.len().wrapping_sub(result_size)).unwrap_or_default()
}

unsafe extern "C" fn on_call<P: Plugin>(record: Record, user_data: UserData, table: *mut c_void) {
    // SAFETY: the data is the record's table. The host keeps the payload through this callback,
    // and gives us the word alone.
    let (table, (args, result), user_data) = unsafe {
        let table = &*table.cast::<Table>();
        (table, split_payload(table, record.payload), &*user_data.cast::<Cell<u64>>())
    };
    // A newer host has operations that this crate does not know.
    if record.operation as usize >= table.count {
        return;
    }
    let is_entry = record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER;
    let call = Call {
        table,
        index: table.first + record.operation as usize,
        args,
        result: (!is_entry).then_some(result),
        thread_id: record.thread_id,
        correlation_id: record.correlation_id.internal,
        user_data,
    };
    let hook = |plugin: &P| if is_entry { plugin.enter(&call) } else { plugin.exit(&call) };
    // SAFETY: only the configured type is subscribed.
    unsafe { instance::with(record.thread_id, hook) };
}

unsafe extern "C" fn on_symbol(record: Record, _: UserData, _: *mut c_void) {
    type Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
    let symbol = record.payload.cast::<Symbol>();
    // SAFETY: the one operation that is subscribed to has this payload, and its name is null or
    // lasts through the callback.
    instance::guard(|| unsafe {
        let (id, name) = ((*symbol).kernel_id, (*symbol).kernel_name);
        if record.phase == ROCPROFILER_CALLBACK_PHASE_LOAD && !name.is_null() {
            kernel_names::insert(id, &CStr::from_ptr(name).to_string_lossy());
        }
    });
}

unsafe extern "C" fn on_kernel<P: Plugin>(record: Record, _: UserData, _: *mut c_void) {
    // SAFETY: this kind has this payload.
    let data: &rocprofiler_callback_tracing_kernel_dispatch_data_t =
        unsafe { &*record.payload.cast() };
    let (info, sides) = (&data.dispatch_info, |size: rocprofiler_dim3_t| [size.x, size.y, size.z]);
    let kernel = Kernel {
        name: kernel_names::get(info.kernel_id),
        start_ns: data.start_timestamp,
        end_ns: data.end_timestamp,
        grid: sides(info.grid_size),
        workgroup: sides(info.workgroup_size),
        agent_id: info.agent_id.handle,
        queue_id: info.queue_id.handle,
        thread_id: record.thread_id,
        correlation_id: record.correlation_id.internal,
    };
    // SAFETY: only the configured type is subscribed.
    unsafe { instance::with(record.thread_id, |plugin: &P| plugin.kernel(&kernel)) };
}

unsafe extern "C" fn on_copy<P: Plugin>(record: Record, _: UserData, _: *mut c_void) {
    if record.phase != ROCPROFILER_CALLBACK_PHASE_EXIT {
        return;
    }
    // SAFETY: this kind has this payload.
    let data: &rocprofiler_callback_tracing_memory_copy_data_t = unsafe { &*record.payload.cast() };
    let copy = MemoryCopy {
        direction: match record.operation as u32 {
            ROCPROFILER_MEMORY_COPY_HOST_TO_HOST => Direction::HostToHost,
            ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE => Direction::HostToDevice,
            ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST => Direction::DeviceToHost,
            ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE => Direction::DeviceToDevice,
            _ => Direction::Unknown,
        },
        bytes: data.bytes,
        start_ns: data.start_timestamp,
        end_ns: data.end_timestamp,
        source_agent_id: data.src_agent_id.handle,
        destination_agent_id: data.dst_agent_id.handle,
        thread_id: record.thread_id,
        correlation_id: record.correlation_id.internal,
    };
    // SAFETY: only the configured type is subscribed.
    unsafe { instance::with(record.thread_id, |plugin: &P| plugin.copy(&copy)) };
}
