//! Finds the libraries that are loaded into a recorded program.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use roctap_embedded::{Need, unpacked_libraries};

pub const HOST: &str = "librocprofiler-sdk.so.1";
pub const PRELOAD: &str = "libroctap_preload.so";
pub const API_TRACE: &str = "libroctap_api_trace.so";
/// Only some profiles need it, so it is looked for only then.
pub const TRACER: &str = "libroctap_tracer.so";
/// As for [`TRACER`].
pub const SAMPLER: &str = "libroctap_sampler.so";
/// As for [`TRACER`].
pub const CRITICAL_TRACE: &str = "libroctap_critical_trace.so";
/// Only `--virtual-gpu` needs it, so an installation may leave it out.
pub const VIRTUAL_GPU: &str = "libroctap_virtual_gpu.so";

/// What a message about a missing library ends with.
pub const CURE: &str = "build everything with `cargo build --release`, and keep the libraries \
                        beside the roctap binary or in ../lib from it";

/// `../lib` from the binary in an installation, or the binary's own directory in a build tree.
/// Failing those, a binary from `cargo install` unpacks the libraries that it carries.
pub fn directory() -> Result<PathBuf> {
    // Every rank of a job asks several times, and the directory may be on a file server.
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    match FOUND.get() {
        Some(found) => Ok(found.clone()),
        None => search(Need::Libraries).inspect(|found| _ = FOUND.set(found.clone())),
    }
}

/// The same, for those who will build against the headers there.
pub fn directory_with_headers() -> Result<PathBuf> {
    search(Need::Everything)
}

fn search(need: Need) -> Result<PathBuf> {
    // The kernel has resolved symbolic links in this path.
    let binary = env::current_exe().context("cannot find the roctap binary; is /proc mounted?")?;
    let beside = binary.parent().unwrap_or(Path::new("/"));
    let installed = beside.parent().unwrap_or(beside).join("lib");
    let missing = |directory: &Path| -> Vec<&str> {
        let names = [HOST, PRELOAD, API_TRACE].into_iter();
        names.filter(|name| !directory.join(name).is_file()).collect()
    };
    let nearest =
        if missing(&installed).len() <= missing(beside).len() { &installed } else { beside };
    match &missing(nearest)[..] {
        [] => Ok(nearest.into()),
        names => unpacked_libraries(need).unwrap_or_else(|| {
            let (names, installed) = (names.join(", "), installed.display());
            bail!("cannot find {names} in {installed} or {}; {CURE}", beside.display())
        }),
    }
}
