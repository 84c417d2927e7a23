//! Which agents the runtimes will see, by the variables that hide GPUs.

use roctap_plugin_api::abi::*;

use super::agents::Agent;

/// Bits of `runtime_visibility`: HSA, and then HIP with the libraries that stand on it.
const VISIBLE_TO_HSA: u32 = 0b0001;
const VISIBLE_TO_HIP: u32 = 0b1110;

/// HSA sees the GPUs that its variable lists, and HIP those of them that its own does.
pub fn mark_visible(agents: &mut [Agent]) {
    let (mut gpus, cpus): (Vec<_>, Vec<_>) =
        agents.iter_mut().partition(|agent| agent.r#type == ROCPROFILER_AGENT_TYPE_GPU);
    cpus.into_iter().for_each(|cpu| cpu.runtime_visibility.bits = VISIBLE_TO_HSA | VISIBLE_TO_HIP);
    let hip_variables = &["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"][..];
    for (variables, bits) in
        [(&["ROCR_VISIBLE_DEVICES"][..], VISIBLE_TO_HSA), (hip_variables, VISIBLE_TO_HIP)]
    {
        if let Some(list) = variables.iter().find_map(|name| std::env::var(name).ok()) {
            gpus = select(gpus, &list);
        }
        gpus.iter_mut().for_each(|gpu| gpu.runtime_visibility.bits |= bits);
    }
}

/// The GPUs that a list of positions and `GPU-<id>` names picks, up to its first bad entry.
fn select<'a>(gpus: Vec<&'a mut Agent>, list: &str) -> Vec<&'a mut Agent> {
    let name = |gpu: &Agent| {
        format!("gpu-{:016x}", u64::from_le_bytes(std::array::from_fn(|i| gpu.uuid.bytes[i])))
    };
    let names: Vec<_> = gpus.iter().map(|gpu| name(gpu)).collect();
    let mut unpicked: Vec<_> = gpus.into_iter().map(Some).collect();
    let pick = |entry: &str| {
        let entry = entry.trim().to_ascii_lowercase();
        let by_name = || names.iter().position(|name| entry.len() > 4 && name.starts_with(&entry));
        unpicked.get_mut(entry.parse().ok().or_else(by_name)?)?.take()
    };
    list.split(',').map_while(pick).collect()
}
