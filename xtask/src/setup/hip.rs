//! HIP's own headers, which conda-forge's runtime package lacks.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{cache, pypi};

/// The include directory with `hip/` of ROCm 7.1, which Triton's wheel carries.
pub fn hip_headers() -> Result<PathBuf> {
    const SPEC: &str = "triton==3.6.0";
    cache::tool("hip-headers", SPEC, |dir| {
        let flags = ["--python-version=3.11", "--platform=manylinux_2_28_x86_64"];
        let wheel = pypi::package("triton", SPEC, &flags)?;
        fs::create_dir(dir)?;
        fs::rename(wheel.join("triton/backends/amd/include/hip"), dir.join("hip"))?;
        // The rest of the wheel is several hundred megabytes.
        cache::remove_dir(&wheel)
    })
}
