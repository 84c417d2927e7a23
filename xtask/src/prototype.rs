//! The C prototype of the virtual GPU, which tests use as an independent check on the Rust one.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{ffi::OsStr, fs};

use anyhow::Result;

use crate::compile::Build;
use crate::process;
use crate::setup::{cache, rocm_prefix};
use crate::workspace::root;

/// Builds the library to put in `LD_PRELOAD`. The host needs `linux/kfd_ioctl.h`.
pub fn library() -> Result<PathBuf> {
    // That header includes drm/drm.h, which some distributions leave to libdrm.
    let libdrm = rocm_prefix()?.join("include/libdrm");
    let include = cache::tool("drm-include", "a link to libdrm's headers", |dir| {
        fs::create_dir(dir)?;
        Ok(symlink(libdrm, dir.join("drm"))?)
    })?;
    let flags = [OsStr::new("-idirafter"), include.as_os_str()];
    Build::new("tests/prototype/vkfd.c").shared().rocm(&[]).flags(flags).compile()
}

/// Writes the sysfs tree that the prototype expects in `VKFD_ROOT`.
pub fn write_sysfs(vkfd_root: &Path, gpus: u32) -> Result<()> {
    let script = root().join("tests/prototype/mksysfs.sh");
    process::capture(Command::new("sh").arg(script).arg(vkfd_root).arg(gpus.to_string()))?;
    Ok(())
}
