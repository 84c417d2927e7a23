//! The driver's sysfs files: which paths move under `VKFD_ROOT`, and when they are written there.
//!
//! The tree is written when first needed, beside its final place and then renamed, so any number of
//! processes may start at once. A tree that is already there is used as it is. Like the real
//! driver's, a GPU's busy and memory files get their content as they are opened.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use roctap_support::private;

use crate::clock::Time;
use crate::gpu::{Gpu, MAX_GPUS};
use crate::log::try_to_warn;
use crate::topology::{BUSY, TOPOLOGY, VRAM_USED, drm_names, write_tree};
use crate::{settings, usage};

const REDIRECTED: [&[u8]; 3] = [b"/sys/devices/virtual/kfd", b"/sys/class/kfd", b"/sys/class/drm"];

/// Whether a path is one of the driver's. `/proc/cpuinfo` and `/sys/devices/system` stay real.
pub fn is_redirected(path: &[u8]) -> bool {
    REDIRECTED.iter().any(|&dir| matches!(path.strip_prefix(dir), Some([] | [b'/', ..])))
}

/// Writes the tree unless it exists, and returns whether it does now. Says why not, once.
pub fn prepare(root: &Path) -> bool {
    static WARNED: AtomicBool = AtomicBool::new(false);
    let outcome = write_if_missing(root);
    if let Err(why) = &outcome
        && !WARNED.swap(true, Ordering::Relaxed)
        && !try_to_warn(format_args!("no virtual GPU: {why}"))
    {
        WARNED.store(false, Ordering::Relaxed);
    }
    outcome.is_ok()
}

/// The number of GPUs in the tree.
pub fn gpu_count(root: &Path) -> u32 {
    let nodes = root.join("sys").join(TOPOLOGY).join("nodes");
    (1..=MAX_GPUS).take_while(|node| nodes.join(node.to_string()).exists()).count() as u32
}

/// A name for a file under the root that no other thread is making.
pub fn unique_name() -> String {
    // The time sets apart hosts that share the directory.
    format!("{}-{}", roctap_support::thread_id(), Time::now())
}

/// The present value of the file at a redirected `path`, if that is one which follows the device.
pub fn live_value(root: &Path, path: &[u8]) -> Option<u64> {
    let mut parts = str::from_utf8(path).ok()?.split('/').filter(|part| !part.is_empty()).skip(3);
    let (node, file) = (parts.next()?, parts.last()?);
    let read = match file {
        BUSY => usage::busy_percent,
        VRAM_USED => usage::vram_bytes,
        _ => return None,
    };
    let gpu = (0..MAX_GPUS).map(Gpu).find(|&gpu| drm_names(gpu).iter().any(|name| name == node))?;
    Some(read(root, gpu))
}

fn write_if_missing(root: &Path) -> Result<(), String> {
    let cure = "set VKFD_ROOT to an empty directory that you can write";
    if is_redirected(root.as_os_str().as_encoded_bytes()) {
        return Err(format!("{root:?} is itself redirected; {cure}"));
    }
    let sys = root.join("sys");
    let exists = || sys.join(TOPOLOGY).exists();
    if exists() {
        return Ok(());
    }
    let gpus = settings::gpus()?;
    let draft = root.join(format!(".sys-{}", unique_name()));
    let written = private::create_directory(root)
        .and_then(|_| private::create_folder(&draft))
        .and_then(|()| write_tree(&draft, gpus))
        .and_then(|()| fs::rename(&draft, &sys));
    if let Err(error) = written {
        let _ = fs::remove_dir_all(&draft);
        if !exists() {
            return Err(format!("cannot write {sys:?}: {error}; {cure}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_directory_names_are_redirected() {
        let paths = ["/sys/class/drm", "/sys/class/kfd/kfd", "/sys/class/drm_dp_aux_dev", "/sys"];
        assert_eq!(paths.map(|path| is_redirected(path.as_bytes())), [true, true, false, false]);
    }
}
