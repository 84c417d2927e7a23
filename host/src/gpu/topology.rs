//! Reads the kernel driver's description of the machine, which needs no runtime.

use std::collections::HashMap;
use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// A `properties` file: one name and one decimal number a line.
pub struct Properties(HashMap<String, u64>);

impl Properties {
    fn read(directory: &Path) -> Option<Self> {
        let text = fs::read_to_string(directory.join("properties")).ok()?;
        let pair = |line: &str| {
            let (name, value) = line.trim().split_once(' ')?;
            Some((name.to_string(), value.trim().parse().ok()?))
        };
        Some(Self(text.lines().filter_map(pair).collect())).filter(|found| !found.0.is_empty())
    }

    /// Zero if the driver does not give it.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn get32(&self, name: &str) -> u32 {
        self.get(name) as u32
    }
}

/// A CPU socket or a GPU.
pub struct Node {
    pub id: u32,
    pub properties: Properties,
    directory: PathBuf,
}

impl Node {
    /// One of the node's one-line files.
    pub fn text(&self, file: &str) -> String {
        line_of(self.directory.join(file))
    }

    /// Its `mem_banks`, `caches` or `io_links`.
    pub fn parts(&self, kind: &str) -> impl Iterator<Item = Properties> {
        let directory = self.directory.join(kind);
        (0..self.properties.get(&format!("{kind}_count")))
            .map_while(move |index| Properties::read(&directory.join(index.to_string())))
    }

    pub fn product_name(&self) -> String {
        let minor = self.properties.get("drm_render_minor");
        line_of(format!("/sys/class/drm/renderD{minor}/device/product_name"))
    }

    /// The graphics driver's number for the GPU's family. Zero if its render node cannot be opened.
    pub fn family(&self) -> u32 {
        const AMDGPU_INFO: libc::Ioctl = libc::_IOW::<[u64; 4]>(b'd' as u32, 0x45);
        const DEVICE_INFO: u64 = 0x16;
        let path = format!("/dev/dri/renderD{}", self.properties.get("drm_render_minor"));
        let Ok(device) = fs::File::options().read(true).write(true).open(path) else { return 0 };
        // The start of `drm_amdgpu_info_device`, and a `drm_amdgpu_info` that asks for just that.
        let mut answer = [0_u32; 5];
        let query =
            [(&raw mut answer) as u64, DEVICE_INFO << 32 | size_of_val(&answer) as u64, 0, 0];
        // SAFETY: the driver writes no more of the answer than the size that it is given.
        unsafe { libc::ioctl(device.as_raw_fd(), AMDGPU_INFO, &query) };
        answer[4]
    }
}

/// The nodes that this process may use. A container hides the properties of the others.
pub fn nodes() -> impl Iterator<Item = Node> {
    let directories = (0u32..).map(|id| (id, Path::new(NODES).join(id.to_string())));
    directories.take_while(|(_, directory)| directory.exists()).filter_map(|(id, directory)| {
        Some(Node { id, properties: Properties::read(&directory)?, directory })
    })
}

/// A field of the first processor, such as its `model name`.
pub fn cpu_field(name: &str) -> String {
    use std::io::{BufRead, BufReader};
    // Only the start is read: the kernel takes long to write the file on a large machine.
    let lines =
        fs::File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    let line = lines.map_while(Result::ok).find(|line| line.starts_with(name));
    line.and_then(|line| Some(line.split_once(':')?.1.trim().into())).unwrap_or_default()
}

fn line_of(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().into()
}
