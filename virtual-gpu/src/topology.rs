//! What the driver's sysfs files say: one CPU node, some gfx90a GPUs, and their sensors.

use std::fmt::Display;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use crate::gpu::{Gpu, VRAM_BYTES};
use crate::settings;

/// Relative to `/sys`.
pub const TOPOLOGY: &str = "devices/virtual/kfd/kfd/topology";

pub const BUSY: &str = "gpu_busy_percent";
pub const VRAM_USED: &str = "mem_info_vram_used";

pub fn write_tree(sys: &Path, gpus: u32) -> io::Result<()> {
    let topology = sys.join(TOPOLOGY);
    put(&topology.join("generation_id"), 1)?;
    put(&topology.join("system_properties"), "platform_oem 0\nplatform_id 0\nplatform_rev 0")?;
    // rocm_smi reads the same topology by this name.
    fs::create_dir_all(sys.join("class/kfd"))?;
    symlink("../../devices/virtual/kfd/kfd", sys.join("class/kfd/kfd"))?;

    let node = |number: u32| topology.join(format!("nodes/{number}"));
    write_cpu(&node(0), gpus)?;
    for gpu in (0..gpus).map(Gpu) {
        write_gpu(&node(gpu.node()), gpu)?;
        write_pcie_link(&node(0).join(format!("io_links/{}", gpu.0)), 0, gpu.node())?;
        write_pcie_link(&node(gpu.node()).join("io_links/0"), gpu.node(), 0)?;
        write_sensors(&sys.join("class/drm"), gpu)?;
    }
    Ok(())
}

fn write_cpu(node: &Path, gpus: u32) -> io::Result<()> {
    // The runtime finds the CPU's name by matching this against /proc/cpuinfo.
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let apic_ids = cpuinfo.lines().filter(|line| line.starts_with("apicid"));
    let first_apic_id = apic_ids.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).min();
    // SAFETY: `sysconf` has no requirements.
    let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1);

    put(&node.join("gpu_id"), 0)?;
    let values = [
        ("cpu_cores_count", cores as u64),
        ("cpu_core_id_base", first_apic_id.unwrap_or(0)),
        ("simd_count", 0),
        ("mem_banks_count", 1),
        ("io_links_count", gpus.into()),
    ];
    properties(node, &values)?;
    properties(&node.join("mem_banks/0"), &[("heap_type", 0), ("size_in_bytes", 16 << 30)])
}

/// HIP crashes or finds no device if one of the counts or sizes is missing.
const GFX90A: &[(&str, u64)] = &[
    // A `device_id` that the runtime knows wins over `gfx_target_version`.
    ("vendor_id", 0x1002),
    ("device_id", 0x740f),
    ("gfx_target_version", 90010),
    ("cpu_cores_count", 0),
    ("simd_count", 32),
    ("mem_banks_count", 1),
    ("caches_count", 2),
    ("io_links_count", 1),
    ("max_waves_per_simd", 8),
    ("lds_size_in_kb", 64),
    ("wave_front_size", 64),
    ("array_count", 1),
    ("simd_arrays_per_engine", 1),
    ("cu_per_simd_array", 8),
    ("simd_per_cu", 4),
    ("max_slots_scratch_cu", 32),
    ("num_xcc", 1),
    ("num_sdma_engines", 2),
    ("num_sdma_queues_per_engine", 8),
    ("num_cp_queues", 24),
    ("num_gws", 64),
    ("max_engine_clk_fcompute", 1700),
    ("fw_version", 78),
    ("sdma_fw_version", 8),
    ("domain", 0),
    ("hive_id", 0),
    // Doorbell type 2, and no optional feature.
    ("capability", 2 << 12),
];

fn write_gpu(node: &Path, gpu: Gpu) -> io::Result<()> {
    put(&node.join("gpu_id"), gpu.kfd_id())?;
    let identity = [
        ("location_id", u64::from(gpu.node()) << 8),
        ("drm_render_minor", render_minor(gpu).into()),
        ("unique_id", 0x1000 + u64::from(gpu.0)),
    ];
    properties(node, &[GFX90A, &identity].concat())?;
    // The two kinds of frame buffer: private to the GPU, and public.
    let heap = if settings::has_small_bar() { 2 } else { 1 };
    properties(
        &node.join("mem_banks/0"),
        &[
            ("heap_type", heap),
            ("size_in_bytes", VRAM_BYTES),
            ("width", 4096),
            ("mem_clk_max", 1600),
        ],
    )?;
    for (level, kib, line_bytes) in [(1, 16, 64), (2, 8192, 128)] {
        properties(
            &node.join(format!("caches/{}", level - 1)),
            &[("level", level), ("size", kib), ("cache_line_size", line_bytes), ("type", 9)],
        )?;
    }
    Ok(())
}

fn write_pcie_link(link: &Path, from: u32, to: u32) -> io::Result<()> {
    let ends = [("node_from", from.into()), ("node_to", to.into())];
    let bandwidth = [("min_bandwidth", 312), ("max_bandwidth", 32000)];
    properties(
        link,
        &[&[("type", 2), ("weight", 20), ("flags", 1)][..], &ends, &bandwidth].concat(),
    )
}

/// Power and temperature are made up.
/// [`live_value`](crate::sysfs::live_value) stands in for the two zeros.
fn write_sensors(drm: &Path, gpu: Gpu) -> io::Result<()> {
    let [render, card] = drm_names(gpu);
    let device = drm.join(&render).join("device");
    put(&device.join("vendor"), "0x1002")?;
    put(&device.join(BUSY), 0)?;
    put(&device.join("mem_info_vram_total"), VRAM_BYTES)?;
    put(&device.join(VRAM_USED), 0)?;
    let hwmon = device.join(format!("hwmon/hwmon{}", gpu.0));
    put(&hwmon.join("name"), "amdgpu")?;
    put(&hwmon.join("power1_average"), 215_000_000)?;
    put(&hwmon.join("temp1_label"), "edge")?;
    put(&hwmon.join("temp1_input"), 61_000)?;
    for dir in [device.join("drm").join(&card), device.join("drm").join(&render), drm.join(&card)] {
        fs::create_dir_all(dir)?;
    }
    symlink(format!("../{render}/device"), drm.join(card).join("device"))
}

pub fn drm_names(gpu: Gpu) -> [String; 2] {
    [format!("renderD{}", render_minor(gpu)), format!("card{}", gpu.0)]
}

fn render_minor(gpu: Gpu) -> u32 {
    128 + gpu.0
}

fn properties(dir: &Path, values: &[(&str, u64)]) -> io::Result<()> {
    let lines: Vec<_> = values.iter().map(|(name, value)| format!("{name} {value}")).collect();
    put(&dir.join("properties"), lines.join("\n"))
}

fn put(file: &Path, text: impl Display) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    fs::write(file, format!("{text}\n"))
}
