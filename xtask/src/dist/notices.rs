//! The licences of the code from elsewhere that is compiled into the product.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Metadata, Package, cargo};
use crate::process;

const PREAMBLE: &str = "\
roctap's programs contain Rust's standard library (MIT OR Apache-2.0, by The Rust Project
Contributors), SQLite (public domain) and the crates below. The licence files of the crates follow
the list. Where a crate has none, its authors are named here.
";

/// Writes `THIRD-PARTY-NOTICES`, and the standard library's own notices if the toolchain has them.
pub fn write(sources: &Path, directory: &Path) -> Result<()> {
    let tree = ["tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none"];
    let tree = process::capture(cargo(sources).args(tree))?;
    let linked = BTreeSet::from_iter(tree.lines().map(|line| line.trim_end_matches(" (*)")));
    let (mut notices, mut texts) = (format!("{PREAMBLE}\n"), BTreeMap::<_, Vec<_>>::new());
    for package in Metadata::of(sources, "--filter-platform=x86_64-unknown-linux-gnu")?.packages {
        let name = format!("{} v{}", package.name, package.version);
        if package.source.is_none() || !linked.contains(&*name) {
            continue;
        }
        let licence = package.license.as_ref().with_context(|| format!("{name} has no licence"))?;
        let own = licence_texts(&package)?;
        let authors = if own.is_empty() { package.authors.join(", ") } else { String::new() };
        writeln!(notices, "{}", format!("  {name:<36} {licence:<20} {authors}").trim_end())?;
        own.into_iter().for_each(|text| texts.entry(text).or_default().push(name.clone()));
    }
    for (text, users) in texts {
        write!(notices, "\n{0}\n{1}\n{0}\n\n{text}\n", "=".repeat(80), users.join("\n"))?;
    }
    fs::write(directory.join("THIRD-PARTY-NOTICES"), notices)?;

    let toolchain = process::capture(Command::new("rustc").args(["--print", "sysroot"]))?;
    let of_std = Path::new(toolchain.trim_end()).join("share/doc/rust/COPYRIGHT-library.html");
    if of_std.exists() {
        fs::copy(of_std, directory.join("RUST-NOTICES.html"))?;
    }
    Ok(())
}

fn licence_texts(package: &Package) -> Result<BTreeSet<String>> {
    let mut texts = BTreeSet::new();
    for entry in package.directory().read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let is_notice =
            ["LICEN", "COPY", "NOTICE", "UNLICENSE"].iter().any(|it| name.starts_with(it));
        if is_notice && entry.path().is_file() {
            texts.insert(String::from_utf8_lossy(&fs::read(entry.path())?).trim_end().into());
        }
    }
    Ok(texts)
}
