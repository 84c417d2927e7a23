//! Gives the library the names of AMD's, which cargo cannot: a crate's name has no hyphen.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs, io};

const SONAME: &str = "librocprofiler-sdk.so.1";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME},-z,nodelete");
    // Lets a bare name in ROCP_TOOL_LIBRARIES find a plugin that lies beside the host.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-rpath,$ORIGIN");

    // OUT_DIR is PROFILE/build/PACKAGE/out, and cargo puts the library in PROFILE.
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let profile_dir = out_dir.ancestors().nth(3).ok_or(io::ErrorKind::NotFound)?;
    for name in [SONAME, "librocprofiler-sdk.so"] {
        let link = profile_dir.join(name);
        if fs::symlink_metadata(&link).is_err() {
            symlink("librocprofiler_sdk.so", link)?;
        }
    }
    Ok(())
}
