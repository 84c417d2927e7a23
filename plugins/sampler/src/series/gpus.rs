//! Finds each GPU's sensors, in the files that rocm_smi reads and in its order of preference.
//!
//! The GPUs are those of the compute driver's topology, numbered as the host numbers its agents. So
//! another vendor's card is not among them, nor one whose properties a container hides.

use roctap_recording::samples::Quantity;

use super::files::{self, exists, number, text};

/// The driver has up to three today.
const MAX_TEMPERATURES: u32 = 8;

pub struct Gpu {
    index: u32,
    runtime_status: String,
    sensors: Vec<Sensor>,
}

struct Sensor {
    quantity: Quantity,
    /// The first that gives a value is used from then on, so that a series is of one thing.
    paths: Vec<String>,
}

/// The GPUs in the sysfs at `sys`. This reads nothing that would wake one.
pub fn find(sys: &str) -> Vec<Gpu> {
    let nodes = (0_u32..).map(|id| format!("{sys}/class/kfd/kfd/topology/nodes/{id}"));
    let minors = nodes.take_while(|node| exists(node)).filter_map(|node| {
        let properties = text(&format!("{node}/properties"))?;
        let get = |name| {
            let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
            pairs.find(|pair| pair.0 == name).and_then(|pair| pair.1.parse().ok()).unwrap_or(0_u64)
        };
        (get("simd_count") != 0).then(|| get("drm_render_minor"))
    });
    let gpu = |(index, minor)| Gpu::new(index, &format!("{sys}/class/drm/renderD{minor}/device"));
    (0..).zip(minors).map(gpu).collect()
}

impl Gpu {
    fn new(index: u32, device: &str) -> Self {
        let at = |name: &str| format!("{device}/{name}");
        let mut candidates = vec![(Quantity::GpuBusy, vec![at("gpu_busy_percent")])];
        // One that shares the host's memory reports none of its own, and so none in use.
        if number(&at("mem_info_vram_total")) != Some(0) {
            candidates.push((Quantity::GpuMemory, vec![at("mem_info_vram_used")]));
        }
        let monitors = files::names(&at("hwmon")).into_iter().map(|it| at(&format!("hwmon/{it}")));
        if let Some(monitor) = { monitors }.find(|it| has_text(&format!("{it}/name"), "amdgpu")) {
            candidates.push((Quantity::GpuPower, powers(&monitor)));
            candidates.push((Quantity::GpuTemperature, temperatures(&monitor)));
        }
        let sensor = |(quantity, mut paths): (_, Vec<String>)| {
            paths.retain(|path| exists(path));
            Sensor { quantity, paths }
        };
        let sensors = candidates.into_iter().map(sensor).collect();
        Self { index, runtime_status: at("power/runtime_status"), sensors }
    }

    /// Gives `emit` each quantity that can be read now, with the GPU's index and the value.
    pub fn read(&mut self, mut emit: impl FnMut(Quantity, u32, u64)) {
        // The driver counts memory itself. For the others, older kernels wake the GPU.
        let is_asleep = has_text(&self.runtime_status, "suspended");
        for sensor in &mut self.sensors {
            if (!is_asleep || sensor.quantity == Quantity::GpuMemory)
                && let Some(value) = sensor.read()
            {
                emit(sensor.quantity, self.index, value);
            }
        }
    }
}

impl Sensor {
    fn read(&mut self) -> Option<u64> {
        let mut paths = self.paths.iter().enumerate();
        let (at, value) = paths.find_map(|(at, path)| Some((at, number(path)?)))?;
        self.paths.swap(0, at);
        self.paths.truncate(1);
        // Firmware without the figure gives all ones.
        (self.quantity != Quantity::GpuBusy || value <= 100).then_some(value)
    }
}

fn has_text(path: &str, expected: &str) -> bool {
    text(path).is_some_and(|found| found == expected)
}

/// The socket's present power, and then its average.
fn powers(monitor: &str) -> Vec<String> {
    let is_socket = has_text(&format!("{monitor}/power1_label"), "PPT");
    let kinds = is_socket.then_some("input").into_iter().chain(["average"]);
    kinds.map(|kind| format!("{monitor}/power1_{kind}")).collect()
}

fn temperatures(monitor: &str) -> Vec<String> {
    let labelled = |label| {
        let mut sensors = (1..=MAX_TEMPERATURES).map(|number| format!("{monitor}/temp{number}"));
        Some(sensors.find(|sensor| has_text(&format!("{sensor}_label"), label))? + "_input")
    };
    ["edge", "junction", "mem"].into_iter().filter_map(labelled).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use Quantity::*;
    use tempfile::TempDir;

    use super::*;

    struct Sysfs(TempDir);

    impl Sysfs {
        /// A CPU, and a node for each render minor. Zero stands for one that is hidden.
        fn new(minors: &[u32]) -> Self {
            let sys = Self(tempfile::tempdir().unwrap());
            sys.put("class/kfd/kfd/topology/nodes/0", "properties=simd_count 0");
            for (id, minor) in (1..).zip(minors) {
                let file = if *minor == 0 { "properties/unreadable" } else { "properties" };
                let text = format!("{file}=simd_count 8\ndrm_render_minor {minor}");
                sys.put(&format!("class/kfd/kfd/topology/nodes/{id}"), &text);
            }
            sys
        }

        /// Writes each `NAME=TEXT` of a list with commas.
        fn put(&self, directory: &str, files: &str) {
            for (name, text) in files.split(',').map(|file| file.split_once('=').unwrap()) {
                let path = self.0.path().join(directory).join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, format!("{text}\n")).unwrap();
            }
        }

        fn gpus(&self) -> Vec<Gpu> {
            find(self.0.path().to_str().unwrap())
        }
    }

    const DEVICE: &str = "class/drm/renderD128/device";
    const MONITOR: &str = "class/drm/renderD128/device/hwmon/hwmon17";

    fn read(gpus: &mut [Gpu]) -> Vec<(Quantity, u32, u64)> {
        let mut all = Vec::new();
        gpus.iter_mut()
            .for_each(|it| it.read(|quantity, gpu, value| all.push((quantity, gpu, value))));
        all
    }

    #[test]
    fn gpus_are_numbered_by_the_nodes_that_are_not_hidden() {
        let sys = Sysfs::new(&[0, 131, 140, 129]);
        for minor in 128..132 {
            let busy = format!("gpu_busy_percent={}", minor - 100);
            sys.put(&format!("class/drm/renderD{minor}/device"), &busy);
        }
        assert_eq!(read(&mut sys.gpus()), [(GpuBusy, 0, 31), (GpuBusy, 2, 29)]);
        assert!(find("/proc/self/absent").is_empty());
    }

    #[test]
    fn power_and_temperature_are_chosen_as_rocm_smi_chooses() {
        for (files, power, temperature) in [
            ("power1_average=1,power1_input=2,temp1_label=mem,temp2_label=edge", 1, 20),
            ("power1_average=1,power1_input=2,power1_label=PPT,temp2_label=junction", 2, 20),
            (
                "power1_average=1,power1_input=,power1_label=PPT,temp3_label=edge,temp1_label=mem",
                1,
                10,
            ),
        ] {
            let sys = Sysfs::new(&[128]);
            sys.put(DEVICE, "hwmon/hwmon1/name=other,hwmon/hwmon1/power1_average=9");
            sys.put(MONITOR, &format!("name=amdgpu,temp1_input=10,temp2_input=20,{files}"));
            let expected = [(GpuPower, 0, power), (GpuTemperature, 0, temperature)];
            assert_eq!(read(&mut sys.gpus()), expected, "{files}");
        }
    }

    #[test]
    fn a_file_without_a_value_leaves_a_gap_and_no_zero() {
        let sys = Sysfs::new(&[128]);
        sys.put(DEVICE, "gpu_busy_percent=65535,mem_info_vram_total=0,mem_info_vram_used=0");
        sys.put(MONITOR, "name=amdgpu,power1_label=PPT,power1_input=2,power1_average=1");
        let mut gpus = sys.gpus();
        assert_eq!(read(&mut gpus), [(GpuPower, 0, 2)]);
        sys.put(MONITOR, "power1_input=N/A");
        sys.put(DEVICE, "gpu_busy_percent=0");
        assert_eq!(read(&mut gpus), [(GpuBusy, 0, 0)]);
    }

    #[test]
    fn a_suspended_gpu_is_not_woken() {
        let sys = Sysfs::new(&[128]);
        sys.put(DEVICE, "gpu_busy_percent=5,mem_info_vram_used=7,power/runtime_status=suspended");
        let mut gpus = sys.gpus();
        assert_eq!(read(&mut gpus), [(GpuMemory, 0, 7)]);
        sys.put(DEVICE, "power/runtime_status=active");
        assert_eq!(read(&mut gpus), [(GpuBusy, 0, 5), (GpuMemory, 0, 7)]);
    }
}
