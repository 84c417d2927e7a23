//! Gathers what plugin authors build against.
//!
//! The templates and the files of `plugin-api` are embedded for `roctap new-plugin`. The headers and
//! the pkg-config and CMake files are also put beside the libraries, where `roctap libdir` leads.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const API: &str = "../plugin-api";

fn main() -> io::Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let licences = ["LICENSE-APACHE", "LICENSE-MIT"];
    let code = [
        embed("RUST_PROJECT", "templates", &["rust"])?,
        embed("C_PROJECT", "templates", &["c"])?,
        embed("CRATE", API, &["src", "README.md"])?,
        embed("HEADERS", API, &["include"])?,
        embed("LICENCES", API, &licences)?,
    ];
    fs::write(out_dir.join("embedded.rs"), code.concat())?;

    // OUT_DIR is PROFILE/build/PACKAGE/out, and cargo puts the libraries in PROFILE.
    let libdir = out_dir.ancestors().nth(3).ok_or(io::ErrorKind::NotFound)?;
    let sdk = libdir.join("rocprofiler-sdk");
    if sdk.exists() {
        fs::remove_dir_all(&sdk)?;
    }
    copy("package", &["pkgconfig", "rocprofiler-sdk"], libdir)?;
    copy(API, &["include"], &sdk)
}

/// A constant with each file's path from `base`, and its text.
fn embed(name: &str, base: &str, entries: &[&str]) -> io::Result<String> {
    let mut code = format!("const {name}: &[(&str, &str)] = &[\n");
    for file in files(base, entries)? {
        let source = Path::new(base).join(&file).canonicalize()?;
        writeln!(code, "    ({file:?}, include_str!({source:?})),").map_err(io::Error::other)?;
    }
    Ok(code + "];\n")
}

fn copy(base: &str, entries: &[&str], to: &Path) -> io::Result<()> {
    for file in files(base, entries)? {
        let copy = to.join(&file);
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        fs::write(copy, fs::read(Path::new(base).join(file))?)?;
    }
    Ok(())
}

/// The paths from `base` of the files at or under `entries`, without editors' hidden files.
fn files(base: &str, entries: &[&str]) -> io::Result<Vec<PathBuf>> {
    entries.iter().for_each(|entry| println!("cargo::rerun-if-changed={base}/{entry}"));
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(entries.iter().map(PathBuf::from)));
    while let Some(path) = pending.pop() {
        let whole = Path::new(base).join(&path);
        if !whole.is_dir() {
            found.push(path);
            continue;
        }
        for entry in whole.read_dir()? {
            let name = entry?.file_name();
            pending.extend((!name.as_encoded_bytes().starts_with(b".")).then(|| path.join(name)));
        }
    }
    found.sort();
    Ok(found)
}
