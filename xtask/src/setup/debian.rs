//! Unpacks a package from the machine's own apt sources. It needs no root, and installs nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cache;
use crate::process;

/// Has apt-get fetch packages, and those that they need and the system lacks.
const WITH_WHAT_IS_LACKING: [&str; 4] =
    ["install", "--download-only", "--reinstall", "--no-install-recommends"];

/// Stands in for the installed program, which finds its libraries in the system's directories.
const UFTRACE_LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")
lib=$root/usr/lib/x86_64-linux-gnu
export LD_LIBRARY_PATH="$lib:$root/lib/x86_64-linux-gnu${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
subcommand=$1
shift
exec "$root/usr/bin/uftrace" "$subcommand" --libmcount-path="$lib/uftrace" "$@"
"#;

const DWZ_LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")
LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu exec "$root/usr/bin/dwz" "$@"
"#;

/// Where the system has no fonts, it gets those that came with it.
const CHROMIUM_LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")
lib=$root/usr/lib/x86_64-linux-gnu
export LD_LIBRARY_PATH="$lib:$lib/pulseaudio:$root/lib/x86_64-linux-gnu"
if [ ! -e /etc/fonts/fonts.conf ]; then
    export FONTCONFIG_PATH="$root/etc/fonts" XDG_DATA_HOME="$root/usr/share"
fi
exec "$root/usr/lib/chromium/chromium" "$@"
"#;

/// The `chromium` program.
pub fn chromium() -> Result<PathBuf> {
    from_path_or_apt("chromium", CHROMIUM_LAUNCHER)
}

/// The `uftrace` program. Its first argument must be a subcommand.
pub fn uftrace() -> Result<PathBuf> {
    from_path_or_apt("uftrace", UFTRACE_LAUNCHER)
}

/// The `dwz` program, with which distributions shrink their debug files.
pub fn dwz() -> Result<PathBuf> {
    from_path_or_apt("dwz", DWZ_LAUNCHER)
}

/// The `usr` directory with Trilinos's Kokkos, which has the serial back end. Its headers need none of
/// the packages that they depend on, which are all of Trilinos.
pub fn kokkos() -> Result<PathBuf> {
    const HEADERS: &str = "libtrilinos-kokkos-dev";
    let dir = cache::tool("kokkos", HEADERS, |dir| {
        unpack(&["download", HEADERS, "?name(^libtrilinos-kokkos-[0-9.]+$)"], dir)
    });
    Ok(dir.context(format!("the tests need {HEADERS} from apt's sources"))?.join("usr"))
}

/// The `usr` directory with LTTng's daemons, its library for programs, and the reader of its traces.
/// Only the benchmark needs it.
pub fn lttng() -> Result<PathBuf> {
    const PACKAGES: &str = "lttng-tools liblttng-ust-dev liblttng-ust1 liblttng-ust-common1 \
                            babeltrace2 libbabeltrace2-0";
    let dir = cache::tool("lttng", PACKAGES, |dir| {
        unpack(&Vec::from_iter(WITH_WHAT_IS_LACKING.into_iter().chain(PACKAGES.split(' '))), dir)
    });
    Ok(dir.context(format!("this benchmark needs {PACKAGES} from apt's sources"))?.join("usr"))
}

fn from_path_or_apt(program: &str, launcher: &str) -> Result<PathBuf> {
    if let Some(installed) = process::on_path(program) {
        return Ok(installed);
    }
    let dir = cache::tool(program, program, |dir| {
        unpack(&[&WITH_WHAT_IS_LACKING[..], &[program]].concat(), dir)?;
        ensure!(dir.join("usr/bin").join(program).exists(), "apt fetched no {program}");
        fs::write(dir.join(program), launcher)?;
        Ok(fs::set_permissions(dir.join(program), fs::Permissions::from_mode(0o755))?)
    });
    let cure = format!(
        "{program} is not on PATH and cannot be had from apt; install it with this system's \
         package manager"
    );
    Ok(dir.context(cure)?.join(program))
}

/// Unpacks under `dir` the packages that these arguments have apt-get fetch.
fn unpack(download: &[&str], dir: &Path) -> Result<()> {
    let state = dir.join("apt");
    for part in ["lists/partial", "archives/partial"] {
        fs::create_dir_all(state.join(part))?;
    }
    // The system's hooks would act on the system's own lists.
    let hooks = "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n\
                 #clear APT::Update::Post-Invoke-Success;\n";
    fs::write(state.join("apt.conf"), hooks)?;
    let apt = |arguments: &[&str]| {
        let mut apt = Command::new("apt-get");
        apt.arg("-c").arg(state.join("apt.conf")).args(["--yes", "-oDebug::NoLocking=1"]);
        for (key, part) in
            [("State::Lists", "lists"), ("Cache", ""), ("Cache::Archives", "archives")]
        {
            apt.arg(format!("-oDir::{key}={}", state.join(part).display()));
        }
        process::capture(apt.args(arguments).current_dir(state.join("archives")))
    };
    // One source that is out of reach need not be the one with the package.
    let updated = apt(&["update"]);
    apt(download).or_else(|error| updated.and(Err(error)))?;
    for entry in fs::read_dir(state.join("archives"))? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            process::capture(Command::new("dpkg-deb").arg("--extract").arg(file).arg(dir))?;
        }
    }
    cache::remove_dir(&state)
}
