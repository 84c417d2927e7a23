//! Reads `VKFD_LOG`, the virtual GPU's own account of its work, against which traces are checked.

use std::fs;
use std::path::Path;

/// What the device did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A dispatch from an AQL queue.
    Kernel,
    /// One SDMA copy command. The runtime may split a large copy into several.
    Copy,
}

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Work {
    /// Kernel or copy.
    pub kind: Kind,
    /// The GPU, from 0.
    pub gpu: u32,
    /// The driver's queue id, which is not HSA's.
    pub queue: u32,
    /// `CLOCK_BOOTTIME` at the start.
    pub start_ns: u64,
    /// `CLOCK_BOOTTIME` at the end.
    pub end_ns: u64,
    /// The mangled symbol ending in `.kd`, or `rocr_copy`, `rocr_fill` or `sdma`.
    pub name: String,
}

impl Work {
    /// How long it took.
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// Whether this is a kernel that a tool can see: any but ROCr's internal ones.
    pub fn is_visible_kernel(&self) -> bool {
        self.kind == Kind::Kernel && !matches!(&*self.name, "rocr_copy" | "rocr_fill")
    }
}

/// Reads a whole log, in the order written, which is the order of execution within each queue.
#[track_caller]
pub fn read(path: &Path) -> Vec<Work> {
    let text = fs::read_to_string(path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    text.lines().map(|line| parse(line).unwrap_or_else(|| panic!("bad line: {line:?}"))).collect()
}

fn parse(line: &str) -> Option<Work> {
    let mut words = line.splitn(6, ' ');
    Some(Work {
        kind: match words.next()? {
            "kernel" => Kind::Kernel,
            "copy" => Kind::Copy,
            _ => return None,
        },
        gpu: words.next()?.parse().ok()?,
        queue: words.next()?.parse().ok()?,
        start_ns: words.next()?.parse().ok()?,
        end_ns: words.next()?.parse().ok()?,
        name: words.next()?.to_owned(),
    })
}
