//! What an item of `plugins` stands for.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::problem::quote;
use crate::schema::BUNDLED_PLUGINS;
use crate::{spelling, template};

/// The file name of the bundled plugin that `item` names, if it names one.
pub fn bundled_file(item: &OsStr) -> Option<String> {
    let name = item.to_str()?.to_ascii_lowercase().replace('_', "-");
    BUNDLED_PLUGINS.contains(&&*name).then(|| format!("libroctap_{}.so", name.replace('-', "_")))
}

/// The table that a library probably has: `slow_kernels` for `libslow-kernels.so.1`.
pub fn table_by_file_name(library: &OsStr) -> String {
    let file = Path::new(library).file_name().unwrap_or_default().to_string_lossy();
    let stem = file.split('.').next().unwrap_or_default().replace('-', "_");
    let name = stem.strip_prefix("lib").unwrap_or(&stem);
    name.strip_prefix("roctap_").unwrap_or(name).into()
}

/// Where the relative paths of plugins start.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    /// The directory of the profile that names them.
    Beside(&'a Path),
    /// The current directory, where anyone may have left a file with a library's name.
    Here(&'a Path),
}

/// Makes a path absolute. A bare name is one only if such a file is beside its profile.
pub(crate) fn locate(item: &OsStr, start: Start, home: Option<&Path>) -> OsString {
    let (Start::Beside(directory) | Start::Here(directory)) = start;
    let path = directory.join(template::from_home(item.as_ref(), home));
    let is_path = item.as_encoded_bytes().contains(&b'/')
        || matches!(start, Start::Beside(_)) && bundled_file(item).is_none() && path.is_file();
    if is_path { path.components().collect::<std::path::PathBuf>().into() } else { item.into() }
}

pub(crate) fn check(items: &[String]) -> Result<(), String> {
    let is_known = |item: &&String| {
        item.contains('/') || item.contains(".so") || bundled_file(item.as_ref()).is_some()
    };
    items.iter().find(|item| !is_known(item)).map_or(Ok(()), |item| {
        Err(format!(
            "there is no bundled plugin {}; the nearest is `{}`, and any other needs the path or \
             soname of its library",
            quote(item),
            spelling::nearest(item, BUNDLED_PLUGINS).unwrap_or_default()
        ))
    })
}
