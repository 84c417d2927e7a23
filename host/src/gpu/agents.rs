//! The CPUs and GPUs, as tools see them.

use std::ffi::{CString, c_char};
use std::sync::OnceLock;

use roctap_plugin_api::abi::*;

use super::hsa::{self, Handle};
use super::topology::{self, Node, Properties};
use super::visibility::mark_visible;
use crate::sync::Frozen;

pub type Agent = rocprofiler_agent_v0_t;

/// The limits that the HSA runtime sets for every GPU.
const MAX_WORKGROUP: u32 = 1024;
const MAX_GRID: u32 = u32::MAX;

/// Every agent, in the driver's order. They are never freed.
pub fn all() -> impl Iterator<Item = &'static Agent> {
    static AGENTS: OnceLock<Vec<Frozen<Agent>>> = OnceLock::new();
    AGENTS.get_or_init(|| read_all().into_iter().map(Frozen).collect()).iter().map(|agent| &agent.0)
}

/// The agent that the runtime calls `agent`.
///
/// # Safety
/// `agent` is an agent of the running HSA runtime.
pub unsafe fn of_hsa(agent: Handle) -> Option<&'static Agent> {
    const DRIVER_NODE_ID: u32 = 0xa004;
    const DRIVER_UID: u32 = 0xa112;
    // SAFETY: both attributes are 32-bit numbers.
    let get =
        |attribute| unsafe { hsa::attribute::<u32>(hsa::hsa_agent_get_info, agent, attribute) };
    // The runtime renumbers nodes when some are hidden, but a GPU's id is the driver's.
    match get(DRIVER_UID) {
        0 => {
            let node = get(DRIVER_NODE_ID) as i32;
            all().find(|agent| agent.logical_node_id == node)
        }
        gpu_id => all().find(|agent| agent.gpu_id == u64::from(gpu_id)),
    }
}

fn read_all() -> Vec<Agent> {
    let mut agents: Vec<Agent> = Vec::new();
    for node in topology::nodes() {
        let mut agent = describe(&node);
        agent.logical_node_id = agents.len() as i32;
        agent.logical_node_type_id =
            agents.iter().filter(|other| other.r#type == agent.r#type).count() as i32;
        // Small, because some tools keep only 32 bits of a handle.
        agent.id.handle = agents.len() as u64 + 1;
        agents.push(agent);
    }
    mark_visible(&mut agents);
    agents
}

fn describe(node: &Node) -> Agent {
    let (wide, get) = (|name| node.properties.get(name), |name| node.properties.get32(name));
    let (mem_banks, mem_banks_count) = leak_array(node.parts("mem_banks").map(memory_bank));
    let (caches, caches_count) = leak_array(node.parts("caches").map(cache));
    let (io_links, io_links_count) = leak_array(node.parts("io_links").map(link));
    let ratio = |top: u32, bottom: u32| top.checked_div(bottom).unwrap_or(0);
    let shader_banks = ratio(get("array_count"), get("simd_arrays_per_engine"));
    let compute_units = ratio(get("simd_count"), get("simd_per_cu"));
    let mut uuid = rocprofiler_uuid_t::default();
    uuid.bytes[..8].copy_from_slice(&wide("unique_id").to_le_bytes());

    /// Fills the fields that have the name of their property.
    macro_rules! agent {
        ($($property:ident)*; $($rest:tt)*) => {
            Agent { $($property: wide(stringify!($property)) as _,)* $($rest)* }
        };
    }
    let common = agent! {
        cpu_cores_count simd_count cpu_core_id_base simd_id_base max_waves_per_simd lds_size_in_kb
        gds_size_in_kb num_gws wave_front_size array_count simd_arrays_per_engine cu_per_simd_array
        simd_per_cu max_slots_scratch_cu gfx_target_version vendor_id device_id location_id domain
        drm_render_minor num_sdma_engines num_sdma_xgmi_engines num_sdma_queues_per_engine
        num_cp_queues max_engine_clk_ccompute max_engine_clk_fcompute sdma_fw_version fw_version
        capability local_mem_size hive_id;
        size: size_of::<Agent>() as u64,
        node_id: node.id,
        gpu_id: node.text("gpu_id").parse().unwrap_or(0),
        model_name: leak_text(node.text("name")),
        num_xcc: get("num_xcc").max(1),
        num_shader_banks: shader_banks,
        cu_per_engine: ratio(compute_units, shader_banks),
        max_waves_per_cu: get("simd_per_cu").saturating_mul(get("max_waves_per_simd")),
        mem_banks, mem_banks_count, caches, caches_count, io_links, io_links_count, uuid,
        ..Agent::default()
    };
    if common.simd_count == 0 {
        let name = leak_text(topology::cpu_field("model name"));
        return Agent {
            r#type: ROCPROFILER_AGENT_TYPE_CPU,
            cu_count: common.cpu_cores_count,
            family_id: topology::cpu_field("cpu family").parse().unwrap_or(0),
            name,
            product_name: name,
            vendor_name: c"CPU".as_ptr(),
            ..common
        };
    }
    let version = common.gfx_target_version;
    let name = format!("gfx{}{}{:x}", version / 10_000, version / 100 % 100, version % 100);
    let product_name = Some(node.product_name()).filter(|name| !name.is_empty());
    let cube = |side| rocprofiler_dim3_t { x: side, y: side, z: side };
    Agent {
        r#type: ROCPROFILER_AGENT_TYPE_GPU,
        cu_count: compute_units,
        family_id: node.family(),
        product_name: leak_text(product_name.unwrap_or_else(|| name.clone())),
        name: leak_text(name),
        vendor_name: c"AMD".as_ptr(),
        workgroup_max_size: MAX_WORKGROUP,
        workgroup_max_dim: cube(MAX_WORKGROUP),
        grid_max_size: MAX_GRID,
        grid_max_dim: cube(MAX_GRID),
        ..common
    }
}

fn memory_bank(bank: Properties) -> rocprofiler_agent_mem_bank_t {
    rocprofiler_agent_mem_bank_t {
        heap_type: bank.get32("heap_type"),
        flags: bank.get32("flags"),
        width: bank.get32("width"),
        mem_clk_max: bank.get32("mem_clk_max"),
        size_in_bytes: bank.get("size_in_bytes"),
    }
}

fn cache(cache: Properties) -> rocprofiler_agent_cache_t {
    rocprofiler_agent_cache_t {
        processor_id_low: cache.get("processor_id_low"),
        size: cache.get("size"),
        level: cache.get32("level"),
        cache_line_size: cache.get32("cache_line_size"),
        cache_lines_per_tag: cache.get32("cache_lines_per_tag"),
        association: cache.get32("association"),
        latency: cache.get32("latency"),
        r#type: cache.get32("type"),
    }
}

fn link(link: Properties) -> rocprofiler_agent_io_link_t {
    rocprofiler_agent_io_link_t {
        r#type: link.get32("type"),
        version_major: link.get32("version_major"),
        version_minor: link.get32("version_minor"),
        node_from: link.get32("node_from"),
        node_to: link.get32("node_to"),
        weight: link.get32("weight"),
        min_latency: link.get32("min_latency"),
        max_latency: link.get32("max_latency"),
        min_bandwidth: link.get32("min_bandwidth"),
        max_bandwidth: link.get32("max_bandwidth"),
        recommended_transfer_size: link.get32("recommended_transfer_size"),
        flags: link.get32("flags"),
    }
}

fn leak_array<T>(items: impl Iterator<Item = T>) -> (*const T, u32) {
    let items = items.collect::<Vec<_>>().leak();
    (if items.is_empty() { std::ptr::null() } else { items.as_ptr() }, items.len() as u32)
}

fn leak_text(text: String) -> *const c_char {
    CString::new(text).unwrap_or_default().into_raw()
}
