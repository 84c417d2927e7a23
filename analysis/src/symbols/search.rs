//! Finds separate debug files where gdb does, and takes only one made from the very same build.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::elf::Elf;
use super::source::Source;

/// Further directories of debug files, with colons between.
const DIRECTORIES_VARIABLE: &str = "ROCTAP_DEBUG_DIRS";

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

/// The user's directories, and then the system's.
pub(super) fn default_directories() -> Vec<PathBuf> {
    let list = std::env::var_os(DIRECTORIES_VARIABLE).unwrap_or_default();
    let named = std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty());
    named.chain([SYSTEM_DIRECTORY.into()]).collect()
}

/// The debug files of the module that was at `path`, likeliest first. `own` is that module, if it
/// is still there.
pub(super) fn debug_files(
    path: &Path,
    build_id: &[u8],
    own: Option<&Elf>,
    directories: &[PathBuf],
) -> impl Iterator<Item = Elf> {
    let link = own.and_then(|elf| elf.link(".gnu_debuglink"));
    let mut candidates = by_build_id(build_id, directories);
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    if let (Some(home), Some(file_name)) = (real.parent(), real.file_name()) {
        let mut names = Vec::from_iter(link.iter().map(|(name, _)| as_path(name).to_owned()));
        if !build_id.is_empty() {
            // The second is the same build, kept before it was stripped or replaced.
            names.extend([Path::new(file_name).with_added_extension("debug"), file_name.into()]);
        }
        let below = home.strip_prefix("/").unwrap_or(home);
        let mut places = vec![home.into(), home.join(".debug")];
        places.extend(directories.iter().flat_map(|it| [it.join(below), it.clone()]));
        candidates.extend(names.iter().flat_map(|name| places.iter().map(move |it| it.join(name))));
    }
    candidates.retain(|candidate| *candidate != real);
    let sum = link.and_then(|(_, rest)| rest.last_chunk().copied()).map(u32::from_le_bytes);
    open(candidates).filter(move |elf| match build_id {
        [] => sum.is_some() && checksum(&elf.source) == sum,
        _ => elf.build_id == build_id,
    })
}

/// The file into which `dwz` has moved what several debug files share.
pub(super) fn supplement(elf: &Elf, directories: &[PathBuf]) -> Option<Elf> {
    let (name, build_id) = elf.link(".gnu_debugaltlink")?;
    let name = as_path(&name);
    let mut candidates =
        Vec::from_iter(real_path(elf).map(|path| path.with_file_name("").join(name)));
    // A package of debug files may have been unpacked anywhere.
    let below = name.strip_prefix(SYSTEM_DIRECTORY).unwrap_or(name);
    candidates.extend(directories.iter().map(|directory| directory.join(below)));
    candidates.extend(by_build_id(&build_id, directories));
    open(candidates).find(|elf| !build_id.is_empty() && elf.build_id == build_id)
}

/// Where `elf` is, with links followed.
pub(super) fn real_path(elf: &Elf) -> Option<PathBuf> {
    let Source::File(file) = &elf.source else { return None };
    file.0.canonicalize().ok()
}

pub(super) fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// Those of `candidates` that are ELF files.
pub(super) fn open(candidates: Vec<PathBuf>) -> impl Iterator<Item = Elf> {
    candidates.into_iter().filter_map(|path| Elf::open(&path).ok()?)
}

pub(super) fn hexadecimal(build_id: &[u8]) -> String {
    build_id.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn by_build_id(build_id: &[u8], directories: &[PathBuf]) -> Vec<PathBuf> {
    let whole = hexadecimal(build_id);
    let Some((first, rest)) = whole.split_at_checked(2) else { return Vec::new() };
    // The second is the layout of debuginfod's cache.
    let names = [format!(".build-id/{first}/{rest}.debug"), format!("{whole}/debuginfo")];
    directories.iter().flat_map(|it| names.iter().map(|name| it.join(name))).collect()
}

fn checksum(source: &Source) -> Option<u32> {
    const STEP: u64 = 1 << 20;
    let mut hasher = crc32fast::Hasher::new();
    for offset in (0..source.length()).step_by(STEP as usize) {
        hasher.update(&source.read(offset, STEP.min(source.length() - offset) as usize)?);
    }
    Some(hasher.finalize())
}
