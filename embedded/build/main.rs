//! Gathers the files that the command carries.
//!
//! With the feature `beside`, cargo builds the libraries, and the headers and the pkg-config and CMake
//! files are put with them, where `roctap libdir` leads. Without it, the libraries are carried too.

mod libraries;

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const API: &str = "../plugin-api";

/// Each file's path where it is going, and where it is now.
type Files = Vec<(PathBuf, PathBuf)>;

fn main() -> io::Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let headers = files(API, &["include"])?;
    let mut libdir = files("package", &["pkgconfig", "rocprofiler-sdk"])?;
    let sdk = Path::new("rocprofiler-sdk");
    libdir.extend(headers.iter().map(|(path, source)| (sdk.join(path), source.clone())));

    if cfg!(feature = "beside") {
        // OUT_DIR is PROFILE/build/PACKAGE/out, and cargo puts the libraries in PROFILE.
        let profile_dir = out_dir.ancestors().nth(3).ok_or(io::ErrorKind::NotFound)?;
        if profile_dir.join(sdk).exists() {
            fs::remove_dir_all(profile_dir.join(sdk))?;
        }
        copy(&std::mem::take(&mut libdir), profile_dir)?;
    } else {
        libdir.extend(libraries::build(&out_dir.join("target"))?);
    }

    let texts = [
        ("RUST_PROJECT", files("templates", &["rust"])?),
        ("C_PROJECT", files("templates", &["c"])?),
        ("CRATE", files(API, &["src", "README.md"])?),
        ("HEADERS", headers),
        ("LICENCES", files(API, &["LICENSE-APACHE", "LICENSE-MIT"])?),
    ];
    let mut code = format!("const DIGEST: &str = \"{:016x}\";\n", digest(&libdir)?);
    code += &embed("LIBDIR", "[u8]", "include_bytes", &libdir);
    code.extend(texts.iter().map(|(name, files)| embed(name, "str", "include_str", files)));
    fs::write(out_dir.join("files.rs"), code)
}

/// A constant with each file's path and contents.
fn embed(name: &str, contents: &str, include: &str, files: &Files) -> String {
    let mut code = format!("const {name}: &[(&str, &{contents})] = &[\n");
    for (path, source) in files {
        // Not the crate's present path: cargo may use this code again for a copy of the sources.
        let base = if source.is_absolute() { "" } else { r#"env!("CARGO_MANIFEST_DIR"), "/", "# };
        let _ = writeln!(code, "    ({path:?}, {include}!(concat!({base}{source:?}))),");
    }
    code + "];\n"
}

fn digest(files: &Files) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    for (path, source) in files {
        (path, fs::read(source)?).hash(&mut hasher);
    }
    Ok(hasher.finish())
}

fn copy(files: &Files, to: &Path) -> io::Result<()> {
    for (path, source) in files {
        let copy = to.join(path);
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        fs::write(copy, fs::read(source)?)?;
    }
    Ok(())
}

/// The files at or under `entries`, by their paths from `base`, without editors' hidden files.
fn files(base: &str, entries: &[&str]) -> io::Result<Files> {
    entries.iter().for_each(|entry| println!("cargo::rerun-if-changed={base}/{entry}"));
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(entries.iter().map(PathBuf::from)));
    while let Some(path) = pending.pop() {
        let whole = Path::new(base).join(&path);
        if !whole.is_dir() {
            found.push((path, whole));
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
