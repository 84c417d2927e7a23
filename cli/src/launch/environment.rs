//! The variables of a recorded program. Entries that the user already has are kept, and come first.
//! Only the plugins of an earlier `roctap env` or an enclosing `roctap record` are dropped, since
//! their settings are.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_config::schema::KOKKOS;
use roctap_config::{SNAPSHOT_VARIABLE, Settings, TOOL_LIBRARIES, added_entries, plugin};
use roctap_recording::VIRTUAL_GPU_VARIABLE;

use super::directory::VIRTUAL_GPU_FOLDER;
use super::libraries::{CURE, HOST, PRELOAD, VIRTUAL_GPU};
use super::{Loading, Variables};

pub const LD_PRELOAD: &str = "LD_PRELOAD";
pub const LD_LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// What loads our libraries, which are in `libdir`, the user's tools and the plugins.
pub fn for_libraries(
    libdir: &Path,
    options: &Loading,
    settings: &mut Settings,
) -> Result<Variables> {
    // The dynamic loader has no quoting. It splits LD_PRELOAD at colons and spaces, and
    // LD_LIBRARY_PATH at colons and semicolons.
    let by_name = contains(libdir, b' ');
    ensure!(
        !(contains(libdir, b':') || by_name && contains(libdir, b';')),
        "the dynamic loader cannot be given the path {}; move roctap to a directory with no colon \
         or semicolon in its path",
        libdir.display()
    );
    let find = |file: &str| {
        ensure!(libdir.join(file).is_file(), "cannot find {file} in {}; {CURE}", libdir.display());
        Ok(libdir.join(file))
    };
    if options.virtual_gpu {
        find(VIRTUAL_GPU)?;
    }

    let ours = options.virtual_gpu.then_some(VIRTUAL_GPU).into_iter().chain([PRELOAD, HOST]);
    let ours = ours.map(|name| if by_name { name.into() } else { libdir.join(name) });
    let preloads = extended(LD_PRELOAD, ours);

    let mut tools = Vec::new();
    for tool in &options.tools {
        tools.push(tool_entry(tool)?);
    }
    let theirs = users_entries(TOOL_LIBRARIES);
    for item in settings.plugins() {
        let plugin = match plugin::bundled_file(&item) {
            Some(file) => find(&file)?,
            None => listable(item.into())?,
        };
        if !tools.contains(&plugin) && theirs.iter().all(|entry| entry != plugin.as_os_str()) {
            settings.note_added(TOOL_LIBRARIES, plugin.as_ref());
        }
        tools.push(plugin);
    }

    let mut variables = vec![preloads, extended(TOOL_LIBRARIES, tools)];
    variables.extend(for_kokkos(settings));
    if by_name {
        // Ours first, or an installed ROCm would supply the host.
        let mut search = OsString::from(libdir);
        match inherited(LD_LIBRARY_PATH) {
            theirs if theirs.is_empty() => {}
            theirs => search.extend([":".into(), theirs]),
        }
        variables.push((LD_LIBRARY_PATH, search));
    }
    Ok(variables)
}

/// Has Kokkos look for its callbacks, which the preload then supplies. It does so in a tool of the user's too.
fn for_kokkos(settings: &Settings) -> Option<(&'static str, OsString)> {
    const VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
    let has_tool = env::var_os("KOKKOS_PROFILE_LIBRARY").is_some()
        || !["", PRELOAD].map(OsString::from).contains(&inherited(VARIABLE));
    (settings.is_on(&KOKKOS) && !has_tool).then(|| (VARIABLE, PRELOAD.into()))
}

/// What has the virtual GPU keep its files under the absolute path `directory`.
pub fn for_virtual_gpu(directory: &Path, options: &Loading) -> Option<(&'static str, OsString)> {
    let is_needed = options.virtual_gpu && inherited(VIRTUAL_GPU_VARIABLE).is_empty();
    is_needed.then(|| (VIRTUAL_GPU_VARIABLE, directory.join(VIRTUAL_GPU_FOLDER).into()))
}

/// The entries of an inherited list. The loader splits `LD_PRELOAD` at spaces too.
pub fn entries(variable: &str) -> Vec<OsString> {
    let (list, is_preload) = (inherited(variable), variable == LD_PRELOAD);
    let entries = list.as_bytes().split(|&byte| byte == b':' || is_preload && byte == b' ');
    entries.filter(|it| !it.is_empty()).map(|it| OsStr::from_bytes(it).into()).collect()
}

/// The [`entries`] that no earlier profile added.
pub fn users_entries(variable: &str) -> Vec<OsString> {
    let added = added_entries(&inherited(SNAPSHOT_VARIABLE), variable);
    entries(variable).into_iter().filter(|entry| !added.contains(entry)).collect()
}

/// A path becomes absolute, as the program may change directory. A bare name is left to the
/// loader, even if the current directory has such a file.
pub fn tool_entry(tool: &Path) -> Result<PathBuf> {
    let entry = if contains(tool, b'/') {
        path::absolute(tool).with_context(|| format!("cannot locate {}", tool.display()))?
    } else {
        tool.into()
    };
    listable(entry)
}

fn listable(entry: PathBuf) -> Result<PathBuf> {
    ensure!(
        !contains(&entry, b':'),
        "{TOOL_LIBRARIES} cannot hold {}, as it is split at colons; give each library its own \
         --tool, with no colon in its path",
        entry.display()
    );
    Ok(entry)
}

fn inherited(name: &str) -> OsString {
    env::var_os(name).unwrap_or_default()
}

fn contains(path: &Path, byte: u8) -> bool {
    path.as_os_str().as_bytes().contains(&byte)
}

/// The user's entries and then ours, with none repeated.
fn extended(
    variable: &'static str,
    ours: impl IntoIterator<Item = PathBuf>,
) -> (&'static str, OsString) {
    let mut kept = Vec::new();
    for entry in users_entries(variable).into_iter().chain(ours.into_iter().map(OsString::from)) {
        if !entry.is_empty() && !kept.contains(&entry) {
            kept.push(entry);
        }
    }
    (variable, kept.join(OsStr::new(":")))
}
