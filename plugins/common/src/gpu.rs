//! Records agents, kernel symbols, kernels and copies.

use std::ffi::c_void;

use roctap_config::filter::Filter;
use roctap_plugin_api::abi::*;
use roctap_recording::write::Stream;
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Record};
use roctap_support::clock;

use crate::host::{self, Callback, Host, bytes_of};
use crate::{Contexts, output, streams};

type GpuRecord = rocprofiler_callback_tracing_record_t;

/// Records the names of kernels. One that is loaded during a pause may run after it.
pub fn subscribe_to_symbols(
    host: &Host,
    contexts: Contexts,
    filter: &Filter,
) -> Result<(), String> {
    if !filter.has_domain("kernels") {
        return Ok(());
    }
    let symbols = [ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER as i32];
    let kind = ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT;
    host.subscribe(contexts.lasting, kind, &symbols, on_code_object, 0)
}

/// Subscribes the one callback to kernels and the other to copies, if the filter keeps them.
pub fn subscribe(
    host: &Host,
    contexts: Contexts,
    filter: &Filter,
    [on_kernel, on_copy]: [Callback; 2],
) -> Result<(), String> {
    for (domain, kind, callback) in [
        ("kernels", ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, on_kernel),
        ("copies", ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, on_copy),
    ] {
        if filter.has_domain(domain) {
            host.subscribe(contexts.pausable, kind, &[], callback, 0)?;
        }
    }
    Ok(())
}

pub(crate) fn write_agents(stream: &mut Stream) {
    let Some(host) = host::get() else { return };
    host.for_each_agent(|agent| {
        let described = Agent {
            id: agent.id.handle,
            node: agent.logical_node_id as u32,
            index: agent.logical_node_type_id as u32,
            is_gpu: agent.r#type == ROCPROFILER_AGENT_TYPE_GPU,
        };
        // SAFETY: a host never frees an agent's name.
        stream.write(&Record::Agent(described, unsafe { bytes_of(agent.name) }));
    });
}

fn write(record: Record) {
    if !matches!(record, Record::Kernel(..)) {
        output::note_event();
    }
    streams::with(|stream| stream.write(&record));
}

unsafe extern "C" fn on_code_object(
    record: GpuRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    type Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
    if record.phase == ROCPROFILER_CALLBACK_PHASE_LOAD {
        // SAFETY: this operation has this payload, whose name lasts through the callback.
        let (symbol, name) = unsafe {
            let symbol = &*record.payload.cast::<Symbol>();
            (symbol, bytes_of(symbol.kernel_name))
        };
        let kernel = Kernel {
            id: symbol.kernel_id,
            sgprs: symbol.sgpr_count,
            vgprs: symbol.arch_vgpr_count,
            accum_vgprs: symbol.accum_vgpr_count,
        };
        write(Record::Kernel(kernel, name));
    }
}

/// Records a kernel's launch or its end.
///
/// # Safety
/// `record` is the host's, of that kind.
pub unsafe extern "C" fn on_kernel(
    record: GpuRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    // SAFETY: this kind has this payload.
    let data =
        unsafe { &*record.payload.cast::<rocprofiler_callback_tracing_kernel_dispatch_data_t>() };
    let info = &data.dispatch_info;
    let launch = |time_ns| Launch {
        dispatch_id: info.dispatch_id,
        correlation_id: record.correlation_id.internal,
        thread: record.thread_id as u32,
        kernel_id: info.kernel_id,
        agent_id: info.agent_id.handle,
        queue_id: info.queue_id.handle,
        time_ns,
    };
    let sides = |size: rocprofiler_dim3_t| [size.x, size.y, size.z];
    match (record.operation as u32, record.phase) {
        (ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, ROCPROFILER_CALLBACK_PHASE_ENTER) => {
            let quickly =
                |stream: &mut Stream| stream.try_launch(launch(clock::try_now_ns()?)).then_some(());
            match streams::try_with(quickly) {
                Some(()) => output::note_event(),
                None => write(Record::Launch(launch(clock::now_ns()))),
            }
        }
        (ROCPROFILER_KERNEL_DISPATCH_COMPLETE, _) => write(Record::Dispatch(Dispatch {
            launch: launch(data.start_timestamp),
            end_ns: data.end_timestamp,
            grid: sides(info.grid_size),
            workgroup: sides(info.workgroup_size),
            lds_bytes: info.group_segment_size,
            scratch_bytes: info.private_segment_size,
        })),
        _ => {}
    }
}

/// Records a copy that has ended.
///
/// # Safety
/// `record` is the host's, of that kind.
pub unsafe extern "C" fn on_copy(
    record: GpuRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    if record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT {
        // SAFETY: this kind has this payload.
        let data =
            unsafe { &*record.payload.cast::<rocprofiler_callback_tracing_memory_copy_data_t>() };
        write(Record::Copy(Copy {
            correlation_id: record.correlation_id.internal,
            thread: record.thread_id as u32,
            direction: CopyDirection::from_number(record.operation as u64),
            source_agent_id: data.src_agent_id.handle,
            destination_agent_id: data.dst_agent_id.handle,
            bytes: data.bytes,
            start_ns: data.start_timestamp,
            end_ns: data.end_timestamp,
        }));
    }
}
