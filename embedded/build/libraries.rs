//! Builds the shared libraries with a second cargo, since `cargo install` builds only binaries.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use crate::Files;

/// Each package, and what it builds.
const LIBRARIES: [(&str, &str); 8] = [
    ("roctap-host", HOST),
    ("roctap-preload", "libroctap_preload.so"),
    ("roctap-api-trace", "libroctap_api_trace.so"),
    ("roctap-critical-trace", "libroctap_critical_trace.so"),
    ("roctap-sampler", "libroctap_sampler.so"),
    ("roctap-tracer", "libroctap_tracer.so"),
    ("roctap-regions", "libroctap_regions.so"),
    ("roctap-virtual-gpu", "libroctap_virtual_gpu.so"),
];
const HOST: &str = "librocprofiler_sdk.so";
const HOST_SONAME: &str = "librocprofiler-sdk.so.1";

/// What the first cargo says of this package, or has wrapped its compiler in for clippy.
const NOT_INHERITED: [&str; 5] =
    ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MANIFEST_", "CARGO_PKG_", "RUSTC_WORKSPACE_WRAPPER"];

/// The user's flags, configuration and limit on jobs reach the build through the environment.
pub fn build(target_dir: &Path) -> io::Result<Files> {
    let variable = |name| env::var(name).map_err(io::Error::other);
    let (triple, profile) = (variable("TARGET")?, variable("PROFILE")?);
    let workspace = Path::new("..").canonicalize()?;

    let mut cargo = Command::new(variable("CARGO")?);
    for (name, _) in env::vars_os() {
        if NOT_INHERITED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(&workspace).args(["build", "--target", &triple]);
    cargo.args((profile == "release").then_some("--release"));
    cargo.args(LIBRARIES.iter().flat_map(|(package, _)| ["--package", package]));
    // The first cargo holds the lock of any directory that the user has configured.
    cargo.env("CARGO_TARGET_DIR", target_dir).env("CARGO_BUILD_BUILD_DIR", target_dir);
    if !cargo.stdout(io::stderr()).status()?.success() {
        return Err(io::Error::other(
            "cannot build roctap's libraries, for the reason above. With no network, run \
             `cargo fetch` in the sources beforehand, and set CARGO_NET_OFFLINE=true",
        ));
    }

    println!("cargo::rerun-if-changed=../Cargo.toml\ncargo::rerun-if-changed=../Cargo.lock");
    let built = target_dir.join(triple).join(profile);
    let mut files = Files::new();
    for (_, file) in LIBRARIES {
        watch_sources(&built.join(file).with_extension("d"), &workspace)?;
        files.push((if file == HOST { HOST_SONAME } else { file }.into(), built.join(file)));
    }
    Ok(files)
}

/// `rule` holds a line of a makefile, with the library and then its sources.
fn watch_sources(rule: &Path, workspace: &Path) -> io::Result<()> {
    for word in fs::read_to_string(rule)?.replace("\\ ", "\0").split_whitespace().skip(1) {
        if let Ok(source) = Path::new(&word.replace('\0', " ")).strip_prefix(workspace) {
            println!("cargo::rerun-if-changed=../{}", source.display());
        }
    }
    Ok(())
}
