//! Turns the paired entries of one process into its events.

use foldhash::{HashMap, HashSet};
use roctap_analysis::copy_name;
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Process};

use super::entry::Entry;
use crate::Trace;
use crate::trace::{Name, Names, Queues, Span};

const CPU_AGENT: u64 = 0;

/// How the names of copies and memsets begin in roctracer, from which omnitrace had them, and in a
/// chain exported from a Kineto trace.
const COPY_NAMES: [&str; 8] = [
    "CopyHostTo",
    "CopyDeviceTo",
    "CopyBuffer",
    "CopyImage",
    "FillBuffer",
    "FillImage",
    "Memcpy ",
    "Memset ",
];

/// There must be an entry. They must all have names, and be in the order in which they began.
pub(super) fn convert(entries: &[Entry], names: &Names) -> Trace {
    // Viewers keep 0 for the idle task.
    let pid = entries[0].identity.pid.max(1);
    let mut trace = Trace::new(Process { pid, program: "omnitrace".into(), ..Process::default() });
    trace.agent(Agent { id: CPU_AGENT, ..Agent::default() }, "");
    let (mut threads, mut devices, mut symbols) =
        (HashSet::default(), HashSet::default(), HashSet::default());
    let mut own_names = HashMap::<(Name, bool), Name>::default();
    let mut queues = Queues::default();
    for (dispatch_id, entry) in (1..).zip(entries) {
        let Some(name) = entry.name else { continue };
        let (id, text, end_ns) = (entry.identity, names.text(name), entry.end_ns());
        let (thread, correlation_id) = (pid.wrapping_add(id.thread_index), id.gpu_cid);
        trace.is_complete &= end_ns.is_some();
        if !entry.is_gpu() {
            if threads.insert(thread) {
                trace.thread_name(thread, format!("thread {}", id.thread_index));
            }
            let is_call = correlation_id != 0 || is_wait(text);
            let name = *own_names.entry((name, is_call)).or_insert_with(|| match is_call {
                true => trace.operation(domain(text), text),
                false => trace.names.intern(text),
            });
            let span = Span { correlation_id, begin_ns: entry.begin_ns, end_ns };
            if is_call {
                trace.call(thread, name, span)
            } else {
                trace.range(thread, name, span)
            }
            continue;
        }
        let (index, agent_id) = (id.device_id, u64::from(id.device_id) + 1);
        if devices.insert(index) {
            trace.agent(
                Agent { id: agent_id, node: index.saturating_add(1), index, is_gpu: true },
                "",
            );
        }
        if let Some((direction, end_ns)) = direction(text).zip(end_ns) {
            use CopyDirection::*;
            let agent = |is_host| if is_host { CPU_AGENT } else { agent_id };
            trace.copy(Copy {
                correlation_id,
                thread,
                direction,
                source_agent_id: agent(matches!(direction, HostToHost | HostToDevice)),
                destination_agent_id: agent(matches!(direction, HostToHost | DeviceToHost)),
                bytes: 0,
                start_ns: entry.begin_ns,
                end_ns,
            });
            continue;
        }
        let (kernel_id, time_ns) = (name.index() as u64 + 1, entry.begin_ns);
        if symbols.insert(kernel_id) {
            trace.symbol(Kernel { id: kernel_id, ..Kernel::default() }, text);
        }
        let queue_id = queues.id(index, id.queue_id);
        let launch =
            Launch { dispatch_id, correlation_id, thread, kernel_id, agent_id, queue_id, time_ns };
        match end_ns.map(|end_ns| Dispatch { launch, end_ns, ..Dispatch::default() }) {
            None => trace.open_kernel(launch),
            Some(copy) if COPY_NAMES.iter().any(|it| text.starts_with(it.as_bytes())) => {
                trace.named_copy(copy, 0);
            }
            Some(kernel) => trace.kernel(kernel),
        }
    }
    trace
}

/// Such a call is one even where it has no `gpu_cid`.
fn is_wait(name: &[u8]) -> bool {
    matches!(name, b"hipDeviceSynchronize" | b"hipStreamSynchronize" | b"hipEventSynchronize")
}

fn domain(function: &[u8]) -> &'static str {
    let domains = [
        ("hip", "HIP_RUNTIME_API"),
        ("__hip", "HIP_COMPILER_API"),
        ("hsa_amd_", "HSA_AMD_EXT_API"),
        ("hsa_", "HSA_CORE_API"),
        ("nccl", "RCCL_API"),
        ("cuda", "CUDA_RUNTIME_API"),
        ("cu", "CUDA_DRIVER_API"),
    ];
    let found = domains.iter().find(|(prefix, _)| function.starts_with(prefix.as_bytes()));
    found.map_or("UNKNOWN", |(_, domain)| domain)
}

/// That of a copy in a call chain that roctap exported.
fn direction(name: &[u8]) -> Option<CopyDirection> {
    let mut all = (0..=CopyDirection::DeviceToDevice as u64).map(CopyDirection::from_number);
    all.find(|&direction| copy_name(direction).as_bytes() == name)
}
