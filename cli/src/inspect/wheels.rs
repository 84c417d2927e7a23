//! Finds the ROCm libraries that a Python's packages carry, which it opens only once it runs.
//!
//! The interpreter is not asked, since starting it runs the packages' own `.pth` files.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use super::elf::Image;
use super::environment::Environment;
use super::program::Program;

/// The distinct libraries whose file name starts with `prefix` and that export `symbol`.
///
/// They are looked for in `PACKAGE/`, `PACKAGE.libs/` and `PACKAGE/lib/`.
pub fn libraries(
    python: &Program,
    environment: &Environment,
    prefix: &str,
    symbol: &str,
) -> Vec<Image> {
    let packages =
        site_directories(python, environment).into_iter().flat_map(|it| entries(&it, ""));
    let folders = packages.flat_map(|package| [package.join("lib"), package]);
    let files = folders.flat_map(|folder| entries(&folder, prefix));
    let mut seen = BTreeSet::new();
    let images = files.filter_map(|file| Image::read(&file).ok());
    images.filter(|image| image.defines(symbol) && seen.insert(image.identity)).collect()
}

fn site_directories(python: &Program, environment: &Environment) -> Vec<PathBuf> {
    let prefix_of = |program: &Path| Some(path::absolute(program).ok()?.parent()?.parent()?.into());
    let own: Option<PathBuf> = prefix_of(&python.path);
    let settings = own.as_ref().and_then(|it| fs::read_to_string(it.join("pyvenv.cfg")).ok());
    let mut prefixes = Vec::from_iter(own.filter(|_| settings.is_some()));
    let is_open = |text: String| {
        text.replace(' ', "").to_lowercase().contains("include-system-site-packages=true")
    };
    if settings.is_none_or(is_open) {
        let base = prefix_of(&python.image.path);
        // Debian's pip installs into /usr/local.
        prefixes.extend(base.iter().flat_map(|base: &PathBuf| [base.clone(), base.join("local")]));
        prefixes.extend(environment.get("HOME").map(|home| Path::new(&home).join(".local")));
    }
    // `python3.12` reads lib/python3.12 and, on Debian, lib/python3.
    let name = python.image.path.file_name().unwrap_or_default().to_string_lossy();
    let is_its_own = |folder: &PathBuf| {
        !name.starts_with("python3.") || folder.ends_with(&*name) || folder.ends_with("python3")
    };
    let libs = prefixes.iter().flat_map(|prefix| ["lib", "lib64"].map(|lib| prefix.join(lib)));
    let versions = libs.flat_map(|lib| entries(&lib, "python")).filter(is_its_own);
    let sites =
        versions.flat_map(|it| ["site-packages", "dist-packages"].map(|site| it.join(site)));
    environment.list("PYTHONPATH").into_iter().map(PathBuf::from).chain(sites).collect()
}

/// The entries of a directory whose names start with `prefix`, sorted.
pub fn entries(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(directory).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().as_bytes().starts_with(prefix.as_bytes()));
    BTreeSet::from_iter(named.map(|entry| entry.path())).into_iter().collect()
}
