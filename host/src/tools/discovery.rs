//! Finds `rocprofiler_configure` functions, in priority order.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, OsString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use roctap_config::{TOOL_LIBRARIES, list_entries};
use roctap_support::{link_map, say};

use super::ConfigureFn;
use super::choice::wants_plugins;
use super::elf::Library;
use crate::sync::Shared;

const HOST: &CStr = c"librocprofiler-sdk.so.1";
const CONFIGURE: &CStr = c"rocprofiler_configure";

/// A library that exports this starts before `main`, and after every other tool in priority.
const PLUGIN_MARK: &CStr = c"roctap_plugin_info";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Plugins,
    Everything,
}

impl Scope {
    fn has(self, is_plugin: bool) -> bool {
        if is_plugin { wants_plugins() } else { self == Self::Everything }
    }
}

pub struct Candidate {
    pub configure: ConfigureFn,
    pub route: &'static str,
    pub library: String,
    pub is_plugin: bool,
    path: CString,
}

impl Candidate {
    pub fn new(configure: ConfigureFn, route: &'static str) -> Self {
        let describe = |object: &link_map::Object| {
            Some((CString::from(object.path), object.symbol(PLUGIN_MARK).is_some()))
        };
        let (path, is_plugin) =
            link_map::in_object_at(configure as usize, describe).unwrap_or_default();
        Self { configure, route, library: library_of(configure as usize), is_plugin, path }
    }

    /// Keeps the tool's code mapped until it is finalized, whatever the program closes.
    pub fn pin(&self) {
        link_map::pin(&self.path);
    }
}

/// What messages call the object that holds `function`.
pub fn library_of(function: usize) -> String {
    let path =
        link_map::in_object_at(function, |object| Some(object.path.to_string_lossy().into()));
    path.filter(|path: &String| !path.is_empty()).unwrap_or_else(|| "the program".into())
}

/// Searches every route but `rocprofiler_force_configure`. A function may be found twice.
pub fn discover(scope: Scope) -> Vec<Candidate> {
    let mut found = Vec::new();
    if scope == Scope::Plugins && !wants_plugins() {
        return Vec::new();
    }
    let list = std::env::var_os(TOOL_LIBRARIES).unwrap_or_default();
    for entry in list_entries(&list) {
        found.extend(resolve_entry(entry, TOOL_LIBRARIES, scope));
    }
    if scope == Scope::Plugins {
        crate::settings::wake_register();
    }
    for entry in crate::settings::plugins() {
        found.extend(resolve_entry(&entry, "the profile", scope));
    }
    let mut unlisted = Vec::new();
    let is_unlisted = |address: &usize| found.iter().all(|known| known.0 != *address);
    link_map::for_each(|object| unlisted.extend(object.symbol(CONFIGURE).filter(is_unlisted)));
    // The loader is asked only if there is something to put in order. Its lock may be held by a
    // constructor that is waiting for this thread.
    if !unlisted.is_empty() {
        let global = [linked_configure(), look_up(libc::RTLD_DEFAULT), look_up(libc::RTLD_NEXT)];
        found.extend(global.map(|address| (address, "a global symbol")));
        found.extend(unlisted.into_iter().map(|address| (address, "the link map")));
    }

    let candidates =
        found.into_iter().filter(|&(address, _)| address != 0).map(|(address, route)| {
            // SAFETY: the ABI gives the symbol this signature.
            Candidate::new(unsafe { std::mem::transmute::<usize, ConfigureFn>(address) }, route)
        });
    candidates.filter(|candidate| scope.has(candidate.is_plugin)).collect()
}

/// A list is read in both phases of start-up, but an entry is opened or refused only once.
fn resolve_entry(
    entry: &OsStr,
    route: &'static str,
    scope: Scope,
) -> Option<(usize, &'static str)> {
    static SETTLED: Shared<BTreeMap<OsString, Option<usize>>> = Shared::new(BTreeMap::new());
    if let Some(known) = SETTLED.with(|settled| settled.get(entry).copied()) {
        return Some((known?, route));
    }
    let outcome = match open_entry(entry, scope) {
        Ok(address) => Some(address?),
        Err(problem) => {
            say!("skipping {} in {route}: {problem}", entry.display());
            None
        }
    };
    SETTLED.with(|settled| settled.insert(entry.into(), outcome));
    Some((outcome?, route))
}

/// The entry's configure function, or `None` if its turn has not come.
fn open_entry(entry: &OsStr, scope: Scope) -> Result<Option<usize>, String> {
    let name = CString::new(entry.as_bytes()).map_err(|error| error.to_string())?;
    let is_path = entry.as_bytes().contains(&b'/');
    let mut handle = open(&name, libc::RTLD_NOLOAD);
    if handle.is_err() {
        if is_path {
            let library = Library::check(Path::new(entry))?;
            if !scope.has(library.defines(PLUGIN_MARK)) {
                return Ok(None);
            }
        }
        // A tool need not link the host, which may itself have been opened `RTLD_LOCAL`.
        let _ = open(HOST, libc::RTLD_NOLOAD | libc::RTLD_GLOBAL);
        handle = open(&name, 0);
    }
    let handle = handle.map_err(|error| match Path::new(entry).is_file() {
        true if !is_path => {
            format!("{error}; write ./{} for the file in this directory", entry.display())
        }
        _ => format!("{error}; check it with ldd, and check LD_LIBRARY_PATH"),
    })?;
    match look_up(handle) {
        0 => Err("it does not export rocprofiler_configure; define that with C linkage".into()),
        address => Ok(Some(address)),
    }
}

fn open(name: &CStr, flags: libc::c_int) -> Result<*mut c_void, String> {
    // SAFETY: the name is NUL-terminated, and the user asked for this library to be run.
    let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL | flags) };
    if handle.is_null() { Err(take_loader_error()) } else { Ok(handle) }
}

fn look_up(handle: *mut c_void) -> usize {
    // SAFETY: the handle is the loader's, and the name is NUL-terminated.
    let address = unsafe { libc::dlsym(handle, CONFIGURE.as_ptr()) };
    if address.is_null() {
        take_loader_error();
    }
    address as usize
}

/// Also keeps the program from finding our error when it next calls `dlerror`.
fn take_loader_error() -> String {
    // SAFETY: the result is null or a string that lasts until the next loader call.
    unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text).to_string_lossy().into()) }
        .unwrap_or_default()
}

/// A weak reference, which makes the linker export the function from a program that defines it
/// and links this library. Without that, only `-rdynamic` would let it be found.
fn linked_configure() -> usize {
    let address;
    // SAFETY: reads this library's own global offset table.
    unsafe {
        std::arch::asm!(
            ".weak rocprofiler_configure",
            "mov {}, qword ptr [rip + rocprofiler_configure@GOTPCREL]",
            out(reg) address,
            options(nostack, readonly, preserves_flags),
        );
    }
    address
}
