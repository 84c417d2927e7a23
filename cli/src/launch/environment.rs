//! The variables of a recorded program. Entries that the user already has are kept, and come first.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_config::{Settings, TOOL_LIBRARIES, list_entries, plugin};
use roctap_recording::VIRTUAL_GPU_VARIABLE;

use super::directory::VIRTUAL_GPU_FOLDER;
use super::libraries::{CURE, HOST, PRELOAD, VIRTUAL_GPU};
use super::{Loading, Variables};

const LD_PRELOAD: &str = "LD_PRELOAD";
const LD_LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// What loads our libraries, which are in `libdir`, the user's tools and the plugins.
pub fn for_libraries(libdir: &Path, options: &Loading, settings: &Settings) -> Result<Variables> {
    // The dynamic loader has no quoting. It splits LD_PRELOAD at colons and spaces, and
    // LD_LIBRARY_PATH at colons and semicolons.
    let by_name = contains(libdir, b' ');
    ensure!(
        !(contains(libdir, b':') || by_name && contains(libdir, b';')),
        "the dynamic loader cannot be given the path {}; move roctap to a directory with no colon \
         or semicolon in its path",
        libdir.display()
    );
    ensure!(
        !options.virtual_gpu || libdir.join(VIRTUAL_GPU).is_file(),
        "cannot find {VIRTUAL_GPU} in {}; {CURE}",
        libdir.display()
    );

    let ours = options.virtual_gpu.then_some(VIRTUAL_GPU).into_iter().chain([PRELOAD, HOST]);
    let ours = ours.map(|name| if by_name { name.into() } else { libdir.join(name) });
    let theirs = inherited(LD_PRELOAD);
    let theirs = theirs.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes);
    let preloads = theirs.map(PathBuf::from).chain(ours);

    let mut tools: Vec<_> = list_entries(&inherited(TOOL_LIBRARIES)).map(PathBuf::from).collect();
    for tool in &options.tools {
        tools.push(tool_entry(tool)?);
    }
    for item in settings.plugins() {
        tools.push(match plugin::bundled_file(&item) {
            Some(file) => libdir.join(file),
            None => listable(item.into())?,
        });
    }

    let mut variables = vec![(LD_PRELOAD, join(preloads)), (TOOL_LIBRARIES, join(tools))];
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

/// What has the virtual GPU keep its files under the absolute path `directory`.
pub fn for_virtual_gpu(directory: &Path, options: &Loading) -> Option<(&'static str, OsString)> {
    (options.virtual_gpu && inherited(VIRTUAL_GPU_VARIABLE).is_empty())
        .then(|| (VIRTUAL_GPU_VARIABLE, directory.join(VIRTUAL_GPU_FOLDER).into()))
}

/// A path becomes absolute, as the program may change directory. A soname is left to the loader.
fn tool_entry(tool: &Path) -> Result<PathBuf> {
    let entry = if contains(tool, b'/') || tool.is_file() {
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

/// A colon-separated list without empty or repeated entries.
fn join(entries: impl IntoIterator<Item = PathBuf>) -> OsString {
    let mut kept = Vec::new();
    for entry in entries.into_iter().map(PathBuf::into_os_string) {
        if !entry.is_empty() && !kept.contains(&entry) {
            kept.push(entry);
        }
    }
    kept.join(OsStr::new(":"))
}
