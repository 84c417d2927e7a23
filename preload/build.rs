//! Makes the preload depend on `librocprofiler-sdk.so.1`, so that one `LD_PRELOAD` entry brings
//! both. Cargo cannot order two shared libraries, so the link is against an empty one of that name.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let placeholder = out_dir.join("placeholder.so");
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostdlib", "-Wl,-soname,librocprofiler-sdk.so.1", "-xc", "/dev/null"])
        .arg("-o")
        .arg(&placeholder)
        .status()?;
    if !status.success() {
        return Err(io::Error::other("the C compiler could not link an empty shared library"));
    }
    for argument in [
        "-Wl,-soname,libroctap_preload.so,-z,nodelete",
        // An old-style run path, which wins over a ROCm directory in LD_LIBRARY_PATH.
        "-Wl,--disable-new-dtags,-rpath,$ORIGIN",
        "-Wl,--push-state,--no-as-needed",
        &placeholder.to_string_lossy(),
        "-Wl,--pop-state",
    ] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    Ok(())
}
