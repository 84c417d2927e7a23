//! Iteration over the arguments of a call.

use std::ffi::c_void;
use std::mem::offset_of;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{TABLES, Table};

use super::{INVALID_ARGUMENT, export};
use crate::Result;
use crate::arguments::{self, Reach};
use crate::intercept::RANGE_CALLS;
use crate::tools::call_back;
use crate::tracing::domain::table_with_arguments;

/// Every runtime's payload starts with its size, and then the arguments.
const ARGUMENTS_OFFSET: usize = offset_of!(rocprofiler_callback_tracing_hip_api_data_t, args);

/// What a visitor that throws is taken to have returned.
const STOP: i32 = 1;

/// A kind that carries no arguments has an empty list of them.
fn without_arguments(kind: u32, last: u32) -> Result {
    (1..last).contains(&kind).then_some(()).ok_or(INVALID_ARGUMENT)
}

fn index_in(table: &Table, operation: rocprofiler_tracing_operation_t) -> Result<usize> {
    let id = usize::try_from(operation).ok().filter(|&id| id < table.count);
    Ok(table.first + id.ok_or(ROCPROFILER_STATUS_ERROR_OPERATION_NOT_FOUND)?)
}

fn callback_operation(record: &rocprofiler_callback_tracing_record_t) -> Result<Option<usize>> {
    if record.kind == ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_RANGE_API {
        let call = usize::try_from(record.operation).ok().and_then(|id| RANGE_CALLS.get(id));
        return call.copied().map(Some).ok_or(ROCPROFILER_STATUS_ERROR_OPERATION_NOT_FOUND);
    }
    let table = TABLES.iter().find(|table| table.callback_kind == record.kind);
    table.map(|table| index_in(table, record.operation)).transpose()
}

export! {
    fn rocprofiler_iterate_callback_tracing_kind_operation_args(
        record: rocprofiler_callback_tracing_record_t,
        visit: rocprofiler_callback_tracing_operation_args_cb_t,
        max_dereferences: i32,
        data: *mut c_void,
    ) {
        let Some(operation) = callback_operation(&record)? else {
            return without_arguments(record.kind, ROCPROFILER_CALLBACK_TRACING_LAST);
        };
        let visit = visit.filter(|_| !record.payload.is_null()).ok_or(INVALID_ARGUMENT)?;
        let union = record.payload.cast::<u8>().wrapping_add(ARGUMENTS_OFFSET);
        // SAFETY: the tool's function and data, and a record that it was given.
        unsafe {
            arguments::each(operation, union, Reach::Live(max_dereferences), |it| {
                let arguments = [
                    record.kind as _, record.operation as _, it.number as _, it.address as _, it.indirection as _,
                    it.type_name as _, it.name as _, it.text as _, it.dereferences as _, data as _,
                ];
                call_back(visit as usize, arguments).unwrap_or(STOP)
            });
        }
        Ok(())
    }

    fn rocprofiler_iterate_buffer_tracing_record_args(
        header: rocprofiler_record_header_t,
        visit: rocprofiler_buffer_tracing_operation_args_cb_t,
        data: *mut c_void,
    ) {
        if header.category != ROCPROFILER_BUFFER_CATEGORY_TRACING {
            return Err(INVALID_ARGUMENT);
        }
        let Some(table) = table_with_arguments(header.kind) else {
            return without_arguments(header.kind, ROCPROFILER_BUFFER_TRACING_LAST);
        };
        let record = header.payload.cast::<rocprofiler_buffer_tracing_hip_api_ext_record_t>();
        // SAFETY: records of every version and kind start with their size.
        let size = unsafe { record.cast::<u64>().as_ref() }.ok_or(INVALID_ARGUMENT)?;
        let visit = visit.ok_or(INVALID_ARGUMENT)?;
        if (*size as usize) < offset_of!(rocprofiler_buffer_tracing_hip_api_ext_record_t, retval) {
            return Err(ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI);
        }
        // SAFETY: the tool's function and data, and a record that reaches past its arguments.
        unsafe {
            let (id, union) = ((*record).operation, (&raw const (*record).args).cast());
            arguments::each(index_in(&table, id)?, union, Reach::Stale, |it| {
                let arguments = [
                    header.kind as _, id as _, it.number as _, it.address as _, it.indirection as _,
                    it.type_name as _, it.name as _, it.text as _, data as _,
                ];
                call_back(visit as usize, arguments).unwrap_or(STOP)
            });
        }
        Ok(())
    }
}
