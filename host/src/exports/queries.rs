//! Questions that change nothing: time, versions, agents and names.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::sync::OnceLock;

use roctap_plugin_api::abi::*;
use roctap_support::clock;

use super::{INVALID_ARGUMENT, Out, export, give_name};
use crate::gpu::agents::{self, Agent};
use crate::thread;
use crate::tools::VERSION;
use crate::tools::call_back;
use crate::tracing::domain::Domain;

const TRIPLET: rocprofiler_version_triplet_t = rocprofiler_version_triplet_t {
    major: VERSION / 10_000,
    minor: VERSION / 100 % 100,
    patch: VERSION % 100,
};

/// Tools call this for every event, so it goes without the guard, which it does not need.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_get_timestamp(time_ns: *mut u64) -> rocprofiler_status_t {
    const _: functions::rocprofiler_get_timestamp = rocprofiler_get_timestamp;
    // SAFETY: the tool's pointer.
    let Some(time_ns) = (unsafe { time_ns.as_mut() }) else { return INVALID_ARGUMENT };
    *time_ns = clock::now_ns();
    ROCPROFILER_STATUS_SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprofiler_get_status_name(status: rocprofiler_status_t) -> *const c_char {
    STATUS_NAMES.get(status as usize).map_or(ptr::null(), |name| name.as_ptr())
}

/// The status in words: `ROCPROFILER_STATUS_ERROR_BUFFER_BUSY` is "error: buffer busy".
#[unsafe(no_mangle)]
pub extern "C" fn rocprofiler_get_status_string(status: rocprofiler_status_t) -> *const c_char {
    static STRINGS: OnceLock<Vec<CString>> = OnceLock::new();
    let in_words = |name: &&CStr| {
        let name =
            name.to_string_lossy().replace("ROCPROFILER_STATUS_", "").replace("ERROR_", "ERROR: ");
        CString::new(name.replace('_', " ").to_lowercase()).unwrap_or_default()
    };
    let strings = STRINGS.get_or_init(|| STATUS_NAMES.iter().map(in_words).collect());
    strings.get(status as usize).map_or(ptr::null(), |text| text.as_ptr())
}

/// The same four functions serve callback kinds and buffer kinds.
macro_rules! naming {
    ($names:ident, $domain:path, $kind_name:ident, $operation_name:ident, $kinds:ident, $operations:ident) => {
        export! {
            fn $kind_name(kind: u32, name: *mut *const c_char, length: *mut u64) {
                let found = $names.get(kind as usize).copied().map_or_else(|| $domain(kind)?.own_name(), Ok);
                // SAFETY: the tool's pointers.
                unsafe { give_name(found, name, length) }
            }

            fn $operation_name(kind: u32, operation: i32, name: *mut *const c_char, length: *mut u64) {
                let found = $domain(kind).and_then(|domain| domain.operation_name(operation));
                // SAFETY: the tool's pointers.
                unsafe { give_name(found, name, length) }
            }

            fn $kinds(visit: Option<unsafe extern "C" fn(u32, *mut c_void) -> i32>, data: *mut c_void) {
                let visit = visit.ok_or(INVALID_ARGUMENT)?;
                // SAFETY: the tool's function and data. It returns non-zero to stop.
                (0..$names.len() as u32).any(|kind| unsafe { call_back(visit as usize, [kind as _, data as _]) } != Some(0));
                Ok(())
            }

            fn $operations(kind: u32, visit: Option<unsafe extern "C" fn(u32, i32, *mut c_void) -> i32>, data: *mut c_void) {
                let visit = visit.ok_or(INVALID_ARGUMENT)?;
                // SAFETY: the tool's function and data. It returns non-zero to stop.
                (0..$domain(kind)?.operation_count()).any(|operation| unsafe { call_back(visit as usize, [kind as _, operation as _, data as _]) } != Some(0));
                Ok(())
            }
        }
    };
}

naming!(
    CALLBACK_TRACING_KIND_NAMES,
    Domain::of_callback_kind,
    rocprofiler_query_callback_tracing_kind_name,
    rocprofiler_query_callback_tracing_kind_operation_name,
    rocprofiler_iterate_callback_tracing_kinds,
    rocprofiler_iterate_callback_tracing_kind_operations
);

naming!(
    BUFFER_TRACING_KIND_NAMES,
    Domain::of_buffer_kind,
    rocprofiler_query_buffer_tracing_kind_name,
    rocprofiler_query_buffer_tracing_kind_operation_name,
    rocprofiler_iterate_buffer_tracing_kinds,
    rocprofiler_iterate_buffer_tracing_kind_operations
);

export! {
    fn rocprofiler_get_thread_id(id: *mut rocprofiler_thread_id_t) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(id) }?.set(thread::current().id.get())
    }

    fn rocprofiler_get_version(major: *mut u32, minor: *mut u32, patch: *mut u32) {
        for (pointer, part) in [(major, TRIPLET.major), (minor, TRIPLET.minor), (patch, TRIPLET.patch)] {
            // SAFETY: the tool's pointers, any of which it may leave out.
            unsafe { Out::set_if_given(pointer, part) };
        }
        Ok(())
    }

    fn rocprofiler_get_version_triplet(version: *mut rocprofiler_version_triplet_t) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(version) }?.set(TRIPLET)
    }

    fn rocprofiler_query_available_agents(
        version: rocprofiler_agent_version_t,
        callback: rocprofiler_query_available_agents_cb_t,
        agent_bytes: usize,
        data: *mut c_void,
    ) {
        let callback = callback.filter(|_| version == ROCPROFILER_AGENT_INFO_VERSION_0).ok_or(INVALID_ARGUMENT)?;
        if agent_bytes > size_of::<Agent>() {
            return Err(ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI);
        }
        let mut agents: Vec<*const c_void> = agents::all().map(|agent| ptr::from_ref(agent).cast()).collect();
        let arguments = [version as _, agents.as_mut_ptr() as _, agents.len(), data as _];
        // SAFETY: the tool's function and data.
        match unsafe { call_back(callback as usize, arguments) }.ok_or(ROCPROFILER_STATUS_ERROR)? as _ {
            ROCPROFILER_STATUS_SUCCESS => Ok(()),
            status => Err(status),
        }
    }
}
