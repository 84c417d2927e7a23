//! Builds for RHEL 8's C library on any newer system, and checks what came of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{process, setup};

/// The newest symbol versions that RHEL 8.0 has: its glibc's, and those of GCC 8's libgcc.
const NEWEST: [(&str, &[u32]); 2] = [("GLIBC_", &[2, 28]), ("GCC_", &[7, 0, 0])];

/// What every installation of it has, and our own host.
const LIBRARIES: &str = "ld-linux-x86-64.so.2 libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 \
                         librt.so.1 libutil.so.1 libgcc_s.so.1 librocprofiler-sdk.so.1";

/// The root directory of that glibc, with its loader and libraries in `lib64`.
pub fn sysroot() -> Result<PathBuf> {
    Ok(setup::oldest_system()?.join("x86_64-conda-linux-gnu/sysroot"))
}

/// What has gcc compile and link for it.
pub fn compiler_flags() -> Result<Vec<String>> {
    let (sysroot, libgcc) = (sysroot()?, setup::oldest_system()?.join("lib"));
    let (sysroot, libgcc) = (sysroot.display(), libgcc.display());
    // Despite the first, gcc would find the system's start files and libraries beside its own.
    Ok(vec![
        format!("--sysroot={sysroot}"),
        format!("-B{sysroot}/usr/lib64"),
        format!("-L{sysroot}/usr/lib64"),
        format!("-L{sysroot}/lib64"),
        format!("-L{libgcc}"),
    ])
}

/// The same for cargo. These replace the user's flags, which may name this machine's processor.
pub(super) fn build_variables() -> Result<[(&'static str, String); 3]> {
    let flags = compiler_flags()?;
    let for_rustc = Vec::from_iter(flags.iter().map(|flag| format!("-Clink-arg={flag}")));
    Ok([
        ("CARGO_ENCODED_RUSTFLAGS", for_rustc.join("\x1f")),
        // For SQLite.
        ("CFLAGS", process::quote(flags[0].as_ref())),
        ("CC_SHELL_ESCAPED_FLAGS", "1".into()),
    ])
}

/// Fails if one of these ELF files needs anything that neither RHEL 8 nor another of them has.
pub fn check(files: &[PathBuf]) -> Result<()> {
    let listings = files.iter().map(|file| list(file)).collect::<Result<Vec<_>>>()?;
    let defined = listings.iter().flat_map(|it| symbols(it)).filter(|it| it.section != "UND");
    let ours = BTreeSet::from_iter(defined.map(|symbol| symbol.name));
    let mut faults = Vec::new();
    for (file, listing) in files.iter().zip(&listings) {
        let lacking = Vec::from_iter(lacking(listing, &ours)).join(", ");
        let name = file.file_name().unwrap_or_default().display();
        faults.extend((!lacking.is_empty()).then(|| format!("{name} needs {lacking}")));
    }
    ensure!(
        faults.is_empty(),
        "RHEL 8, with glibc 2.28, could not run this:\n{}",
        faults.join("\n")
    );
    Ok(())
}

fn list(file: &Path) -> Result<String> {
    let mut readelf = Command::new("readelf");
    readelf.env("LC_ALL", "C").args(["--wide", "--dynamic", "--dyn-syms", "--version-info"]);
    let listing = process::capture(readelf.arg(file))?;
    let is_understood = needed(&listing).any(|it| it == "libc.so.6")
        && versions(&listing).any(|it| it.starts_with("GLIBC_"))
        && symbols(&listing).any(|it| it.section == "UND");
    ensure!(is_understood, "readelf shows no use of glibc in {}", file.display());
    Ok(listing)
}

fn lacking<'a>(listing: &'a str, ours: &BTreeSet<&str>) -> BTreeSet<&'a str> {
    let libraries = needed(listing).filter(|&name| LIBRARIES.split(' ').all(|it| it != name));
    // A shared library links without a function that glibc lacks, which then has no version.
    let unresolved = symbols(listing).filter(|it| it.section == "UND" && it.binding != "WEAK");
    let unresolved =
        unresolved.map(|it| it.name).filter(|it| !it.contains('@') && !ours.contains(it));
    libraries.chain(versions(listing).filter(|it| !is_old_enough(it))).chain(unresolved).collect()
}

fn is_old_enough(version: &str) -> bool {
    NEWEST.iter().any(|&(prefix, newest)| {
        let numbers =
            version.strip_prefix(prefix).map(|it| it.split('.').map(str::parse).collect());
        numbers.is_some_and(|numbers: Result<Vec<u32>, _>| numbers.is_ok_and(|it| *it <= *newest))
    })
}

fn needed(listing: &str) -> impl Iterator<Item = &str> {
    let lines = listing.lines().filter(|line| line.contains("(NEEDED)"));
    lines.filter_map(|line| line.split(['[', ']']).nth(1))
}

fn versions(listing: &str) -> impl Iterator<Item = &str> {
    let needs = listing.split_once("Version needs section").unwrap_or_default().1;
    needs.lines().filter_map(|line| line.split_once("Name: ")?.1.split(' ').next())
}

struct Symbol<'a> {
    binding: &'a str,
    section: &'a str,
    name: &'a str,
}

fn symbols(listing: &str) -> impl Iterator<Item = Symbol<'_>> {
    listing.lines().filter_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
        [_, _, _, _, binding @ ("GLOBAL" | "WEAK"), _, section, name, ..] => {
            Some(Symbol { binding, section, name })
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Build;

    #[test]
    fn versions_compare_as_numbers() {
        for old in ["GLIBC_2.2.5", "GLIBC_2.3", "GLIBC_2.28", "GCC_4.2.0", "GCC_7.0.0"] {
            assert!(is_old_enough(old), "{old}");
        }
        for new in ["GLIBC_2.29", "GLIBC_ABI_DT_RELR", "GLIBC_PRIVATE", "GCC_12.0.0", "CXXABI_1.3"]
        {
            assert!(!is_old_enough(new), "{new}");
        }
    }

    #[test]
    fn a_function_that_the_oldest_glibc_lacks_is_named() {
        let place = tempfile::tempdir().unwrap();
        let library = |name: &str, calls: &str| {
            let source = place.path().join(format!("{name}.c"));
            let code = format!(
                "int {calls}(void), getpid(void);\nint {name}(void) {{ return {calls}() + getpid(); }}"
            );
            fs::write(&source, code).unwrap();
            let build = Build::new(&source).shared().flags(compiler_flags().unwrap());
            build.compile_to(source.with_extension("so")).unwrap()
        };
        let files = [library("old", "getppid"), library("user", "old"), library("new", "_Fork")];
        check(&files[..2]).unwrap();
        assert!(check(&files).unwrap_err().to_string().ends_with("this:\nnew.so needs _Fork"));
    }

    #[test]
    fn a_newer_version_or_another_library_is_named() {
        let listing = " 0x01 (NEEDED)  Shared library: [libstdc++.so.6]\n\
            Version needs section '.gnu.version_r' contains 1 entry:\n\
              0x0010:   Name: GLIBC_2.34  Flags: none  Version: 3\n\
              0x0020:   Name: GLIBC_2.4  Flags: none  Version: 2\n";
        assert_eq!(lacking(listing, &BTreeSet::new()), ["GLIBC_2.34", "libstdc++.so.6"].into());
    }
}
