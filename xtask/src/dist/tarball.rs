//! `cargo xtask dist`: the product, built for glibc 2.28, as a prefix that can be moved.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::Value;

use super::tree::{archive, copy};
use super::{NAME, PAPERS, cargo, glibc, notices};
use crate::process;

const HOST: &str = "librocprofiler-sdk.so.1";
const DOCUMENTS: &str = "share/doc/roctap";

/// What is copied from the sources, and to where.
const COPIES: [(&str, &str); 6] = [
    ("plugin-api/include", "include"),
    ("embedded/package/pkgconfig", "lib/pkgconfig"),
    ("embedded/package/rocprofiler-sdk/cmake", "lib/cmake/rocprofiler-sdk"),
    ("config/profiles", "share/roctap/profiles"),
    ("docs", "share/doc/roctap/docs"),
    ("examples", "share/doc/roctap/examples"),
];

/// Each link and its target. With these, `lib` has all that `roctap libdir` has in a build tree.
const LINKS: [(&str, &str); 3] = [
    ("lib/librocprofiler-sdk.so", HOST),
    ("lib/rocprofiler-sdk/cmake", "../cmake/rocprofiler-sdk"),
    ("lib/rocprofiler-sdk/include", "../../include"),
];

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/roctap"),
    ("fish", "share/fish/vendor_completions.d/roctap.fish"),
    ("zsh", "share/zsh/site-functions/_roctap"),
];

/// How the tarball is compiled.
#[derive(Clone, Copy, PartialEq)]
pub enum Optimization {
    /// With the release profile.
    Full,
    /// With the dev profile, for tests.
    None,
}

impl Optimization {
    /// cargo's environment. Builds that have the same one can share what they compile.
    pub fn variables(self) -> Result<Vec<(&'static str, String)>> {
        let quick = [("CARGO_INCREMENTAL", "0"), ("CARGO_PROFILE_DEV_DEBUG", "false")];
        let quick = quick.map(|(name, value)| (name, value.into())).into_iter();
        Ok(quick.filter(|_| self == Self::None).chain(glibc::build_variables()?).collect())
    }
}

/// Builds in `DIRECTORY/build`, writes `DIRECTORY/roctap-VERSION-x86_64-linux.tar.gz`, and returns its path.
pub fn tarball(sources: &Path, directory: &Path, optimization: Optimization) -> Result<PathBuf> {
    let built = build(sources, &directory.join("build"), optimization)?;
    archive(directory.join(format!("{NAME}-x86_64-linux.tar.gz")), |prefix| {
        for (from, to) in &built {
            copy(from, &prefix.join(to))?;
        }
        glibc::check(&Vec::from_iter(built.iter().map(|(_, to)| prefix.join(to))))?;
        let at = |path: &str| -> Result<PathBuf> {
            let path = prefix.join(path);
            fs::create_dir_all(path.parent().unwrap_or(prefix))?;
            Ok(path)
        };
        for (from, to) in COPIES {
            copy(&sources.join(from), &prefix.join(to))?;
        }
        for (link, target) in LINKS {
            symlink(target, at(link)?)?;
        }
        for paper in PAPERS {
            copy(&sources.join(paper), &prefix.join(DOCUMENTS).join(paper))?;
        }
        notices::write(sources, &prefix.join(DOCUMENTS))?;

        let roctap = || Command::new(prefix.join("bin/roctap"));
        for (shell, file) in COMPLETIONS {
            fs::write(at(file)?, process::capture(roctap().args(["completions", shell]))?)?;
        }
        process::run(roctap().arg("man-pages").arg(prefix.join("share/man/man1")))
    })
}

/// Gives each program and shared library, with its place in the prefix.
fn build(
    sources: &Path,
    target: &Path,
    optimization: Optimization,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut cargo = cargo(sources);
    cargo.args(["build", "--locked", "--message-format=json-render-diagnostics"]);
    cargo.args((optimization == Optimization::Full).then_some("--release"));
    cargo.arg("--target-dir").arg(target).envs(optimization.variables()?);
    let mut built = Vec::new();
    for line in process::capture(cargo.stderr(Stdio::inherit()))?.lines() {
        let message: Value = serde_json::from_str(line)?;
        let Some(file) = message["filenames"][0].as_str().map(Path::new) else { continue };
        let name = file.file_name().unwrap_or_default();
        let place = match message["target"]["kind"][0].as_str() {
            Some("bin") => Path::new("bin").join(name),
            // A crate's name cannot be the host's.
            Some("cdylib") if name == "librocprofiler_sdk.so" => Path::new("lib").join(HOST),
            Some("cdylib") => Path::new("lib").join(name),
            _ => continue,
        };
        built.push((file.into(), place));
    }
    Ok(built)
}
