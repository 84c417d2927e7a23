//! The driver's list of CPUs and GPUs, as this process sees it.

use std::fs;
use std::path::PathBuf;

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The properties of one. A container hides those of the GPUs that it was not given.
pub struct Node(String);

impl Node {
    /// In the runtime's order.
    pub fn all() -> impl Iterator<Item = Self> {
        let folders = (0..).map(|number| PathBuf::from(format!("{NODES}/{number}")));
        let read =
            |it: PathBuf| Self(fs::read_to_string(it.join("properties")).unwrap_or_default());
        folders.take_while(|folder| folder.exists()).map(read)
    }

    /// Zero if it has no such property.
    pub fn get(&self, name: &str) -> u64 {
        let value = self.0.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix(' '));
        value.and_then(|value| value.trim().parse().ok()).unwrap_or(0)
    }
}
